"""`score`: a result's surface against the true one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from relaywall.core.depth_maps import normals_of, triangulated
from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.options import Option
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.results import load_result
from relaywall.io.truths import read_truth
from relaywall.simulate.mesh import Mesh, bounds
from relaywall.simulate.mesh_files import SUFFIXES
from relaywall.simulate.renderer import LARGEST_SCENE, Part, as_meshes
from relaywall.simulate.sampling import sample_surfaces
from relaywall.simulate.truth import Truth, ground_truth, view_rotations

_FIGURES = ("coverage", "precision", "f_score", "depth_error", "normal_error", "tolerance")
_SAMPLES = 25  # to a square of the tolerance
_MOST_SAMPLES, _MOST_PIXELS = 2_000_000, 512


@dataclass(frozen=True, eq=False)
class Score:
    """`coverage` is the share of the true front that lies within `tolerance` metres of the result's
    surface, and `precision` the share of the result's pixels as near to the true one.

    `depth_error`, in metres, and `normal_error`, in degrees, are medians over the pixels that
    both have, or NaN if there are none. `true_depth` and the maps of errors are on the result's
    pixels; a depth error is positive where the result is too far.
    """

    coverage: float
    precision: float
    depth_error: float
    normal_error: float
    tolerance: float
    true_depth: np.ndarray = field(repr=False)
    depth_errors: np.ndarray = field(repr=False)
    normal_errors: np.ndarray = field(repr=False)

    @property
    def f_score(self) -> float:
        """The harmonic mean of coverage and precision."""
        return 2 * self.coverage * self.precision / (self.coverage + self.precision or 1)

    def as_json(self) -> dict[str, float | None]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        return {name: None if math.isnan(value) else value for name, value in figures.items()}


def score(
    result: Reconstruction | str | Path,
    truth: Part | Sequence[Part],
    *,
    tolerance: float | None = None,
) -> Score:
    """Compare a result, or a result file, with meshes or mesh files in metres, or a truth file.

    `tolerance` is by default a hundredth of the picture's longer side. A result without normals
    is given those of its depth map.
    """
    if not isinstance(result, Reconstruction):
        if not isinstance(result, str | Path):
            raise InputError("score takes a result, or a result file, and then the truth.")
        result = load_result(result)
    if min(result.depth.shape) < 2:
        raise InputError("A picture of a single row or column has no surface to score.")
    side = float(max(np.ptp(result.x), np.ptp(result.y)))
    tolerance = side / 100 if tolerance is None else tolerance
    tolerance = Option("length", "", (1e-4 * side, side)).checked("tolerance", tolerance)
    if isinstance(truth, str | Path) and Path(truth).suffix.lower() not in SUFFIXES:
        front, whole, depth, normals = _of_file(Path(truth), result, tolerance)
    else:
        front, whole, depth, normals = _of_meshes(as_meshes(truth), result, tolerance)
    if not len(front):
        raise InputError("The truth shows no surface from the wall, so there is nothing to score.")
    points, faces = triangulated(result.depth, result.x, result.y)
    depth_errors = result.depth - depth
    normal_errors = np.degrees(np.arccos((result.surface_normals() * normals).sum(-1).clip(-1, 1)))
    return Score(
        _share_near(front, _dense(points, faces, tolerance), tolerance),
        _share_near(points, whole, tolerance),
        _median(np.abs(depth_errors)),
        _median(normal_errors),
        tolerance,
        depth,
        depth_errors,
        normal_errors,
    )


def _of_meshes(meshes: list[Mesh], result: Reconstruction, tolerance: float) -> list[np.ndarray]:
    """Points of the true front and of the whole surface, and its depths and normals by pixel."""
    if not meshes:
        raise InputError("The truth is empty, so there is nothing to score.")
    low, high = bounds(meshes)
    if (high - low).max() > LARGEST_SCENE or low[2] <= 0:
        raise InputError(
            f"The true mesh spans z = {low[2]:.3g} to {high[2]:.3g} m and is "
            f"{(high - low).max():.3g} m across. Give it in metres, where it stood before the wall."
        )
    counts = np.clip((high - low) / tolerance + 2, 2, _MOST_PIXELS).astype(int)
    x, y = (np.linspace(high[k] + tolerance / 2, low[k] - tolerance / 2, counts[k]) for k in (0, 1))
    front = triangulated(ground_truth(meshes, x, y, views=1).depth[0], x, y)[0]
    seen = ground_truth(meshes, result.x, result.y, views=1, normals=True)
    assert seen.normals is not None
    return [front, _samples(meshes, tolerance), seen.depth[0], seen.normals[0]]


def _of_file(path: Path, result: Reconstruction, tolerance: float) -> list[np.ndarray]:
    """The same from a truth file's views, each of which shows a part of the surface."""
    truth = Truth(**read_truth(path), label="")
    parts = [triangulated(each, truth.x, truth.y) for each in truth.depth]
    whole = [
        (_dense(points, faces, tolerance) - truth.pivot) @ rotation + truth.pivot
        for (points, faces), rotation in zip(parts, view_rotations(), strict=False)
    ]
    rows, columns = (
        np.rint((new - old[0]) / (old[1] - old[0])).astype(int).clip(-1, len(old))
        for new, old in ((result.y, truth.y), (result.x, truth.x))
    )
    normals = (
        normals_of(truth.depth[0], truth.x, truth.y) if truth.normals is None else truth.normals[0]
    )
    places = np.stack([*np.meshgrid(truth.x, truth.y), truth.depth[0]], -1)
    places, normals = (
        np.pad(each, [(0, 1), (0, 1), (0, 0)], constant_values=np.nan)[rows][:, columns]
        for each in (places, normals)
    )
    # Along the true tangent plane, from the nearest true pixel to the result's own.
    offsets = np.stack(np.meshgrid(result.x, result.y), -1) - places[..., :2]
    rise = (offsets * normals[..., :2]).sum(-1) / np.maximum(-normals[..., 2], 0.2)
    return [parts[0][0], np.concatenate(whole), places[..., 2] + rise, normals]


def _samples(meshes: list[Mesh], tolerance: float) -> np.ndarray:
    count = _SAMPLES * sum(each.areas.sum() for each in meshes) / tolerance**2
    require_memory(
        300 * (count := min(math.ceil(count), _MOST_SAMPLES)), "Scoring", "Raise the tolerance."
    )
    return sample_surfaces(meshes, count, False)[0][:3].T if count else np.empty((0, 3))


def _dense(points: np.ndarray, faces: np.ndarray, tolerance: float) -> np.ndarray:
    """The points, and more all over any faces between them."""
    return np.vstack([points, _samples([Mesh(points, faces)], tolerance)]) if len(faces) else points


def _share_near(points: np.ndarray, others: np.ndarray, tolerance: float) -> float:
    from scipy.spatial import KDTree

    if not (len(points) and len(others)):
        return 0.0
    distances = KDTree(others, balanced_tree=False).query(points, distance_upper_bound=tolerance)[0]
    return float(np.isfinite(distances).mean())


def _median(errors: np.ndarray) -> float:
    return float(np.nanmedian(errors)) if np.isfinite(errors).any() else math.nan
