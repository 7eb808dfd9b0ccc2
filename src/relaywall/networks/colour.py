"""The network from a photograph of the wall, and its depth map, to the hidden screen's picture."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from relaywall.core.options import option
from relaywall.networks.remapper import Remapper, RemapperDesign, VectorRemapper
from relaywall.simulate.screen import SIDE, ScreenRig


@dataclass(frozen=True, kw_only=True)
class Photographed(ScreenRig):
    """The rig that the weights know, unless they learned from `recorded` pairs."""

    recorded: bool = option("switch", "Trained on a user's pairs, so the rig is unknown.", False)
    any_exposure: bool = option("switch", "Take photographs of any brightness.", False)


@dataclass(frozen=True, kw_only=True)
class ColourDesign(RemapperDesign, Photographed):
    pass


class ColourNetwork(Remapper):
    """`usual` is the mean input of its training: red, green, blue and depth."""

    usual: Tensor

    def __init__(self, design: Any) -> None:
        super().__init__(design)
        self.register_buffer("usual", torch.ones(4, SIDE, SIDE))

    def exposed(self, photographs: Tensor) -> Tensor:
        """At the exposure that the weights know."""
        if not self.design.any_exposure:
            return photographs
        level = self._relative(photographs).mean((1, 2, 3), keepdim=True)
        return photographs / level.clamp_min(1e-20)

    def _relative(self, photographs: Tensor) -> Tensor:
        usual = self.usual[:3].to(photographs.device)
        return photographs / usual.clamp_min(1e-3 * usual.max())

    def prepared(self, photographs: Tensor, depths: Tensor) -> Tensor:
        """(batch, RGB, y, x) linear light and (batch, y, x) metres, for the compressor."""
        light = self._relative(self.exposed(photographs))
        # The mean holds most of the light and none of the shape.
        roots = light.clamp_min(0).sqrt()
        level = roots.mean((2, 3), keepdim=True)
        relief = ((depths - self.usual[3].to(depths.device)).nan_to_num() * 10).clamp(-1, 1)
        return torch.cat([8 * (roots - level) + 2 * (level - 1), relief[:, None]], 1)

    def generate(self, latents: Tensor) -> Tensor:
        return 0.4 + 0.3 * super().generate(latents)


class ColourRemapper(ColourNetwork, VectorRemapper):
    """The paper's own. It needs no model of the rig, so it can learn from recorded pairs."""

    name, Design = "colour", ColourDesign
    input_shape, channels = (4, SIDE, SIDE), 3
