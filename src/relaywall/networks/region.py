"""A square cut-out around the object, in which a head sees any object at one size."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from relaywall.core.grid import Grid

SIDE = 64
REACH = 4 / 3  # of the object's window, so that training can shift and stretch it
DEVIATIONS = 2.3


@dataclass(frozen=True, eq=False)
class Region:
    """(channel, SIDE, SIDE) `maps`. A place is `centre`, (x, y, z), plus `scale` metres a unit.

    As in pictures, x falls with the column and y with the row.
    """

    maps: Tensor
    centre: np.ndarray
    scale: float

    def encoded(self, box: np.ndarray, distance: float) -> np.ndarray:
        """A (2, 2) box of lowest and highest (x, y), and a distance, as five values."""
        return np.append(box - self.centre[:2], distance - self.centre[2]) / self.scale

    def decoded(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        box = np.sort(values[:4].reshape(2, 2), 0) * self.scale + self.centre[:2]
        return box, float(values[4] * self.scale + self.centre[2])


def window_of(maps: Tensor, side: int) -> Tensor:
    """A region's maps without the rim that only training uses, on so many pixels a side."""
    rim = (SIDE - round(SIDE / REACH)) // 2
    return interpolate(maps[None, :, rim:-rim, rim:-rim], side, mode="bilinear")[0]


def region_of_interest(
    brightness: Tensor, depths: Tensor, grid: Grid, weights: Tensor, surface: Tensor
) -> Region:
    """Cut (channel, y, x) maps, with depths in metres, around the pixels that have `weights`.

    The first of the maps have `depths`. `surface` is the one depth map by whose median the others
    are measured.
    """
    shares = weights.detach().double().cpu().numpy() + 1e-12
    shares /= shares.sum()
    margins = (shares.sum(0), grid.x), (shares.sum(1), grid.y)
    middle = [float(share @ axis) for share, axis in margins]
    spreads = [
        (share @ (axis - at) ** 2) ** 0.5 for (share, axis), at in zip(margins, middle, strict=True)
    ]
    scale = float(DEVIATIONS * max(spreads) + 2 * (grid.x[0] - grid.x[1]))
    distance = float(
        np.quantile(surface.detach().cpu().numpy(), 0.5, weights=shares, method="inverted_cdf")
    )
    offsets = (1 - (np.arange(SIDE) + 0.5) * 2 / SIDE) * REACH * scale
    places = [
        (at + offsets - axis[0]) / (axis[-1] - axis[0]) * 2 - 1
        for (_, axis), at in zip(margins, middle, strict=True)
    ]
    sampled = torch.from_numpy(np.stack(np.meshgrid(*places), -1)).to(brightness)
    # Where nothing is, depth is noise, so it fades with the light.
    fading = (4 * brightness[: len(depths)]).clamp(0, 1)
    relief = ((depths - distance) / scale).clamp(-1.5, 1.5) * fading
    maps = grid_sample(torch.cat([brightness, relief])[None], sampled[None], align_corners=True)
    return Region(maps[0], np.array([*middle, distance]), scale)
