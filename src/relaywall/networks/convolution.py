"""A 3 x 3 x 3 convolution of one volume of few channels, on the tuned kernel where it can be."""

import itertools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d, pad

from relaywall.kernels.convolution import BLOCK, GROUP, convolve, correlate


def _takes_kernel(volume: Tensor, weight: Tensor) -> bool:
    return volume.is_cpu and volume.dtype == weight.dtype == torch.float32


def convolve_volume(volume: Tensor, weight: Tensor) -> Tensor:
    """`conv3d` with padding 1, of a (channel, a, b, c) volume."""
    if _takes_kernel(volume, weight):
        return _Tuned.apply(volume, weight)
    return conv3d(volume, weight, padding=1).to(volume.dtype)  # autocast would leave halves


class VolumeConv(nn.Conv3d):
    """It has no bias, since a constant would come out of the propagator as a surface."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, bias=False)

    def forward(self, volume: Tensor) -> Tensor:
        return convolve_volume(volume, self.weight)


class MirroredConv(VolumeConv):
    """Its kernel is the same under the eight mirrorings of the first two axes."""

    @property
    def kernel(self) -> Tensor:
        weight = self.weight + self.weight.flip(2)
        weight = weight + weight.flip(3)
        return (weight + weight.transpose(2, 3)) / 8

    def forward(self, volume: Tensor) -> Tensor:
        return convolve_volume(volume, self.kernel)


def convolve_and_halve(volume: Tensor, weight: Tensor, stride: int) -> Tensor:
    """With a stride of 2 along the last axis, whose length is even, and `stride` along the rest."""
    if stride > 1:
        return conv3d(volume, weight, stride=(stride, stride, 2), padding=1).float()
    phases = torch.cat([volume[..., 0::2], volume[..., 1::2]])
    even, odd = pad(weight[..., 1:2], (1, 1)), pad(weight[..., 0::2], (0, 1))
    return convolve_volume(phases, torch.cat([even, odd], 1))


class _Flat:
    """The kernel's layout for volumes of one shape. Neighbouring lines share their border."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = tuple(size + 1 for size in shape)
        strides = self.shape[1] * self.shape[2], self.shape[2], 1
        self.offsets = np.array(list(itertools.product(range(3), repeat=3))) @ strides
        self.margin, self.count = sum(strides), math.ceil(math.prod(self.shape) / BLOCK) * BLOCK

    def inside(self, flat: Tensor, margin: int = 0) -> Tensor:
        cells = flat[:, margin : margin + math.prod(self.shape)].unflatten(1, self.shape)
        return cells[:, :-1, :-1, :-1]

    def packed(self, volume: Tensor, channels: int, margin: int) -> Tensor:
        flat = volume.new_zeros(channels, self.count + 2 * margin)
        self.inside(flat, margin)[: len(volume)] = volume
        return flat

    def convolved(self, source: Tensor, weight: Tensor) -> Tensor:
        taps = pad(weight.flatten(2).permute(1, 2, 0), (0, -len(weight) % GROUP)).contiguous()
        out = source.new_empty(taps.shape[-1], self.count)
        convolve(source.numpy(), taps.numpy(), self.offsets, out.numpy())
        return self.inside(out[: len(weight)])


class _Tuned(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, volume: Tensor, weight: Tensor) -> Tensor:
        context.flat = flat = _Flat(volume.shape[1:])
        source = flat.packed(volume.detach(), len(volume), flat.margin)
        context.save_for_backward(source, weight)
        return flat.convolved(source, weight.detach()).detach()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        flat, (source, weight) = context.flat, context.saved_tensors
        outputs = len(weight)
        grouped = flat.packed(gradient, outputs + -outputs % GROUP, 0)
        taps = torch.from_numpy(correlate(source.numpy(), grouped.numpy(), flat.offsets))
        for_weight = taps.permute(2, 0, 1)[:outputs].reshape(weight.shape)
        if not context.needs_input_grad[0]:
            return None, for_weight
        mirrored = weight.detach().flip(2, 3, 4).transpose(0, 1)
        return flat.convolved(pad(grouped[:outputs], (flat.margin,) * 2), mirrored), for_weight
