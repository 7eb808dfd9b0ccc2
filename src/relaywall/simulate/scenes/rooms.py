"""The shell of a room: a floor, a wall behind, and walls or a ceiling at the sides."""

from collections.abc import Sequence

import numpy as np

from relaywall.simulate.mesh import Mesh, bounds, place

_CLEARANCE = 0.02  # of the scan's size: planes begin so far from the relay wall
_CORNERS, _FACES = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.array([[0, 1, 2], [0, 2, 3]])


def room_around(
    things: Sequence[Mesh], wall_size: float, floor: float, rng: np.random.Generator
) -> list[Mesh]:
    """Planes that enclose the things and a centred scan, with the floor at y = `floor`.

    Any of them may be missing, and the wall behind may be turned, end within the view or have a
    doorway. So nothing but its light tells that one is there.
    """
    box = (
        bounds(things) if things else np.array([[0, 0, 0], [0, 0, rng.uniform(0.3, 1) * wall_size]])
    )
    half, front = wall_size / 2, _CLEARANCE * wall_size
    left, right = (
        max(half, side * box[int(side > 0), 0]) + wall_size * rng.uniform(0.02, 0.4)
        for side in (1, -1)
    )
    top = max(half, box[1, 1]) + wall_size * rng.uniform(0.05, 0.35)
    back = box[1, 2] + wall_size * rng.uniform(0.02, 0.45)
    corner = np.array([-right, floor, front])
    across, up, deep = np.diag([left + right, top - floor, back - front])
    sides = [
        (0.85, corner, across, deep),
        (0.35, corner, up, deep),
        (0.35, corner + across, up, deep),
        (0.1, corner + up, across, deep),
    ]
    planes = [
        _plane(at, one, other, rng) for chance, at, one, other in sides if rng.random() < chance
    ]
    if rng.random() < 0.85:
        behind = _wall_behind(corner + deep, across, up, rng)
        turn = rng.normal(0, (3, 12, 0)) * (rng.random() < 0.5)
        turned = place(behind, turn=turn)
        planes += turned if bounds(turned)[0, 2] > front else behind
    return planes


def _wall_behind(
    corner: np.ndarray, across: np.ndarray, up: np.ndarray, rng: np.random.Generator
) -> list[Mesh]:
    start, stop = np.sort(rng.uniform(0.1, 0.9, 2))
    kind = rng.choice(["whole", "doorway", "part", "low"], p=[0.55, 0.15, 0.2, 0.1])
    pieces = {  # each from one share of the width to another, and up to a share of the height
        "whole": [(0, 1, 1)],
        "doorway": [(0, start, 1), (stop, 1, 1)],
        "part": [(0, stop, 1)] if rng.random() < 0.5 else [(start, 1, 1)],
        "low": [(0, 1, stop)],
    }[kind]
    return [_plane(corner + a * across, (b - a) * across, high * up, rng) for a, b, high in pieces]


def _plane(
    corner: np.ndarray, one: np.ndarray, other: np.ndarray, rng: np.random.Generator
) -> Mesh:
    """Plain, or with darker patches such as pictures and rugs."""
    texture = np.ones((24, 24, 3))
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.4)):
        (row, column), (height, width) = rng.integers(20, size=2), rng.integers(2, 9, 2)
        texture[row : row + height, column : column + width] = rng.uniform(0.1, 0.9)
    vertices, colour = corner + _CORNERS @ np.stack([one, other]), np.full(3, rng.uniform(0.1, 0.8))
    return Mesh(vertices, _FACES, colour, 0.999 * _CORNERS[_FACES], texture)
