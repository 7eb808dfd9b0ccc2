"""Smooth solids. A hollow or a bend brings light to a focus where there is no surface."""

import numpy as np

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.solids import ellipsoid, lofted, merged

_GREY, _SIDES = np.full(3, 0.7), 24
_AROUND = np.arange(_SIDES)[:, None] * 2 * np.pi / _SIDES


def boulder(rng: np.random.Generator) -> Mesh:
    """Rounded lumps, like a statue's or an animal's."""
    count = rng.integers(1, 7)
    axes = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0] * rng.uniform(0.1, 0.5, (count, 3, 1))
    return merged([ellipsoid(rng.normal(0, 0.22, 3), each, _GREY, _SIDES) for each in axes])


def pipe(rng: np.random.Generator) -> Mesh:
    """A round tube of length 1, bent in x and y by up to a whole turn. Its ends never join."""
    along, phases = np.linspace(0, 1, 48), rng.uniform(0, 2 * np.pi, 3)
    wiggle = rng.uniform(0, 0.9) ** 2 * np.sin(rng.uniform(4, 14) * along + phases[0])
    heading = phases[1] + 2 * np.pi * rng.uniform(0.1, 1) ** 0.5 * along + wiggle
    ahead = np.stack([np.cos(heading), np.sin(heading), 0 * along], 1)
    middle = np.cumsum(ahead, 0) / len(along) + np.outer(along, (0, 0, rng.normal(0, 0.06)))
    radius = rng.uniform(0.015, 0.08) * (1 + rng.uniform(0, 0.3) * np.sin(7 * along + phases[2]))
    sideways = np.cross(ahead, (0, 0, 1))[:, None]
    circles = np.cos(_AROUND) * sideways + np.sin(_AROUND) * (0, 0, 1)
    return lofted(middle[:, None] + radius[:, None, None] * circles, _GREY)


def bowl(rng: np.random.Generator) -> Mesh:
    """A cap of an ellipsoid, hollow towards the wall."""
    down = np.linspace(0, rng.uniform(0.4, 1.5), 12)[:, None, None]
    circle = np.cos(_AROUND) * (1, 0, 0) + np.sin(_AROUND) * (0, rng.uniform(0.6, 1.6), 0)
    skin = np.sin(down) * circle + np.cos(down) * (0, 0, 1)
    return lofted(np.concatenate([skin, 1.04 * skin[::-1]]), _GREY)
