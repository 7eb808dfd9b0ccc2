"""The supplement's 3-D U-Net on the raw transient, which has no physics in it (section 1.2)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn.functional import interpolate

from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.networks.frame import Frame
from relaywall.networks.network import SLOPE
from relaywall.networks.pictures import FrameDesign, PictureNetwork, Pictures
from relaywall.networks.renderers import Renderers
from relaywall.networks.visibility import Directions, Embedded, visible

_CUBE, _LEVELS, _FEATURES = 32, 4, 6


@dataclass(frozen=True, kw_only=True)
class UNet3DDesign(FrameDesign):
    side: int = option(
        "count", "Points along a side, to which scans are resampled.", 256, limits=(32, 512)
    )
    channels: int = option("count", "Channels that enter the U-Net.", 64, limits=(2, 128))
    width: int = option("count", "Channels of the renderers.", 32, limits=(1, 512))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.side & (self.side - 1):
            raise InputError("side must be a power of two.")


def _down(inputs: int, outputs: int, stride: tuple[int, int, int]) -> nn.Module:
    convolution = nn.Conv3d(inputs, outputs, 3, stride, 1)
    return nn.Sequential(convolution, nn.GroupNorm(outputs, outputs), nn.LeakyReLU(SLOPE))


class UNet3D(PictureNetwork):
    name, Design = "unet3d", UNet3DDesign

    def __init__(self, design: UNet3DDesign) -> None:
        super().__init__(design)
        colours, top = 3 if design.colour else 1, design.channels
        blocks = int(math.log2(2 * design.side / _CUBE))
        widths = [colours, *(max(2, top >> k) for k in reversed(range(blocks)))]
        self.encode = nn.Sequential(
            *(
                _down(widths[k], widths[k + 1], (2, 2, 2) if k < blocks - 1 else (1, 1, 2))
                for k in range(blocks)
            ),
            nn.Dropout3d(0.05),
        )
        self.downs = nn.ModuleList(_down(top << k, top << k + 1, (2, 2, 2)) for k in range(_LEVELS))
        self.ups = nn.ModuleList(
            nn.Sequential(
                nn.ConvTranspose3d(top << min(k + 2, _LEVELS), top << k, 3, 2, 1, 1),
                nn.GroupNorm(top << k, top << k),
                nn.ReLU(),
            )
            for k in reversed(range(_LEVELS))
        )
        self.last = nn.Conv3d(2 * top, _FEATURES, 1)
        self.renderers = Renderers(_FEATURES, colours, design.width, 1)

    def embed(self, frame: Frame) -> Embedded:
        side, lattice = self.design.side, frame.lattice
        transient = interpolate(frame.histograms[None], (side, side, 2 * side), mode="trilinear")
        skips = [self.encode(transient.contiguous(memory_format=torch.channels_last_3d))]
        for down in self.downs:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for up in self.ups:
            features = torch.cat([up(features), skips.pop()], 1)
        cube = 0.2 * self.last(features)[0].float().permute(0, 3, 1, 2)
        volume = interpolate(cube.contiguous(), lattice.order.shape, mode="bilinear")
        grid = Grid(lattice.x, lattice.y, np.linspace(frame.z[0], frame.z[-1], _CUBE))
        return Embedded(volume, grid, volume.new_zeros(_FEATURES - len(frame.histograms) + 1))

    def render(self, embedded: Embedded, frame: Frame, directions: Directions) -> Pictures:
        return self.renderers(visible(embedded, directions), frame)
