"""Fit a plate's place and tilt, and the rig's time zero, by gradient through `patch_light`."""

import torch

from relaywall import Scan, TimeAxis
from relaywall.operators.patches import patch_light

wall = torch.tensor(Scan.confocal(12, 12, 1.0).pairs[0], dtype=torch.float32)
time = TimeAxis(64e-12, 140)
across = torch.cartesian_prod(*[torch.linspace(-0.15, 0.15, 30)] * 2)


def light(centre, slopes, delay):
    points = centre + torch.cat([across, across @ slopes[:, None]], 1)
    normal = torch.nn.functional.normalize(torch.cat([slopes, -torch.ones(1)]), dim=0)
    albedo = torch.full((len(points),), 1e-4)  # times each patch's area
    histograms = patch_light(
        points, normal.expand_as(points), albedo, wall, wall, time, delay=delay
    )
    return histograms.cumsum(1)  # whose misfit still has a slope where two pulses do not overlap


measured = light(torch.tensor([0.1, -0.05, 0.6]), torch.tensor([0.3, 0]), 0.03)
guess = [torch.tensor(each, requires_grad=True) for each in ([0, 0, 0.55], [0.0, 0], 0.0)]
optimiser = torch.optim.LBFGS(guess, max_iter=200, line_search_fn="strong_wolfe")


def misfit():
    optimiser.zero_grad()
    loss = 1e4 * (light(*guess) - measured).square().sum() / measured.square().sum()
    loss.backward()
    return loss


optimiser.step(misfit)
for name, value in zip(("centre", "slopes", "delay"), guess, strict=True):
    print(name, value.detach().numpy().round(3))
