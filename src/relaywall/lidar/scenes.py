"""Simulated lidar frames with their true depth maps."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.datasets.cache import Arrays, cached
from relaywall.datasets.objects import BUILT_IN, Objects
from relaywall.lidar.wall import Wall, network_input
from relaywall.simulate.lidar import record, trace
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.scenes.library import SPLITS
from relaywall.simulate.truth import ground_truth

THINGS = ("bike", "boat", "car", "chair", "lamp", "plane", "shelf", "sofa", "table")
# Shares of the window's side.
SIZES, SHIFT = (0.45, 0.65), 0.13
_TRIES = 20


@dataclass(frozen=True, eq=False)
class Labelled:
    """A frame, and the window's depth map in metres from the wall, NaN off the object.

    A simulated one also knows how many beams carry hidden light.
    """

    frame: LidarFrame
    depth: np.ndarray
    label: str = ""
    hidden_beams: int = 0

    @cached_property
    def wall(self) -> Wall:
        return Wall.fit(self.frame)


def true_depth(meshes: Sequence[Mesh], rig: Rig) -> np.ndarray:
    return ground_truth(meshes, rig.x, rig.y, views=1).depth[0]


def bare_intensity(rig: Rig) -> np.ndarray:
    """As half floats, which is how weights keep it."""
    return (rig.gain * trace([], rig).direct).clip(0, 255).astype(np.float16).astype(np.float32)


def painted(meshes: Sequence[Mesh], albedo: float) -> list[Mesh]:
    """In one matt shade, like the paper's printed objects."""
    return [Mesh(mesh.vertices, mesh.faces, np.full(3, albedo)) for mesh in meshes]


class LidarScenes:
    """Each depends only on the seed, its split and its index. The rig varies a little in each."""

    def __init__(
        self,
        rig: Rig,
        meshes: Sequence[str] = (BUILT_IN,),
        classes: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        self.rig, self.seed = Rig.within(rig), seed
        self.objects = Objects(meshes, classes or (THINGS if tuple(meshes) == (BUILT_IN,) else ()))
        self.bare = bare_intensity(rig)

    def draw(self, split: str, index: int, empty: bool = False) -> Labelled:
        rng, rig = np.random.default_rng([self.seed, SPLITS.index(split), index, empty]), self.rig
        distance, yaw, pitch, *scales = rng.uniform(-1, 1, 6)
        shaken = dataclasses.replace(
            rig,
            distance=rig.distance + 0.005 * distance,
            yaw=rig.yaw + yaw,
            pitch=rig.pitch + pitch,
            diffuse=min(rig.diffuse * 1.2 ** scales[0], 1),
            roughness=np.clip(rig.roughness * 1.1 ** scales[1], 0.02, 1),
            gain=rig.gain * 1.3 ** scales[2],
        )
        self.objects.require_split(split)
        for _ in range(_TRIES):
            try:
                label, meshes = ("", []) if empty else self._posed(split, rng)
                returns = trace(meshes, shaken)
                return Labelled(
                    record(returns, shaken, rng),
                    true_depth(meshes, rig),
                    label,
                    int(returns.hidden.sum()),
                )
            except InputError as error:
                problem = error
        raise InputError(f"The rig gave no usable scene in {_TRIES} tries. The last: {problem}")

    def _posed(self, split: str, rng: np.random.Generator) -> tuple[str, list[Mesh]]:
        item, rig = self.objects.pick(split, rng), self.rig
        meshes = place(
            item.make(rng),
            size=rng.uniform(*SIZES) * rig.window_size,
            turn=rng.uniform(-1, 1, 3) * (4, 25 if item.flat else 180, 4),
            centre=rig.window_middle + rng.uniform(-SHIFT, SHIFT, 3) * rig.window_size,
        )
        return item.label, painted(meshes, rng.uniform(0.65, 0.95))

    @property
    def identity(self) -> dict[str, Any]:
        """All that the scenes depend on."""
        identity = vars(self.rig) | {"seed": self.seed, "classes": self.objects.classes}
        names = sorted(item.name for item in self.objects.items)
        return identity | {"objects": names} | self.objects.contents

    def arrays(self, split: str, count: int, data: Path) -> Arrays:
        """The networks' `inputs` and the `depths`, kept in `data` for later runs."""
        return cached(
            lambda split, index: as_arrays(self.draw(split, index), self.rig, self.bare),
            split,
            count,
            data,
            "lidar",
            self.identity,
        )


def as_arrays(example: Labelled, rig: Rig, bare: np.ndarray) -> Arrays:
    inputs = network_input(example.frame, example.wall, rig, bare)
    return {
        "inputs": inputs.astype(np.float16),
        "depths": in_units(example.depth, rig).astype(np.float16),
    }


def in_units(depth: np.ndarray, rig: Rig) -> np.ndarray:
    """Depth as the networks count it: from the window's middle, in quarters of its side."""
    return (depth - rig.window_z) / (rig.window_size / 4)


def in_metres(depth: np.ndarray, rig: Rig) -> np.ndarray:
    return depth.astype(np.float32) * (rig.window_size / 4) + rig.window_z
