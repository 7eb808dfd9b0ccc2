"""Whether features learned before the propagator (Chen et al., 2020) add to the slab network.

Two copies of the trained network learn on from the same exposures of confocal lattices. One also
gets LFE's learned features, propagated and read at each slab's brightest place.
"""

import argparse
import copy
import dataclasses
import itertools

import numpy as np
import torch
from torch import nn
from torch.nn.functional import pad

from relaywall.analysis.field import SLICES
from relaywall.analysis.shells import used_paths
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.networks.lfe_bands import Extractor
from relaywall.networks.slab_maps import MAPS, PLACE
from relaywall.networks.weights import load_network
from relaywall.operators.band import Band
from relaywall.operators.plane_waves import ConfocalWaves
from relaywall.preprocess.resample import between_paths
from relaywall.training.slab_examples import draw_exposures
from relaywall.training.slab_losses import slab_losses

FEATURES, WAVELENGTHS, SIDE, BATCH = 2, (3.5, 9), 48, 4


class Features(nn.Module):
    """What the features add to the maps, which is nothing at first."""

    def __init__(self):
        super().__init__()
        self.extract = Extractor(FEATURES)
        self.add = nn.Conv2d(2 * FEATURES * len(WAVELENGTHS), MAPS, 3, padding=1, bias=False)
        nn.init.zeros_(self.add.weight)

    def forward(self, exposure, maps):
        grid, lattice = exposure.grid, exposure.light.scan.lattice
        light = between_paths(exposure.light, used_paths(exposure.light.scan, grid))
        time, histograms = light.time, torch.from_numpy(light.rows[lattice.order])
        features = self.extract(pad(histograms, (0, time.bins % 2)))
        halved = dataclasses.replace(time, bin_width=2 * time.bin_width, bins=features.shape[-1])
        slices = ((maps[:, PLACE] + 1) / 2 * SLICES).long().clamp(0, SLICES - 1)
        read = []
        for pitches in WAVELENGTHS:
            band = Band(max(pitches * grid.pitch, 2.01 * halved.bin_length), 0.3)
            fields = ConfocalWaves(lattice, halved, grid.z[1:-1], band)(features)
            for field in fields:
                sizes = (torch.view_as_real(field).square().sum(-1) + 1e-12).sqrt()
                slabs = (3 * sizes / sizes.max()).log1p().unflatten(0, (-1, SLICES))
                read += [slabs.gather(1, slices[:, None])[:, 0], slabs.amax(1)]
        return self.add(torch.stack(read, 1))


def exposures(split):
    objects = Objects(list(PROCEDURAL))
    for seed in itertools.count():
        rng = np.random.default_rng([2, seed])
        first = next(drawn := draw_exposures(objects, split, (SIDE, SIDE), 0.35, rng))
        if first.label.endswith("confocal"):
            yield from ((each, each.example()) for each in (first, *drawn))


def loss_of(network, features, exposure, example):
    maps = example.maps.float()
    maps = maps + features(exposure, maps) if features else maps
    made = network(maps, example.facts, [len(maps)])
    return sum(slab_losses(*made, example.truth[None]).values())


def main(weights, count, tested):
    torch.manual_seed(0)
    trained, features = load_network(weights, ["slabs"]), Features()
    arms = [(copy.deepcopy(trained).requires_grad_(), each) for each in (None, features)]
    groups = [{"params": network.parameters(), "lr": 3e-5} for network, _ in arms]
    optimiser = torch.optim.Adam([*groups, {"params": features.parameters(), "lr": 2e-3}])
    falling = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, count // BATCH)
    for number, pair in enumerate(itertools.islice(exposures("train"), count), 1):
        sum(loss_of(*arm, *pair) for arm in arms).backward()
        if number % BATCH == 0:
            for module in (features, *(network for network, _ in arms)):
                nn.utils.clip_grad_norm_(module.parameters(), 1)
            optimiser.step()
            optimiser.zero_grad()
            falling.step()
    with torch.no_grad():
        pairs = itertools.islice(exposures("test"), 0, 2 * tested, 2)
        losses = np.array([[float(loss_of(*arm, *pair)) for arm in arms] for pair in pairs])
    (plain, learned), changes = losses.mean(0), np.diff(losses)
    error = changes.std(ddof=1) / tested**0.5
    print(f"loss without features {plain:.3f}, with {learned:.3f}: ", end="")
    print(f"a change of {changes.mean() / plain:+.1%} +- {error / plain:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="shipped:slabs")
    parser.add_argument("--count", type=int, default=1600, help="exposures to learn from")
    parser.add_argument("--tested", type=int, default=150, help="test scenes")
    arguments = parser.parse_args()
    main(arguments.weights, arguments.count, arguments.tested)
