"""The network from a photograph of the wall, and its depth map, to the hidden screen's picture."""

from dataclasses import dataclass

import torch
from torch import Tensor

from relaywall.core.options import option
from relaywall.networks.remapper import Remapper, RemapperDesign
from relaywall.simulate.screen import SIDE, ScreenRig


@dataclass(frozen=True, kw_only=True)
class ColourDesign(RemapperDesign, ScreenRig):
    """With the rig that the weights know, unless they learned from `recorded` pairs."""

    recorded: bool = option("switch", "Trained on a user's pairs, so the rig is unknown.", False)
    any_exposure: bool = option("switch", "Take photographs of any brightness.", False)


class ColourRemapper(Remapper):
    """`usual` is the mean input of its training: red, green, blue and depth."""

    name, Design = "colour", ColourDesign
    input_shape, channels = (4, SIDE, SIDE), 3
    usual: Tensor

    def __init__(self, design: ColourDesign) -> None:
        super().__init__(design)
        self.register_buffer("usual", torch.ones(self.input_shape))

    def prepared(self, photographs: Tensor, depths: Tensor) -> Tensor:
        """(batch, RGB, y, x) linear light and (batch, y, x) metres, for the compressor."""
        usual = self.usual.to(photographs.device)
        light = photographs / usual[:3].clamp_min(1e-3 * usual[:3].max())
        if self.design.any_exposure:
            light = light / light.mean((1, 2, 3), keepdim=True).clamp_min(1e-20)
        # The mean holds most of the light and none of the shape.
        roots = light.clamp_min(0).sqrt()
        level = roots.mean((2, 3), keepdim=True)
        relief = ((depths - usual[3]).nan_to_num() * 10).clamp(-1, 1)
        return torch.cat([8 * (roots - level) + 2 * (level - 1), relief[:, None]], 1)

    def generate(self, latents: Tensor) -> Tensor:
        return 0.4 + 0.3 * super().generate(latents)
