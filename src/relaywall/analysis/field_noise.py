"""The noise of a field, from the variance of its light.

Bins are independent, so a voxel's noise power is the sum, over the pairs of wall points, of the
weighted variance at its path, times the share of white noise that the band lets through.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.analysis.shells import WAVELENGTHS, shell_gains
from relaywall.analysis.variance import NODES, Variance, hats
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.operators.band import Band

SLAB, SLICES = 6.0, 8  # pitches of depth in a slab, and the slices that sample it
_PAIRS, _FREQUENCIES = 256, 64


@dataclass(frozen=True, eq=False)
class FieldNoise:
    """The (border, node, node, frequency) `powers` of noise, at the borders between slabs.

    `responses` are the bands' (band, frequency) gains. `weights` are the (border, node, node)
    factors by which the light from straight ahead was weighted. The nodes span the picture.
    """

    grid: Grid
    powers: Tensor
    responses: Tensor
    weights: Tensor

    @classmethod
    def of(
        cls,
        variance: Variance,
        scale: float,
        light: Capture,
        grid: Grid,
        wave: Band,
        is_aliased: bool,
    ) -> "FieldNoise":
        """The weighted light was divided by `scale`. Steep rays count only if `is_aliased`."""
        scan, time, device = light.scan, light.time, variance.levels.device
        some = sampled(len(scan.separation), _PAIRS).copy()
        borders = (grid.z[:-1] + grid.z[1:])[::SLICES] / 2
        sides = (np.linspace(axis[0], axis[-1], NODES) for axis in (grid.y, grid.x))
        voxels = np.stack(np.meshgrid(borders, *sides, indexing="ij")[::-1], -1).reshape(-1, 1, 3)
        centre = scan.bounds.mean(0)
        rays = [
            on_device((voxels - centre).astype("f4"), device)
            - on_device((ends[some] - centre).astype("f4"), device)
            for ends in scan.pairs
        ]
        lengths = [ray.square().sum(-1).sqrt() for ray in rays]
        bins = ((lengths[0] + lengths[1] - time.start_length) / time.bin_length).floor().long()
        is_recorded, bins = (bins >= 0) & (bins < time.bins), bins.clamp(0, time.bins - 1).T
        shares = variance.shares[on_device(some, device)]
        weights = (shares @ variance.weights).gather(1, bins).T
        heard = (shares @ variance.levels).gather(1, bins).T * weights.square() * is_recorded
        highest = min(2.5 / wave.wavelength, 0.5 / time.bin_length)
        edges = np.geomspace(0.5 / (WAVELENGTHS[-1] * grid.pitch), highest, _FREQUENCIES + 1)
        frequencies = np.sqrt(edges[1:] * edges[:-1])
        slopes = sum(rays[k] / lengths[k][..., None] for k in _moving_ends(light))
        assert isinstance(slopes, Tensor)
        pitch = 0.0 if is_aliased else grid.pitch
        steepest = 0.5 / (pitch * slopes[..., :2].abs().amax(-1) + 1e-30)
        dropped_from = torch.bucketize(steepest, on_device(frequencies.astype("f4"), device))
        lost = heard.new_zeros(len(heard), _FREQUENCIES + 1).scatter_add_(1, dropped_from, heard)
        powers = lost.flip(1).cumsum(1).flip(1)[:, 1:] * (
            len(scan.separation) / len(some) / scale**2
        )
        widths = np.sqrt(np.diff(edges) * time.bin_length)
        responses = (
            shell_gains(frequencies, WAVELENGTHS * grid.pitch) * wave.response(frequencies) * widths
        )
        # Most of a wall-facing surface's light takes the shortest paths.
        nearness = (lengths[0] * lengths[1]).log().mul(-8).softmax(1)
        return cls(
            grid,
            powers.view(len(borders), NODES, NODES, -1),
            on_device(responses.astype("f4"), device),
            (weights * nearness).sum(1).view(-1, NODES, NODES),
        )

    def deviations(self, shares: Tensor, stride: int = 1) -> Tensor:
        """(slab, y, x): the root of the noise power in the sum of the bands, by their `shares`."""
        borders = self.powers @ (shares @ self.responses).square()
        # Before the first light there is no noise, but the light's own side lobes are there.
        slabs = (borders[1:] + borders[:-1]) / 2 + 0.1 * borders.mean() + 1e-30
        return self.at_pixels(slabs.sqrt(), stride)

    def at_pixels(self, nodes: Tensor, stride: int = 1) -> Tensor:
        """(..., node, node) values between the nodes."""
        rows, columns = (
            on_device(
                hats(np.arange(0, count, stride) + (stride - 1) / 2, 0, count - 1), nodes.device
            )
            for count in self.grid.shape[1:]
        )
        return rows @ nodes @ columns.T


def _moving_ends(light: Capture) -> tuple[int, ...]:
    return (0, 1) if light.scan.fixed_point is None else (light.scan.moving_end,)
