"""A lidar's beams, unfolded at the wall and drawn into the window's own grid.

The result does not depend on the lidar's pose, and lies where the depth map will.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from relaywall.core.lidar_frame import DOWN, RIGHT
from relaywall.networks.network import channels_last
from relaywall.simulate.lidar_rig import PIXELS

SIDE, SLICES = PIXELS // 2, 16
CHANNELS = 2 * SLICES + 8
# Where each value lies in a row of `geometry`, after the lidar's nine axes.
MIDDLE, SIZE, DISTANCE, GLOSS = slice(9, 12), 12, 13, 14
_NEAR = 1.5 / SLICES  # of the window's side: how far a reading reaches into the slices


def beam_volume(beams: Tensor, geometry: Tensor) -> Tensor:
    """(batch, CHANNELS, 32, 32) from (batch, 2, row, column) `past` and `excess` of `Unfolded`.

    Each slice of depth has two channels: the signed distance to the reading of the beam through
    it, and that reading's brightness where it is near. Then come the paper's four, for the beams
    through the window's middle plane: their depth and intensity, and the wall's own depth and
    sheen, which the paper takes from the left half. The last four say how that plane is seen.
    """
    with torch.autocast(beams.device.type, enabled=False):
        past, excess = beams.float().unbind(1)
        hidden = (past > 0).float()
        maps = torch.stack([past.isfinite().float(), hidden, past.nan_to_num(), excess], 1)
        size, distance, gloss, *middle = geometry[
            :, [SIZE, DISTANCE, GLOSS, *range(MIDDLE.start, MIDDLE.stop)], None, None, None
        ].unbind(1)
        across = (0.5 - (2 * torch.arange(SIDE).to(size) + 0.5) / (PIXELS - 1)) * size
        depths = (torch.arange(SLICES).to(size)[:, None, None] + 0.5) / SLICES - 0.5
        z = (middle[2] + depths * size).clamp_min(0)
        # From the lidar to each voxel's mirror image behind the wall.
        way = middle[0] + across, middle[1] + across.transpose(2, 3), -z - distance
        right, down, ahead = (
            row[:, 0] * way[0] + row[:, 1] * way[1] + row[:, 2] * way[2]
            for row in geometry[:, :9].reshape(-1, 3, 3, 1, 1, 1).unbind(1)
        )
        ahead = ahead.clamp_min(1e-6)
        places = torch.stack([right / (ahead * RIGHT[-1]), down / (ahead * DOWN[-1])], -1)
        sampled = grid_sample(maps, places.flatten(1, 2), align_corners=True)
        known, hidden, past, excess = sampled.unflatten(2, (SLICES, SIDE)).unbind(1)
        length = (way[0].square() + way[1].square() + way[2].square()).sqrt()
        beyond = (length * z / (z + distance) - past / hidden.clamp_min(1e-3)) / size
        signed = hidden * ((beyond / _NEAR).clamp(-1, 1) + 1) + 1 - known
        near = (1 - beyond.abs() / _NEAR).clamp_min(0)
        bright = 2 * (0.5 * hidden + excess) * near
        plane = slice(SLICES // 2, SLICES // 2 + 1)
        length = length[:, plane]
        flat = (
            4 * hidden[:, plane] * beyond[:, plane].clamp(-0.7, 0.7),
            1.5 * excess[:, plane],
            2 * length * distance / (z[:, plane] + distance) / size - 3,
            2 * gloss - 1,
            5 * (way[0] / length - 0.7),
            5 * way[1] / length,
            length / size - 2.8,
            known[:, plane] - 1,
        )
        flat_maps = [each.expand_as(length) for each in flat]
        return channels_last(torch.cat([signed, bright, *flat_maps], 1))
