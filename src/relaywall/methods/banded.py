"""What the methods share that work on a capture's bands, and so on its own noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.scene import Scene
from relaywall.analysis.view import points_to_merge
from relaywall.core.capture import Capture
from relaywall.core.options import option
from relaywall.methods.base import Method, Problem
from relaywall.methods.free_grid import FreeGrid
from relaywall.preprocess.resample import downsample

if TYPE_CHECKING:
    from relaywall.analysis.band_analysis import BandAnalysis

_WIDEST_BIN, LEAST_PIXELS = 1.3, 8


@dataclass(frozen=True, kw_only=True)
class Banded(FreeGrid):
    merge: int | None = option(
        "count",
        "multiband, tv, lfe, learned: sum this many points of a lattice, each way, into one.",
        limits=(1, 64),
    )

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        scan, choices = capture.scan, self.scene_choices(scene, capture)
        merge = points_to_merge(scan, scene.wavelength) if self.view.keeps_lattice else 1
        span = np.ptp(self.depths or choices["depths"])
        slices = self.slices_for(choices["depths"], scene.wavelength)
        x, y = self.filled(**choices).view.lateral_axes(scan)
        pitch = merge * max(x[0] - x[1], y[0] - y[1])
        slices = max(slices, math.ceil(span / (0.7 * pitch)) + 1)
        return {"merge": merge} | choices | {"slices": slices}

    def scene_choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        """The choices that the voxels follow from."""
        return super().choices(scene, capture)

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return super().defaults(capture) | {"merge": 1, "confidence": True}

    def bins_to_merge(self, capture: Capture, finest: float) -> int:
        """The bands merge their own, since they may find finer detail than the survey did."""
        return 1

    def band_analysis(self, problem: Problem) -> BandAnalysis:
        assert self.merge
        return band_analysis(self, problem, self.merge)


def band_analysis(method: Method, problem: Problem, merge: int) -> BandAnalysis:
    """The bands that a tuned method works on."""
    from relaywall.analysis.band_analysis import BandAnalysis
    from relaywall.analysis.bands import band_grid

    assert method.falloff is not None
    view, grid = method.view, problem.grid
    capture, split, raw = problem.capture, problem.split, problem.raw
    # Pixels much finer than a time bin would add only bands that hold nothing.
    coarser = math.ceil(capture.time.bin_length / (_WIDEST_BIN * grid.pitch))
    if capture.scan.lattice and view.keeps_lattice:
        merge, coarser = max(merge, min(coarser, min(grid.shape[1:]) // LEAST_PIXELS)), 1
    if merge > 1:
        merged = partial(downsample, factor=merge)
        split, raw = split.changed(merged), raw.changed(merged)
        capture = split.capture
    x, y = (
        np.linspace(axis[0], axis[-1], max(len(axis) // coarser, min(len(axis), LEAST_PIXELS)))
        for axis in view.lateral_axes(capture.scan)
    )
    depths = grid.z[0], max(grid.z[-1], grid.z[0] + capture.time.bin_length)
    work = band_grid(capture.scan, x, y, depths)
    return BandAnalysis(split, raw, work, method.falloff, problem.device)
