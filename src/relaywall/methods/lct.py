"""The light-cone transform."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.gains import range_gain
from relaywall.analysis.scene import Scene
from relaywall.analysis.view import bins_within
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.methods.solver import ConfocalSolver, Plan

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class LCT(ConfocalSolver):
    """The light-cone transform (O'Toole, Lindell and Wetzstein, Nature, 2018).

    Over squared distance the light is the albedo convolved with a cone H, which the Wiener filter
    conj(H) / (|H|^2 + 1 / snr) undoes.
    """

    name = "lct"
    snr: float | None = option(
        "number", "lct, dlct: the Wiener filter's signal-to-noise ratio.", limits=(1e-6, 1e6)
    )
    smoothing: float | None = option(
        "length",
        "lct, dlct: deviation of a Gaussian along the path, like 1cm. More is less noisy.",
        limits=(0, 100),
    )

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        return super().choices(scene, capture) | {"smoothing": scene.wavelength / 8}

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return super().defaults(capture) | {"snr": 0.8, "smoothing": 0.0}

    def plan(self, like: Capture, grid: Grid, device: torch.device) -> Plan:
        transform = self.transform(like, grid)
        return lambda rows: transform(self.smoothed(like, grid, rows, device))

    def transform(self, like: Capture, grid: Grid) -> Any:
        """The operator that gives the volume."""
        return self.cone(like, grid)

    def cone(self, like: Capture, grid: Grid, facing: tuple[int, float] | None = None) -> Any:
        from relaywall.operators.light_cone import LightCone

        assert like.scan.lattice is not None and self.falloff is not None
        return LightCone(
            grid.shape[1:],
            like.scan.lattice.pitch,
            like.time,
            snr=self.snr,
            gain=range_gain(like, self.falloff),
            slices=bins_within(like, (grid.z[0], grid.z[-1])),
            facing=facing,
        )

    def smoothed(
        self, like: Capture, grid: Grid, rows: np.ndarray, device: torch.device
    ) -> torch.Tensor:
        """(pair, time) rows as the (row, column, time) that the cone takes."""
        from scipy.ndimage import gaussian_filter

        lattice, half, smoothing = like.scan.lattice, like.scan.size / 2, self.smoothing or 0
        assert lattice is not None
        # Detail along the path shows sideways by twice the sine of the aperture's half angle.
        sideways = 0.35 * smoothing * np.hypot(half, grid.z.mean()) / half
        deviations = *sideways / np.array(lattice.pitch), smoothing / like.time.bin_length
        histograms = lattice.arrange(rows)
        return on_device(
            gaussian_filter(histograms, deviations) if smoothing else histograms, device
        )
