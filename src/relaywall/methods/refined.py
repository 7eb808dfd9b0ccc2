"""`learned` with a refiner's weights: a flat U-Net on the multiband picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.analysis.scene import Scene
from relaywall.core.capture import Capture
from relaywall.core.options import option
from relaywall.methods.banded import Banded
from relaywall.methods.base import Problem, Solution, choices_for_a_network
from relaywall.methods.lattice_lfe import shown
from relaywall.methods.multiband import multiband_volume
from relaywall.methods.projection import front_view
from relaywall.methods.slab_method import WEIGHTS

_MIRRORINGS = 8


@dataclass(frozen=True, kw_only=True)
class Refined(Banded):
    """Image, depth and mask from the network. The volume is multiband's, scaled to match."""

    name = "learned"
    draws_mask = True
    weights: str | None = option("path", WEIGHTS)

    def scene_choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        return super().scene_choices(scene, capture) | choices_for_a_network(scene, capture)

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return super().defaults(capture) | {"threshold": 0.0}

    def solve(self, problem: Problem) -> Solution:
        import torch

        from relaywall.networks.band_maps import BandMaps
        from relaywall.networks.weights import load_network

        assert self.weights
        network = load_network(self.weights).to(problem.device)
        analysis, grid = self.band_analysis(problem), problem.grid
        with torch.inference_mode():
            made = BandMaps.of(analysis.bands)
            pictures = network.infer(made.maps, made.facts, _MIRRORINGS)
        images, depths = shown(pictures, 0)
        everywhere = made.origin + made.unit * pictures.depth[0, 0].cpu().numpy()
        maps = images[0], everywhere.clip(*analysis.grid.z[[0, -1]]), np.isfinite(depths[0])
        image, depth, surface = (grid.resampled(k.astype("f4"), analysis.grid) for k in maps)
        volume = multiband_volume(analysis, grid)
        plain, _ = front_view(volume, grid, problem.capture.scan)
        volume *= image / np.maximum(plain, 1e-20)
        return Solution(volume, image, np.where(surface > 0.5, depth, np.nan))
