"""The scans that real rigs make, each with the pixels on which to picture it."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.scan import Scan, lattice_points

PITCH = 0.03  # metres between pixels; the networks know only ratios to it
_KINDS = {
    "confocal": 0.47,
    "smaller": 0.09,  # than the frame, and perhaps beside it
    "coarser": 0.11,  # than the pixels
    "fixed": 0.18,
    "sparse": 0.08,
    "curved": 0.03,
    "array": 0.04,
}
_ONE_END_FIXED = {"fixed": 1, "smaller": 0.15, "coarser": 0.2, "sparse": 0.3, "curved": 0.2}


@dataclass(frozen=True, eq=False)
class Rig:
    """A `scan` within a centred square of `wall_size`, and the `axis` of its pixels in x and y."""

    kind: str
    scan: Scan
    axis: np.ndarray
    wall_size: float


def draw_rig(pixels: tuple[int, int], rng: np.random.Generator) -> Rig:
    """With between so many pixels a side."""
    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    side = int(rng.integers(pixels[0], pixels[1] + 1))
    points = lattice_points(side, side, size := (side - 1) * PITCH)
    axis, other = points[0, :, 0], None
    if kind == "smaller":
        rows, columns = np.ceil(side * rng.uniform(0.45, 0.9, 2)).astype(int)
        top, left = rng.integers(side - rows + 1), rng.integers(side - columns + 1)
        points = points[top : top + rows, left : left + columns]
    elif kind == "coarser":
        step = int(rng.choice([2, 2, 2, 3, 4, 6]))
        points = points[:: min(step, side // 4), :: min(step, side // 4)]
    elif kind == "sparse":
        points = points[some_points((side, side), rng)]
    elif kind == "curved":
        points = points[some_points((side, side), rng)]
        bend = (points[:, :2] / size) ** 2 @ rng.uniform(-0.3, 0.3, 2) * size
        points = points + np.outer(bend - bend.max(), (0, 0, 1))
    elif kind == "array":
        sides = int(rng.integers(6, 13)), int(rng.integers(3, 6))
        lasers, sensors = (lattice_points(count, count, size).reshape(-1, 3) for count in sides)
        points, other = lasers[:, None], sensors * rng.uniform(0.1, 1)
    if rng.random() < _ONE_END_FIXED.get(kind, 0):
        other = np.append(rng.normal(0, 0.2 * size, 2) * (rng.random() < 0.7), 0)
    return Rig(kind, Scan(points, points if other is None else other), axis, size)


def some_points(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A mask on a lattice: random points, a coarser lattice, stripes, or lines that cross."""
    places, kept = np.indices(shape), np.zeros(shape, bool)
    while kept.sum() < 40:
        kind = rng.choice(["random", "coarse", "stripes", "lines"], p=[0.5, 0.15, 0.15, 0.2])
        if kind == "random":
            kept = rng.random(shape) < 10 ** rng.uniform(-1.4, -0.3)
        elif kind == "coarse":
            kept = (places % rng.integers(2, 5) == 0).all(0)
        elif kind == "stripes":
            period = rng.integers(4, 15)
            kept = (places[0] + rng.integers(period)) % period < rng.uniform(0.15, 0.5) * period
        else:
            angles = rng.uniform(0, np.pi, rng.integers(5, 12))
            normals = np.stack([np.cos(angles), np.sin(angles)], 1)
            offsets = (normals * rng.uniform(0, shape[0], normals.shape)).sum(1)
            distances = np.tensordot(normals, places, 1) - offsets[:, None, None]
            kept = np.abs(distances).min(0) < rng.uniform(0.5, 1.3)
    return kept
