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
    """The (node, bin) `levels` of a capture's variance, and each pair's (pair, node) `shares`.

    Its (node, bin) `weights` are at most 1. With them, a bright floor drowns nothing.
    """

    shares: Tensor
    levels: Tensor
    weights: Tensor

    @classmethod
    def of(
        cls, light: Capture, counts: Capture | None, pitch: float, device: torch.device
    ) -> "Variance":
        """Photon `counts` are their own variance. Without them it is read off the `light`."""
        points = light.scan.pairs[light.scan.moving_end]
        across, down = (hats(each, each.min(), each.max()) for each in points.T[:2])
        shares = on_device((down[:, :, None] * across[:, None]).reshape(len(points), -1), device)
        smoothing = gaussian_matrix(light.time.bins, _SMOOTHING * pitch / light.time.bin_length)
        smoothing = (smoothing / smoothing.sum(0)).to(shares)

        def at_nodes(own: Tensor, rows: np.ndarray) -> Tensor:
            sums = own.T @ on_device(rows, device) @ smoothing
            # Each node also hears one average pair, so that one with no pair near it has a level.
            return ((sums + sums.sum(0) / len(own)) / (own.sum(0)[:, None] + 1)).clamp_min(0)

        if counts:
            levels = strength = at_nodes(shares, counts.rows)
        else:
            some = sampled(len(points), _SAMPLED_PAIRS).copy()
            own, rows = shares[on_device(some, device)], light.rows[some]
            # A sharp edge ripples as noise does, and weights by that would hollow out a plate.
            levels, strength = at_nodes(own, noise_variance(rows)), at_nodes(own, np.abs(rows))
        least = _LEAST * strength.mean() + 1e-30
        return cls(shares, levels, least / (strength + least))
