"""A capture's bands, and the pictures that its two halves give in them."""

from dataclasses import dataclass
from functools import cached_property

import torch

from relaywall.analysis.agreement import SplitPictures
from relaywall.analysis.bands import Bands
from relaywall.analysis.split import RawCounts, Split
from relaywall.core.grid import Grid


@dataclass(frozen=True, eq=False)
class BandAnalysis:
    """A split capture and its raw counts, with the `grid` of voxels that its bands need."""

    split: Split
    raw: RawCounts
    grid: Grid
    falloff: float
    device: torch.device

    @cached_property
    def bands(self) -> Bands:
        return Bands.of(self.split, self.grid, self.falloff, self.device)

    @cached_property
    def halves(self) -> SplitPictures:
        """The multiband picture of either half."""
        fields = (self.bands.noisier(sign).tuned_field for sign in (1, -1))
        return SplitPictures(*(field.abs().amax(0).cpu().numpy() for field in fields))
