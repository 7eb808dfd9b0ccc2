"""Two-step remapping (Zhu and Cai, 2022): a compressor to latents, and a generator from them."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from relaywall.core.options import Options, option
from relaywall.networks.compressors import COMPRESSORS, Compressor
from relaywall.networks.network import Network, channels_last
from relaywall.networks.vae import Encoder, Generator, Posterior


@dataclass(frozen=True, kw_only=True)
class RemapperDesign(Options):
    latents: int = option("count", "The length of the latent vector.", 256, limits=(2, 4096))
    width: int = option("count", "Channels of the VAE's finest stage.", 16, limits=(4, 256))
    compressor: str = option("choice", "The compressor.", COMPRESSORS[0], choices=COMPRESSORS)
    multiplier: float = option(
        "number", "Its channels, over the published ones.", 1.0, limits=(0.05, 2)
    )


class Remapper(Network):
    """The encoder is kept, since adapting needs the latents of new labels."""

    encoder: Posterior
    generator: nn.Module
    compressor: Any

    def forward(self, maps: Tensor) -> Tensor:
        return self.generate(self.compressor(channels_last(maps)))

    def generate(self, latents: Tensor) -> Tensor:
        return self.generator(latents).float()

    def adopt(self, other: Network) -> None:
        """The VAE, and the compressor if it is alike. What it knows of its own rig stays."""
        if other.name != self.name or not isinstance(other, Remapper):
            return super().adopt(other)
        own, others = (
            {key: value.shape for key, value in each.compressor.state_dict().items()}
            for each in (self, other)
        )
        parts = ("encoder.", "generator.", *["compressor."] * (own == others))
        return self.take(
            self.state_dict() | {k: v for k, v in other.state_dict().items() if k.startswith(parts)}
        )


class VectorRemapper(Remapper):
    """The paper's own, whose latents are one vector."""

    input_shape: ClassVar[tuple[int, int, int]]
    channels: ClassVar[int]

    def __init__(self, design: Any) -> None:
        super().__init__(design)
        width = design.width
        self.encoder = Encoder(self.channels, design.latents, width)
        self.generator = Generator(self.channels, design.latents, width)
        self.compressor = Compressor(
            design.compressor, design.multiplier, self.input_shape, design.latents
        )
