"""Teaching the network that starts from the rig's inverse, on pictures much as they come."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate

from relaywall.colour.pictures import load_pictures
from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.datasets.cache import Arrays
from relaywall.datasets.objects import BUILT_IN
from relaywall.io.containers.container import reading
from relaywall.simulate.screen import SIDE
from relaywall.training.colour import ColourOptions, ColourTask
from relaywall.training.task import Assignment

_ANYHOW = 0.2  # the share of pictures that are turned and tinted at will
_LEAST_CROP = 0.7


@dataclass(frozen=True, kw_only=True)
class SpatialColourOptions(ColourOptions):
    pretrained: str | None = option(
        "path", "An ImageNet ResNet-50's .safetensors file, to start that compressor from."
    )


class SpatialColourTask(ColourTask):
    """Each entry of `pictures` is drawn from equally often, however many it holds."""

    Options = SpatialColourOptions

    def __init__(self, assignment: Assignment) -> None:
        if assignment.options.pairs:
            raise InputError(
                "colour_spatial starts from a described rig's inverse, so it cannot learn from "
                "recorded pairs. Use recipes/colour.toml."
            )
        super().__init__(assignment)
        if path := self.options.pretrained:
            if assignment.design.compressor != "resnet50":
                raise InputError("task.pretrained needs network.compressor = 'resnet50'.")
            with reading(Path(path)):
                state = load_file(path)
            self.network.compressor.body.take_resnet50(state)

    def pictures(self, split: str, count: int, data: Path) -> Arrays:
        sources = self.options.pictures
        parts = {each: load_pictures([each], split, count, data) for each in dict.fromkeys(sources)}
        sizes = np.array([len(each) for each in parts.values()])
        shares = np.array([sources.count(each) for each in parts]) / len(sources)
        return {
            "pictures": np.concatenate(list(parts.values())),
            "chances": np.repeat(shares / sizes, sizes),
            "rendered": np.repeat([each == BUILT_IN for each in parts], sizes),
        }

    def choose(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self.train["chances"]), count, p=self.train["chances"])

    def varied(self, picture: np.ndarray, index: int, rng: np.random.Generator) -> np.ndarray:
        """Most stay upright and in their colours, since that is much of what can be known."""
        if rng.random() < _ANYHOW:
            return super().varied(picture, index, rng)
        if self.train["rendered"][index]:
            return picture[rng.permutation(3)]
        side = round(SIDE * rng.uniform(_LEAST_CROP, 1))
        top, left = rng.integers(SIDE - side + 1, size=2)
        part = torch.from_numpy(picture[None, :, top : top + side, left : left + side])
        picture = interpolate(part, (SIDE, SIDE), mode="bilinear")[0].numpy()
        gains = np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.05, (3, 1, 1))).astype(np.float32)
        return (picture[..., :: rng.choice([-1, 1])] * gains).clip(0, 1)

    def picture_losses(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]:
        losses = super().picture_losses(outputs, targets)
        return losses | {"hue": 0.3 * losses["hue"]}
