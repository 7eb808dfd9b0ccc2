"""Training the slab network on scenes that are drawn as it goes."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from relaywall.analysis.field import SLAB
from relaywall.core.options import Options, option
from relaywall.core.progress import track
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.datasets.rigs import PITCH
from relaywall.networks.slabs import MULTIPLE, Choices, Layers, SlabNetwork, nearest_layer
from relaywall.training.slab_examples import SlabExample, draw_exposures
from relaywall.training.slab_losses import is_right, matched, slab_losses
from relaywall.training.task import Assignment, Task, Validation
from relaywall.view.sheets import Sheet

_EXPOSURES, _SHOWN, _LARGEST = 2, 14, 4 / 3


@dataclass(frozen=True, kw_only=True)
class SlabOptions(Options):
    meshes: tuple[str, ...] = option(
        "paths", "Folders or zips of <class>/<mesh>, or procedural sets.", tuple(PROCEDURAL)
    )
    classes: tuple[str, ...] = option(
        "names", "The classes to draw; one named twice comes twice as often.", ()
    )
    left_out: tuple[str, ...] = option(
        "names", "Meshes that tests use. None of their families is drawn.", ()
    )
    pixels: int = option("count", "Pixels a side of each example.", 48, limits=(16, 512))
    flawed: float = option(
        "number",
        "The share of examples with a wide blur and errors of timing.",
        0.35,
        limits=(0, 1),
    )
    reuse: int = option("count", "How often each exposure is used, mirrored.", 6, limits=(1, 1000))
    memory: int = option(
        "count", "Steps for which an exposure is kept to draw from.", 150, limits=(0, 1e5)
    )
    validation: int = option("count", "Scenes to validate on.", 60, limits=(1, 1e5))


class SlabTask(Task):
    """Each step adds fresh exposures to a pool, and learns from a draw of the pool."""

    Options = SlabOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        options = self.options
        self.network, self.memory = SlabNetwork(assignment.design), options.memory
        self._objects = Objects(options.meshes, options.classes, left_out=options.left_out)
        self._side = -(-options.pixels // MULTIPLE) * MULTIPLE
        self._pool = deque[list[SlabExample]](maxlen=options.memory + 1)

    def examples(self, count: int, rng: np.random.Generator) -> tuple[list[SlabExample], int]:
        scenes = math.ceil(count / self.options.reuse / _EXPOSURES)
        return [each for _ in range(scenes) for each in self._drawn("train", rng)], count

    def remember(self, batch: tuple[list[SlabExample], int]) -> None:
        self._pool.append([each.to(self.network.device) for each in batch[0]])

    def losses(self, batch: tuple[list[SlabExample], int]) -> dict[str, Tensor]:
        self.remember(batch)
        pool = [example for step in self._pool for example in step]
        chosen = []
        for which, top, left, *turns in torch.rand(batch[1], 6).tolist():
            example = pool[int(which * len(pool))]
            spare = example.maps.shape[-1] - self._side + 1
            example = example.cropped(int(top * spare), int(left * spare), self._side)
            chosen.append(example.mirrored((turns[0] < 0.5, turns[1] < 0.5), turns[2] < 0.5))
        return slab_losses(*_run(self.network, chosen))

    def validate(self, network: SlabNetwork) -> Validation:
        figures, sheet = defaultdict(list), Sheet(["true", "drawn", "true depth", "depth"])
        for example in self._held_out:
            layers, choices, truth = _run(network, [example.to(network.device)])
            figures["loss"].append(float(sum(slab_losses(layers, choices, truth).values())))
            for name, value in _figures(layers, truth).items():
                figures[name].append(value)
            if len(sheet.columns) < _SHOWN:
                depth = nearest_layer(layers, layers.depth)
                pictures = truth[0, 0, 1], layers.image[0].clamp(0, 1), truth[0, 0, 0], depth[0]
                shown = [each.cpu().numpy().copy() for each in pictures]
                for each in shown[2:]:
                    each *= SLAB * PITCH
                    each[0, 0] = np.nan  # by which a sheet knows a depth map
                sheet.add(example.label, shown)
        told = {name: [k for k in values if math.isfinite(k)] for name, values in figures.items()}
        metrics = {name: sum(values) / (len(values) or 1) for name, values in told.items()}
        metrics["loss"] = float(np.mean(figures["loss"]))  # which must show if it is not finite
        return Validation(-metrics["loss"], metrics, sheet)

    @cached_property
    def _held_out(self) -> list[SlabExample]:
        seeds = track(range(self.options.validation), "Scenes")
        drawn = (next(self._drawn("validation", np.random.default_rng([1, k]))) for k in seeds)
        margins = ((each, (each.maps.shape[-1] - self._side) // 2) for each in drawn)
        return [each.cropped(margin, margin, self._side) for each, margin in margins]

    def _drawn(self, split: str, rng: np.random.Generator) -> Iterator[SlabExample]:
        pixels = self._side, int(_LARGEST * self._side)
        exposures = draw_exposures(self._objects, split, pixels, self.options.flawed, rng)
        return (each.example() for each in exposures)


def _run(network: SlabNetwork, examples: list[SlabExample]) -> tuple[Layers, Choices, Tensor]:
    counts, first = [len(each.maps) for each in examples], examples[0].maps
    in_halves = torch.is_autocast_enabled(first.device.type)
    maps = torch.empty(
        (sum(counts), *first.shape[1:]),
        dtype=torch.bfloat16 if in_halves else torch.float32,
        device=first.device,
        memory_format=torch.channels_last,
    )
    for own, example in zip(maps.split(counts), examples, strict=True):
        own.copy_(example.maps)
    layers, choices = network(maps, torch.cat([each.facts for each in examples]), counts)
    return layers, choices, torch.stack([each.truth for each in examples])


def _figures(layers: Layers, truth: Tensor) -> dict[str, float]:
    """NaN where a scene has nothing to tell."""
    error, _, normals = matched(layers, truth)
    right = nearest_layer(layers, is_right(error, normals).float())
    cosines = nearest_layer(layers, (layers.normals * normals).sum(2))
    miss = SLAB * (nearest_layer(layers, layers.depth) - truth[:, 0, 0]).abs()
    is_found, is_there = (right == 1) & (miss < SLAB / 2), truth[:, 0, 0].isfinite()
    squares = (layers.image.clamp(0, 1) - truth[:, 0, 1]).square().mean()
    return {
        "found": float(is_found.sum() / is_there.sum()),
        "true": float(right.nanmean()),
        "degrees": float(
            cosines.where(right == 1, torch.nan).clamp(-1, 1).acos().rad2deg().nanmedian()
        ),
        "psnr": float(-10 * (squares + 1e-4).log10()),
    }
