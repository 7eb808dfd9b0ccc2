"""Methods that apply one operator to the histograms."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import UnsupportedScanError
from relaywall.core.grid import Grid
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.projection import surface_of
from relaywall.preprocess.resample import between_paths

if TYPE_CHECKING:
    import torch

    from relaywall.analysis.agreement import SplitPictures
    from relaywall.analysis.prediction import Surface

Plan = Callable[[np.ndarray], "torch.Tensor"]
_MARGIN = 0.2  # of the scan's size: path kept on either side, so that the cut itself is not imaged


@dataclass(frozen=True, kw_only=True)
class Solver(Method):
    """Its operator is planned once, for the whole light, either half, and a stream's frames."""

    @abstractmethod
    def plan(self, like: Capture, grid: Grid, device: torch.device) -> Plan:
        """From (pair, time) rows, timed from the wall, to brightness compensated for distance."""

    def trimmed(self, capture: Capture, grid: Grid) -> Capture:
        """The capture without time bins that would only cost work."""
        return capture

    def solve(self, problem: Problem) -> Solution:
        capture, plan = self._planned(problem)
        volume = plan(capture.rows).contiguous().cpu().numpy()
        return Solution(volume, halves=lambda: self.halves(problem, plan))

    def halves(self, problem: Problem, plan: Plan | None = None) -> SplitPictures:
        from relaywall.analysis.agreement import SplitPictures

        plan = plan or self._planned(problem)[1]
        first, second = (self._half(problem, plan, k).max(0).clip(0) for k in (0, 1))
        return SplitPictures(first, second, problem.grid)

    def half_surface(self, problem: Problem) -> Surface:
        volume = self._half(problem, self._planned(problem)[1], 0)
        return surface_of(volume, problem.grid, problem.capture.scan)

    def _half(self, problem: Problem, plan: Plan, half: int) -> np.ndarray:
        split = problem.split.changed(partial(self.trimmed, grid=problem.grid))
        return plan(split.rest if half else split.part).contiguous().cpu().numpy()

    def _planned(self, problem: Problem) -> tuple[Capture, Plan]:
        capture = self.trimmed(problem.capture, problem.grid)
        build = partial(self.plan, capture, problem.grid, problem.device)
        return capture, problem.plans((self, capture.time), build)


@dataclass(frozen=True, kw_only=True)
class ConfocalSolver(Solver):
    """A solver for confocal lattices, whose voxels are the scan points and the time bins."""

    def require(self, capture: Capture) -> None:
        scan = capture.scan
        if scan.lattice is None or scan.lattice.fixed_point is not None:
            raise UnsupportedScanError(
                f"{self.name} needs a full, even, confocal lattice on z = 0, and this scan is not "
                f"one: {scan.summary()}. Use phasor, bp, fbp or auto, which take any scan."
            )

    def trimmed(self, capture: Capture, grid: Grid) -> Capture:
        near, far = grid.path_range(capture.scan.bounds)
        margin = _MARGIN * capture.scan.size + 2 * capture.time.bin_length
        return between_paths(capture, (near - margin, far + margin))
