"""Pictures of several objects, pasted from those of single ones, to teach their grouping."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample

from relaywall.networks.grouping import Grouping
from relaywall.networks.region import REACH

_MOST = 3
_BODY = 0.5  # of a region's half side: about where its object ends


def grouping_loss(grouping: Grouping, singles: Tensor) -> Tensor:
    """`singles` are regions of (mask, image, relief), each of one object."""
    with torch.autocast(singles.device.type, enabled=False):
        maps, answers = _collages(singles)
    weights = (avg_pool2d(maps[:, :1], 2) - 0.3).relu()
    errors = (grouping(maps) - avg_pool2d(answers, 2)).abs() * weights
    return (errors.sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1)).mean()


def _collages(singles: Tensor) -> tuple[Tensor, Tensor]:
    """As many collages, and at each pixel the centre and the log of the size of its object."""
    count, device = len(singles), singles.device

    def drawn(*shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device)

    wanted = torch.tensor([1, 1, 2, 2, _MOST], device=device)[(5 * drawn()).long()][:, None]
    sizes = torch.where(wanted > 1, 0.22 + 0.55 * drawn(_MOST), 0.85 + 0.25 * drawn(_MOST))
    centres = (2 * drawn(_MOST, 3) - 1) * (1.05 - sizes).clamp_min(0.03)[..., None]
    centres[..., 2] = (2 * drawn(_MOST) - 1) * (wanted > 1) * (drawn(1) < 0.7)
    centres[..., 2] -= centres[:, :1, 2].clone()
    # An object is left out where it would run into an earlier one.
    clash = torch.cdist(centres, centres) < _BODY * (sizes[:, None] + sizes[..., None])
    shown = ~clash.tril(-1).any(2) & (torch.arange(_MOST, device=device) < wanted)
    layers = []
    for place in range(_MOST):
        size, centre = sizes[:, place, None, None], centres[:, place, :, None]
        signs = torch.stack([(drawn() - 0.5).sign(), torch.ones(count, device=device)], 1)
        warps = torch.cat([torch.eye(2, device=device).expand(count, 2, 2), -centre[:, :2]], 2)
        places = affine_grid(signs[..., None] * warps / size, list(singles.shape), False)
        moved = grid_sample(singles.roll(place, 0), places, align_corners=False)
        mask, image, relief = (moved * shown[:, place, None, None, None]).unbind(1)
        relief = size * relief + REACH * centre[:, 2:] * (4 * mask).clamp(0, 1)
        dimming = 0.2 + 0.8 * drawn(1, 1) if place else 1
        layers.append(torch.stack([mask, image * dimming, relief], 1))
    stacked = torch.stack(layers, 1)
    masks = stacked[:, :, 0]
    front = (masks + (masks > 0.5) * (3 - centres[..., 2, None, None])).argmax(1)[:, None, None]
    answers = torch.cat([centres, sizes.log()[..., None]], 2)[..., None, None]
    return stacked.take_along_dim(front, 1)[:, 0], answers.take_along_dim(front, 1)[:, 0]
