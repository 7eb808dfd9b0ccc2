"""The variance of the light across the wall and in time, and the weights that follow from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.optim.smoothing import gaussian_matrix
from relaywall.preprocess.noise import noise_variance

NODES = 6  # along each side of the wall, between which the variance is interpolated
_SMOOTHING = 5.0  # pitches of path: slow beside the fine bands, so the weights draw no detail
_LEAST = 2.0  # times the mean: a dark bin counts no more than this allows
_SAMPLED_PAIRS = 1024


def hats(places: np.ndarray, low: float, high: float, count: int = NODES) -> np.ndarray:
    """(place, node): the shares by which even nodes from `low` to `high` are interpolated."""
    steps = (places - low) / (high - low or 1) * (count - 1)
    return (1 - np.abs(steps.clip(0, count - 1)[:, None] - np.arange(count))).clip(0).astype("f4")


@dataclass(frozen=True, eq=False)
class Variance:
    """The (node, bin) `levels` of a capture's variance, and each pair's (pair, node) `shares`."""

    shares: Tensor
    levels: Tensor

    @classmethod
    def of(
        cls, light: Capture, counts: Capture | None, pitch: float, device: torch.device
    ) -> "Variance":
        """Photon `counts` are their own variance. Without them it is read off the `light`."""
        points = light.scan.pairs[light.scan.moving_end]
        across, down = (hats(each, each.min(), each.max()) for each in points.T[:2])
        shares = on_device((down[:, :, None] * across[:, None]).reshape(len(points), -1), device)
        if counts:
            own, variances = shares, on_device(counts.rows, device)
        else:
            some = sampled(len(points), _SAMPLED_PAIRS).copy()
            own = shares[on_device(some, device)]
            variances = on_device(noise_variance(light.rows[some]), device)
        smoothing = gaussian_matrix(light.time.bins, _SMOOTHING * pitch / light.time.bin_length)
        sums = own.T @ variances @ (smoothing / smoothing.sum(0)).to(variances)
        # Each node also hears one average pair, so that one with no pair near it has a level.
        levels = (sums + sums.sum(0) / len(own)) / (own.sum(0)[:, None] + 1)
        return cls(shares, levels.clamp_min(0))

    @property
    def weights(self) -> Tensor:
        """(node, bin), at most 1. A bright floor beside the scan then drowns nothing."""
        least = _LEAST * self.levels.mean() + 1e-30
        return least / (self.levels + least)
