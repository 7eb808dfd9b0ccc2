"""From a lidar frame to the hidden object's depth map, by a network."""

from pathlib import Path

import numpy as np
import torch

from relaywall.core.devices import choose_device
from relaywall.core.lidar_frame import LidarFrame
from relaywall.datasets.cache import stacked
from relaywall.lidar.method import LidarMethod, Picture
from relaywall.lidar.rig_checks import require_known_pose, require_one_rig
from relaywall.lidar.scenes import in_metres
from relaywall.lidar.unfolding import Unfolded
from relaywall.lidar.wall import Wall, network_input
from relaywall.lidar.windows import find_windows, turned_right, window_inputs
from relaywall.networks.beam_volume import beam_volume
from relaywall.networks.weights import load_network
from relaywall.simulate.lidar_rig import Rig

SHIPPED_WEIGHTS = "shipped:lidar_any_pose"
ANY_POSE, ONE_RIG = ("lidar_any_pose", "lidar_any_pose_unet"), ("lidar", "lidar_unet")
MASK_GAIN = 3
_SURFACE = -0.2  # a chance of about a third, at which validation silhouettes overlap best


class Remapping(LidarMethod):
    """Loads the weights once, and then takes frame after frame."""

    name = "remapping"

    def __init__(
        self, weights: str | Path | None = None, device: str | torch.device = "auto"
    ) -> None:
        self.weights = str(weights or SHIPPED_WEIGHTS)
        self.network = load_network(self.weights, ANY_POSE + ONE_RIG).to(choose_device(device))
        self.rig, self.settings = (
            Rig.within(self.network.design),
            {"weights": Path(self.weights).name},
        )
        self._bare = self.network.bare.cpu().numpy() if self.network.name in ONE_RIG else None

    def require(self, frame: LidarFrame, wall: Wall) -> None:
        if self._bare is None:
            return require_known_pose(wall, self.rig)
        return require_one_rig(frame, wall, self.rig, self._bare)

    @torch.inference_mode()
    def pictures(self, frame: LidarFrame, wall: Wall, unfolded: Unfolded) -> list[Picture]:
        device = self.network.device
        if self._bare is not None:
            inputs = torch.from_numpy(network_input(frame, wall, self.rig, self._bare))
            chance, depth = surface_of(self.network(inputs[None].to(device))[0])
            return [Picture(self.rig, chance, in_metres(depth, self.rig))]
        if not (windows := find_windows(unfolded.points, unfolded.rig)):
            return []
        arrays = stacked([window_inputs(unfolded, each) for each in windows])
        volumes = beam_volume(*(torch.from_numpy(each).to(device) for each in arrays.values()))
        return [
            Picture(each, turned_right(chance, each), in_metres(turned_right(depth, each), each))
            for each, chance, depth in zip(windows, *surface_of(self.network(volumes)), strict=True)
        ]


def surface_of(outputs: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """A network's (..., 2, y, x) output as the chance of a surface, and its depth or NaN."""
    depth, logit = outputs.float().cpu().unbind(-3)
    return (MASK_GAIN * logit).sigmoid().numpy(), depth.where(logit > _SURFACE, torch.nan).numpy()
