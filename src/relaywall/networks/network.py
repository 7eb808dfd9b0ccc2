"""What every network has: a name, and a design from which it can be built again."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from relaywall.core.errors import InputError
from relaywall.core.options import Options

SLOPE = 0.2


class Network(nn.Module):
    name: ClassVar[str]
    Design: ClassVar[type[Options]]

    def __init__(self, design: Any) -> None:
        super().__init__()
        self.design = design

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def adopt(self, other: "Network") -> None:
        """Start from another network's weights."""
        if other.name != self.name:
            raise InputError(f"A {self.name} network cannot start from {other.name} weights.")
        self.take(other.state_dict())

    def take(self, state: Mapping[str, Tensor]) -> None:
        """`load_state_dict`, with a message for weights of another shape."""
        own = self.state_dict()
        for key in sorted(own.keys() | state.keys()):
            if key not in own or key not in state or own[key].shape != state[key].shape:
                raise InputError(
                    f"The weights do not fit this {self.name} network, first at '{key}'. "
                    "Use weights from the same design."
                )
        self.load_state_dict(state)


def channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def with_places(maps: Tensor) -> Tensor:
    """Square maps with two more, that tell each pixel its row and column."""
    ramp = torch.linspace(-1, 1, maps.shape[-1]).to(maps)
    places = torch.stack(torch.meshgrid(ramp, ramp, indexing="ij")).expand(len(maps), -1, -1, -1)
    return channels_last(torch.cat([maps, places], 1))


class Residual(nn.Module):
    """a(x + conv(a(conv(x)))), whose second convolution starts small."""

    def __init__(self, make_convolution: Callable[[], nn.Conv2d | nn.Conv3d]) -> None:
        super().__init__()
        self.first, self.second = make_convolution(), make_convolution()
        nn.init.kaiming_normal_(self.first.weight, SLOPE)
        self.second.weight.data *= 0.3

    def forward(self, features: Tensor) -> Tensor:
        return leaky_relu(features + self.second(leaky_relu(self.first(features), SLOPE)), SLOPE)
