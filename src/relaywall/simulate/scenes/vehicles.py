"""Cars and boats in many designs. `shape` draws the design, and `rng` its colours."""

import numpy as np
from numpy.random import Generator

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import SIDES, box, lofted, tube


def car(shape: Generator, rng: Generator) -> list[Mesh]:
    """A saloon, an estate, a pick-up, a van or a lorry."""
    colour, glass = paint(rng), paint(rng) * rng.uniform(0.1, 0.8)
    length, width, wheel, waist, roof = shape.uniform(
        (3, 1.5, 0.28, 0.45, 0.35), (5.5, 2, 0.5, 0.9, 0.9)
    )
    kind, round_ = shape.integers(5), shape.uniform(0.75, 1)
    rear, front = [(-0.3, 0.22), (-0.48, 0.22), (-0.1, 0.25), (-0.49, 0.42), (0.18, 0.46)][kind]
    low, high = 0.8 * wheel, 0.8 * wheel + waist
    nose = shape.uniform(0.55, 1)
    stations = (
        (-0.5, round_, round_),
        (-0.42, 1, 1),
        (0.25, 1, 1),
        (0.45, 1, nose),
        (0.5, round_, 0.7 * nose),
    )
    rings = [
        [
            (x * length, y, z * w * width / 2)
            for y, z in ((low, -1), (low + h * waist, -round_), (low + h * waist, round_), (low, 1))
        ]
        for x, w, h in stations
    ]
    middle, span = (rear + front) / 2 * length, (front - rear) * length
    taper = max(0.4, 1 - shape.uniform(0.3, 2) * roof / span), shape.uniform(0.75, 0.95)
    cabin = 0.95 * round_ * width
    parts = [
        lofted(np.array(rings), colour),
        box((middle, high + roof / 2, 0), (span, roof, cabin), glass, taper),
        box((middle, high + roof, 0), (span * taper[0], 0.08, cabin * taper[1]), colour),
    ]
    if kind >= 3:  # the load
        size = 0.62 * length, roof * (shape.uniform(0.6, 1.8) if kind == 4 else 1), cabin
        parts.append(box((-0.19 * length, high + size[1] / 2, 0), size, paint(rng)))
    tyre, hub = paint(rng) * rng.uniform(0.1, 0.5), paint(rng)
    for x in np.array(SIDES) * shape.uniform(0.27, 0.34) * length:
        for z in np.array(SIDES) * width / 2:
            parts.append(tube((x, wheel, 0.7 * z), (x, wheel, 1.06 * z), wheel, tyre, sides=14))
            parts.append(tube((x, wheel, z), (x, wheel, 1.08 * z), 0.55 * wheel, hub))
    return parts


def boat(shape: Generator, rng: Generator) -> list[Mesh]:
    """A hull with a pointed bow: open, or with decks and funnels, or with sails."""
    colour, trim, kind = paint(rng), paint(rng), shape.integers(4)
    beam, draught, sheer, keel = shape.uniform((0.07, 0.07, 0, 0.1), (0.24, 0.22, 0.5, 0.8))
    stern = shape.choice([0.05, 0.7, 0.9])
    rings = []
    for x, full in ((-0.5, stern), (-0.25, 1), (0.1, 1), (0.33, 0.65), (0.5, 0.03)):
        deck, half = draught * (1 + 4 * sheer * x**2), beam * full
        bottom, rake = draught * max(0, 2.4 * x - 0.6), 0.9 * x
        rings.append(
            [
                (rake, bottom, -keel * half),
                (x, deck, -half),
                (x, deck, half),
                (rake, bottom, keel * half),
            ]
        )
    parts, level = [lofted(np.array(rings), colour)], draught
    if kind == 3:
        masts = shape.integers(1, 4)
        for x in np.linspace(-0.45, 0.5, masts + 2)[1:-1]:
            tall = shape.uniform(0.5, 1.1)
            size = (
                (0.6 / masts, 0.8 * tall, 0.01)
                if shape.random() < 0.5
                else (0.01, 0.7 * tall, 3 * beam)
            )
            taper = shape.choice([0.05, 0.7])
            parts.append(tube((x, 0, 0), (x, level + tall, 0), 0.01, colour, sides=6))
            parts.append(box((x, level + 0.55 * tall, 0), size, trim, (taper, taper)))
    elif kind:
        x, length, width = shape.uniform(-0.25, 0.05), shape.uniform(0.2, 0.6), 1.5 * beam
        for _ in range(shape.integers(1, 4)):
            tall = shape.uniform(0.05, 0.16)
            parts.append(box((x, level + tall / 2, 0), (length, tall, width), trim, (0.8, 0.9)))
            level, length, width = level + tall, 0.65 * length, 0.85 * width
        if kind == 2:
            top = x, level + shape.uniform(0.05, 0.2), 0
            parts.append(tube((x, draught, 0), top, shape.uniform(0.008, 0.05), colour))
    return parts
