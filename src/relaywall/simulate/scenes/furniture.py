"""Furniture in many designs a class. `shape` draws the design, and `rng` its colours."""

import itertools

import numpy as np
from numpy.random import Generator

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import SIDES, ball, box, lathed, rods, tube


def _base(
    width: float, depth: float, height: float, shape: Generator, colour: np.ndarray
) -> list[Mesh]:
    """What a seat or a top stands on: legs, a pedestal, a star, crosses, runners or panels."""
    kind = shape.choice(6, p=[0.52, 0.14, 0.1, 0.08, 0.08, 0.08])
    gauge, splay = np.exp(shape.uniform(np.log(0.01), np.log(0.05))), 1 + shape.random() ** 3 / 2
    x, z = np.array([width, depth]) * shape.uniform(0.36, 0.48)
    if kind == 0:
        corners = [(-x, -z), (x, -z), (x, z), (-x, z)]
        sides = int(shape.choice([4, 8]))
        legs = [
            tube((splay * a, 0, splay * b), (a, height, b), gauge, colour, sides=sides)
            for a, b in corners
        ]
        for level in (each for each in (shape.uniform(0.2, 0.5), 0.92) if shape.random() < 0.45):
            legs += rods([(a, level * height, b) for a, b in corners + corners[:1]], gauge, colour)
        return legs
    if kind == 1:
        radii = np.array([shape.uniform(0.25, 0.5) * depth, *(gauge * shape.uniform(1, 3, 3))])
        return lathed(np.array([0, shape.uniform(0.03, 0.3), 0.6, 1]) * height, radii, colour)
    if kind == 2:
        hub, angles = (0, 0.2 * height, 0), np.linspace(0, 2 * np.pi, shape.integers(4, 7))[1:]
        feet = [(0.55 * depth * np.cos(k), 0, 0.55 * depth * np.sin(k)) for k in angles]
        return [tube(hub, end, 0.025, colour, sides=6) for end in [*feet, (0, height, 0)]]
    if kind == 3:
        ends = itertools.product((-x, x), (-z, z))
        return [tube((a, 0, b), (a, height, -b), gauge, colour, sides=4) for a, b in ends]
    if kind == 4:
        loop = [(height, -z), (0, -z), (0, z), (height, z)][: shape.integers(3, 5)]
        return [k for a in (-x, x) for k in rods([(a, *each) for each in loop], gauge, colour)]
    return [box((a, height / 2, 0), (0.04, height, 2 * z), colour) for a in (-x, x)]


def _back(
    width: float, low: float, rise: float, z: float, shape: Generator, colour: np.ndarray
) -> list[Mesh]:
    """A backrest, solid or of rails or spindles, that leans a little."""
    kind, gauge = shape.integers(4), shape.uniform(0.012, 0.035)
    parts = [
        box((k * width / 2, low + rise / 2, z), (2 * gauge, rise, 2 * gauge), colour) for k in SIDES
    ]
    if kind < 2:
        panel = rise * shape.uniform(0.35, 1) if kind else rise
        size = width, panel, shape.uniform(0.02, 0.12)
        parts.append(
            box((0, low + rise - panel / 2, z), size, colour, (shape.uniform(0.7, 1.1), 1))
        )
    else:
        levels = np.linspace(1, 0.3, shape.integers(2, 5) if kind == 2 else 1)
        parts += [box((0, low + k * rise, z), (width, 3 * gauge, gauge), colour) for k in levels]
        for x in np.linspace(-0.5, 0.5, shape.integers(3, 8) * (kind == 3))[1:-1] * width:
            parts.append(box((x, low + rise / 2, z), (1.5 * gauge, rise, gauge), colour))
    lean = shape.uniform(0, 0.3) * np.array([0, 0, 1])
    return [Mesh(k.vertices + lean * (k.vertices[:, 1:2] - low), k.faces, k.colours) for k in parts]


def _seat(width: float, backed: float, shape: Generator, rng: Generator) -> list[Mesh]:
    frame = paint(rng)
    cover = frame if rng.random() < 0.5 else paint(rng)
    depth, height, rise, pad = shape.uniform((0.38, 0.36, 0.3, 0.02), (0.55, 0.55, 0.7, 0.12))
    parts = [
        *_base(width, depth, height, shape, frame),
        box((0, height, 0), (width, pad, depth), cover),
    ]
    if shape.random() < backed:
        parts += _back(width, height, rise, depth / 2, shape, cover)
        for x in (-width / 2, width / 2) * (shape.random() < 0.35):
            arm = [(x, height, -0.4 * depth), (x, height + 0.22, -0.4 * depth)]
            parts += rods([*arm, (x, height + 0.22, depth / 2)], 0.022, frame)
    return parts


def _upholstered(width: float, shape: Generator, rng: Generator) -> list[Mesh]:
    colour, feet = paint(rng), shape.choice([0.02, 0.08, 0.18])
    depth, seat, back, arm = shape.uniform((0.7, 0.28, 0.6, 0.08), (1, 0.45, 1, 0.28))
    elbow, cushions = seat + shape.uniform(0.1, 0.3), max(1, round(width / shape.uniform(0.6, 1)))
    parts = [
        box((0, seat / 3, 0), (width, seat / 1.5, depth), colour),
        box((0, back / 2, depth / 2), (width, back, 0.2), colour, (1, shape.uniform(0.5, 1))),
    ]
    cover = colour if rng.random() < 0.6 else paint(rng)
    for x in ((np.arange(cushions) + 0.5) / cushions - 0.5) * width:
        across = 0.96 * width / cushions
        parts.append(box((x, 0.8 * seat, 0), (across, 0.4 * seat, depth), cover, (0.95, 0.95)))
        size = across, back - seat, 0.25
        parts.append(box((x, (back + seat) / 2 + 0.04, 0.3 * depth), size, cover, (0.9, 0.4)))
    for x in (-width / 2, width / 2):
        parts += [
            tube((x, -feet, k * 0.4 * depth), (x, 0, k * 0.4 * depth), 0.03, colour) for k in SIDES
        ]
    for x in (-width / 2, width / 2) * (shape.random() < 0.85):
        parts.append(box((x, elbow / 2, 0), (arm, elbow, depth), colour))
    if width > 1.6 and shape.random() < 0.25:  # a corner piece
        x, reach = shape.choice(SIDES) * (width / 2 - 0.35), shape.uniform(0.5, 1.2)
        parts.append(box((x, seat / 2, -(depth + reach) / 2), (0.75, seat, reach), cover))
    return parts


def chair(shape: Generator, rng: Generator) -> list[Mesh]:
    if (kind := shape.random()) < 0.18:
        return _upholstered(shape.uniform(0.55, 0.85), shape, rng)
    if kind < 0.3:  # a stool
        side, height = shape.uniform((0.3, 0.5), (0.42, 0.85))
        seat = tube((0, height, 0), (0, height + 0.05, 0), 0.6 * side, paint(rng), sides=14)
        return [seat, *_base(side, side, height, shape, paint(rng))]
    return _seat(shape.uniform(0.38, 0.6), 1, shape, rng)


def bench(shape: Generator, rng: Generator) -> list[Mesh]:
    return _seat(shape.uniform(1.2, 2.2), 0.7, shape, rng)


def sofa(shape: Generator, rng: Generator) -> list[Mesh]:
    return _upholstered(shape.uniform(1.2, 2.6), shape, rng)


def table(shape: Generator, rng: Generator) -> list[Mesh]:
    colour = paint(rng)
    width, depth, height, thick = shape.uniform((0.6, 0.5, 0.35, 0.02), (1.9, 1, 0.85, 0.09))
    top = [box((0, height, 0), (width, thick, depth), colour)]
    if (kind := shape.random()) < 0.25:
        top, width = (
            [tube((0, height, 0), (0, height + thick, 0), 0.7 * depth, colour, sides=20)],
            depth,
        )
    elif kind < 0.42:  # a desk with drawers
        drop, places = height * shape.uniform(0.3, 0.95), SIDES[: shape.integers(1, 3)]
        size = 0.3 * width, drop, 0.9 * depth
        top += [box((0.33 * k * width, height - drop / 2, 0), size, colour) for k in places]
    elif kind < 0.55:
        top.append(box((0, 0.3 * height, 0), (0.85 * width, thick, 0.85 * depth), colour))
    return top + _base(width, depth, height, shape, colour if rng.random() < 0.6 else paint(rng))


def cabinet(shape: Generator, rng: Generator) -> list[Mesh]:
    colour, feet = paint(rng), shape.choice([0.01, 0.01, 0.06, 0.15])
    width, height, depth = shape.uniform((0.4, 0.4, 0.28), (1.7, 2.1, 0.65))
    columns, rows = (max(1, round(k / shape.uniform(0.3, 0.9))) for k in (width, height))
    parts = [box((0, y, 0), (width, 0.03, depth), colour) for y in np.linspace(0, height, rows + 1)]
    for x in np.linspace(-width / 2, width / 2, columns + 1):
        parts.append(box((x, (height - feet) / 2, 0), (0.03, height + feet, depth), colour))
    closed, front = shape.choice([0, 0.5, 1, 1]), colour if rng.random() < 0.6 else paint(rng)
    if closed or shape.random() < 0.6:
        parts.append(box((0, height / 2, depth / 2), (width, height, 0.02), colour))
    for row, column in np.ndindex(round(closed * rows), columns):
        at = np.array([((column + 0.5) / columns - 0.5) * width, (row + 0.5) / rows * height, 0])
        size = width / columns - 0.015, height / rows - 0.015, 0.02
        parts.append(box(at - (0, 0, depth / 2), size, front))
        parts.append(box(at - (0, 0, depth / 2 + 0.025), (0.1, 0.02, 0.03), 0.4 * colour))
    return parts


def _shade(at: np.ndarray, size: float, shape: Generator, colour: np.ndarray) -> list[Mesh]:
    """A cone, a drum, a dome, a box or a globe."""
    kind, tall = shape.integers(6), size * shape.uniform(0.7, 2)
    if kind == 0:
        return [ball(at, (size, size, size), colour)]
    if kind == 1:
        return [box(at, (1.7 * size, tall, 1.7 * size), colour, (shape.uniform(0.6, 1),) * 2)]
    steps = np.linspace(0, 1, 4)
    radii = np.sqrt(1.02 - steps**2) if kind == 2 else 1 - steps * shape.uniform(0, 0.85)
    return lathed((steps - 0.5) * tall, size * radii, colour, at)


def lamp(shape: Generator, rng: Generator) -> list[Mesh]:
    metal, cloth, kind = paint(rng) * rng.uniform(0.2, 1), paint(rng), shape.integers(6)
    size, gauge = shape.uniform((0.09, 0.006), (0.3, 0.022))
    top, origin = np.array([0, 1.0, 0]), np.zeros(3)
    rose = tube(top, 1.03 * top, shape.uniform(0.05, 0.12), metal)
    foot = tube(origin, 0.04 * top, shape.uniform(0.08, 0.2), metal, shape.uniform(0.3, 1))
    if kind == 0:  # on the floor
        return [foot, tube(origin, top, gauge, metal), *_shade(top, 0.6 * size, shape, cloth)]
    if kind == 1:  # on a table
        body = lathed(
            np.linspace(0, 0.7, 6), shape.uniform(0.02, shape.uniform(0.04, 0.2), 6), metal
        )
        return [foot, *body, *_shade(0.8 * top, size + 0.08, shape, cloth)]
    if kind == 2:  # on an arm
        elbow, head = shape.uniform([(-0.2, 0.4, 0), (0.15, 0.7, 0)], [(0.1, 0.9, 0), (0.5, 1, 0)])
        return [
            foot,
            *rods([origin, elbow, head], gauge, metal),
            *_shade(head, 0.6 * size, shape, cloth),
        ]
    if kind == 3:  # hanging, or close under the ceiling
        low = top * shape.choice([0, 0.3, 0.85])
        return [rose, tube(low, top, gauge, metal), *_shade(low, size, shape, cloth)]
    count, design = shape.integers(2, 7), shape.integers(2**32)
    reach, parts = shape.uniform(0.15, 0.5), [rose, tube(0.4 * top, top, gauge, metal)]
    for angle in np.arange(count) * 2 * np.pi / count:  # a chandelier, or a cluster
        end = np.array([reach * np.cos(angle), 0.5, reach * np.sin(angle) * (kind == 4)])
        end[1] -= shape.uniform(0, 0.3) * (kind == 5)
        path = [0.4 * top, end - 0.2 * top, end] if kind == 4 else [top, end * (1, 0, 1) + top, end]
        parts += rods(path, gauge, metal) + _shade(
            end, 0.4 * size, np.random.default_rng(design), cloth
        )
    return parts
