"""Pictures of several objects, pasted from those of single ones, to teach their grouping."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, normalize

from relaywall.networks.grouping import Grouping
from relaywall.networks.region import DEVIATIONS, REACH

_MOST = 3
_RIM = 0.05  # of a collage's half side: about the two pitches that a region adds
_NEAREST = 0.48  # of two regions' half sides together: about where their objects would touch


def grouping_loss(grouping: Grouping, singles: Tensor) -> Tensor:
    """`singles` are regions of (mask, image, relief), each of one object."""
    with torch.autocast(singles.device.type, enabled=False):
        maps, answers = _centred(*_collages(singles))
    weights = (avg_pool2d(maps[:, :1], 2) - 0.3).relu()
    errors = (grouping(maps) - answers[..., ::2, ::2]).abs() * weights
    return (errors.sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1)).mean()


def _collages(singles: Tensor) -> tuple[Tensor, Tensor]:
    """As many collages, and at each pixel the centre and the log of the size of its object."""
    count, device = len(singles), singles.device

    def drawn(*shape: int) -> Tensor:
        return torch.rand(count, *shape, device=device)

    wanted = torch.tensor([1, 1, 2, 2, 2, _MOST], device=device)[(6 * drawn()).long()][:, None]
    sizes = torch.where(wanted > 1, (0.35 + 0.3 * drawn(_MOST)) * 2 / wanted, 1)
    # The second stands beside the first, or at times above or behind it, and the third opposite.
    ways = torch.randn(count, _MOST, 3, device=device) * drawn(1, 3) ** 2
    ways[..., 0] = (0.1 + drawn(_MOST)) * torch.tensor([0, 1, -1], device=device)
    gaps = (_NEAREST + 0.6 * drawn(_MOST) ** 1.5) * (sizes + sizes[:, :1])
    centres = normalize(ways, dim=2) * gaps[..., None]
    shown = torch.arange(_MOST, device=device) < wanted
    centres[:, 0] = 0
    centres -= (centres * shown[..., None]).sum(1, keepdim=True) / wanted[..., None]
    centres *= 1 - 2 * (drawn(1, 1) < 0.5)
    layers = []
    for place in range(_MOST):
        size, centre = sizes[:, place, None, None], centres[:, place, :, None]
        signs = torch.stack([(drawn() - 0.5).sign(), torch.ones(count, device=device)], 1)
        warps = torch.cat([torch.eye(2, device=device).expand(count, 2, 2), -centre[:, :2]], 2)
        places = affine_grid(signs[..., None] * warps / size, list(singles.shape), False)
        moved = grid_sample(singles.roll(place, 0), places, align_corners=False)
        mask, image, relief = (moved * shown[:, place, None, None, None]).unbind(1)
        relief = size * relief + REACH * centre[:, 2:] * (4 * mask).clamp(0, 1)
        dimming = (0.2 + 1.2 * drawn(1, 1)).clamp_max(1) if place else 1
        layers.append(torch.stack([mask, image * dimming, relief], 1))
    stacked = torch.stack(layers, 1)
    masks = stacked[:, :, 0]
    front = (masks + (masks > 0.5) * (3 - centres[..., 2, None, None])).argmax(1)[:, None, None]
    answers = torch.cat([centres, sizes.log()[..., None]], 2)[..., None, None]
    return stacked.take_along_dim(front, 1)[:, 0], answers.take_along_dim(front, 1)[:, 0]


def _centred(maps: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """Cut around their masks as any region is, or their place would give their number away."""
    side = maps.shape[-1]
    shares = (maps[:, :1] - 0.2).relu() + 1e-9
    shares = shares / shares.sum((2, 3), keepdim=True)
    ramp = torch.linspace(-1, 1, side, device=maps.device)
    places = torch.stack(torch.meshgrid(ramp, ramp, indexing="xy"))
    middle = (shares * places).sum((2, 3), keepdim=True)
    spread = (shares * (places - middle) ** 2).sum((2, 3), keepdim=True).amax(1, True).sqrt()
    scale = REACH * (DEVIATIONS * spread + _RIM * (0.3 + torch.rand_like(spread)))
    depths, order = answers[:, 2].flatten(1).sort(1)
    nearer = (shares.flatten(1).gather(1, order).cumsum(1) < 0.5).sum(1, keepdim=True)
    median = depths.gather(1, nearer)[..., None, None]
    sampled = (middle + scale * places).permute(0, 2, 3, 1)
    mask, image, relief = grid_sample(maps, sampled, align_corners=True).split(1, 1)
    relief = (relief - REACH * median * (4 * mask).clamp(0, 1)) / scale
    answers = grid_sample(answers, sampled, "nearest", "border", True)
    centres = (answers[:, :3] - torch.cat([middle, median], 1)) / scale
    return torch.cat([mask, image, relief], 1), torch.cat(
        [centres, answers[:, 3:] - scale.log()], 1
    )
