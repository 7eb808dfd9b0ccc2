"""A 3 x 3 convolution of pictures with many channels, on Winograd's kernel where that pays."""

from typing import Any

import torch
from torch import Tensor, nn

from relaywall.kernels.lanes import LANES
from relaywall.kernels.winograd import TAPS_AT_POINTS, convolve, correlate, tile_count

_LEAST_TILES = 48  # on fewer, transforming the weights costs more than it saves


class TileConv(nn.Conv2d):
    """It keeps the pictures' size and their channels, and has no bias."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1, bias=False)

    def forward(self, pictures: Tensor) -> Tensor:
        count, channels, *shape = pictures.shape
        is_single = pictures.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        is_large = channels % LANES == 0 and tile_count(count, *shape) >= _LEAST_TILES
        if not (pictures.is_cpu and is_single and is_large):
            return super().forward(pictures)
        return _Tiled.apply(pictures.permute(0, 2, 3, 1), self.weight).permute(0, 3, 1, 2)


def _convolved(pictures: Tensor, weight: Tensor) -> Tensor:
    taps = weight.detach().permute(2, 3, 1, 0).reshape(9, -1)
    at_points = (torch.from_numpy(TAPS_AT_POINTS) @ taps).unflatten(1, weight.shape[:2])
    out = torch.empty_like(pictures)
    convolve(pictures.numpy(), at_points.numpy(), out.numpy())
    return out


class _Tiled(torch.autograd.Function):
    """Of (picture, y, x, channel) pictures."""

    @staticmethod
    def forward(context: Any, pictures: Tensor, weight: Tensor) -> Tensor:
        pictures = pictures.detach().contiguous()
        context.save_for_backward(pictures, weight)
        return _convolved(pictures, weight)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (pictures, weight), gradient = context.saved_tensors, gradient.contiguous()
        at_points = torch.from_numpy(correlate(pictures.numpy(), gradient.numpy()))
        taps = torch.from_numpy(TAPS_AT_POINTS).T @ at_points.flatten(1)
        for_weight = taps.view(3, 3, *weight.shape[:2]).permute(3, 2, 0, 1)
        return _convolved(gradient, weight.flip(2, 3).transpose(0, 1)), for_weight
