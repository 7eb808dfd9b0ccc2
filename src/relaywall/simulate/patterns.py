"""The usual ways to scan a square wall."""

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.core.scan import Scan, lattice_points

SCAN_PATTERNS = ("confocal", "fixed", "exhaustive", "scattered")


def make_scan(pattern: str, points: int, wall_size: float, rng: np.random.Generator) -> Scan:
    """About `points` squared histograms.

    "fixed" has its laser on a random point in the middle half of the wall, "exhaustive" pairs all
    points of a coarse lattice, and "scattered" is confocal at random points.
    """
    if pattern not in SCAN_PATTERNS:
        raise InputError(f"There is no scan pattern '{pattern}'. {suggest(pattern, SCAN_PATTERNS)}")
    side = max(2, round(points**0.5)) if pattern == "exhaustive" else points
    lattice, flat = lattice_points(side, side, wall_size), np.array([wall_size, wall_size, 0])
    if pattern == "exhaustive":
        return Scan(lattice.reshape(-1, 1, 3), lattice.reshape(-1, 3))
    if pattern == "scattered":
        return Scan(*[rng.uniform(-0.5, 0.5, (points**2, 3)) * flat] * 2)
    return Scan(rng.uniform(-0.25, 0.25, 3) * flat if pattern == "fixed" else lattice, lattice)
