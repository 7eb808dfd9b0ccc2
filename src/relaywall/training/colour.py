"""Teaching a network a hidden screen's picture, from simulated photographs or recorded pairs."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relaywall.colour.photographs import read_pairs
from relaywall.colour.pictures import load_pictures
from relaywall.core.options import option
from relaywall.datasets.cache import Arrays
from relaywall.datasets.objects import BUILT_IN
from relaywall.evaluation.metrics import psnr
from relaywall.simulate.screen import GAMMA, SIDE, ScreenRig, photograph
from relaywall.training.remapping import RemappingTask, StageOptions
from relaywall.training.task import Assignment, Validation
from relaywall.view.sheets import Sheet

_SHOWN, _VALIDATION = 10, 64
_DEPTH_NOISE = 0.002


@dataclass(frozen=True, kw_only=True)
class ColourOptions(StageOptions):
    pictures: tuple[str, ...] = option(
        "paths", "built-in, folders, zips and STL-10's files.", (BUILT_IN,)
    )
    count: int = option("count", "The most pictures from each.", 3000, limits=(1, 1e7))
    pairs: str | None = option("path", "A folder of your own pairs, in place of the simulator.")


class ColourTask(RemappingTask):
    Options = ColourOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        options, self.rig = self.options, ScreenRig.within(assignment.design)
        self.train, held_out = (
            read_pairs(Path(options.pairs), split)
            if options.pairs
            else self.pictures(split, count, assignment.data)
            for split, count in (
                ("train", options.count),
                ("validation", min(options.count, _VALIDATION)),
            )
        )
        self.begin(
            assignment.architecture(
                dataclasses.replace(assignment.design, recorded=bool(options.pairs))
            )
        )
        rng = np.random.default_rng(0)
        walls, depths, _ = self._seen(
            self.train, rng.integers(len(self.train["pictures"]), size=256), rng
        )
        self.network.usual.copy_(
            torch.cat([walls.mean(0), depths.nanmean(0).nan_to_num()[None]]).half()
        )
        self.held_out = self._seen(held_out, np.arange(len(held_out["pictures"])), rng)

    def pictures(self, split: str, count: int, data: Path) -> Arrays:
        return {"pictures": load_pictures(self.options.pictures, split, count, data)}

    def varied(self, picture: np.ndarray, index: int, rng: np.random.Generator) -> np.ndarray:
        """Turned, mirrored, tinted, or else plain patches: a screen can show any of these."""
        picture = np.rot90(picture, int(rng.integers(4)), (1, 2))[..., :: rng.choice([-1, 1])]
        gains = 1 - 0.9 * rng.random(3) ** 3 * (rng.random() < 0.5)
        picture = picture[rng.permutation(3)] * gains[:, None, None].astype(np.float32)
        if rng.random() < 0.15:  # patches of pure colour
            cells = 2 ** int(rng.integers(1, 3))
            patches = rng.uniform(-0.5, 1.5, (3, cells, cells)).clip(0, 1).astype(np.float32)
            return np.kron(patches, np.ones((SIDE // cells,) * 2, np.float32))
        return picture

    def _seen(
        self, arrays: Arrays, chosen: np.ndarray, rng: np.random.Generator, vary: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Photographs, depth maps and pictures."""
        pictures = arrays["pictures"][chosen].astype(np.float32) / 255
        if "walls" in arrays:
            walls, depths = arrays["walls"][chosen], arrays["depths"][chosen]
        else:
            if vary:
                pairs = zip(pictures, chosen, strict=True)
                pictures = np.stack([self.varied(*pair, rng) for pair in pairs])
            idle = vary and self.options.stage == "generator"
            walls = pictures if idle else photograph(pictures, self.rig, rng)
            depths = np.broadcast_to(self.rig.camera_depths(), walls[:, 0].shape)
        depths = depths + vary * _DEPTH_NOISE * rng.standard_normal(depths.shape, np.float32)
        return (
            torch.from_numpy(walls),
            torch.from_numpy(depths.astype(np.float32)),
            torch.from_numpy(pictures),
        )

    def examples(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        return self._seen(self.train, self.choose(count, rng), rng, vary=True)

    def choose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(len(self.train["pictures"]), size=count)

    def losses(self, batch: Any) -> dict[str, Tensor]:
        walls, depths, pictures = (each.to(self.network.device) for each in batch)
        return super().losses((self.network.prepared(walls, depths), pictures))

    def encodable(self, targets: Tensor) -> Tensor:
        return 3 * (targets - 0.4)

    def picture_losses(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        errors = outputs - targets
        # Hue is a small part of the error, and a VAE would drop its green-to-magenta half.
        parts = {"picture": errors, "hue": errors - errors.mean(1, keepdim=True)}
        return {
            name: 3 * (each.square().mean((1, 2, 3)) + 1e-5).sqrt().mean()
            for name, each in parts.items()
        }

    def validate(self, network: Any) -> Validation:
        walls, depths, pictures = self.held_out
        made = self.outputs(
            network, network.prepared(walls, depths).numpy(), pictures.numpy()
        ).clamp(0, 1)
        score = float(
            np.mean([psnr(*pair) for pair in zip(made.numpy(), pictures.numpy(), strict=True)])
        )
        sheet = Sheet(["wall", "truth", "network"])
        for index in range(0, len(made), -(-len(made) // _SHOWN)):
            shown = (walls[index] / walls.max()) ** (1 / GAMMA), pictures[index], made[index]
            sheet.add(f"picture {index}", [each.permute(1, 2, 0).numpy() for each in shown])
        return Validation(score, {"psnr": score}, sheet)
