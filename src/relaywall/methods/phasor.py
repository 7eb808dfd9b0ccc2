"""Phasor-field imaging."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.gains import backprojection_gains
from relaywall.analysis.scene import BANDWIDTH, Scene
from relaywall.analysis.view import fine_lattice
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.methods.base import Problem, Solution
from relaywall.methods.free_grid import FreeGrid
from relaywall.methods.solver import Plan, Solver

if TYPE_CHECKING:
    import torch

    from relaywall.operators.linear import LinearOperator


@dataclass(frozen=True, kw_only=True)
class Phasor(FreeGrid, Solver):
    """Phasor-field imaging (Liu et al., Nature, 2019; Liu, Bauer and Velten, 2020).

    Each histogram is filtered into a wave of one band, and a voxel is |sum of the waves at its
    paths|. On a lattice the sum is an FFT.
    """

    name = "phasor"
    wavelength: float | None = option(
        "length",
        "phasor: the virtual wavelength, like 8cm. Longer is smoother and less noisy.",
        limits=(1e-5, 1000),
    )
    bandwidth: float = option(
        "number",
        "phasor: the band's deviation over its centre frequency.",
        BANDWIDTH,
        limits=(0.02, 1),
    )

    def wavelength_for(self, scene: Scene, capture: Capture) -> float:
        # A band cut off by the lattice's pitch would ring along its rows and columns.
        unclipped = 2.8 * capture.scan.spacing if fine_lattice(capture.scan) else 0
        return self.wavelength or max(scene.wavelength, unclipped)

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        choices, wavelength = super().choices(scene, capture), self.wavelength_for(scene, capture)
        slices = self.slices_for(choices["depths"], min(wavelength, scene.wavelength))
        return choices | {"wavelength": wavelength, "slices": slices}

    def defaults(self, capture: Capture) -> dict[str, Any]:
        # Sparse scans stay sharp: their aliases spread out as a faint background.
        pitch = min(capture.scan.spacing, 0.035 * capture.scan.size)
        wavelength = 4 * max(pitch, capture.time.bin_length)
        return super().defaults(capture) | {"wavelength": wavelength}

    def bins_to_merge(self, capture: Capture, finest: float) -> int:
        return super().bins_to_merge(capture, min(finest, self.wavelength or finest))

    def plan(self, like: Capture, grid: Grid, device: torch.device) -> _Waves:
        from relaywall.operators.band import Band
        from relaywall.operators.scan_waves import ScanWaves

        assert self.falloff is not None and self.wavelength is not None
        time_gain, voxel_gain = backprojection_gains(like, grid, self.falloff)
        band, gain = Band(self.wavelength, self.bandwidth), on_device(voxel_gain, device)
        return _Waves(ScanWaves(like.scan, like.time, grid, band, time_gain), gain)

    def solve(self, problem: Problem) -> Solution:
        """The field is linear, so those of the light and of its noise give the halves' too."""
        if not self.confidence:
            return super().solve(problem)
        plan = self._planned(problem)[1]
        assert isinstance(plan, _Waves)
        volume = plan.brightness(self._fields(problem, plan)[0])
        return Solution(volume, halves=lambda: self.halves(problem, plan))

    def _half(self, problem: Problem, plan: Plan, half: int) -> np.ndarray:
        assert isinstance(plan, _Waves)
        whole, noise = self._fields(problem, plan)
        return plan.brightness(whole - noise if half else whole + noise)

    def _fields(self, problem: Problem, plan: _Waves) -> list[torch.Tensor]:
        def solve() -> list[torch.Tensor]:
            both = problem.capture, problem.split.noise
            return [plan.operator(on_device(each.rows, problem.device)) for each in both]

        return problem.analysis.shared((self, "fields"), solve)


@dataclass(frozen=True)
class _Waves:
    operator: LinearOperator
    gain: torch.Tensor

    def __call__(self, rows: np.ndarray) -> torch.Tensor:
        return self.operator.magnitude(on_device(rows, self.gain.device)).mul_(self.gain)

    def brightness(self, field: torch.Tensor) -> np.ndarray:
        return np.abs(field.cpu().numpy()) * self.gain.cpu().numpy()
