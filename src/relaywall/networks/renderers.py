"""The paper's image and depth renderers."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from relaywall.networks.frame import Frame
from relaywall.networks.network import SLOPE, Residual, channels_last
from relaywall.networks.pictures import Pictures
from relaywall.networks.visibility import GEOMETRY_MAPS, Visible

_BLOCKS = 4


class Renderers(nn.Module):
    """Image and depth from what is visible of `channels` features, the first of them `colours`."""

    def __init__(self, channels: int, colours: int, width: int, stride: int) -> None:
        super().__init__()
        self.image = _Renderer(channels, colours, width, stride, colours, colours)
        self.depth = _Renderer(channels, colours, width, stride, 1, 2)

    def forward(self, seen: Visible, frame: Frame) -> Pictures:
        # Depths are noise wherever nothing is, so they come scaled down, and faded with the light.
        maps = [
            4 * seen.features - 0.5,
            0.3 * seen.depths,
            4 * seen.features * seen.depths,
            seen.geometry,
        ]
        stacked = channels_last(torch.cat(maps, 1))
        rows, columns = frame.histograms.shape[1:3]
        image, surface = (
            frame.on_scan(renderer(stacked, skipped, seen.conditions)[..., :rows, :columns])
            for renderer, skipped in ((self.image, seen.features), (self.depth, seen.depths))
        )
        return Pictures(image, seen.metres(surface[:, :1]), 10 * surface[:, 1:] - 2)


class _Renderer(nn.Module):
    """A residual on a mix of the skipped maps, which starts as the first `copied` of them.

    Not in the paper: the conditions weight that mix and each block's channels, since sharpening
    that suits a clean capture ruins a noisy one.
    """

    def __init__(
        self, channels: int, colours: int, width: int, stride: int, copied: int, outputs: int
    ) -> None:
        super().__init__()
        self.stride, self.colours = stride, colours
        # Without a stride, dilation gives the blocks the reach that they have in the paper.
        dilations = (1, 3, 2, 1) if stride == 1 else (1,) * _BLOCKS
        self.blocks = nn.ModuleList(
            Residual(partial(nn.Conv2d, width, width, 3, padding=each, dilation=each))
            for each in dilations
        )
        self.first = nn.Conv2d(3 * channels + GEOMETRY_MAPS, width, 3, padding=1)
        self.join = nn.Conv2d(outputs + width, width, 3, padding=1)
        self.last = nn.Conv2d(width, outputs, 3, padding=1)
        self.skip = nn.Parameter(torch.zeros(outputs, channels))
        self.skip.data[range(copied), range(copied)] = 1
        levels = channels - colours + 1
        self.understand = nn.Sequential(
            nn.Linear(levels + GEOMETRY_MAPS - 1, 32), nn.LeakyReLU(SLOPE)
        )
        self.gains, self.mix = nn.Linear(32, _BLOCKS * width), nn.Linear(32, levels)
        for layer in (self.last, self.gains, self.mix):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def forward(self, maps: Tensor, skipped: Tensor, conditions: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            understood = self.understand(conditions)
            gains = (1 + self.gains(understood))[..., None, None].chunk(_BLOCKS, 1)
            mix = self.mix(understood)[:, None]
            own = self.skip[:, : self.colours]
            learned = own.sum(1, keepdim=True).detach() * mix[..., 1:]
            weights = self.skip + torch.cat([own * mix[..., :1], learned], 2)
            skip = torch.einsum("voc,vcyx->voyx", weights, skipped)
        features = self.first(maps)
        for index, (block, gain) in enumerate(zip(self.blocks, gains, strict=True)):
            if index == _BLOCKS // 2:
                if self.stride > 1:
                    skip, features = (
                        interpolate(each, scale_factor=self.stride, mode="bilinear")
                        for each in (skip, features)
                    )
                joined = torch.cat([skip.to(features), features], 1)
                features = self.join(channels_last(joined))
            features = block(features * gain.to(features))
        # Scaled down, or each update of the last layer would shake the whole picture.
        return skip + 0.1 * self.last(features).float()
