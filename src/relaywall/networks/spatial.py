"""Two-step remapping with spatial latents and attention, as Zhu and Cai's outlook suggests.

The latents are a coarse map. A stroke or a leg then costs a few of them, wherever it lies.
"""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate

from relaywall.core.options import Options, option
from relaywall.networks.network import SLOPE, with_places
from relaywall.networks.vae import Posterior, block

_HEAD = 32


@dataclass(frozen=True, kw_only=True)
class SpatialDesign(Options):
    latent_side: int = option("count", "The latent map's side: 8 or 16.", 16, limits=(8, 16))
    latent_channels: int = option("count", "Its channels.", 8, limits=(1, 256))
    width: int = option("count", "Channels of the generator's finest stage.", 24, limits=(4, 256))
    compressor_width: int = option(
        "count", "Channels of the compressor at 16 pixels.", 64, limits=(16, 512)
    )
    attention: int = option("count", "The compressor's attention blocks.", 3, limits=(0, 24))


def halving(inputs: int, outputs: int, kernel: int = 2) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, 2, kernel // 2 - 1), nn.LeakyReLU(SLOPE)
    )


class SpatialEncoder(Posterior):
    def __init__(self, channels: int, design: SpatialDesign) -> None:
        width = 2 * design.width
        coarser = [halving(width, width), block(width)] * (design.latent_side < 16)
        super().__init__(
            halving(channels, design.width, 4),
            halving(design.width, width, 4),
            block(width),
            *coarser,
            nn.Conv2d(width, 2 * design.latent_channels, 1),
        )


class SpatialGenerator(nn.Sequential):
    def __init__(self, channels: int, design: SpatialDesign) -> None:
        width = 2 * design.width
        finer = [block(width), nn.Upsample(scale_factor=2)] * (design.latent_side < 16)
        super().__init__(
            nn.Conv2d(design.latent_channels, width, 3, padding=1),
            *finer,
            block(width),
            nn.Conv2d(width, design.width, 3, padding=1),
            nn.Upsample(scale_factor=2),
            nn.LeakyReLU(SLOPE),
            block(design.width),
            nn.Conv2d(design.width, 4 * channels, 3, padding=1),
            nn.PixelShuffle(2),
        )


class Attention(nn.Module):
    """A transformer block over a map's pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(width // _HEAD, 1)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.keys, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.permute(0, 2, 3, 1).flatten(1, 2)
        keys = self.keys(self.norms[0](tokens)).unflatten(2, (3, self.heads, -1))
        query, key, value = keys.permute(2, 0, 3, 1, 4).contiguous()
        # torch's fused attention learns ten times more slowly on a CPU, for so few pixels.
        shares = (query @ key.mT * _HEAD**-0.5).softmax(-1)
        heard = (shares @ value).transpose(1, 2).flatten(2)
        tokens = tokens + self.mix(heard)
        tokens = tokens + self.narrow(gelu(self.widen(self.norms[1](tokens))))
        return tokens.unflatten(1, features.shape[2:]).permute(0, 3, 1, 2)


class MapCompressor(nn.Module):
    """From (batch, channels, 32, 32) maps to `outputs` channels at `side` pixels, 8 or 16."""

    def __init__(self, channels: int, outputs: int, side: int, width: int, attention: int) -> None:
        super().__init__()
        wide = _HEAD * round(2 * width / _HEAD)
        self.fine = nn.Sequential(halving(channels, width), block(width))
        self.coarse = nn.Sequential(
            halving(width + 2, wide),
            block(wide),
            *(Attention(wide) for _ in range(attention)),
            nn.Conv2d(wide, width, 3, padding=1),
        )
        self.merge = block(width) if side > 8 else None
        self.last = nn.Conv2d(width, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        fine = self.fine(maps)
        features = self.coarse(with_places(fine))
        if self.merge:
            features = self.merge(fine + interpolate(features, scale_factor=2))
        return self.last(features).float()
