"""The phasor field in many bands."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from relaywall.core.grid import Grid
from relaywall.methods.banded import Banded
from relaywall.methods.base import Problem, Solution
from relaywall.methods.projection import front_view

if TYPE_CHECKING:
    from relaywall.analysis.band_analysis import BandAnalysis


@dataclass(frozen=True, kw_only=True)
class Multiband(Banded):
    """The phasor field over four octaves, each band weighted by S / (S + 4 N)^1.5.

    S and N are its signal's and its noise's power, from the two halves of the light.
    """

    name = "multiband"

    def solve(self, problem: Problem) -> Solution:
        analysis = self.band_analysis(problem)
        volume = multiband_volume(analysis, problem.grid)
        image, _ = front_view(volume, problem.grid, problem.capture.scan)  # which evens the volume
        volume /= image.max() or 1
        return Solution(volume, evened=True)


def multiband_volume(analysis: BandAnalysis, grid: Grid) -> np.ndarray:
    """(z, y, x) brightness on a grid, with a peak of about 1."""
    from scipy.interpolate import make_interp_spline

    from relaywall.optim.smoothing import blurred

    volume = blurred(analysis.bands.tuned_field.abs(), analysis.halves.best_blur())
    # A straight line between slices would put every peak on one of them.
    z = analysis.grid.z
    weights = make_interp_spline(z, np.eye(len(z)), min(3, len(z) - 1))(grid.z.clip(z[0], z[-1]))
    volume = volume.new_tensor(weights).matmul(volume.flatten(1)).unflatten(1, volume.shape[1:])
    volume = volume.clamp_min_(0) / volume.max().clamp_min(1e-30)
    return grid.resampled(volume.cpu().numpy(), replace(analysis.grid, z=grid.z))
