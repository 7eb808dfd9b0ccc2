"""The method that picks another, by how well each predicts light that it has not seen."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import CLEAN_SNR
from relaywall.analysis.view import fine_lattice, mirrored_axis
from relaywall.core.capture import Capture
from relaywall.core.progress import track
from relaywall.methods.banded import LEAST_PIXELS
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.free_grid import MOST_PIXELS, FreeGrid
from relaywall.methods.learned import Learned
from relaywall.methods.multiband import Multiband
from relaywall.methods.phasor import Phasor
from relaywall.methods.tv import TV

_MOST_INVERTED_PAIRS = 2048  # half the pixels; on more, tv takes minutes and has no gaps to fill


@dataclass(frozen=True, kw_only=True)
class Auto(FreeGrid):
    """Cross-validation: each candidate images half of the light, and predicts the other half."""

    name = "auto"

    def tuned(self, analysis: Analysis) -> Method:
        if not analysis.scene:
            return Phasor(**self.given()).tuned(analysis)
        scores, candidates = {}, self.candidates(analysis)
        if len(candidates) == 1:
            only = candidates[0].tuned(analysis)
            reason = f"auto: {only.name}, since no other method suits this scan better"
            return dataclasses.replace(only, reason=reason)
        for candidate in track(candidates, "Choosing"):
            method = candidate.tuned(analysis)
            scores[method] = method.held_out_correlation(method.problem(analysis))
        best = max(scores, key=lambda method: scores[method])
        listed = ", ".join(f"{method.name} {score:.3f}" for method, score in scores.items())
        reason = f"auto: {best.name}, since it best predicts the held-out light: {listed}"
        return dataclasses.replace(best, reason=reason)

    def candidates(self, analysis: Analysis) -> list[Method]:
        """The methods that can run on this scan in seconds."""
        options, scan = self.given(), analysis.capture.scan
        if mirrored_axis(scan) is not None:  # its light focuses in rings, which only a fit parts
            return [TV(**options)]
        plain = Multiband(**options).with_choices(analysis)
        merge, others = plain.merge or 1, list[Method]()
        if scan.lattice and plain.view.keeps_lattice:
            # The bands of a dense scan are affordable only merged, and one band need not merge.
            needed = math.ceil(math.sqrt(scan.lattice.order.size) / MOST_PIXELS)
            if (needed := min(needed, min(scan.lattice.order.shape) // LEAST_PIXELS)) > merge:
                merge, others = needed, [Phasor(**options)]
                if _outresolves(analysis, merge):
                    return others
        if not fine_lattice(scan) and len(scan.separation) <= _MOST_INVERTED_PAIRS:
            others = [TV(**options)]
        # The first stands for multiband too, which is its picture at a blend of 0.
        return [Learned(**options, merge=merge, checked=True), *others]

    def solve(self, problem: Problem) -> Solution:
        raise TypeError("auto solves nothing itself: its `tuned` gives the method that does.")

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        """Choosing would cost more than a frame, so a stream takes the phasor field."""
        return Phasor(**self.given()).for_any_frame(capture, finest)


def _outresolves(analysis: Analysis, merge: int) -> bool:
    """Whether the light is clean at a wavelength below the finest band of a merged lattice."""
    from relaywall.analysis.shells import WAVELENGTHS

    scan, scene = analysis.capture.scan, analysis.scene
    assert scene
    finest = WAVELENGTHS[int(not scan.is_confocal)] * merge * scan.spacing
    return scene.snr >= CLEAN_SNR and scene.wavelength < finest
