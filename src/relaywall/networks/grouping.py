"""Which pixels of a picture are one object: each votes for the centre and the size of its own."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, grid_sample

from relaywall.core.grid import Grid
from relaywall.networks.network import with_places
from relaywall.networks.refiner import CONTEXT, UNet
from relaywall.networks.region import REACH, Region

_WIDTH = 12
# In sizes of an object: votes this near agree on it, and those this far still belong to it.
_AGREE, _BELONG = 0.25, 0.6
_LEAST_SHARE = 0.08  # of the largest object's pixels


class Grouping(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.last = nn.Conv2d(5, _WIDTH, 4, 2, 1), nn.Conv2d(_WIDTH, 4, 1)
        self.body = UNet(_WIDTH)

    def forward(self, maps: Tensor) -> Tensor:
        """From regions of (mask, image, relief) to (across, down, depth, log of size) maps."""
        context = maps.new_zeros(len(maps), CONTEXT)
        return self.last(self.body(self.stem(with_places(2 * maps)), context)).float()

    def owners(self, region: Region, grid: Grid) -> np.ndarray:
        """(y, x): the object that each pixel votes for, numbered from the largest."""
        votes = self(region.maps[None])
        weights = (avg_pool2d(region.maps[:1], 2) - 0.3).relu().flatten().cpu().numpy()
        centres = _centres(votes[0].flatten(1).T.cpu().numpy()[weights > 0], weights[weights > 0])
        if len(centres) < 2:
            return np.zeros(grid.shape[1:], int)
        places = np.stack(np.meshgrid(region.centre[0] - grid.x, region.centre[1] - grid.y), -1)
        sampled = torch.from_numpy(places / (REACH * region.scale)).to(votes)[None]
        own = grid_sample(votes[:, :3], sampled, padding_mode="border", align_corners=False)
        offsets = own[0].cpu().numpy() - np.array(centres)[..., None, None]
        return np.linalg.norm(offsets, axis=1).argmin(0)


def _centres(votes: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The best supported vote, then the best of those that do not belong to it, and so on."""
    apart = np.linalg.norm(votes[:, None, :3] - votes[:, :3], axis=-1) / np.exp(votes[:, 3:])
    centres, supports = [], []
    while weights.any():
        support = (apart < _AGREE) @ weights * (weights > 0)
        best = support.argmax()
        supports.append(support[best])
        if supports[-1] < _LEAST_SHARE * supports[0]:
            break
        centres.append(votes[best, :3])
        weights = weights * (apart[best] > _BELONG)
    return centres
