"""A hidden screen's picture: remapping against a tuned linear inverse and the mean picture."""

from pathlib import Path

import numpy as np
import torch

from relaywall.colour.linear import STRENGTHS, linear_inverse, shown
from relaywall.colour.pictures import load_pictures
from relaywall.colour.remapping import ColourRemapping
from relaywall.core.errors import InputError
from relaywall.datasets.objects import BUILT_IN
from relaywall.evaluation.metrics import psnr, ssim
from relaywall.evaluation.report import Report, Scores
from relaywall.simulate.screen import GAMMA, photograph
from relaywall.view.sheets import Sheet

_SHOWN, _TUNING, _FOR_MEAN, _POOL = 12, 32, 500, 250


def evaluate_colour(
    count: int,
    seed: int,
    device: torch.device,
    pictures: Path | None,
    weights: Path | None,
    data: Path,
) -> Report:
    remapping, rng = ColourRemapping(weights, device), np.random.default_rng(seed)
    if remapping.network.design.recorded:
        raise InputError(
            "These weights learned from recorded pairs, so their rig cannot be simulated."
        )
    train, tuning, pool = (
        load_pictures([str(pictures or BUILT_IN)], split, most, data).astype(np.float32) / 255
        for split, most in (
            ("train", _FOR_MEAN),
            ("validation", _TUNING),
            ("test", max(count, _POOL)),
        )
    )
    seen = photograph(tuning, remapping.rig, np.random.default_rng(0))

    def inverse(photographs: np.ndarray, strength: float) -> np.ndarray:
        return shown(linear_inverse(photographs, remapping.rig, strength))

    strength = max(STRENGTHS, key=lambda each: sum(map(psnr, inverse(seen, each), tuning)))
    scores, sheet, mean = (
        Scores(),
        Sheet(["wall", "truth", "remapping", "linear", "mean"]),
        train.mean(0),
    )
    for index, chosen in enumerate(rng.permutation(len(pool))[:count]):
        truth = pool[chosen]
        wall = photograph(truth[None], remapping.rig, rng)
        rows = {"remapping": remapping(wall)[0], "linear": inverse(wall, strength)[0], "mean": mean}
        images = [
            np.moveaxis(each, 0, -1) for each in (wall[0] ** (1 / GAMMA), truth, *rows.values())
        ]
        for name, image in zip(rows, images[2:], strict=True):
            scores.add(index, name, "", psnr=psnr(image, images[1]), ssim=ssim(image, images[1]))
        if index < _SHOWN:
            sheet.add(f"picture {chosen}", images)
    return Report(f"{min(count, len(pool))} test pictures", scores, sheet)
