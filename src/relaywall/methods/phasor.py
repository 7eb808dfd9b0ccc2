"""Phasor-field imaging."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relaywall.analysis.gains import backprojection_gains
from relaywall.analysis.scene import BANDWIDTH, Scene, unclipped_wavelength
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.methods.free_grid import FreeGrid
from relaywall.methods.solver import Plan, Solver

if TYPE_CHECKING:
    import torch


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
        return self.wavelength or max(scene.wavelength, unclipped_wavelength(capture.scan))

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

    def plan(self, like: Capture, grid: Grid, device: torch.device) -> Plan:
        from relaywall.operators.band import Band
        from relaywall.operators.scan_waves import ScanWaves

        assert self.falloff is not None and self.wavelength is not None
        time_gain, voxel_gain = backprojection_gains(like, grid, self.falloff)
        band, gain = Band(self.wavelength, self.bandwidth), on_device(voxel_gain, device)
        waves = ScanWaves(like.scan, like.time, grid, band, time_gain)
        return lambda rows: waves.magnitude(on_device(rows, device)).mul_(gain)
