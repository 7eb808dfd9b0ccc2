"""A scene as a few sheets, each with a depth and an albedo for every pixel."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from relaywall.core.grid import Grid

SOLID, FAINT = 0.35, 0.15  # of a sheet's usual albedo
_JUMP = 3.0  # a slope, past which two pixels hardly count as neighbours
# In pitches: bends below the first cost their square, and those above the second their logarithm.
_SLIGHT_BEND, _SHARP_BEND = 0.03, 0.1


class Patches(NamedTuple):
    """(patch, 3) points and unit normals, and each one's albedo times its area."""

    points: Tensor
    normals: Tensor
    albedo: Tensor


@dataclass(frozen=True, eq=False)
class Sheets:
    """(sheet, y, x) `depth` in metres, and `albedo` in units of each sheet's `brightness`."""

    depth: Tensor
    albedo: Tensor
    brightness: Tensor
    grid: Grid

    def within(self, rows: slice, columns: slice) -> "Sheets":
        grid = dataclasses.replace(self.grid, x=self.grid.x[columns], y=self.grid.y[rows])
        parts = (each[:, rows, columns] for each in (self.depth, self.albedo))
        return Sheets(next(parts), next(parts), self.brightness, grid)

    def facing(self) -> Tensor:
        """(sheet, y, x, 3) normals towards the wall, as long as the area over its pixel's.

        Beside a jump, a slope is taken from the pixel's own side.
        """
        slopes = []
        for axis, along, ends in ((2, self.grid.x, (1, 1)), (1, self.grid.y, (0, 0, 1, 1))):
            steps = pad(self.depth.diff(dim=axis), ends) / float(along[1] - along[0])
            weights = 1 / (1 + (steps.detach() / _JUMP).square().square())
            weighted, weights = (
                each.narrow(axis, 0, len(along)) + each.narrow(axis, 1, len(along))
                for each in (weights * steps, weights)
            )
            slopes.append(weighted / (weights + 0.02))
        return torch.stack([*slopes, -torch.ones_like(self.depth)], -1)

    def stranded(self) -> Tensor:
        """The pixels that hang between two surfaces, with a jump on either side."""
        across, down = (
            pad(self.depth.diff(dim=axis), ends).abs() > _JUMP * self.grid.pitch
            for axis, ends in ((2, (1, 1)), (1, (0, 0, 1, 1)))
        )
        return across[..., 1:] & across[..., :-1] | down[:, 1:] & down[:, :-1]

    def patches(self, where: Tensor) -> Patches:
        """One for each pixel that a (sheet, y, x) mask marks."""
        sheet, rows, columns = where.nonzero(as_tuple=True)
        flat = (sheet * where.shape[1] + rows) * where.shape[2] + columns
        x, y = (torch.tensor(each.copy()).to(self.depth) for each in (self.grid.x, self.grid.y))
        facing = self.facing().flatten(0, 2).index_select(0, flat)
        depth, albedo = (k.flatten().index_select(0, flat) for k in (self.depth, self.albedo))
        areas = facing.square().sum(1).sqrt()
        albedo = albedo * areas * (self.brightness * self.grid.pitch**2)[sheet]
        return Patches(
            torch.stack([x[columns], y[rows], depth], 1), facing / areas[:, None], albedo
        )

    def roughness(self, live: Tensor) -> tuple[Tensor, Tensor]:
        """The albedo's total variation, and the depth's bending, for which a jump costs little."""
        albedo, depth = self.albedo, self.depth / self.grid.pitch
        steps = albedo.diff(dim=1)[:, :, 1:].square() + albedo.diff(dim=2)[:, 1:].square()
        across, down = depth.diff(n=2, dim=2)[:, 1:-1], depth.diff(n=2, dim=1)[:, :, 1:-1]
        bends = (across.square() + down.square() + _SLIGHT_BEND**2).sqrt() * live[:, 1:-1, 1:-1]
        return (steps + 1e-3).sqrt().sum(), _SHARP_BEND * (bends / _SHARP_BEND).log1p().sum()

    def front(self, kept: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The (y, x) albedo, depth and unit normals of the nearest pixels that are `kept`."""
        nearest = self.depth.where(kept, torch.inf).argmin(0, keepdim=True)
        albedo, depth = (
            each.where(kept, torch.nan).gather(0, nearest)[0].cpu().numpy()
            for each in (self.albedo * self.brightness[:, None, None], self.depth)
        )
        facing = self.facing().take_along_dim(nearest[..., None], 0)[0].cpu().numpy()
        facing[np.isnan(depth)] = np.nan
        return np.nan_to_num(albedo), depth, facing / np.linalg.norm(facing, axis=-1, keepdims=True)
