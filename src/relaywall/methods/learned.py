"""The method `learned`: the slab network's front view of any scan."""

from __future__ import annotations

from dataclasses import dataclass, replace

from relaywall.core.options import option
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.refined import Refined
from relaywall.methods.slab_method import SlabMethod

_FINEST_PERIOD = 2.5  # pixels of the field, about that of its finest band


@dataclass(frozen=True, kw_only=True)
class Learned(SlabMethod):
    """Image, depth, normals, and a volume of the nearest surface and of one behind it.

    A network draws detail that the light does not hold, from what it knows of shapes. With
    `checked` its weight in the image is only the share of the field's spatial frequencies that
    the light resolves, (2.5 pixels / resolution)^2. The rest is the field's own brightness.
    """

    name = "learned"
    architectures = "slabs", "refiner"
    checked: bool = option(
        "switch",
        "learned: keep the network's detail only as far as the light resolves it, as auto does.",
        False,
    )
    blend: float | None = option(
        "number",
        "learned: the network's weight in the image, beside the light's own brightness.",
        limits=(0, 1),
    )

    def stand_in(self) -> type[Method]:
        return Refined

    def solve(self, problem: Problem) -> Solution:
        from relaywall.analysis.figures import resolution

        drawn, scene, blend = self.drawn(problem), problem.analysis.scene, self.blend
        if blend is None and self.checked and scene:
            resolved = resolution(scene.brightest.place, problem.capture.scan, scene.wavelength)
            blend = round(min(_FINEST_PERIOD * drawn.field_pitch / resolved, 1) ** 2, 2)
        if blend is not None and blend < 1:
            falloff = scene.falloff() if scene and self.falloff is None else self.falloff
            drawn = drawn.blended(blend, problem.capture.scan, falloff)
        return replace(drawn.front_view(problem.grid), chosen={"blend": blend})
