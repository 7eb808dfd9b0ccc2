"""Two-step remapping of a screen, from the rig's regularised inverse beside the photograph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pixel_shuffle

from relaywall.core.options import option
from relaywall.networks.colour import ColourNetwork, Photographed
from relaywall.networks.compressors import Compressor
from relaywall.networks.network import channels_last
from relaywall.networks.screen_modes import screen_modes
from relaywall.networks.spatial import (
    MapCompressor,
    SpatialDesign,
    SpatialEncoder,
    SpatialGenerator,
)
from relaywall.simulate.screen import EMITTERS, GAMMA, ScreenRig, transport

# Strengths times the camera's electrons. The first suits a usual picture, and the others lie to
# either side of it, since the noise depends on the picture.
_STRENGTHS = (4.0, 0.4, 60.0)
_MAPS = 3 * len(_STRENGTHS) + 4


@dataclass(frozen=True, kw_only=True)
class SpatialColourDesign(SpatialDesign, Photographed):
    compressor: str = option(
        "choice",
        "attention, or the paper's resnet50.",
        "attention",
        choices=("attention", "resnet50"),
    )
    passes: int = option(
        "count", "Estimates, each checked against the photograph for the next.", 2, limits=(1, 8)
    )


class SpatialColourRemapper(ColourNetwork):
    name, Design = "colour_spatial", SpatialColourDesign

    def __init__(self, design: SpatialColourDesign) -> None:
        super().__init__(design)
        self.encoder, self.generator = SpatialEncoder(3, design), SpatialGenerator(3, design)
        self.compressor = _InvertingCompressor(design)

    def prepared(self, photographs: Tensor, depths: Tensor) -> Tensor:
        """The paper's four channels, and the light itself."""
        return torch.cat([super().prepared(photographs, depths), self.exposed(photographs)], 1)


class _Inverse(nn.Module):
    """Its matrices follow from the rig, so weights files leave them out."""

    filters: Tensor
    on_screen: Tensor
    on_wall: Tensor
    of_cells: Tensor

    def __init__(self, rig: ScreenRig) -> None:
        super().__init__()
        modes, strengths = screen_modes(rig), np.array(_STRENGTHS) / rig.electrons
        seen = modes.gains > strengths.min() / 100
        matrices = {
            "filters": 1 / (modes.gains[seen] + strengths[:, None, None]),
            "on_screen": modes.on_screen[:, seen].T,
            "on_wall": modes.on_wall[:, seen],
            "of_cells": transport(rig).T @ modes.on_wall[:, seen],
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, torch.tensor(matrix, dtype=torch.float32), persistent=False)

    def forward(self, light: Tensor, cells: Tensor | None = None) -> Tensor:
        """(batch, strength, RGB, 32, 32): the screen's light that `cells` leave to explain."""
        with torch.autocast(light.device.type, enabled=False):
            amounts = light.flatten(2) @ self.on_wall
            if cells is not None:
                amounts = amounts - cells.flatten(2) @ self.of_cells
            screens = (amounts[:, None] * self.filters) @ self.on_screen
            return screens.unflatten(-1, (EMITTERS, EMITTERS))


class _InvertingCompressor(nn.Module):
    def __init__(self, design: SpatialColourDesign) -> None:
        super().__init__()
        self.inverse = _Inverse(ScreenRig.within(design))
        self.shape = design.latent_channels, design.latent_side, design.latent_side
        sizes = design.compressor_width, design.attention
        channels = [_MAPS] + [_MAPS + 3 * (1 + len(_STRENGTHS))] * (design.passes - 1)
        self.drafts = nn.ModuleList(MapCompressor(each, 12, 16, *sizes) for each in channels[:-1])
        self.body: Compressor | MapCompressor = (
            MapCompressor(channels[-1], *self.shape[:2], *sizes)
            if design.compressor == "attention"
            else Compressor(
                design.compressor, 1, (channels[-1], EMITTERS, EMITTERS), int(np.prod(self.shape))
            )
        )

    @property
    def last(self) -> nn.Module:
        return self.body.last

    def forward(self, inputs: Tensor) -> Tensor:
        light = inputs[:, 4:].contiguous()
        screens = _toned(self.inverse(light).flatten(1, 2))
        maps = first = torch.cat([3 * screens - 1, avg_pool2d(inputs[:, :4], 2) / 3], 1)
        shown = screens[:, -3:]
        for draft in self.drafts:
            shown = shown + 0.3 * pixel_shuffle(draft(channels_last(maps)), 2)
            missing = self.inverse(light, shown.clamp_min(0) ** GAMMA).flatten(1, 2)
            maps = torch.cat([3 * shown - 1, 8 * _toned(missing), first], 1)
        return self.body(channels_last(maps)).reshape(-1, *self.shape)


def _toned(light: Tensor) -> Tensor:
    """About as a display shows it, but with a finite slope at black and a sign."""
    return light / (light.abs() + 0.03).sqrt()
