"""Furniture and vehicles. `style` picks a family's proportions, and `rng` its colours."""

import itertools

import numpy as np

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import SIDES, box, merged, tube


def _legs(
    width: float, depth: float, height: float, shape: np.random.Generator, colour: np.ndarray
) -> list[Mesh]:
    radius, splay = shape.uniform(0.015, 0.035), shape.uniform(1, 1.25)
    if shape.random() < 0.25:
        foot = tube((0, 0, 0), (0, 0.03, 0), 0.4 * min(width, depth), colour)
        return [foot, tube((0, 0, 0), (0, height, 0), 1.5 * radius, colour)]
    corners = itertools.product((-0.42 * width, 0.42 * width), (-0.42 * depth, 0.42 * depth))
    return [
        tube((splay * x, 0, splay * z), (x, height, z), radius, colour, sides=6) for x, z in corners
    ]


def chair(style: int, rng: np.random.Generator) -> Mesh:
    shape, frame, cover = np.random.default_rng(style), paint(rng), paint(rng)
    width, depth, seat, back = shape.uniform((0.4, 0.4, 0.35, 0.35), (0.6, 0.55, 0.55, 0.65))
    parts = [
        *_legs(width, depth, seat, shape, frame),
        box((0, seat, 0), (width, shape.uniform(0.03, 0.1), depth), cover),
    ]
    panel = back * shape.choice([0.25, 0.5, 1])
    parts.append(box((0, seat + back - panel / 2, depth / 2), (width, panel, 0.05), cover))
    for x in np.linspace(-0.45, 0.45, shape.integers(2, 6)) * width:
        parts.append(tube((x, seat, depth / 2), (x, seat + back, depth / 2), 0.015, frame, sides=6))
    if shape.random() < 0.4:
        parts += [
            box((side * width / 2, seat + 0.2, 0), (0.05, 0.04, depth), frame) for side in SIDES
        ]
    return merged(parts)


def table(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    width, depth, height, thickness = shape.uniform((0.7, 0.5, 0.4, 0.03), (1.5, 0.9, 0.8, 0.09))
    top = box((0, height, 0), (width, thickness, depth), colour)
    if shape.random() < 0.3:
        top, depth = (
            tube((0, height, 0), (0, height + thickness, 0), 0.62 * width, colour, sides=20),
            width,
        )
    return merged([top, *_legs(width, depth, height, shape, paint(rng))])


def sofa(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    width, depth, seat, back, arm = shape.uniform(
        (1.3, 0.7, 0.3, 0.7, 0.1), (2.2, 0.95, 0.45, 1, 0.25)
    )
    arms = [
        box((side * width / 2, 0.3, 0), (arm, shape.uniform(0.58, 0.62), depth), colour)
        for side in SIDES
    ]
    base = box((0, seat / 2, 0), (width, seat, 0.96 * depth), paint(rng))
    return merged(
        [base, box((0, back / 2, depth / 2), (width, back, 0.2), colour, (1, 0.6)), *arms]
    )


def shelf(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    width, height, depth = shape.uniform((0.6, 0.9, 0.25), (1.3, 1.9, 0.45))
    boards = [
        box((0, y, 0), (width, 0.035, 0.95 * depth), colour)
        for y in np.linspace(0, height, shape.integers(3, 7))
    ]
    sides = [
        box((side * width / 2, height / 2, 0), (0.035, height, depth), colour) for side in SIDES
    ]
    back = [box((0, height / 2, depth / 2), (width, height, 0.02), paint(rng))] * int(
        shape.integers(2)
    )
    return merged(boards + sides + back)


def lamp(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    height, shade, radius, taper, foot = shape.uniform(
        (0.35, 0.15, 0.12, 0.3, 0.08), (1.3, 0.35, 0.26, 1, 0.18)
    )
    reach = shape.choice([0, 0, 0.25])
    elbow, top = (0, 0.7 * height, 0), (reach, height, 0)
    stem = [tube(a, b, 0.016, colour, sides=6) for a, b in (((0, 0, 0), elbow), (elbow, top))]
    hood = tube(top, (reach, height + shade, 0), radius, paint(rng), taper, 16)
    return merged([tube((0, 0, 0), (0, 0.04, 0), foot, colour), *stem, hood])


def car(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    length, height, wheel, cabin, roof, shift = shape.uniform(
        (3.4, 0.5, 0.28, 0.35, 0.4, -0.18), (5, 0.9, 0.45, 0.7, 0.8, 0.12)
    )
    body = box((0, wheel + height / 2, 0), (length, height, 1.7), colour, (0.96, 0.95))
    top = box(
        (shift * length, wheel + height + roof / 2, 0),
        (cabin * length, roof, 1.55),
        paint(rng),
        (0.65, 0.85),
    )
    places = itertools.product((-0.31 * length, 0.31 * length), SIDES)
    wheels = [
        tube((x, wheel, 0.65 * side), (x, wheel, 0.92 * side), wheel, 0.4 * paint(rng), sides=14)
        for x, side in places
    ]
    return merged([body, top, *wheels])


def plane(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour, trim = np.random.default_rng(style), paint(rng), paint(rng)
    radius, span, chord, sweep, fin = shape.uniform(
        (0.04, 0.35, 0.1, 0, 0.12), (0.08, 0.6, 0.2, 0.5, 0.22)
    )
    sections = (-0.1, -0.5, 0.3), (-0.1, 0.35, 1), (0.35, 0.5, 0.15)
    hull = [tube((a, 0, 0), (b, 0, 0), radius, colour, taper) for a, b, taper in sections]
    wings = []
    for x, scale in ((0.08, 1), (-0.42, 0.36)):
        for side in SIDES:
            blade = box((0, span / 2, 0), (chord, span, 0.03), trim, (0.5, 0.5))
            turned = blade.vertices @ np.array([[1, 0, 0], [-sweep, 0.06, side], [0, 1, 0]]) * scale
            wings.append(Mesh(turned + np.array([x, 0, 0]), blade.faces, trim))
    return merged([*hull, *wings, box((-0.42, fin / 2, 0), (0.14, fin, 0.015), trim, (0.5, 1))])


def boat(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour = np.random.default_rng(style), paint(rng)
    beam, draught, deck, tall = shape.uniform((0.2, 0.08, 0.2, 0.08), (0.35, 0.16, 0.5, 0.2))
    hull = box((0, draught / 2, 0), (0.7, draught, beam / 2), colour, (1.45, 2))
    if shape.random() < 0.5:
        mast = tube((0.1, 0, 0), (0.1, draught + 4 * tall + 0.2, 0), 0.01, colour, sides=6)
        sail = box(
            (0.1, draught + 2 * tall + 0.1, 0), (deck + 0.2, 4 * tall, 0.008), paint(rng), (0.05, 1)
        )
        return merged([hull, mast, sail])
    cabin = box((-0.08, draught + tall / 2, 0), (deck, tall, 0.7 * beam), paint(rng), (0.8, 0.9))
    return merged(
        [hull, cabin, tube((-0.1, draught, 0), (-0.1, draught + 1.7 * tall, 0), 0.03, colour)]
    )


def bike(style: int, rng: np.random.Generator) -> Mesh:
    shape, colour, rubber = np.random.default_rng(style), paint(rng), 0.5 * paint(rng)
    wheel, base, saddle, bars, gauge = shape.uniform(
        (0.26, 0.5, 0.45, 0.55, 0.02), (0.36, 0.7, 0.65, 0.75, 0.06)
    )
    angles = np.linspace(0, 2 * np.pi, 17)
    rim = wheel * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    rear, front, crank, seat, head = np.array(
        [[-base, 0, 0], [base, 0, 0], [-0.1, 0, 0], [-0.25, saddle, 0], [0.7 * base, bars, 0]]
    )
    tyres = [
        tube(hub + a, hub + b, gauge, rubber, sides=6)
        for hub in (rear, front)
        for a, b in itertools.pairwise(rim)
    ]
    grip = np.array([0, 0, 0.28])
    struts = (
        (rear, crank),
        (rear, seat),
        (crank, seat),
        (crank, head),
        (seat, head),
        (head, front),
        (head - grip, head + grip),
    )
    frame = [tube(a, b, 0.8 * gauge, colour, sides=6) for a, b in struts]
    return merged([*tyres, *frame, box(seat, (0.2 + 5 * gauge, 2 * gauge, 0.15), rubber)])
