"""A network that sees in depth, in the stages of Chen et al. (2020).

The field's bands are its propagated features. A U-Net over slabs of depth abstracts them, a choice
of two slabs for each pixel is its visibility, and a flat U-Net renders those two surfaces on pixels
twice as fine. A depth belongs to one slab, so two surfaces never blend.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, pixel_shuffle, silu

from relaywall.analysis.field import SLAB
from relaywall.core.options import Options, option
from relaywall.networks.network import Network, channels_last
from relaywall.networks.slab_maps import (
    BRIGHTNESS,
    FACTS,
    MAPS,
    PICTURES,
    PLACE,
    SlabMaps,
    significance,
)
from relaywall.networks.tile_convolution import TileConv

LAYERS, FINER, MULTIPLE = 2, 2, 8
_CONTEXT, _HEARD = 32, 4
_DRAWN = 5  # for each layer: its chance, depth and albedo, and two slopes
_FIRST_GAIN = 0.1
NO_SLAB = -60.0  # a logit; the exponential of a far lower one is slow


@dataclass(frozen=True, kw_only=True)
class SlabDesign(Options):
    width: int = option(
        "count", "Channels of the finest level, as a multiple of 4.", 32, limits=(4, 256)
    )


class Layers(NamedTuple):
    """(scene, layer, y, x): the nearest surface, and one behind it, with (scene, y, x) `image`.

    `logit` is that of the chance that a surface lies at `depth`, which is counted in slabs.
    `normals` have (x, y, z) after the layer, and face the wall. `slab` is what each belongs to.
    """

    logit: Tensor
    depth: Tensor
    albedo: Tensor
    normals: Tensor
    slab: Tensor
    image: Tensor


class Choices(NamedTuple):
    """The (scene, slab, layer, y, x) `logits` against no surface, and each slab's own `depths`."""

    logits: Tensor
    depths: Tensor


class Drawing(NamedTuple):
    """One scene's `Layers` as arrays, with `depth` in metres and (x, y, z) last in `normals`.

    `brightness` is the field's own at each surface, and `significance` its size over its noise.
    """

    chance: np.ndarray
    depth: np.ndarray
    albedo: np.ndarray
    normals: np.ndarray
    brightness: np.ndarray
    significance: np.ndarray
    image: np.ndarray


def finer_axis(axis: np.ndarray) -> np.ndarray:
    """The middles of the parts that the network cuts each pixel into."""
    offsets = (np.arange(FINER) + 0.5) / FINER - 0.5
    return (axis[:, None] + (axis[1] - axis[0]) * offsets).ravel()


class _Stack:
    """Scenes of any numbers of slabs, end to end along the batch."""

    def __init__(self, counts: Sequence[int], device: torch.device) -> None:
        sizes = torch.tensor(counts)
        scene = torch.arange(len(counts)).repeat_interleave(sizes)
        steps = torch.arange(len(scene)) - torch.arange(len(scene))[:, None]
        heard = torch.stack([steps == -1, steps == 1, 0.5 * (steps < 0), 0.5 * (steps > 0)])
        # (kind, slab, other): the one before, the one behind, all in front and all behind.
        self.heard = (heard * (scene == scene[:, None])).to(device)
        places = torch.arange(max(counts))
        self.is_slab = (places < sizes[:, None]).to(device)
        self.firsts = (sizes.cumsum(0) - sizes).to(device)
        self.table = (self.firsts[:, None] + places.to(device)) * self.is_slab


class _Block(nn.Module):
    """Two convolutions within each picture. If it `mixes`, a slab also hears the others."""

    def __init__(self, width: int, mixes: bool) -> None:
        super().__init__()
        self.first, self.second = TileConv(width), TileConv(width)
        self.offset = nn.Linear(_CONTEXT, width)
        self.say = nn.Conv2d(width, width, 1) if mixes else None
        self.hear = nn.Conv2d(width, width, 1, bias=False) if mixes else None
        nn.init.kaiming_normal_(self.first.weight)
        self.second.weight.data *= 0.5

    def forward(self, features: Tensor, context: Tensor, stack: _Stack) -> Tensor:
        inner = self.first(features) + self.offset(context)[..., None, None]
        if self.say and self.hear:
            said = self.say(features).relu().permute(0, 2, 3, 1).unflatten(-1, (_HEARD, -1))
            heard = torch.einsum("kst,tyxkc->syxkc", stack.heard.to(said), said)
            inner = inner + self.hear(heard.flatten(-2).permute(0, 3, 1, 2))
        return features + self.second(silu(inner))


class _UNet(nn.Module):
    def __init__(self, widths: Sequence[int], mixes: bool) -> None:
        super().__init__()
        self.down = nn.ModuleList(_Block(width, mixes) for width in widths)
        self.widen = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.middle = _Block(widths[-1], mixes)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.up = nn.ModuleList(_Block(width, mixes) for width in widths[:-1])

    def forward(self, features: Tensor, context: Tensor, stack: _Stack) -> Tensor:
        skipped = [self.down[0](features, context, stack)]
        for block, widen in zip(self.down[1:], self.widen, strict=True):
            skipped.append(block(widen(skipped[-1]), context, stack))
        features = self.middle(skipped.pop(), context, stack)
        for block, narrow in zip(reversed(self.up), reversed(self.narrow), strict=True):
            wider = interpolate(narrow(features), scale_factor=2)
            features = block(skipped.pop() + wider, context, stack)
        return features


class SlabNetwork(Network):
    name = "slabs"
    Design = SlabDesign

    def __init__(self, design: SlabDesign) -> None:
        super().__init__(design)
        width = -(-design.width // _HEARD) * _HEARD
        self.context = nn.Sequential(nn.Linear(FACTS, _CONTEXT), nn.SiLU())
        self.stem = nn.Conv2d(MAPS, width, 2, 2)
        self.abstraction = _UNet((width, 2 * width, 3 * width), mixes=True)
        self.coarse, self.fine = nn.Conv2d(width, 4 * 8, 1), nn.Conv2d(MAPS, 8, 1)
        self.visibility = nn.Conv2d(8, LAYERS + 1, 1)
        widths = [width * halves // 2 for halves in (3, 5, 7, 8)]
        self.trust = nn.Linear(_CONTEXT, LAYERS * MAPS)
        self.gather = nn.Conv2d(LAYERS * (MAPS + width + 6) + 1, widths[0], 1)
        self.renderer = _UNet(widths, mixes=False)
        self.head = nn.Conv2d(widths[0], (LAYERS * _DRAWN + 1) * FINER**2 + len(PICTURES), 1)
        for small in (self.trust, self.head):
            small.weight.data *= 0.1
            nn.init.zeros_(cast(Tensor, small.bias))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, maps: Tensor, facts: Tensor, counts: Sequence[int]) -> tuple[Layers, Choices]:
        """From (slab, map, y, x) maps of scenes with `counts` slabs, in multiples of 8 pixels."""
        stack, context, maps = _Stack(counts, maps.device), self.context(facts), channels_last(maps)
        features = self.abstraction(self.stem(maps), context, stack)
        choices = self._choices(maps, features, stack)
        chances, slab = _chosen(choices.logits.detach())
        slab = torch.minimum(slab, stack.is_slab.sum(1)[:, None, None, None] - 1)
        depth = choices.depths.detach().gather(1, slab)
        rows = stack.firsts[:, None, None, None] + slab
        own, context = _picked(maps, rows), context[stack.firsts]
        trusted = own * (1 + self.trust(context))[:, None, None]
        seen = trusted, _picked(features, rows), _steps(depth, chances)
        gathered = torch.cat([each.to(features) for each in seen], -1).permute(0, 3, 1, 2)
        drawn = self.head(self.renderer(self.gather(gathered), context, stack)).float()
        return _layers(drawn, depth, slab, own[..., PICTURES].permute(0, 3, 1, 2).float()), choices

    def draw(self, made: SlabMaps) -> Drawing:
        """On the `finer_axis` of the field's pixels."""
        rows, columns = made.maps.shape[2:]
        maps = pad(made.maps, (0, -columns % MULTIPLE, 0, -rows % MULTIPLE))
        layers = Layers(*(each[0] for each in self(maps, made.facts, [len(maps)])[0]))
        slab = layers.slab[:, ::FINER, ::FINER]
        brightness = maps[:, BRIGHTNESS].gather(0, slab).expm1()
        depth = made.near + made.thickness * layers.depth
        drawn = (
            layers.logit.sigmoid(),
            depth,
            layers.albedo,
            layers.normals,
            interpolate(brightness[None], scale_factor=FINER, mode="bilinear")[0],
            _finer(significance(maps).gather(0, slab)),
            layers.image.clamp_min(0),
        )
        arrays = Drawing(*(k[..., : FINER * rows, : FINER * columns].cpu().numpy() for k in drawn))
        return arrays._replace(normals=np.moveaxis(arrays.normals, 1, -1))

    def _choices(self, maps: Tensor, features: Tensor, stack: _Stack) -> Choices:
        parts = self.coarse(features).permute(0, 2, 3, 1).unflatten(-1, (2, -1))
        spread = parts.transpose(2, 3).reshape(len(maps), *maps.shape[2:], -1)
        hidden = silu(spread.permute(0, 3, 1, 2) + self.fine(maps))
        out = self.visibility(hidden).float()
        within = (maps[:, PLACE].float() + 1) / 2 + out[:, LAYERS] / 2
        numbers = torch.arange(stack.table.shape[1], device=maps.device)[:, None, None]
        logits = (4 * out[:, :LAYERS] - 3)[stack.table]
        logits = logits.masked_fill(~stack.is_slab[..., None, None, None], NO_SLAB)
        return Choices(logits, numbers + within[stack.table])


def _chosen(logits: Tensor) -> tuple[Tensor, Tensor]:
    """(scene, layer, y, x): the chance and the number of the slab that each layer draws.

    The first layer prefers a nearer slab from a chance of about a third, since the second has the
    surface behind it. Else a dark object would lose to a bright wall.
    """
    chances = pad(logits, (0, 0) * 3 + (0, 1)).softmax(1)[:, :-1]
    beside = pad(chances, (0, 0) * 3 + (1, 1))
    before, behind = beside[:, :-2], beside[:, 2:]
    pooled = chances + 0.5 * (before + behind)  # a surface on a border has its chance in two slabs
    in_view = 1 - (chances.cumsum(1) - chances - before)
    in_view[:, :, 1:] = 1
    slab = (pooled * in_view.square()).argmax(1)
    return pooled.gather(1, slab[:, None])[:, 0], slab


def _picked(maps: Tensor, rows: Tensor) -> Tensor:
    """(scene, y, x, layer and map): at each pixel, the maps of its own rows, perhaps coarser."""
    (height, width), stride = maps.shape[2:], rows.shape[-1] // maps.shape[-1]
    y, x = (torch.arange(count, device=rows.device) // stride for count in rows.shape[2:])
    cells = ((rows * height + y[:, None]) * width + x).permute(0, 2, 3, 1)
    table = maps.permute(0, 2, 3, 1).flatten(0, 2)
    return table.index_select(0, cells.flatten()).view(*cells.shape[:3], -1)


def _steps(depth: Tensor, chances: Tensor) -> Tensor:
    """(scene, y, x, value): the chances, and the pitches to each neighbour and between layers."""
    around = pad(depth, (1, 1, 1, 1), "replicate")
    sides = (
        around[..., 1:-1, 2:],
        around[..., 1:-1, :-2],
        around[..., 2:, 1:-1],
        around[..., :-2, 1:-1],
    )
    steps = [(SLAB * (side - depth)).asinh() / 2 for side in sides]
    gap = (SLAB * depth.diff(dim=1)).asinh() / 3
    return torch.cat([*steps, chances, (chances + 0.01).log() / 3, gap], 1).permute(0, 2, 3, 1)


def _finer(values: Tensor) -> Tensor:
    return values.repeat_interleave(FINER, -1).repeat_interleave(FINER, -2)


def _layers(drawn: Tensor, depth: Tensor, slab: Tensor, pictures: Tensor) -> Layers:
    """The image starts from a mix of the field's own `pictures`, whose detail so passes whole."""
    gains, drawn = drawn[:, : len(PICTURES)], pixel_shuffle(drawn[:, len(PICTURES) :], FINER)
    mix = ((gains + _FIRST_GAIN) * (pictures.expm1() / 2).clamp_max(2)).sum(1, keepdim=True)
    image = drawn[:, -1] + interpolate(mix, scale_factor=FINER, mode="bilinear")[:, 0]
    logit, shift, albedo, *slopes = drawn[:, :-1].unflatten(1, (_DRAWN, LAYERS)).unbind(1)
    cosine = (1 + slopes[0].square() + slopes[1].square()).rsqrt()
    normals = torch.stack([slopes[0] * cosine, slopes[1] * cosine, -cosine], 2)
    return Layers(4 * logit, _finer(depth) + shift / 3, albedo + 0.4, normals, _finer(slab), image)


def nearest_layer(layers: Layers, values: Tensor) -> Tensor:
    """(scene, y, x): the values of the first layer whose chance is over a half, or NaN."""
    is_likely = layers.logit.sigmoid() > 0.5
    return values[:, 0].where(is_likely[:, 0], values[:, 1].where(is_likely[:, 1], torch.nan))
