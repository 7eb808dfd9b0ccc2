"""What the slab network's choices and layers cost, against the true layers."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d, pad

from relaywall.analysis.field import SLAB
from relaywall.networks.slabs import FINER, NO_SLAB, Choices, Layers

# In pitches.
RIGHT_WITHIN = 1.25  # along the normal: the chance is that of a depth as near as this
_BORDER = 1.0  # a surface so near the border between two slabs may be in either
_GAP = 4.0  # a surface so far behind the nearest is another
_REACH = 5.0  # a layer so near a true surface learns its depth, albedo and normal
_FAINTEST = 0.035  # the picture's error counts in decibels, down to this
_FAR = 1e3
_LEAST_COSINE = 0.3


def slab_losses(layers: Layers, choices: Choices, truth: Tensor) -> dict[str, Tensor]:
    """`truth` is (scene, layer, value, y, x), as a `SlabExample` has it."""
    wanted = _pixel_depths(truth[:, :, 0])
    is_there = wanted < _FAR
    numbers = torch.arange(choices.logits.shape[1], device=truth.device)[:, None, None, None]
    holds = (wanted[:, None] - numbers - 0.5).abs() < 0.5 + _BORDER / SLAB
    right = choices.logits.masked_fill(~holds, NO_SLAB).logsumexp(1) * is_there
    surprise = pad(choices.logits, (0, 0) * 3 + (0, 1)).logsumexp(1) - right
    misses = SLAB * (choices.depths[:, :, None] - wanted[:, None]).abs()
    error, picture, normals = matched(layers, truth)
    is_near, cosine = error.abs() < _REACH, -normals[:, :, 2].clamp_max(-_LEAST_COSINE)
    # Black is shown for anything below it, so the background need not hover about zero.
    image = layers.image.where(truth[:, 0, 1] > 0, layers.image.relu())
    squares = (image - truth[:, 0, 1]).square().mean((1, 2))
    return {
        "slab": 2 * surprise[:, 0].mean() + surprise[:, 1].mean(),
        "place": 0.1 * _mean(misses, holds),
        "chance": 4
        * binary_cross_entropy_with_logits(layers.logit, is_right(error, normals).float()),
        "depth": 0.3 * _mean(error.abs() * cosine, is_near),
        "normal": 0.5 * _mean((layers.normals - normals).square().sum(2).add(1e-4).sqrt(), is_near),
        "albedo": 0.3 * _mean((layers.albedo - (picture / cosine).clamp_max(1.5)).abs(), is_near),
        "image": 2 * (squares / _FAINTEST**2).log1p().mean(),
    }


def matched(layers: Layers, truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each layer's error in pitches to the nearer true surface, with its picture and normal."""
    first, second = truth.nan_to_num(_FAR)[:, :, None].unbind(1)
    misses = [(layers.depth - each[:, :, 0]).abs() for each in (first, second)]
    own = first.where((misses[0] <= misses[1])[:, :, None], second)
    facing = -(1 - own[:, :, 2:].square().sum(2, keepdim=True)).clamp_min(0).sqrt()
    return SLAB * (layers.depth - own[:, :, 0]), own[:, :, 1], torch.cat([own[:, :, 2:], facing], 2)


def is_right(error: Tensor, normals: Tensor) -> Tensor:
    return error.abs() * normals[:, :, 2].abs().clamp_min(_LEAST_COSINE) < RIGHT_WITHIN


def _pixel_depths(depths: Tensor) -> Tensor:
    """The nearest depth in any part of each of the field's pixels, and the next one behind it."""
    depths = depths.nan_to_num(_FAR)
    first = -max_pool2d(-depths[:, :1], FINER)
    limit = first.repeat_interleave(FINER, -1).repeat_interleave(FINER, -2) + _GAP / SLAB
    behind = depths.where(depths > limit, _FAR).amin(1, keepdim=True)
    return torch.cat([first, -max_pool2d(-behind, FINER)], 1)


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    """A scene counts by the root of its area, so that walls do not outweigh thin things."""
    sums, areas = (each.flatten(1).sum(1) for each in (values.where(counted, 0), counted))
    return (sums / (areas + 100).sqrt()).sum() / (areas + 100).sqrt().sum()
