"""The light-cone transform."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from relaywall.classical.falloff import range_gain
from relaywall.classical.solver import ConfocalSolver, on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.options import option

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class LCT(ConfocalSolver):
    """Light-cone transform: a Wiener deconvolution over squared distance."""

    name = "lct"
    snr: float | None = option(
        "number", "lct: the Wiener filter's signal-to-noise ratio.", limits=(1e-6, 1e6)
    )
    smoothing: float | None = option(
        "length",
        "lct: deviation of a Gaussian along the path, like 1cm. More is smoother and less noisy.",
        limits=(0, 2),
    )

    def completed(self, capture: Capture) -> Self:
        return super().completed(capture).filled(snr=0.8, smoothing=0.0)

    def solve(self, capture: Capture, grid: Grid, device: torch.device) -> torch.Tensor:
        from scipy.ndimage import gaussian_filter

        from relaywall.operators.light_cone import LightCone

        lattice = capture.scan.lattice
        assert lattice is not None and self.falloff is not None and self.snr is not None
        histograms = lattice.arrange(capture.histograms)
        if self.smoothing:
            # Detail along the path shows sideways by twice the sine of the aperture's half angle.
            half = np.ptp(capture.scan.bounds, axis=0).max() / 2
            sideways = 0.35 * self.smoothing * np.hypot(half, grid.z.mean()) / half
            along = self.smoothing / capture.time.bin_length
            histograms = gaussian_filter(histograms, (*sideways / np.array(lattice.pitch), along))
        transform = LightCone(
            grid.shape[1:],
            lattice.pitch,
            capture.time,
            snr=self.snr,
            gain=range_gain(capture, self.falloff),
            slices=self.chosen_bins(capture),
        )
        return transform(on_device(histograms, device))
