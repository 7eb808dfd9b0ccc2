"""Smooth solids with limbs, holes and hollows, on which to test a surface."""

import numpy as np
from numpy.random import Generator

from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.scenes.solids import ball, lofted

_WHITE, _SIDES = np.ones(3), 48


def _turned(radii: np.ndarray, heights: np.ndarray) -> Mesh:
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    rings = np.broadcast_arrays(
        radii[:, None] * np.cos(angles), heights[:, None], radii[:, None] * np.sin(angles)
    )
    return lofted(np.stack(rings, -1), _WHITE)


def creature(shape: Generator) -> list[Mesh]:
    """A body, a head and four thin limbs."""
    parts = [
        ball((0, 0, 0), shape.uniform((0.2, 0.28, 0.15), (0.28, 0.36, 0.22)), _WHITE, _SIDES),
        ball((0, 0.45, -0.05), shape.uniform(0.13, 0.18, 3), _WHITE, _SIDES),
    ]
    for angle in np.array([70, -70, 155, -155]) + shape.uniform(-15, 15, 4):
        limb = ball((0, 0, 0), (gauge := shape.uniform(0.05, 0.08), 0.27, gauge), _WHITE, _SIDES)
        at = 0.43 * np.array([-np.sin(np.radians(angle)), np.cos(np.radians(angle)), 0])
        parts += place([limb], turn=(shape.uniform(-25, 25), 0, angle), centre=at)
    return parts


def ring(shape: Generator) -> list[Mesh]:
    """A torus, as a skin around circles that are bent into a loop."""
    around, along = np.meshgrid(*[np.linspace(0, 2 * np.pi, _SIDES + 1)] * 2)
    reach = 1 + (gauge := shape.uniform(0.2, 0.4)) * np.cos(around)
    rings = np.stack([reach * np.cos(along), reach * np.sin(along), gauge * np.sin(around)], -1)
    return [lofted(rings[:, :-1], _WHITE)]


def bowl(shape: Generator) -> list[Mesh]:
    """Open towards the wall."""
    down = np.linspace(0.01, shape.uniform(0.8, 1.2), 20)
    scales, angles = np.repeat([1, 0.92], len(down)), np.concatenate([down, down[::-1]])
    return place([_turned(scales * np.sin(angles), scales * np.cos(angles))], turn=(90, 0, 0))


def vase(shape: Generator) -> list[Mesh]:
    heights = np.linspace(0, 1, 60)
    waves = np.sin(shape.uniform(5, 10) * heights + shape.uniform(0, 6))
    return [_turned(0.22 + shape.uniform(0.05, 0.1) * waves, heights)]


SOLIDS = (creature, ring, bowl, vase)
