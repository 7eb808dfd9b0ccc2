"""Searching for the geometry that focuses best."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from relaywall.analysis.calibration.sharpness import STATED, Sharpness, Trial
from relaywall.core.peaks import parabolic_offset

STEP = 0.06  # in the logarithm of the wall's size
MARGIN = 0.1  # of sharpness. A wall that is 12 % off loses 0.15 to 1.
GLINT = 2.0  # resolution cells across
_FAR = (-0.69, -0.35, 0.35, 0.69)  # half the wall, one end fixed, and their opposites
_MOST_MOVES = 8

Move = Callable[[Trial, float], Trial]


def size(trial: Trial, steps: float) -> Trial:
    return _moved(trial, x=STEP * steps, y=STEP * steps)


def aspect(trial: Trial, steps: float) -> Trial:
    return _moved(trial, x=STEP * steps, y=-STEP * steps)


def width(trial: Trial, steps: float) -> Trial:
    return _moved(trial, x=STEP * steps)


def height(trial: Trial, steps: float) -> Trial:
    return _moved(trial, y=STEP * steps)


def _moved(trial: Trial, **changes: Any) -> Trial:
    values = {name: round(getattr(trial, name) + each, 9) for name, each in changes.items()}
    return dataclasses.replace(trial, **values)


def time_zero(sharpness: Sharpness) -> Move:
    """A step that curves the wavefronts about as much as one of size does."""
    step = 4 * STEP * float(sharpness.place[2] - sharpness.capture.scan.wall_depth)
    return lambda trial, steps: _moved(trial, delay=step * steps)


def fixed_point(sharpness: Sharpness) -> list[Move]:
    """Along x and along y, no farther than a scan's size from its middle."""
    reach, middle = sharpness.capture.scan.size, sharpness.middle[:2]

    def move(axis: int, trial: Trial, steps: float) -> Trial:
        point = np.array(trial.fixed or stated_point(sharpness))
        point[axis] += 2 * STEP * reach * steps
        x, y = point.clip(middle - reach, middle + reach).round(9).tolist()
        return dataclasses.replace(trial, fixed=(x, y))

    return [partial(move, axis) for axis in (0, 1)]


def stated_point(sharpness: Sharpness) -> tuple[float, float]:
    """The fixed point, or for a scan without one its middle."""
    point = sharpness.capture.scan.fixed_point
    x, y = (sharpness.middle if point is None else point)[:2].tolist()
    return x, y


def climb(sharpness: Sharpness, trial: Trial, moves: Sequence[Move]) -> Trial:
    """Uphill by whole steps, and then to the top of a parabola along each move."""
    for _ in range(_MOST_MOVES):
        best = max([trial, *(move(trial, k) for move in moves for k in (-1, 1))], key=sharpness)
        if best == trial:
            break
        trial = best
    for move in moves:
        for steps in (1, 0.4):
            around = np.array([sharpness(move(trial, k * steps)) for k in (-1, 0, 1)])
            if np.isfinite(around).all():
                trial = max(
                    trial, move(trial, steps * float(parabolic_offset(*around))), key=sharpness
                )
    return trial


def sizes(sharpness: Sharpness) -> list[Trial]:
    """Sizes to start from. Far ones are left out if the light is plainly in focus as stated."""
    near = [size(STATED, -2), size(STATED, 2)]
    in_focus = all(sharpness(each) < sharpness(STATED) - MARGIN for each in near)
    # Too small a wall throws the scene beside the scan, and may leave one glint of it in view.
    in_focus = in_focus and not sharpness.is_beside and sharpness.breadth(STATED) > GLINT
    # A fine focus can lie between the probes.
    between = size(STATED, 1 if sharpness(near[1]) > sharpness(near[0]) else -1)
    return [STATED, *near, between, *(Trial(far, far) for far in _FAR if not in_focus)]


def probes(sharpness: Sharpness) -> list[Trial]:
    """A few geometries, of which some are sharper than the stated one if that is wrong."""
    moves: list[Move] = [width, height]
    if sharpness.capture.scan.fixed_point is not None:
        moves += fixed_point(sharpness)
    others = [move(STATED, steps) for move in moves for steps in (-2, 2)]
    return sizes(sharpness) + others + [Trial(legs=-1)] * sharpness.had_legs


def best_size(sharpness: Sharpness) -> Trial:
    return climb(sharpness, max(sizes(sharpness), key=sharpness), [size])


def best_of(cause: str, sharpness: Sharpness) -> Trial:
    """The sharpest geometry that one cause alone can give."""
    if cause == "legs":
        return Trial(legs=-1 if sharpness.had_legs else 1)
    if cause == "confocal":
        return Trial(confocal=True)
    if cause in ("fixed point", "one end fixed"):
        moves, start = fixed_point(sharpness), Trial(fixed=stated_point(sharpness))
        starts = [start, *(move(start, steps) for move in moves for steps in (-2, 2))]
        return climb(sharpness, max(starts, key=sharpness), moves)
    sized = best_size(sharpness)
    if cause == "time zero":
        move = time_zero(sharpness)
        start = move(STATED, (1 - math.exp(-2 * sized.x)) / (2 * STEP))
        return climb(sharpness, start, [move])
    if cause == "size":
        return sized
    # Each side is in focus or not whatever the other does, so each is searched for alone.
    x, y = (
        max((move(STATED, k) for k in (-4, -2, 0, 2, 4)), key=sharpness) for move in (width, height)
    )
    return climb(sharpness, max(sized, Trial(x.x, y.y), key=sharpness), [width, height])
