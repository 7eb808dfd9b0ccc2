"""The residual variational autoencoder of Zhu and Cai, between 64 x 64 pictures and latents."""

import itertools
from functools import partial

from torch import Tensor, nn

from relaywall.networks.network import SLOPE, Residual

_BOTTOM = 4


def block(width: int) -> Residual:
    return Residual(partial(nn.Conv2d, width, width, 3, padding=1))


def _widths(width: int) -> list[int]:
    """At 32, 16, 8 and 4 pixels."""
    return [width, 2 * width, 3 * width, 4 * width]


class Posterior(nn.Sequential):
    """Layers whose outputs are two halves: the latents' means, and their spreads."""

    def posterior(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of the latents, and the logarithm of their variance."""
        mean, spread = self(pictures).float().chunk(2, 1)
        return mean, (spread - 3).clamp(-12, 4)


class Encoder(Posterior):
    def __init__(self, channels: int, latents: int, width: int) -> None:
        widths, layers = _widths(width), list[nn.Module]()
        for inputs, outputs in zip([channels, *widths], widths, strict=False):
            layers += [
                nn.Conv2d(inputs, outputs, 4, 2, 1),
                nn.BatchNorm2d(outputs),
                nn.LeakyReLU(SLOPE),
                block(outputs),
            ]
        super().__init__(*layers, nn.Flatten(), nn.Linear(widths[-1] * _BOTTOM**2, 2 * latents))


class Generator(nn.Sequential):
    def __init__(self, channels: int, latents: int, width: int) -> None:
        widths, layers = _widths(width)[::-1], list[nn.Module]()
        for inputs, outputs in itertools.pairwise(widths):
            layers += [
                block(inputs),
                nn.Upsample(scale_factor=2),
                nn.Conv2d(inputs, outputs, 3, padding=1),
                nn.BatchNorm2d(outputs),
                nn.LeakyReLU(SLOPE),
            ]
        super().__init__(
            nn.Linear(latents, widths[0] * _BOTTOM**2),
            nn.Unflatten(1, (_BOTTOM, _BOTTOM, widths[0])),
            _ChannelsFirst(),
            *layers,
            block(width),
            nn.Conv2d(width, 4 * channels, 3, padding=1),
            nn.PixelShuffle(2),
        )


class _ChannelsFirst(nn.Module):
    """By a view, which leaves them last in memory, where convolutions are fastest."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 3, 1, 2)
