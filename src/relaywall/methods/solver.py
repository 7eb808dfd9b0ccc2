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
from relaywall.preprocess.resample import between_paths

if TYPE_CHECKING:
    import torch

Plan = Callable[[np.ndarray], "torch.Tensor"]
_MARGIN = 0.2  # of the scan's size: path kept on either side, so that the cut itself is not imaged


@dataclass(frozen=True, kw_only=True)
class Solver(Method):
    """Its operator is planned once, for a capture or for all of a stream's frames."""

    @abstractmethod
    def plan(self, like: Capture, grid: Grid, device: torch.device) -> Plan:
        """From (pair, time) rows, timed from the wall, to brightness compensated for distance."""

    def trimmed(self, capture: Capture, grid: Grid) -> Capture:
        """The capture without time bins that would only cost work."""
        return capture

    def solve(self, problem: Problem) -> Solution:
        capture = self.trimmed(problem.capture, problem.grid)
        build = partial(self.plan, capture, problem.grid, problem.device)
        plan = problem.plans((self, capture.time), build)
        return Solution(plan(capture.rows).contiguous().cpu().numpy())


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
