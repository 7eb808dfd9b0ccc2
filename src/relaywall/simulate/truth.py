"""What a scene really looks like: from the front, and from the 25 tilted views of Chen et al."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.simulate.mesh import Mesh, bounds, joined

VIEWS = 26
_FINER = 3


@functools.cache
def view_rotations() -> np.ndarray:
    """(view, 3, 3) rotations. View 0 is the front; then the tilt falls from 41 to 8 degrees.

    The paper's spiral is in a frame with x right and z towards the wall, half a turn from ours.
    """
    from scipy.spatial.transform import Rotation

    steps = 75 + np.arange(1, VIEWS)
    tilt, around = np.arccos(steps / 101), np.pi * steps * (5**0.5 - 1)
    turns = tilt[:, None] * np.stack([np.sin(around), np.cos(around), 0 * around], 1)
    return Rotation.from_rotvec(np.vstack([np.zeros(3), turns])).as_matrix()


@dataclass(frozen=True, eq=False)
class Truth:
    """Orthographic views of a scene, after it has turned about `pivot`.

    `image` is (view, y, x), or (view, RGB, y, x): albedo times the cosine to the viewer. `depth`
    is (view, y, x), the turned scene's z, NaN off `mask`. `box` is the scene's lowest and highest
    corner, NaN if it is empty, and `label` its class. Any `normals` are (view, y, x, 3): unit,
    towards the viewer, and in the turned scene's frame.
    """

    image: np.ndarray
    depth: np.ndarray
    x: np.ndarray
    y: np.ndarray
    pivot: np.ndarray
    box: np.ndarray
    label: str
    normals: np.ndarray | None = None

    @property
    def mask(self) -> np.ndarray:
        return np.isfinite(self.depth)

    def arrays(self) -> dict[str, Any]:
        """What a file holds, by name."""
        given = {name: each for name, each in vars(self).items() if each is not None}
        return given | {"mask": self.mask, "label": np.bytes_(self.label.encode())}


def ground_truth(
    meshes: Sequence[Mesh],
    x: np.ndarray,
    y: np.ndarray,
    *,
    label: str = "",
    pivot: Sequence[float] | None = None,
    views: int = VIEWS,
    colour: bool = False,
    normals: bool = False,
) -> Truth:
    """The first `views` views on even, falling axes, by default about the scene's middle."""
    box = bounds(meshes) if meshes else np.full((2, 3), np.nan)
    about = np.nan_to_num(box.mean(0)) if pivot is None else np.asarray(pivot, float)
    image = np.zeros((views, 3 if colour else 1, len(y), len(x)), np.float32)
    depth = np.full((views, len(y), len(x)), np.nan, np.float32)
    facing = np.full((*depth.shape, 3), np.nan, np.float32) if normals else None
    for view, rotation in enumerate(view_rotations()[: views if meshes else 0]):
        image[view], depth[view], owners = _view(meshes, x, y, rotation, about, colour)
        if facing is not None:
            found = np.isfinite(depth[view])
            facing[view][found] = _mean_normals(meshes, owners, rotation)[found]
    return Truth(image if colour else image[:, 0], depth, x, y, about, box, label, facing)


def _mean_normals(meshes: Sequence[Mesh], owners: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Over each pixel, from the face that each of its finer parts shows, or -1."""
    units = np.concatenate([k.area_vectors / k.areas[:, None].clip(1e-30) for k in meshes])
    units = np.vstack([units @ rotation.T, np.zeros(3)])
    fine = (units * -np.sign(units[:, 2:]))[owners]
    sums = fine.reshape(len(fine) // _FINER, _FINER, -1, _FINER, 3).sum((1, 3))
    return sums / np.linalg.norm(sums, axis=-1, keepdims=True).clip(1e-30)


def _view(
    meshes: Sequence[Mesh],
    x: np.ndarray,
    y: np.ndarray,
    rotation: np.ndarray,
    pivot: np.ndarray,
    colour: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drawn three times as finely. A third of a pixel puts it on the mask, so thin parts stay."""
    from relaywall.kernels.raster import rasterise

    vertices, faces = joined(meshes)
    turned = (vertices - pivot) @ rotation.T + pivot
    far = turned[:, 2].max() + 1
    pixels = ((turned[:, :2] - (x[0], y[0])) / (x[1] - x[0], y[1] - y[0]) + 0.5) * _FINER - 0.5
    shape = _FINER * len(y), _FINER * len(x)
    nearness, owners = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)
    rasterise(
        np.column_stack([pixels, far - turned[:, 2]]).astype(np.float32), faces, nearness, owners
    )
    rows, columns = np.nonzero(owners >= 0)
    hit = owners[rows, columns]
    a, b, c = (pixels.take(corner, 0) - np.column_stack([columns, rows]) for corner in faces[hit].T)
    shares = np.abs(
        np.stack([p[:, 0] * q[:, 1] - p[:, 1] * q[:, 0] for p, q in ((b, c), (c, a), (a, b))], 1)
    )
    shares /= np.maximum(shares.sum(1, keepdims=True), 1e-30)
    fine, first = np.zeros((3 if colour else 1, *shape), np.float32), 0
    for mesh in meshes:
        own = (hit >= first) & (hit < first + len(mesh.faces))
        face = hit[own] - first
        facing = np.abs(mesh.area_vectors[face] @ rotation[2]) / np.maximum(mesh.areas[face], 1e-30)
        fine[:, rows[own], columns[own]] = mesh.albedo(face, shares[own], colour).T * facing
        first += len(mesh.faces)
    parts = [
        (..., slice(i, None, _FINER), slice(j, None, _FINER))
        for i in range(_FINER)
        for j in range(_FINER)
    ]
    centre, nearest = (
        nearness[parts[len(parts) // 2]],
        np.max([nearness[part] for part in parts], 0),
    )
    covered = np.sum([nearness[part] > 0 for part in parts], 0) >= _FINER
    depth = np.where(covered, far - np.where(centre > 0, centre, nearest), np.nan)
    return np.mean([fine[part] for part in parts], 0), depth, owners
