"""Teaching a lidar network on varied rigs, in windows found from the light."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relaywall.core.options import option
from relaywall.datasets.cache import Arrays, stacked
from relaywall.lidar.varied_scenes import VariedScenes, window_arrays
from relaywall.networks.beam_volume import MIDDLE, SIZE, beam_volume
from relaywall.simulate.lidar_rig import PIXELS
from relaywall.training.lidar import DepthTask, LidarOptions
from relaywall.training.task import Assignment

_JITTER = 3  # pixels
_DIMMED, _DIMMING = 0.4, 0.25  # the share of scenes, and the mean logarithm of the factor


@dataclass(frozen=True, kw_only=True)
class AnyPoseOptions(LidarOptions):
    fresh: bool = option("switch", "Simulate every example anew, in place of count scenes.", False)


class AnyPoseTask(DepthTask):
    """On simulated scenes, unless `recorded` gives the two splits.

    Each use of a scene moves its window, and may darken a simulated object.
    """

    Options = AnyPoseOptions

    def __init__(
        self, assignment: Assignment, recorded: tuple[Arrays, Arrays] | None = None
    ) -> None:
        super().__init__(assignment)
        options, self.scenes = self.options, None
        if recorded is None:
            self.scenes = VariedScenes(assignment.design, options.meshes, options.classes)
            held_out = self.scenes.arrays("validation", options.validation, assignment.data)
            count = 1 if options.fresh else options.count
            recorded = self.scenes.arrays("train", count, assignment.data), held_out
        self.train, held_out = recorded
        inputs = beam_volume(*(torch.from_numpy(held_out[key]) for key in ("beams", "geometry")))
        self.held_out = {"inputs": inputs.numpy(), "depths": held_out["depths"]}
        self.begin(assignment.architecture(assignment.design))

    def examples(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        if self.scenes and self.options.fresh:
            arrays = stacked(
                [window_arrays(*self.scenes.scene("train", rng)) for _ in range(count)]
            )
        else:
            chosen = rng.integers(len(self.train["depths"]), size=count)
            arrays = {key: each[chosen] for key, each in self.train.items()}
        beams, geometry, depths = (
            torch.from_numpy(arrays[key]).float() for key in ("beams", "geometry", "depths")
        )
        shifts = torch.from_numpy(rng.integers(-_JITTER, _JITTER + 1, (count, 3)))
        geometry[:, MIDDLE] += shifts * geometry[:, SIZE, None] / (PIXELS - 1)
        padded = torch.nn.functional.pad(depths, [_JITTER] * 4, value=torch.nan)
        for index, (x, y, z) in enumerate((_JITTER - shifts).tolist()):
            farther = 4 * (z - _JITTER) / (PIXELS - 1)
            depths[index] = padded[index, y : y + PIXELS, x : x + PIXELS] + farther
        if self.scenes:
            dimming = rng.exponential(_DIMMING, count) * (rng.random(count) < _DIMMED)
            _darken(beams, torch.from_numpy(dimming).float())
        return [beams, geometry, depths]

    def losses(self, batch: Any) -> dict[str, Tensor]:
        beams, geometry, depths = (each.to(self.network.device) for each in batch)
        idle = self.options.stage == "generator"
        return super().losses((beams if idle else beam_volume(beams, geometry), depths))

    def picture_losses(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        """With the absolute error too, which puts most pixels right where a few cannot be."""
        surface = targets.isfinite()
        errors = (outputs[:, 0] - targets.nan_to_num()).abs() * surface
        absolute = errors.sum((1, 2)) / surface.sum((1, 2)).clamp_min(1)
        return super().picture_losses(outputs, targets) | {"absolute": 0.5 * absolute.mean()}


def _darken(beams: Tensor, dimming: Tensor) -> None:
    """A beam whose light falls under the wall's reports the wall. Some light always stays."""
    past, excess = beams.unbind(1)
    dimming = torch.minimum(dimming, excess.amax((1, 2)) / 2)[:, None, None]
    lit = (excess > dimming) | (dimming <= 0)
    past.mul_(lit)
    excess.sub_(dimming).mul_(lit)
