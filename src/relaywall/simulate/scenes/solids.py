"""The simple shapes that procedural objects are put together from."""

import itertools
from collections.abc import Sequence

import numpy as np

from relaywall.simulate.mesh import Mesh, joined

Point = Sequence[float] | np.ndarray
SIDES = (-1, 1)


def tube(
    start: Point, end: Point, radius: float, colour: Point, taper: float = 1, sides: int = 10
) -> Mesh:
    """A closed cylinder, or with `taper` a cone whose end has that share of the radius."""
    first, last = np.asarray(start, float), np.asarray(end, float)
    across = np.linalg.svd((last - first)[None])[2][1:]
    angles = np.arange(sides) * 2 * np.pi / sides
    ring = radius * np.stack([np.cos(angles), np.sin(angles)], 1) @ across
    return lofted(np.stack([first + ring, last + taper * ring]), colour)


def box(centre: Point, size: Point, colour: Point, taper: Point = (1, 1)) -> Mesh:
    """A box whose top is `taper` times as large as its bottom, along x and z."""
    ring = np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1]]) * np.asarray(size) / 2
    rise = np.array([0, size[1] / 2, 0])
    rings = centre - rise + ring, centre + rise + ring * [taper[0], 1, taper[1]]
    return lofted(np.stack(rings), colour)


def ellipsoid(centre: Point, axes: np.ndarray, colour: Point, sides: int = 12) -> Mesh:
    """The rows of `axes` are its three half axes."""
    down, around = np.indices((sides // 2 + 1, sides)) * 2 * np.pi / sides
    ball = np.stack([np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)])
    here = np.arange(sides // 2 * sides).reshape(-1, sides)
    after = np.roll(here, -1, 1)
    faces = np.stack([here, after, after + sides, here, after + sides, here + sides], -1)
    return Mesh(centre + ball.reshape(3, -1).T @ axes, faces.reshape(-1, 3), np.asarray(colour))


def ball(centre: Point, radii: Point, colour: Point, sides: int = 12) -> Mesh:
    return ellipsoid(centre, np.diag(radii), colour, sides)


def rods(path: Sequence[Point], radius: float, colour: Point) -> list[Mesh]:
    """A tube from each point to the next."""
    return [tube(*ends, radius, colour, sides=6) for ends in itertools.pairwise(path)]


def lathed(heights: Point, radii: Point, colour: Point, at: Point = (0, 0, 0)) -> list[Mesh]:
    """A solid that is round about the upright through `at`."""
    angles = np.arange(14) * 2 * np.pi / 14
    circle = np.stack([np.cos(angles), 0 * angles, np.sin(angles)], 1)
    rings = [circle * radius + (0, y, 0) + at for y, radius in zip(heights, radii, strict=True)]
    return [lofted(np.stack(rings), colour)]


def lofted(rings: np.ndarray, colour: Point) -> Mesh:
    """A skin over (ring, corner, 3) cross-sections, closed at both ends."""
    count, sides = rings.shape[:2]
    here = np.arange(sides)
    following, inner = (here + 1) % sides, here[1:-1]
    cap = np.stack([0 * inner, inner, inner + 1], 1)
    walls = np.stack([here, following, sides + following, here, sides + following, sides + here], 1)
    skin = [walls.reshape(-1, 3) + ring * sides for ring in range(count - 1)]
    faces = np.vstack([*skin, cap, cap + (count - 1) * sides])
    return Mesh(rings.reshape(-1, 3), faces, np.asarray(colour))


def stencil(mask: np.ndarray, colour: Point) -> Mesh:
    """A flat sheet in the shape of a (row, column) mask, as seen from the wall."""
    steps = np.diff(np.pad(mask.astype(int), [(0, 0), (1, 1)]))
    (rows, starts), (_, stops) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    x, y = np.stack([starts, stops, stops, starts], 1), rows[:, None] + [0, 0, 1, 1]
    vertices = np.stack([-x, -y, 0 * x], -1).reshape(-1, 3) / max(mask.shape)
    faces = (4 * np.arange(len(rows))[:, None] + [0, 1, 2, 0, 2, 3]).reshape(-1, 3)
    return Mesh(vertices, faces, np.asarray(colour))


def merged(parts: Sequence[Mesh]) -> Mesh:
    """Plainly coloured parts as one mesh."""
    return Mesh(*joined(parts), np.concatenate([part.colours for part in parts]))
