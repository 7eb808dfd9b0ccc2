"""What `learned` and `lfe` share: the slab network, and the field and pixels that it works on."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from relaywall.analysis.sampling import Sampling
from relaywall.analysis.scene import Scene
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.core.scan import Scan
from relaywall.methods.banded import Banded
from relaywall.methods.base import Method, Problem, choices_for_a_network

if TYPE_CHECKING:
    from relaywall.methods.slab_solution import SlabScene

WEIGHTS = "lfe, learned: a weights.safetensors of your own, in place of the shipped one."


@dataclass(frozen=True, kw_only=True)
class SlabMethod(Banded):
    """Weights of its other `architectures` are run by its `stand_in`."""

    draws_mask = True
    architectures: ClassVar[tuple[str, ...]]
    weights: str | None = option("path", WEIGHTS)
    finer: int | None = option(
        "count",
        "lfe, learned: image a coarse lattice at this many places a point, each way.",
        limits=(1, 6),
    )

    @abstractmethod
    def stand_in(self) -> type[Method]:
        """The method for weights that are not the slab network's."""

    def network(self) -> Any:
        from relaywall.networks.weights import SHIPPED, load_network

        return load_network(self.weights or f"{SHIPPED}slabs", self.architectures)

    @classmethod
    def suits(cls, options: Mapping[str, Any]) -> bool:
        if not super().suits(options):
            return False
        if not isinstance(weights := options.get("weights"), str | Path):
            return True
        from relaywall.networks.weights import load_network

        return load_network(weights).name in cls.architectures

    def for_its_weights(self) -> Method:
        if not self.weights or (architecture := self.network().name) == "slabs":
            return self
        kind = self.stand_in()
        usual = type(self)().values()
        given = {name: value for name, value in self.values().items() if value != usual[name]}
        for name in sorted(given.keys() - kind.options().keys()):
            raise InputError(f"{name} is for slab weights, not {architecture}. Leave it out.")
        return kind(**given)

    def scene_choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        choices = super().scene_choices(scene, capture) | choices_for_a_network(scene, capture)
        near, far = self.depths or choices["depths"]
        scan, sampling = capture.scan, Sampling.of(capture, scene.wavelength, far - near)
        choices |= {"merge": sampling.merge, "finer": sampling.finer, "falloff": None}
        if scan.lattice and (sampling.pixels_a_point > 1 or not self.view.keeps_lattice):
            choices["pixels"] = round(_longer_side(self, scan) * sampling.pixels_a_point) + 1
        return choices

    def defaults(self, capture: Capture) -> dict[str, Any]:
        """The network draws its own mask, and judges the falloff."""
        return super().defaults(capture) | {"threshold": 0.0, "falloff": None, "finer": 1}

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        """On a lattice's own points, since a finer field would cost a frame four times as much."""
        method, lattice = super().for_any_frame(capture, finest), capture.scan.lattice
        if lattice and method.view.keeps_lattice:
            return method.filled(finer=1, pixels=round(_longer_side(method, capture.scan)) + 1)
        return method

    def drawn(self, problem: Problem) -> SlabScene:
        from relaywall.methods.slab_solution import SlabScene

        assert self.merge and self.finer
        return SlabScene.of(self.network(), problem, self.merge, self.finer, self.falloff)


def _longer_side(method: Method, scan: Scan) -> float:
    """Of a method's view, in the scan's spacings."""
    return max(map(np.ptp, method.view.lateral_axes(scan))) / scan.spacing
