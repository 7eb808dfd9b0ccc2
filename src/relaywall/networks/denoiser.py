"""The supplement's 2-D U-Net that cleans an f-k or phasor picture (section 1.4)."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.functional import interpolate

from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.networks.classical_pictures import classical_volume
from relaywall.networks.frame import Frame
from relaywall.networks.network import SLOPE, channels_last
from relaywall.networks.pictures import FrameDesign, PictureNetwork, Pictures
from relaywall.networks.visibility import Directions, Embedded, visible

_SURFACE = 0.2


@dataclass(frozen=True, kw_only=True)
class DenoiserDesign(FrameDesign):
    solver: str = option("choice", "The picture to clean.", "fk", choices=("fk", "phasor"))
    levels: int = option("count", "Halvings; 7 works on 256 pixels.", 7, limits=(4, 8))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.colour:
            raise InputError("The denoiser is grey. Set colour to false.")


def _block(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    # Examples pass one at a time, so each is its own batch to normalise.
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
    return nn.Sequential(convolution, nn.GroupNorm(1, outputs), nn.LeakyReLU(SLOPE))


class Denoiser(PictureNetwork):
    """Its depth is the solver's, as in the supplement."""

    name, Design = "denoiser", DenoiserDesign

    def __init__(self, design: DenoiserDesign) -> None:
        super().__init__(design)
        levels = range(design.levels)
        widths = [8 * 2 ** min(level, design.levels - 2) for level in range(design.levels + 1)]
        self.first = nn.Conv2d(1, widths[0], 5, 2, 2)
        self.downs = nn.ModuleList(
            _block(widths[k], widths[k + 1], 3 if k == levels[-1] else 5, 2) for k in levels
        )
        self.ups = nn.ModuleList(
            _block(widths[k + 1] * (1 if k == levels[-1] else 2), widths[k], 5, 1)
            for k in levels[::-1]
        )
        self.branches = nn.ModuleList(nn.Conv2d(2 * widths[k], 1, 5, padding=2) for k in (2, 1, 0))

    def embed(self, frame: Frame) -> Embedded:
        return classical_volume(frame, self.design.solver)

    def render(self, embedded: Embedded, frame: Frame, directions: Directions) -> Pictures:
        seen = visible(embedded, directions)
        size, side = seen.features.shape[2:], 2 ** (self.design.levels + 1)
        picture = interpolate(seen.features, (side, side), mode="bilinear", antialias=True)
        skips = [self.first(channels_last(picture))]
        for down in self.downs:
            skips.append(down(skips[-1]))
        stages = [skips.pop()]
        for up in self.ups:
            stages.append(torch.cat([up(interpolate(stages[-1], scale_factor=2)), skips.pop()], 1))
        parts = [
            interpolate(branch(stage).float(), size, mode="bilinear")
            for branch, stage in zip(self.branches, stages[-3:], strict=True)
        ]
        image = frame.on_scan(0.1 * torch.stack(parts).sum(0))
        return Pictures(
            image, frame.on_scan(seen.metres(seen.depths)), 20 * (image.detach() - _SURFACE)
        )
