"""Displays, speakers, phones and firearms. `shape` draws the design, and `rng` its colours."""

import numpy as np
from numpy.random import Generator

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import SIDES, box, rods, tube


def display(shape: Generator, rng: Generator) -> list[Mesh]:
    case, screen = paint(rng), paint(rng) * rng.uniform(0.15, 0.7)
    height, bezel, neck, foot = shape.uniform((0.52, 0.02, 0.08, 0.25), (0.8, 0.07, 0.3, 0.55))
    middle, bulge = neck + height / 2, shape.uniform(0.04, 0.2)
    parts = [
        box((0, middle, 0), (1, height, 0.04), case),
        box((0, middle, -0.02), (1 - 2 * bezel, height - 2 * bezel, 0.01), screen),
        box((0, middle, bulge / 2), (0.6, 0.6 * height, bulge), case),
    ]
    if shape.random() < 0.25:
        for x in np.array(SIDES) * 0.35:
            parts += rods([(x, 0, -0.12), (x, neck, 0), (x, 0, 0.12)], 0.018, case)
        return parts
    stem = box((0, middle / 2, 0.04), (shape.uniform(0.07, 0.2), middle, 0.04), case)
    return [*parts, stem, box((0, 0, 0), (foot, 0.035, 0.6 * foot), case)]


def speaker(shape: Generator, rng: Generator) -> list[Mesh]:
    case, rim = paint(rng) * rng.uniform(0.3, 1), paint(rng)
    width, depth = shape.uniform((0.25, 0.25), (0.65, 0.6))
    parts, level = [box((0, 0.5, 0), (width, 1, depth), case)], 0.06
    for radius in width * np.sort(shape.uniform(0.18, 0.44, 4))[::-1]:
        if level + 2 * radius < 0.97:
            at, out = np.array([0, level + radius, -depth / 2]), np.array([0, 0, -0.02])
            parts.append(tube(at, at + out, radius, rim, sides=16))
            parts.append(tube(at + out, at + 2.5 * out, 0.8 * radius, 0.2 * case, 0.3, 16))
            level += 2 * radius + 0.04
    return parts


def phone(shape: Generator, rng: Generator) -> list[Mesh]:
    """A handset with a screen, and keys or a single button."""
    case, keys, dark = paint(rng), paint(rng), paint(rng) * rng.uniform(0.1, 0.4)
    width, thick = shape.uniform((0.38, 0.06), (0.55, 0.18))
    keyed, front = shape.random() < 0.6, -thick / 2
    tall = shape.uniform(0.25, 0.42) if keyed else shape.uniform(0.68, 0.8)
    parts = [
        box((0, 0.5, 0), (width, 0.9, thick), case),
        box((0, 0.975, 0), (width, 0.05, thick), case, (0.8, 0.8)),
        box((0, 0.025, 0), (0.8 * width, 0.05, 0.8 * thick), case, (1.25, 1.25)),
        box((0, 0.9 - tall / 2, front), (0.82 * width, tall, 0.01), dark),
        box((0.25 * width, 0.86, -front), (0.12, 0.12, 0.02), dark),
    ]
    for row, column in np.ndindex(4, 3) if keyed else [(0, 1)]:
        at = (column - 1) * 0.29 * width, 0.08 + 0.1 * row, front
        parts.append(box(at, (0.2 * width, 0.06, 0.03), keys))
    if keyed and shape.random() < 0.5:
        parts.append(
            tube((0.3 * width, 1, 0), (0.3 * width, shape.uniform(1.1, 1.3), 0), 0.03, case)
        )
    return parts


def firearm(shape: Generator, rng: Generator) -> list[Mesh]:
    """A pistol, or a rifle with its stock."""
    steel, wood, long = paint(rng) * 0.7, paint(rng), shape.random() < 0.7
    body, tall, barrel, grip = shape.uniform((0.25, 0.05, 0.25, 0.12), (0.45, 0.09, 0.5, 0.2))
    muzzle = body + (barrel if long else 0.04)
    parts = [
        box((body / 2, 0, 0), (body, tall, 0.045), steel),
        tube((body, 0.01, 0), (muzzle, 0.01, 0), shape.uniform(0.01, 0.02), steel),
        tube((0.05, 0, 0), (-shape.uniform(0, 0.04), -grip, 0), 0.035, wood, sides=6),
        *rods([(0.05, -0.08, 0), (0.13, -0.08, 0), (0.14, 0, 0)], 0.006, steel),
    ]
    if long:
        parts.append(tube((0, 0, 0), (-shape.uniform(0.2, 0.32), -0.04, 0), 0.03, wood, 2.2, 4))
        extras = (
            tube((0.65 * body, 0, 0), (0.75 * body, -grip, 0), 0.032, steel, sides=4),
            tube((0.1, tall, 0), (0.3, tall, 0), 0.022, steel),
        )
        parts += [each for each in extras if shape.random() < 0.5]
    return parts
