"""A capture's bands, and the pictures that its two halves give in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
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
    def half_bands(self) -> tuple[Bands, Bands]:
        return self.bands.noisier(1), self.bands.noisier(-1)

    @cached_property
    def half_volumes(self) -> list[np.ndarray]:
        """The (z, y, x) multiband volume of either half."""
        return [each.tuned_field.abs().cpu().numpy() for each in self.half_bands]

    @cached_property
    def halves(self) -> SplitPictures:
        first, second = (each.max(0) for each in self.half_volumes)
        return SplitPictures(first, second)
