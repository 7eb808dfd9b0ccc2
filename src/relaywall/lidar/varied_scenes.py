"""Training scenes for any reasonable rig: poses, walls and objects all vary."""

import dataclasses
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from relaywall.core.errors import InputError, RigError
from relaywall.datasets.cache import Arrays, cached
from relaywall.lidar.scenes import Labelled, LidarScenes, in_units, true_depth
from relaywall.lidar.unfolding import Unfolded
from relaywall.lidar.windows import find_windows, turned_right, window_inputs
from relaywall.simulate.lidar import record, trace
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.mesh import Material, Mesh, place
from relaywall.simulate.scenes.library import SPLITS
from relaywall.simulate.scenes.solids import ellipsoid, merged

DISTANCES, YAWS, MOST_PITCH = (0.2, 0.45), (25.0, 50.0), 10.0
_TRIES = 60
# The shares of objects that are rounded, dark and glossy, and of scenes with several.
_ROUNDED, _DARK, _GLOSSY, _SEVERAL = 0.14, 0.15, 0.1, 0.1


class VariedScenes(LidarScenes):
    """Each rig lies between the given one and one drawn from the whole range.

    A scene is drawn again until some beams carry its light.
    """

    def draw(self, split: str, index: int, empty: bool = False) -> Labelled:
        return self.with_window(split, index)[0]

    def with_window(self, split: str, index: int) -> tuple[Labelled, Unfolded, Rig]:
        """A scene, its beams, and the window found from them, which its depth map shows."""
        return self.scene(split, np.random.default_rng([self.seed, SPLITS.index(split), index, 2]))

    def scene(self, split: str, rng: np.random.Generator) -> tuple[Labelled, Unfolded, Rig]:
        self.objects.require_split(split)
        spread = float(np.clip(rng.uniform(-0.35, 1.5), 0, 1))
        for _ in range(_TRIES):
            rig = self._rig(spread, rng)
            count = 1 + (rng.random() < _SEVERAL) * int(rng.integers(1, 3))
            labels, parts = zip(
                *(self._object(split, rig, count, rng) for _ in range(count)), strict=True
            )
            meshes = [mesh for part in parts for mesh in part]
            try:
                example = Labelled(record(trace(meshes, rig), rig, rng), np.empty(0))
                unfolded = Unfolded.of(example.frame, example.wall, rig)
            except (InputError, RigError):
                continue
            for window in find_windows(unfolded.points, unfolded.rig)[:1]:
                depth, beams = true_depth(meshes, window), len(unfolded.points)
                return Labelled(example.frame, depth, " and ".join(labels), beams), unfolded, window
        raise InputError(
            f"No beam carries hidden light in {_TRIES} scenes, so there is nothing to learn. The "
            "wall must be glossy, and the objects near it and out of the lidar's view."
        )

    def _rig(self, spread: float, rng: np.random.Generator) -> Rig:
        """Turned right, since a frame from the other side is mirrored before a network sees it."""
        rig, distance = self.rig, rng.uniform(*DISTANCES)
        yaw, pitch = rng.uniform(*YAWS), rng.uniform(-1, 1) * MOST_PITCH
        # The window's mirror image must be in the field, and the window itself out of it.
        z = max(distance + rng.uniform(-0.08, 0.06) + 0.008 * (yaw - 35), 0.13)
        x = (z + distance) * np.tan(np.radians(rng.uniform(33, min(yaw + 25, 58))))
        far = {
            "distance": distance,
            "yaw": yaw,
            "pitch": pitch,
            "window_x": x,
            "window_y": x * np.tan(np.radians(pitch + rng.uniform(-10, 10))),
            "window_z": z,
            "diffuse": 0.01 * 2 ** rng.uniform(-1.3, 1),
            "glossy": rng.uniform(0.65, 0.95),
            "roughness": 0.04 * 2 ** rng.uniform(-0.8, 0.9),
            "gain": 500 * (distance / 0.3) ** 2 * 2 ** rng.uniform(-1, 1.5),
            "pulse": rng.uniform(0.04, 0.09),
            "range_noise": rng.uniform(0.001, 0.004),
            "dropouts": rng.uniform(0, 0.03),
        }
        near = vars(rig) | {"yaw": abs(rig.yaw), "window_x": abs(rig.window_x)}
        values = {key: near[key] + spread * (each - near[key]) for key, each in far.items()}
        for key, factor in (("diffuse", 1.2), ("roughness", 1.1), ("gain", 1.3)):
            values[key] *= factor ** rng.uniform(-1, 1)
        values |= {"roughness": np.clip(values["roughness"], 0.02, 1)}
        values |= {"diffuse": min(values["diffuse"], 1)}
        return dataclasses.replace(rig, **values)

    def _object(
        self, split: str, rig: Rig, count: int, rng: np.random.Generator
    ) -> tuple[str, list[Mesh]]:
        item = None if rng.random() < _ROUNDED else self.objects.pick(split, rng)
        turn = rng.uniform(-1, 1, 3) * (4, 25 if item and item.flat else 180, 4)
        size = rng.uniform(0.45, 0.65) if rng.random() < 0.75 else rng.uniform(0.25, 0.9)
        shift = rng.uniform(-1, 1, 3) * (0.13 if count == 1 else 0.35)
        albedo = rng.uniform(0.25, 0.65) if rng.random() < _DARK else rng.uniform(0.65, 1)
        glossy = rng.uniform(0.1, 0.7) * (rng.random() < _GLOSSY)
        material = Material(diffuse=1 - glossy, glossy=glossy, roughness=rng.uniform(0.15, 0.5))
        meshes = place(
            item.make(rng) if item else [_rounded(rng)],
            size=size * rig.window_size * (1 if count == 1 else 0.75),
            turn=turn,
            centre=rig.window_middle + shift * rig.window_size,
        )
        painted = [Mesh(m.vertices, m.faces, np.full(3, albedo), material=material) for m in meshes]
        return item.label if item else "rounded", painted

    def arrays(self, split: str, count: int, data: Path) -> Arrays:
        """The networks' `beams` and `geometry`, and the `depths`, kept in `data` for later runs."""
        return cached(
            lambda split, index: window_arrays(*self.with_window(split, index)),
            split,
            count,
            data,
            "lidar_varied",
            self.identity,
        )


def window_arrays(example: Labelled, unfolded: Unfolded, window: Rig) -> Arrays:
    """`example` has the depth map of `window`."""
    depths = turned_right(in_units(example.depth, window), window)
    return window_inputs(unfolded, window) | {"depths": depths.astype(np.float16)}


def _rounded(rng: np.random.Generator) -> Mesh:
    """A body with a few lumps and limbs, since furniture and vehicles have few curved faces."""
    body = np.diag(rng.uniform(0.55, 1, 3)) @ Rotation.random(rng=rng).as_matrix()
    parts = [ellipsoid(np.zeros(3), body, np.ones(3))]
    for _ in range(rng.integers(0, 7)):
        turned = Rotation.random(rng=rng).as_matrix()
        halves = rng.uniform(0.12, 0.55) * rng.uniform(0.7, 1.3, 3)
        halves[0] = max(halves[0], rng.uniform(0.2, 0.7))
        centre = turned[0] @ body + rng.uniform(0, 0.7) * halves[0] * turned[0] @ body
        parts.append(ellipsoid(centre, halves[:, None] * (turned @ body), np.ones(3), 8))
    return merged(parts)
