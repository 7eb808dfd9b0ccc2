"""A 2-D network that refines the self-tuned picture, from the maps of its bands."""

from dataclasses import dataclass
from itertools import islice, pairwise, product

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad, relu

from relaywall.core.options import Options, option
from relaywall.networks.band_maps import DEPTHS, FACTS, MAPS, PICTURE
from relaywall.networks.network import Network, channels_last
from relaywall.networks.pictures import Pictures

MULTIPLE = 8
CONTEXT = 64


@dataclass(frozen=True, kw_only=True)
class RefinerDesign(Options):
    body: str = option(
        "choice", "The layers between stem and head: unet.", "unet", choices=("unet",)
    )
    width: int = option("count", "Channels at full resolution.", 48, limits=(4, 256))


def padded(maps: Tensor) -> Tensor:
    """With zeros after the last row and column, up to a size that every level can halve."""
    return pad(maps, (0, -maps.shape[-1] % MULTIPLE, 0, -maps.shape[-2] % MULTIPLE))


class Refiner(Network):
    name = "refiner"
    Design = RefinerDesign

    def __init__(self, design: RefinerDesign, extra: int = 0) -> None:
        """`extra` maps may follow those of the bands. They start with no effect."""
        super().__init__(design)
        width = design.width
        self.context = nn.Sequential(
            nn.Linear(FACTS, CONTEXT), nn.SiLU(), nn.Linear(CONTEXT, CONTEXT), nn.SiLU()
        )
        self.trust = _Modulation(MAPS)
        self.stem = nn.Conv2d(MAPS, width, 3, padding=1)
        self.body = UNet(width)
        self.extra = nn.Conv2d(extra, width, 3, padding=1, bias=False) if extra else None
        if self.extra:
            nn.init.zeros_(self.extra.weight)
        self.head = nn.Conv2d(width, 4 + DEPTHS.stop - DEPTHS.start, 1)
        self.head.weight.data *= 0.1
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, maps: Tensor, facts: Tensor) -> Pictures:
        """From `padded` (batch, map, y, x) and (batch, fact). Depth is in the maps' units."""
        context = self.context(facts)
        features = self.stem(self.trust(channels_last(maps[:, :MAPS]), context))
        if self.extra:
            features = features + self.extra(channels_last(maps[:, MAPS:]))
        out = self.head(self.body(features, context)).float()
        gain, offset, shift, mask = out[:, :4].split(1, 1)
        depth = (out[:, 4:].mul(4).softmax(1) * maps[:, DEPTHS]).sum(1, keepdim=True) + shift
        return Pictures(maps[:, PICTURE, None] * (0.5 + gain) + offset, depth, 8 * mask)

    def infer(self, maps: Tensor, facts: Tensor, mirrorings: int = 8) -> Pictures:
        """The mean over mirrorings of one scene's maps, in which what is made up cancels."""
        rows, columns = maps.shape[1:]
        parts = []
        for turned, axes in islice(
            product((False, True), ((), (-1, -2), (-1,), (-2,))), mirrorings
        ):
            turn = (lambda each: each.mT) if turned else (lambda each: each)
            made = self(padded(turn(maps.flip(axes)))[None], facts[None])
            parts.append([turn(each)[..., :rows, :columns].flip(axes) for each in made])
        return Pictures(*(torch.stack(each).mean(0) for each in zip(*parts, strict=True)))


class _Modulation(nn.Linear):
    """A gain and an offset for each channel, from the noise levels and the geometry."""

    def __init__(self, channels: int) -> None:
        super().__init__(CONTEXT, 2 * channels)
        self.weight.data *= 0.1
        self.bias.data.zero_()

    def forward(self, features: Tensor, context: Tensor) -> Tensor:  # type: ignore[override]
        gain, offset = super().forward(context).to(features)[..., None, None].chunk(2, 1)
        return torch.addcmul(offset, features, 1 + gain)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.modulation = _Modulation(width)
        nn.init.kaiming_normal_(self.first.weight)

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        return features + self.second(relu(self.modulation(self.first(features), context)))


class UNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 3 * width, 4 * width]
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(_Block(each) for each in widths[:-1])
        self.widen = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in steps)
        self.middle = nn.ModuleList([_Block(widths[-1]), _Block(widths[-1])])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps)
        self.up = nn.ModuleList(_Block(each) for each in widths[:-1])

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        skipped = []
        for block, widen in zip(self.down, self.widen, strict=True):
            skipped.append(block(features, context))
            features = widen(avg_pool2d(skipped[-1], 2))
        for block in self.middle:
            features = block(features, context)
        for block, narrow in zip(reversed(self.up), reversed(self.narrow), strict=True):
            features = block(skipped.pop() + interpolate(narrow(features), scale_factor=2), context)
        return features
