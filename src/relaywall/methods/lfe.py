"""Learned feature embeddings as a method."""

from dataclasses import dataclass, replace
from functools import partial

from relaywall.core.options import option
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.lattice_lfe import VIEWS, LatticeLFE, other_views
from relaywall.methods.slab_method import SlabMethod


@dataclass(frozen=True, kw_only=True)
class LFE(SlabMethod):
    """Learned feature embeddings (Chen et al., 2020): image and depth, from any side, no volume.

    The histograms are propagated into the hidden space, and rendered from there.
    """

    name = "lfe"
    makes_volume = False
    architectures = "slabs", *LatticeLFE.architectures
    views: int | None = option("count", VIEWS, limits=(2, 360))

    def stand_in(self) -> type[Method]:
        return LatticeLFE

    def solve(self, problem: Problem) -> Solution:
        drawn, grid = self.drawn(problem), problem.grid
        front = drawn.front_view(grid)
        assert front.depth is not None
        view = partial(drawn.views, grid)
        others = other_views(view, self.views, self.threshold, front.depth, grid)
        return replace(front, volume=None, extra={**front.extra, **others})
