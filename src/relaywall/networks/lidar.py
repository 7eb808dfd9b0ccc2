"""The networks from a lidar's frame to a depth map and the logit of its mask.

The paper's take its four half maps, and know one rig. The others take a `beam_volume`.
"""

import itertools
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from relaywall.core.lidar_frame import SHAPE
from relaywall.core.options import option
from relaywall.networks import beam_volume
from relaywall.networks.network import SLOPE, Network, with_places
from relaywall.networks.remapper import Remapper, RemapperDesign, VectorRemapper
from relaywall.networks.spatial import (
    MapCompressor,
    SpatialDesign,
    SpatialEncoder,
    SpatialGenerator,
)
from relaywall.networks.vae import block
from relaywall.simulate.lidar_rig import PIXELS, Rig

INPUT_SHAPE = (4, SHAPE[0], SHAPE[1] // 2)


@dataclass(frozen=True, kw_only=True)
class LidarDesign(RemapperDesign, Rig):
    """With the rig that the weights know."""


class LidarRemapper(VectorRemapper):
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
            return nn.Sequential(
                nn.Conv2d(inputs, outputs, 3, stride, 1),
                nn.BatchNorm2d(outputs),
                nn.LeakyReLU(SLOPE),
                block(outputs),
            )

        self.downs = nn.ModuleList(
            stage(a, b, 2) for a, b in zip([6, *widths], widths, strict=False)
        )
        self.ups = nn.ModuleList(stage(widths[k + 1] + widths[k], widths[k], 1) for k in (2, 1, 0))
        self.last = nn.Sequential(nn.Conv2d(widths[0], 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, maps: Tensor) -> Tensor:
        enlarged = interpolate(maps.flip(-1), (PIXELS, PIXELS), mode="bilinear")
        return self.last(_down_and_up(self.downs, self.ups, enlarged)).float()


@dataclass(frozen=True, kw_only=True)
class AnyPoseDesign(SpatialDesign, Rig):
    """With the rig around which training's rigs vary, and whose window results prefer."""


class AnyPoseRemapper(Remapper):
    name, Design = "lidar_any_pose", AnyPoseDesign

    def __init__(self, design: AnyPoseDesign) -> None:
        super().__init__(design)
        self.encoder, self.generator = SpatialEncoder(2, design), SpatialGenerator(2, design)
        self.compressor = MapCompressor(
            beam_volume.CHANNELS,
            design.latent_channels,
            design.latent_side,
            design.compressor_width,
            design.attention,
        )


class AnyPoseUNet(Network):
    """The direct mapping, from the same input."""

    name, Design = "lidar_any_pose_unet", LidarUNetDesign

    def __init__(self, design: LidarUNetDesign) -> None:
        super().__init__(design)
        widths = [design.width * k for k in (1, 2, 4, 6)]

        def stage(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
            first = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
            return nn.Sequential(first, nn.LeakyReLU(SLOPE), block(outputs))

        self.downs = nn.ModuleList(
            [stage(beam_volume.CHANNELS + 2, widths[0], 1)]
            + [stage(a, b, 3, 2) for a, b in itertools.pairwise(widths)]
        )
        self.ups = nn.ModuleList(stage(widths[k + 1] + widths[k], widths[k], 1) for k in (2, 1, 0))
        self.last = nn.Sequential(nn.Conv2d(widths[0], 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, maps: Tensor) -> Tensor:
        return self.last(_down_and_up(self.downs, self.ups, maps)).float()


def _down_and_up(downs: nn.ModuleList, ups: nn.ModuleList, maps: Tensor) -> Tensor:
    skips = [with_places(maps)]
    for down in downs:
        skips.append(down(skips[-1]))
    features = skips.pop()
    for up in ups:
        features = up(torch.cat([interpolate(features, scale_factor=2), skips.pop()], 1))
    return features
