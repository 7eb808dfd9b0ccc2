"""The networks from a lidar's four half maps to a depth map and the logit of its mask."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from relaywall.core.lidar_frame import SHAPE
from relaywall.core.options import option
from relaywall.networks.network import SLOPE, Network, Residual, with_places
from relaywall.networks.remapper import Remapper, RemapperDesign
from relaywall.simulate.lidar_rig import PIXELS, Rig

INPUT_SHAPE = (4, SHAPE[0], SHAPE[1] // 2)


@dataclass(frozen=True, kw_only=True)
class LidarDesign(RemapperDesign, Rig):
    """With the rig that the weights know."""


class LidarRemapper(Remapper):
    """`bare` is the intensity map of that rig's wall."""

    name, Design = "lidar", LidarDesign
    input_shape, channels = INPUT_SHAPE, 2
    bare: Tensor

    def __init__(self, design: LidarDesign) -> None:
        super().__init__(design)
        self.register_buffer("bare", torch.ones(SHAPE))


@dataclass(frozen=True, kw_only=True)
class LidarUNetDesign(Rig):
    width: int = option("count", "Channels of the finest stage.", 16, limits=(4, 256))


class LidarUNet(Network):
    """The direct mapping that the paper argues against.

    The map is mirrored and enlarged first, which puts its light about where the object is.
    """

    name, Design = "lidar_unet", LidarUNetDesign
    bare: Tensor

    def __init__(self, design: LidarUNetDesign) -> None:
        super().__init__(design)
        self.register_buffer("bare", torch.ones(SHAPE))
        widths = [design.width * k for k in (1, 2, 4, 6)]

        def stage(inputs: int, outputs: int, stride: int) -> nn.Module:
            block = Residual(partial(nn.Conv2d, outputs, outputs, 3, padding=1))
            return nn.Sequential(
                nn.Conv2d(inputs, outputs, 3, stride, 1),
                nn.BatchNorm2d(outputs),
                nn.LeakyReLU(SLOPE),
                block,
            )

        self.downs = nn.ModuleList(
            stage(a, b, 2) for a, b in zip([6, *widths], widths, strict=False)
        )
        self.ups = nn.ModuleList(stage(widths[k + 1] + widths[k], widths[k], 1) for k in (2, 1, 0))
        self.last = nn.Sequential(nn.Conv2d(widths[0], 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, maps: Tensor) -> Tensor:
        enlarged = interpolate(maps.flip(-1), (PIXELS, PIXELS), mode="bilinear")
        skips = [with_places(enlarged)]
        for down in self.downs:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for up in self.ups:
            features = up(torch.cat([interpolate(features, scale_factor=2), skips.pop()], 1))
        return self.last(features).float()
