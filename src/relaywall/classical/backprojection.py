"""Backprojection of any scan, plain and filtered."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from relaywall.classical.falloff import backprojection_gains
from relaywall.classical.method import bin_depths
from relaywall.classical.solver import Solver, on_device
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.memory import SMALLER_JOB, require_memory
from relaywall.core.options import option
from relaywall.core.scan import Scan

if TYPE_CHECKING:
    import torch

PIXELS = 64


@dataclass(frozen=True, kw_only=True)
class FreeGridSolver(Solver):
    """A solver that can put its voxels anywhere. By default they face the scan."""

    x_range: tuple[float, float] | None = option(
        "range", "phasor, bp, fbp: the x to show, like --x-range=-40cm,40cm."
    )
    y_range: tuple[float, float] | None = option("range", "phasor, bp, fbp: the y to show.")
    pixels: int | None = option(
        "count", "phasor, bp, fbp: pixels along the picture's longer side.", limits=(2, 8192)
    )
    slices: int | None = option(
        "count", "phasor, bp, fbp: depth slices in the volume.", limits=(2, 65536)
    )

    @property
    def keeps_lattice(self) -> bool:
        """Whether the pixels of a lattice scan are its scan points."""
        return self.x_range is None and self.y_range is None and self.pixels is None

    def lateral_axes(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row."""
        if scan.lattice and self.keeps_lattice:
            return scan.lattice.x, scan.lattice.y
        half = np.ptp(scan.bounds, axis=0)[:2] / 2
        half, centre = np.maximum(half, half.max() / 4), scan.bounds.mean(0)[:2]
        covered = np.stack([centre - half, centre + half], 1)
        ranges = np.array([self.x_range or covered[0], self.y_range or covered[1]])
        pitch = np.ptp(ranges, axis=1).max() / ((self.pixels or PIXELS) - 1)
        x, y = (np.linspace(b, a, max(2, round((b - a) / pitch) + 1)) for a, b in ranges)
        return x, y

    def grid(self, capture: Capture) -> Grid:
        scan, z = capture.scan, bin_depths(capture)[self.chosen_bins(capture)]
        if self.slices:
            near, far = self.depths or (z[0], z[-1])
            z = np.linspace(near, far, self.slices)
        if z[0] < scan.bounds[0, 2] - 1e-3:
            raise InputError(f"A depth of {z[0]:g} m is behind the wall. Choose depths beyond it.")
        x, y = self.lateral_axes(scan)
        require_memory(24 * len(z) * len(y) * len(x), "This volume", SMALLER_JOB)
        return Grid(x, y, z)


@dataclass(frozen=True, kw_only=True)
class BP(FreeGridSolver):
    """Backprojection: each voxel sums the light that could have come from it."""

    name = "bp"

    def solve(self, capture: Capture, grid: Grid, device: torch.device) -> torch.Tensor:
        assert self.falloff is not None
        sums, voxel_gain = _backproject(capture, grid, self.falloff, device)
        return sums * voxel_gain


@dataclass(frozen=True, kw_only=True)
class FBP(FreeGridSolver):
    """Filtered backprojection: the Laplacian takes away the haze around surfaces."""

    name = "fbp"
    filter: str = option(
        "choice",
        "fbp: laplacian, or log for the Laplacian of a Gaussian.",
        default="log",
        choices=("log", "laplacian"),
    )
    sigma: float | None = option(
        "length", "fbp: the deviation of that Gaussian, like 1cm.", limits=(1e-4, 0.5)
    )

    def solve(self, capture: Capture, grid: Grid, device: torch.device) -> torch.Tensor:
        import torch
        from scipy import ndimage

        assert self.falloff is not None and self.sigma is not None
        pitches = [
            abs(axis[-1] - axis[0]) / max(len(axis) - 1, 1) for axis in (grid.z, grid.y, grid.x)
        ]
        pitches[0] = pitches[0] or capture.time.bin_length / 2
        sigmas = [self.sigma / pitch * (self.filter == "log") for pitch in pitches]
        # A margin of real voxels, since any rule for the border would draw a surface there.
        margins = [1 + math.ceil(3 * sigma) for sigma in sigmas]
        z, y, x = (
            axis[0] + step * np.arange(-margin, len(axis) + margin)
            for axis, step, margin in zip(
                (grid.z, grid.y, grid.x), np.multiply(pitches, (1, -1, -1)), margins, strict=True
            )
        )
        inner = tuple(slice(margin, -margin) for margin in margins)
        sums, voxel_gain = _backproject(capture, Grid(x, y, z), self.falloff, device)
        smooth = ndimage.gaussian_filter(sums.cpu().numpy(), sigmas, truncate=3)
        curvature = sum(
            ndimage.correlate1d(smooth, np.array([-1, 2, -1]) / pitch**2, axis)
            for axis, pitch in enumerate(pitches)
        )
        return (torch.as_tensor(curvature) * voxel_gain.cpu())[inner]

    def completed(self, capture: Capture) -> FBP:
        sigma = max(capture.scan.spacing / 2, capture.time.bin_length / 2)
        return super().completed(capture).filled(sigma=min(sigma, 0.03))


def _backproject(
    capture: Capture, grid: Grid, falloff: float, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    from relaywall.operators.backprojection import Backprojection

    time_gain, voxel_gain = backprojection_gains(capture, grid, falloff)
    operator = Backprojection(capture.scan, capture.time, grid, gain=time_gain)
    return operator(on_device(capture.rows, device)), on_device(voxel_gain, device)
