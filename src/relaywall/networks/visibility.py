"""From a volume of features to what each pixel sees of it, from any direction."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from relaywall.core.grid import Grid
from relaywall.core.peaks import parabolic_offset

DEPTH_UNIT = 16  # pitches


@dataclass(frozen=True, eq=False)
class Directions:
    """(view, 3, 3) rotations by which the scene turns about `pivot` before it is looked at."""

    rotations: np.ndarray
    pivot: np.ndarray


FRONT = Directions(np.eye(3)[None], np.zeros(3))


def turned_about_y(degrees: float, pivot: np.ndarray) -> Directions:
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return Directions(np.array([[[cosine, 0, sine], [0, 1, 0], [-sine, 0, cosine]]]), pivot)


class Embedded(NamedTuple):
    """(channel, z, y, x) features on their voxels, and if known, their `levels` over the noise."""

    volume: Tensor
    grid: Grid
    levels: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Visible:
    """Each channel's greatest value along each ray, and where it lies: (view, channel, y, x).

    Those `depths` count in `unit` metres from each view's `reference`, the depth of its bright
    parts. `geometry` holds five maps, and `conditions` a row for each view, that tell a
    renderer how the scene was seen.
    """

    features: Tensor
    depths: Tensor
    reference: Tensor
    unit: float
    geometry: Tensor
    conditions: Tensor

    def metres(self, depths: Tensor) -> Tensor:
        return self.reference + self.unit * depths


GEOMETRY_MAPS = 5


def visible(embedded: Embedded, directions: Directions = FRONT) -> Visible:
    """Project along the turned scene's z."""
    volume, grid, levels = embedded
    views = [_project(volume, grid, each, directions.pivot) for each in directions.rotations]
    features, depths = (torch.stack(each) for each in zip(*views, strict=True))
    weights = features.detach().clamp_min(0).double() ** 4 + 1e-100
    reference = ((weights * depths).sum((1, 2, 3)) / weights.sum((1, 2, 3))).to(depths)
    reference = reference[:, None, None, None]
    pitch = float(max(grid.x[0] - grid.x[1], grid.y[0] - grid.y[1]))
    unit = DEPTH_UNIT * pitch
    geometry = np.empty((len(views), GEOMETRY_MAPS, *grid.shape[1:]), np.float32)
    geometry[:, 0] = (grid.x - grid.x.mean()) / max(grid.z.mean(), np.ptp(grid.x) / 3)
    geometry[:, 1] = (grid.y - grid.y.mean())[:, None] / max(grid.z.mean(), np.ptp(grid.y) / 3)
    geometry[:, 2] = np.log((grid.z[1] - grid.z[0]) / pitch * 1.5).clip(-1, 1)
    geometry[:, 3:] = directions.rotations[:, 2, :2, None, None]
    relative = ((depths - reference) / unit).clamp(-4, 4)
    maps = torch.from_numpy(geometry).to(depths)
    levels = depths.new_zeros(len(volume)) if levels is None else levels
    conditions = torch.cat([levels.expand(len(views), -1), maps[:, 1:, 0, 0]], 1)
    return Visible(features, relative, reference, unit, maps, conditions)


class Sight:
    """The rays of one view. Each meets every slice once, so a turn is one flat warp a slice."""

    def __init__(self, grid: Grid, rotation: np.ndarray, pivot: np.ndarray, like: Tensor) -> None:
        self._axes = x, y, _ = [
            torch.from_numpy(axis - at).to(like)
            for axis, at in zip((grid.x, grid.y, grid.z), pivot, strict=True)
        ]
        self._turn, self._pivot = torch.from_numpy(rotation).to(like), float(pivot[2])
        self._across = x[:, None] * self._turn[0] + y[:, None, None] * self._turn[1]
        self.is_front = np.allclose(rotation, np.eye(3))

    @property
    def rise(self) -> Tensor:
        """(y, x): how far from the wall each pixel of the tilted picture lies, past the pivot."""
        return self._across[..., 2]

    def turned(self, volume: Tensor) -> Tensor:
        """A (channel, z, y, x) volume, or a complex (z, y, x) field, along the rays."""
        if self.is_front:
            return volume
        if volume.is_complex():
            return torch.complex(*self.turned(torch.view_as_real(volume).movedim(-1, 0)))
        slices = grid_sample(volume.transpose(0, 1), self._places, align_corners=True)
        return slices.transpose(0, 1)

    def depths(self, z: Tensor) -> Tensor:
        """The depth in this view at which each ray reaches a distance from the wall."""
        return (z - self._pivot - self.rise) / self._turn[2, 2] + self._pivot

    @cached_property
    def _places(self) -> Tensor:
        (x, y, z), turn = self._axes, self._turn
        along = (z[:, None, None] - self.rise) / turn[2, 2]
        places = [
            (self._across[..., k] + along * turn[2, k] - axis[0]) * (2 / (axis[-1] - axis[0])) - 1
            for k, axis in enumerate((x, y))
        ]
        return torch.stack(places, -1)


def _project(
    volume: Tensor, grid: Grid, rotation: np.ndarray, pivot: np.ndarray
) -> tuple[Tensor, Tensor]:
    sight = Sight(grid, rotation, pivot, volume)
    volume, z = sight.turned(volume), grid.z
    with torch.no_grad():
        peaks = _first_maxima(volume)[:, None]
        around = (peaks + torch.arange(-1, 2, device=peaks.device)[:, None, None]).clamp(
            0, len(z) - 1
        )
        places = peaks[:, 0] + parabolic_offset(*volume.gather(1, around).unbind(1))
        depths = sight.depths(float(z[0]) + float(z[1] - z[0]) * places)
    return volume.gather(1, peaks)[:, 0], depths


def _first_maxima(volume: Tensor) -> Tensor:
    """argmax along z, by two passes that vectorise."""
    countdown = torch.arange(volume.shape[1], 0, -1).to(volume)[:, None, None]
    earliest = ((volume >= volume.amax(1, keepdim=True)) * countdown).amax(1)
    return (volume.shape[1] - earliest.long()).clamp_max(volume.shape[1] - 1)
