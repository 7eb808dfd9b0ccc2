"""The supplement's discriminator, for the adversarial loss (section 1.2)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, softplus

from relaywall.networks.network import SLOPE

_SIDE, _WIDTHS = 64, (16, 32, 64, 128, 128)


class Critic(nn.Module):
    def __init__(self, colours: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in zip((colours, *_WIDTHS), _WIDTHS, strict=False):
            layers += [
                nn.Conv2d(inputs, outputs, 4, 2, 1),
                nn.GroupNorm(outputs, outputs),
                nn.LeakyReLU(SLOPE),
            ]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(4 * _WIDTHS[-1], 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(interpolate(images, (_SIDE, _SIDE), mode="bilinear")).float()

    def losses(self, made: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's loss and the maker's. Each reaches only its own side's weights."""
        telling = softplus(self(made.detach())).mean() + softplus(-self(true)).mean()
        held = {name: weight.detach() for name, weight in self.named_parameters()}
        return telling, softplus(-torch.func.functional_call(self, held, made)).mean()
