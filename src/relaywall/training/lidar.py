"""Teaching a network the depth map behind a lidar frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.datasets.cache import Arrays
from relaywall.datasets.objects import BUILT_IN
from relaywall.evaluation.metrics import depth_rmse, iou
from relaywall.lidar.remapping import MASK_GAIN, surface_of
from relaywall.lidar.scenes import LidarScenes, in_metres
from relaywall.training.remapping import RemappingTask, StageOptions
from relaywall.training.task import Assignment, Validation
from relaywall.view.sheets import Sheet

_SHOWN = 10
_LEFT_NOISE = 0.05


@dataclass(frozen=True, kw_only=True)
class LidarOptions(StageOptions):
    meshes: tuple[str, ...] = option("paths", "built-in, folders and zips.", (BUILT_IN,))
    classes: tuple[str, ...] = option("names", "Their classes to use.", ())
    count: int = option("count", "Training scenes.", 4000, limits=(1, 1e7))
    validation: int = option("count", "Validation scenes.", 250, limits=(1, 1e6))


class DepthTask(RemappingTask):
    """The losses and the validation of a depth map. `held_out` has `inputs` and `depths`."""

    held_out: Arrays

    def encodable(self, targets: Tensor) -> Tensor:
        return torch.stack([targets.nan_to_num(), targets.isfinite().float()], 1)

    def picture_losses(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        depth, surface = self.encodable(targets).unbind(1)
        logits, area = MASK_GAIN * outputs[:, 1], surface.sum((1, 2))
        squares = ((outputs[:, 0] - depth).square() * surface).sum((1, 2)) / area.clamp_min(1)
        shared = (logits.sigmoid() * surface).sum((1, 2))
        overlap = (shared + 1) / (logits.sigmoid().sum((1, 2)) + area - shared + 1)
        return {
            "depth": (squares + 1e-4).sqrt().mean(),
            "mask": binary_cross_entropy_with_logits(logits, surface) + 0.5 * (1 - overlap.mean()),
        }

    def validate(self, network: Any) -> Validation:
        inputs, rig = self.held_out["inputs"], network.design
        _, depths = surface_of(self.outputs(network, inputs, self.held_out["depths"]))
        pairs = list(
            zip(in_metres(depths, rig), in_metres(self.held_out["depths"], rig), strict=True)
        )
        errors = np.ma.masked_invalid([depth_rmse(*pair, rig.window_z) for pair in pairs])
        metrics = {
            "depth_rmse": float(errors.filled(0).sum() / max(errors.count(), 1)),
            "iou": float(np.mean([iou(*pair) for pair in pairs])),
        }
        sheet = Sheet(["truth", "network"])
        for index, (depth, truth) in enumerate(pairs[:_SHOWN]):
            sheet.add(f"scene {index}", [truth, depth])
        return Validation(
            metrics["iou"] - 4 * metrics["depth_rmse"] / rig.window_size, metrics, sheet
        )


class LidarTask(DepthTask):
    """One rig, simulated unless `recorded` gives the two splits and the bare wall's intensity."""

    Options = LidarOptions

    def __init__(
        self, assignment: Assignment, recorded: tuple[Arrays, Arrays, np.ndarray] | None = None
    ) -> None:
        super().__init__(assignment)
        if recorded is None:
            scenes = LidarScenes(assignment.design, self.options.meshes, self.options.classes)
            held_out = scenes.arrays("validation", self.options.validation, assignment.data)
            require_hidden_light(held_out)
            recorded = (
                scenes.arrays("train", self.options.count, assignment.data),
                held_out,
                scenes.bare,
            )
        self.train, self.held_out, bare = recorded
        self.begin(assignment.architecture(assignment.design))
        self.network.bare.copy_(torch.from_numpy(bare))

    def examples(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        chosen = rng.integers(len(self.train["inputs"]), size=count)
        inputs, depths = (
            torch.from_numpy(self.train[key][chosen]).float() for key in ("inputs", "depths")
        )
        if self.options.stage == "generator":  # a mirrored object is as good an object
            depths[::2] = depths[::2].flip(-1)
        else:  # the paper's noise, on the halves that hardly change
            inputs[:, 2:] += _LEFT_NOISE * torch.from_numpy(
                rng.standard_normal(inputs[:, 2:].shape, np.float32)
            )
        return inputs, depths


def require_hidden_light(examples: Arrays) -> None:
    if not examples["inputs"][:, 0].any():
        raise InputError(
            "No beam in the right half of any frame carries hidden light, so there is nothing to "
            "learn. The wall must be glossy, and the objects near it and to the lidar's right."
        )
