"""Things of no class, from which a recognizer learns to say so."""

import numpy as np
from numpy.random import Generator

from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import ball, box, stencil, tube

_FINE = 96


def clump(shape: Generator, rng: Generator) -> list[Mesh]:
    """A few pebbles, blocks and rods, turned any way and stuck together."""
    parts, colour, rounded = list[Mesh](), paint(rng), shape.choice([0.3, 1])
    for _ in range(shape.choice([1, 1, 2, 3, 5, 8])):
        size = shape.uniform(0.35, 1, 3) * (shape.uniform(0.3, 0.8) if parts else 1)
        if shape.random() < rounded:
            part = ball((0, 0, 0), size / 2, colour, 20)
        elif shape.random() < 0.5:
            part = box((0, 0, 0), size, colour, shape.uniform(0.1, 1, 2))
        else:
            part = tube((0, 0, 0), (0, size[1], 0), size[0] / 3, colour, shape.uniform(0.1, 1), 16)
        at = shape.normal(0, 0.25, 3) * bool(parts)
        parts += place([part], turn=shape.uniform(-180, 180, 3), centre=at)
    return parts


def sheet(shape: Generator, rng: Generator) -> list[Mesh]:
    """A flat polygon of three to eight uneven sides."""
    count = shape.choice([3, 4, 4, 4, 4, 5, 6, 8])
    angles = (np.arange(count) + shape.normal(0, 0.03, count)) * 2 * np.pi / count
    angles += shape.uniform(0, 2 * np.pi) * (shape.random() < 0.5)
    normals = np.stack([np.cos(angles), np.sin(angles)]) * np.exp(shape.uniform(0, 1, (2, 1)))
    places = np.indices((_FINE, _FINE)).T / _FINE * 3 - 1.5
    return [stencil((places @ normals < shape.uniform(0.8, 1, count)).all(-1), paint(rng))]


def strokes(shape: Generator, rng: Generator) -> list[Mesh]:
    """A flat figure of one to four broad strokes, straight or bent, between points of a grid."""
    from scipy.ndimage import distance_transform_edt

    pen, along = np.ones((_FINE, _FINE), bool), np.linspace(0, 1, 2 * _FINE)[:, None]
    spans = np.array([32, shape.uniform(15, 32)])
    for _ in range(shape.integers(1, 5)):
        start, end, bend = np.array(list(np.ndindex(3, 3)))[shape.permutation(9)[:3]] - 1
        bend = bend if shape.random() < 0.4 else (start + end) / 2
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        pen[tuple((_FINE / 2 + spans * curve).astype(int).T)] = False
    inked = distance_transform_edt(pen) < shape.uniform(3, 10)
    return [stencil(inked, paint(rng))]
