"""One example of a recipe: a scene drawn from the seed, rendered, with its ground truth."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.material import MATERIALS
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.datasets.objects import BUILT_IN, Objects
from relaywall.datasets.recipe import Recipe
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.patterns import make_scan
from relaywall.simulate.renderer import render
from relaywall.simulate.scenes.library import SPLITS, Item
from relaywall.simulate.scenes.rooms import room_around
from relaywall.simulate.truth import Truth, ground_truth

_TRIES = 20
_NEAREST = 0.05
_FLAT_TURN = 25
_FLOOR = 0.55  # of the wall's size below its middle, unless an object reaches lower
Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Example:
    """A capture and what it shows. `objects` names the meshes, the labelled one first."""

    capture: Capture
    truth: Truth
    objects: tuple[str, ...]


class _Scene(NamedTuple):
    meshes: list[Mesh]
    scan: Scan
    time: TimeAxis
    truth: Truth
    objects: tuple[str, ...]


class SceneSource:
    """The examples of a recipe. Each depends only on the seed, its split and its index.

    Relative mesh paths start from `folder`. `skipped` gathers the meshes that could not be read.
    """

    def __init__(self, recipe: Recipe, folder: Path = Path(), device: Any = "auto") -> None:
        self.recipe, self.device = recipe, device
        self.skipped: dict[str, str] = {}
        values = recipe.values
        classes, weights = (values.get(f"scene.{key}", ()) for key in ("classes", "weights"))
        self.objects = Objects(values.get("scene.meshes", [BUILT_IN]), classes, weights, folder)
        for split in SPLITS:
            if values[f"count.{split}"]:
                self.objects.require_split(split)

    def draw(self, split: str, index: int, label: str | None = None) -> Example:
        """With a `label`, only that class is drawn."""
        return self._tried(self._rendered, split, index, label)

    def draw_truth(self, split: str, index: int) -> Truth:
        """What a scene looks like, without the cost of its light."""
        return self._tried(lambda scene: scene.truth, split, index, None)

    def _tried(
        self, finish: Callable[[_Scene], Made], split: str, index: int, label: str | None
    ) -> Made:
        values = self.recipe.values
        rng = np.random.default_rng([values["seed"], SPLITS.index(split), index])
        empty = rng.random() < values["scene.empty"]
        count = 0 if empty else 1 + (rng.random() < values["scene.second_object"])
        for _ in range(_TRIES):
            try:
                return finish(self._scene(split, count, label, rng))
            except InputError as error:
                problem = error
        raise InputError(f"The recipe gave no usable scene in {_TRIES} tries. The last: {problem}")

    def _scene(self, split: str, count: int, label: str | None, rng: np.random.Generator) -> _Scene:
        values, setup = self.recipe.values, self.recipe.draw("scan", rng)
        scan = make_scan(setup["pattern"], setup["points"], setup["wall_size"], rng)
        meshes: list[Mesh] = []
        items = [self.objects.pick(split, rng, label) for _ in range(count)]
        for item in items:
            behind = bounds(meshes)[1, 2] if meshes else None
            meshes += self._posed(item, setup["wall_size"], behind, rng)
        if (share := values.get("scene.room")) and rng.random() < share:
            lowest = bounds(meshes)[0, 1] if meshes else 0
            floor = min(lowest, -_FLOOR * setup["wall_size"])
            meshes += room_around(meshes, setup["wall_size"], floor, rng)
        time = TimeAxis(setup["bin_width"], setup["bins"])
        if meshes and bounds(meshes)[1, 2] > time.paths[-1] / 2:
            raise InputError("An object reaches past the last time bin. Use more or wider bins.")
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
        return _Scene(meshes, scan, time, truth, tuple(item.name for item in items))

    def _rendered(self, scene: _Scene) -> Example:
        values = self.recipe.values
        capture = render(
            scene.meshes,
            scan=scene.scan,
            time=scene.time,
            colour=values["colour"],
            samples=values.get("samples"),
            device=self.device,
        )
        return Example(capture, scene.truth, scene.objects)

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
        if stretch := self.recipe.values.get("scene.stretch"):
            factors = np.exp(rng.uniform(-stretch, stretch, 3))
            meshes = [dataclasses.replace(k, vertices=k.vertices * factors) for k in meshes]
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
