"""The default method: the network, unless the rig is one that it cannot serve."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import FEW_POINTS
from relaywall.analysis.view import mirrored_axis
from relaywall.core.capture import Capture
from relaywall.core.units import LIGHT_SPEED
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.free_grid import FreeGrid
from relaywall.methods.learned import Learned
from relaywall.methods.multiband import Multiband
from relaywall.methods.phasor import Phasor
from relaywall.methods.tv import TV

_MOST_SPARSE_PAIRS = 2048  # half the pixels; on more, tv takes minutes and has no gaps to fill
_WIDEST_PULSE = 0.2  # of the scan's size; the network trained on up to 0.15


@dataclass(frozen=True, kw_only=True)
class Auto(FreeGrid):
    """`learned` with `checked`, or `tv` for a sparse scan. The rig alone decides, not its light."""

    name = "auto"

    def tuned(self, analysis: Analysis) -> Method:
        if not analysis.scene:
            return Phasor(**self.given()).tuned(analysis)
        if not (instead := _instead_of_the_network(analysis.capture)):
            return Learned(**self.given(), checked=True).tuned(analysis)
        kind, cause = instead
        method = kind(**self.given()).tuned(analysis)
        return dataclasses.replace(method, reason=f"auto: {method.name}, since {cause}")

    def solve(self, problem: Problem) -> Solution:
        raise TypeError("auto solves nothing itself: its `tuned` gives the method that does.")

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        """A stream takes the phasor field, whose frames cost a fraction of the network's."""
        return Phasor(**self.given()).for_any_frame(capture, finest)


def _instead_of_the_network(capture: Capture) -> tuple[type[Method], str] | None:
    scan, pairs = capture.scan, len(capture.scan.separation)
    if mirrored_axis(scan) is not None:
        return TV, "the light of one line of points focuses in rings"
    if pairs < FEW_POINTS or (pairs <= _MOST_SPARSE_PAIRS and not scan.lattice):
        return TV, "the scan is sparse"
    if (capture.pulse_width or 0) * LIGHT_SPEED > _WIDEST_PULSE * scan.size:
        return Multiband, "the pulse is too long for a network to tell any shape"
    return None
