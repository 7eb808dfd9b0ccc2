"""One example of a recipe: a scene drawn from the seed, rendered, with its ground truth."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, suggest
from relaywall.core.time_axis import TimeAxis
from relaywall.datasets.recipe import Recipe
from relaywall.simulate.mesh import MATERIALS, Mesh, bounds, place
from relaywall.simulate.patterns import make_scan
from relaywall.simulate.renderer import render
from relaywall.simulate.scenes.collection import collection, empty_classes
from relaywall.simulate.scenes.library import SPLITS, Item, built_in, split_by_family
from relaywall.simulate.truth import Truth, ground_truth

BUILT_IN = "built-in"
_TRIES = 20
_NEAREST = 0.05
_FLAT_TURN = 25


@dataclass(frozen=True, eq=False)
class Example:
    """A capture and what it shows. `objects` names the meshes, the labelled one first."""

    capture: Capture
    truth: Truth
    objects: tuple[str, ...]


class SceneSource:
    """The examples of a recipe. Each depends only on the seed, its split and its index.

    Relative mesh paths start from `folder`. `skipped` gathers the meshes that could not be read.
    """

    def __init__(self, recipe: Recipe, folder: Path = Path(), device: Any = "auto") -> None:
        self.recipe, self.device = recipe, device
        self.skipped: dict[str, str] = {}
        names = recipe.values.get("scene.meshes", [BUILT_IN])
        self._paths = [
            None if each == BUILT_IN else folder / Path(each).expanduser() for each in names
        ]
        self._sources = sources = [collection(path) if path else built_in() for path in self._paths]
        self.items = [item for source in sources for item in source]
        labels = sorted({item.label for item in self.items})
        self._wanted = sorted(recipe.values.get("scene.classes", labels))
        self.classes = sorted(set(self._wanted))
        for label in set(self.classes) - set(labels):
            raise InputError(f"The meshes have no class '{label}'. {suggest(label, labels)}")
        self.pools: dict[str, dict[str, list[Item]]] = {split: {} for split in SPLITS}
        # Each source is split alone and whole, so that no choice in a recipe can move a family.
        weights = recipe.values.get("scene.weights", [1] * len(sources))
        for source, weight in zip(sources, weights, strict=True):
            for split, items in split_by_family(source).items():
                for item in sorted(items, key=lambda item: item.name):
                    if item.label in self.classes:
                        self.pools[split].setdefault(item.label, []).extend([item] * weight)
        for split, pool in self.pools.items():
            if recipe.values[f"count.{split}"] and not pool:
                raise InputError(
                    f"The meshes have too few families to hold any out for {split}. Add meshes "
                    f"with other names, or set count.{split} to 0."
                )

    def require_classes(self, classes: Sequence[str]) -> None:
        """Raise unless each class has families in every split, and no class folder is empty."""
        for path, items in zip(self._paths, self._sources, strict=True):
            if path and "scene.classes" not in self.recipe.values:
                for name in empty_classes(path, items):
                    raise InputError(
                        f"The class folder '{name}' in {path} is empty: it holds no mesh. "
                        "Add meshes, or remove it."
                    )
        for label in classes:
            if not all(label in pool for pool in self.pools.values()):
                count = len({item.family for item in self.items if item.label == label})
                raise InputError(
                    f"The class '{label}' has too few families to split into train, validation "
                    f"and test: {count}, and at least 3 of its own are needed. Meshes whose names "
                    "start with the same two words are one family. Add meshes, or rename them."
                )

    def draw(self, split: str, index: int, label: str | None = None) -> Example:
        """With a `label`, only that class is drawn."""
        values = self.recipe.values
        rng = np.random.default_rng([values["seed"], SPLITS.index(split), index])
        empty = rng.random() < values["scene.empty"]
        count = 0 if empty else 1 + (rng.random() < values["scene.second_object"])
        for _ in range(_TRIES):
            try:
                return self._attempt(split, count, label, rng)
            except InputError as error:
                problem = error
        raise InputError(f"The recipe gave no usable scene in {_TRIES} tries. The last: {problem}")

    def _attempt(
        self, split: str, count: int, label: str | None, rng: np.random.Generator
    ) -> Example:
        values, setup = self.recipe.values, self.recipe.draw("scan", rng)
        scan = make_scan(setup["pattern"], setup["points"], setup["wall_size"], rng)
        meshes: list[Mesh] = []
        items = [self._pick(split, label, rng) for _ in range(count)]
        for item in items:
            behind = bounds(meshes)[1, 2] if meshes else None
            meshes += self._posed(item, setup["wall_size"], behind, rng)
        time = TimeAxis(setup["bin_width"], setup["bins"])
        if meshes and bounds(meshes)[1, 2] > time.paths[-1] / 2:
            raise InputError("An object reaches past the last time bin. Use more or wider bins.")
        capture = render(
            meshes,
            scan=scan,
            time=time,
            colour=values["colour"],
            samples=values.get("samples"),
            device=self.device,
        )
        axis = np.linspace(0.5, -0.5, setup["points"]) * setup["wall_size"]
        truth = ground_truth(
            meshes,
            axis,
            axis,
            label=items[0].label if items else "",
            pivot=(0, 0, bounds(meshes)[:, 2].mean() if meshes else time.paths[-1] / 4),
            views=values["views"],
            colour=values["colour"],
        )
        return Example(capture, truth, tuple(item.name for item in items))

    def _pick(self, split: str, label: str | None, rng: np.random.Generator) -> Item:
        """A class is as likely as the times that the recipe names it."""
        pool = self.pools[split]
        labels = [label] if label else [each for each in self._wanted if each in pool]
        items = pool[labels[rng.integers(len(labels))]]
        return items[rng.integers(len(items))]

    def _posed(
        self, item: Item, wall_size: float, behind: float | None, rng: np.random.Generator
    ) -> list[Mesh]:
        """An object in its place: at the drawn distance, or dimmer and past the depth `behind`."""
        try:
            meshes = item.make(rng)
        except InputError as error:
            self.skipped[item.name] = str(error)
            raise
        pose = self.recipe.draw("scene", rng)
        if self.recipe.values["scene.up"] == "z" and Path(item.name).suffix:
            meshes = place(meshes, turn=(-90, 0, 0))
        yaw = min(pose["turn"], _FLAT_TURN) if item.flat else pose["turn"]
        turn = rng.uniform(-1, 1, 3) * (pose["tilt"], yaw, pose["tilt"])
        meshes = place(
            meshes,
            size=pose["size"],
            turn=turn,
            centre=(0, 0, 0),
            material=MATERIALS[pose["material"]],
        )
        front = bounds(meshes)[0, 2]
        depth = (
            max(pose["distance"], _NEAREST - front)
            if behind is None
            else behind + rng.uniform(0.05, 0.3) - front
        )
        shift = np.append(rng.uniform(-1, 1, 2) * pose["offset"] * wall_size, depth)
        dimming = 1 if behind is None else rng.uniform(0.2, 0.7)
        return [
            dataclasses.replace(
                mesh, vertices=mesh.vertices + shift, colours=mesh.colours * dimming
            )
            for mesh in meshes
        ]
