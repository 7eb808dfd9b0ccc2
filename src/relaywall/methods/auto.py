"""The default method: the network, unless the scan has gaps that only a fit can fill."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import FEW_POINTS
from relaywall.analysis.view import mirrored_axis
from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.free_grid import FreeGrid
from relaywall.methods.learned import Learned
from relaywall.methods.phasor import Phasor
from relaywall.methods.tv import TV

_MOST_SPARSE_PAIRS = 2048  # half the pixels; on more, tv takes minutes and has no gaps to fill


@dataclass(frozen=True, kw_only=True)
class Auto(FreeGrid):
    """`learned` with `checked`, or `tv` for a sparse scan. The scan's geometry alone decides."""

    name = "auto"

    def tuned(self, analysis: Analysis) -> Method:
        if not analysis.scene:
            return Phasor(**self.given()).tuned(analysis)
        if reason := _why_fit(analysis.capture.scan):
            fit = TV(**self.given()).tuned(analysis)
            return dataclasses.replace(fit, reason=f"auto: tv, since {reason}")
        return Learned(**self.given(), checked=True).tuned(analysis)

    def solve(self, problem: Problem) -> Solution:
        raise TypeError("auto solves nothing itself: its `tuned` gives the method that does.")

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        """A stream takes the phasor field, whose frames cost a fraction of the network's."""
        return Phasor(**self.given()).for_any_frame(capture, finest)


def _why_fit(scan: Scan) -> str | None:
    pairs = len(scan.separation)
    if mirrored_axis(scan) is not None:
        return "the light of one line of points focuses in rings"
    if pairs < FEW_POINTS or (pairs <= _MOST_SPARSE_PAIRS and not scan.lattice):
        return "the scan is sparse"
    return None
