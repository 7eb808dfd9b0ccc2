"""All that is known of a capture before a method is chosen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from relaywall.analysis.scene import Scene
from relaywall.analysis.split import RawCounts, Split
from relaywall.analysis.view import View
from relaywall.core.capture import Capture
from relaywall.preprocess.cleaning import Cleaned

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class Analysis:
    """A `cleaned` capture, and the `scene` that comes to a focus in it, if any does.

    Without preprocessing nothing is looked for, and there is no scene either.
    """

    cleaned: Cleaned
    scene: Scene | None
    device: torch.device

    @property
    def capture(self) -> Capture:
        return self.cleaned.capture

    @property
    def preprocessed(self) -> bool:
        return self.cleaned.options is not None

    @property
    def is_empty(self) -> bool:
        """Whether a scene was looked for, and none was found."""
        return self.preprocessed and self.scene is None

    @property
    def raw(self) -> RawCounts:
        return RawCounts(self.cleaned.raw, self.cleaned.has_photons)

    @cached_property
    def split(self) -> Split:
        """The capture in two halves."""
        return Split.of(self.capture, self.raw.counts)


def analyse(
    cleaned: Cleaned, view: View, device: torch.device, widens: bool = True, quick: bool = False
) -> Analysis:
    """Look for a scene within `view`. The other arguments are those of the survey."""
    analysis = Analysis(cleaned, None, device)
    if cleaned.options is None:
        return analysis
    from relaywall.analysis.survey import survey

    view.require_both_sides(cleaned.capture.scan)
    view.grid(cleaned.capture)  # refuses depths out of reach, or a volume too big, at once
    return replace(analysis, scene=survey(cleaned, view, device, widens, quick))
