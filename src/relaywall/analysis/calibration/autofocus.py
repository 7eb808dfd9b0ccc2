"""Searching for the geometry that focuses best, and deciding whether the light calls for it."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from relaywall.analysis.calibration.sharpness import STATED, Sharpness, Trial
from relaywall.core.peaks import parabolic_offset

STEP = 0.06  # in the logarithm of the wall's size
# Of sharpness. A right description seldom gains 0.1 by chance, and a wall 12 % off 0.15 to 1.
CLEAR, MARGIN = 0.12, 0.1
# Fewer resolution cells than this are a glint. A convex surface focuses to one behind itself.
LEAST_BREADTH = 3.5
MENDABLE = (-0.27, 0.32)  # logarithms that mend a wall stated a quarter too large or too small
_FAR = (-0.69, -0.35, 0.35, 0.69)  # half the wall, one end fixed, and their opposites
_MOST_MOVES = 8

Move = Callable[[Trial, float], Trial]


def size(trial: Trial, steps: float) -> Trial:
    return _moved(trial, x=STEP * steps, y=STEP * steps)


def aspect(trial: Trial, steps: float) -> Trial:
    return _moved(trial, x=STEP * steps, y=-STEP * steps)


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


def climb(
    sharpness: Sharpness, trial: Trial, moves: Sequence[Move], half: int | None = None
) -> Trial:
    """Uphill by whole steps, and then to the top of a parabola along each move."""
    value = partial(sharpness, half=half)
    for _ in range(_MOST_MOVES):
        best = max([trial, *(move(trial, k) for move in moves for k in (-1, 1))], key=value)
        if best == trial:
            break
        trial = best
    for move in moves:
        for steps in (1, 0.4):
            around = np.array([value(move(trial, k * steps)) for k in (-1, 0, 1)])
            if np.isfinite(around).all():
                trial = max(trial, move(trial, steps * float(parabolic_offset(*around))), key=value)
    return trial


def probes(sharpness: Sharpness) -> list[Trial]:
    """A few geometries, of which some are sharper than the stated one if that is wrong."""
    trials = [move(STATED, steps) for move in (size, aspect) for steps in (-2, 2)]
    trials += [Trial(far, far) for far in _FAR]
    if sharpness.capture.scan.fixed_point is not None:
        trials += [move(STATED, steps) for move in fixed_point(sharpness) for steps in (-2, 2)]
    return trials + [Trial(legs=-1)] * sharpness.had_legs


def best_size(sharpness: Sharpness, half: int | None = None) -> Trial:
    starts = [STATED, size(STATED, -2), size(STATED, 2), *(Trial(far, far) for far in _FAR)]
    return climb(sharpness, max(starts, key=partial(sharpness, half=half)), [size], half)


def best_of(cause: str, sharpness: Sharpness, half: int | None = None) -> Trial:
    """The sharpest geometry that one cause alone can give."""
    if cause == "legs":
        return Trial(legs=-1 if sharpness.had_legs else 1)
    if cause == "confocal":
        return Trial(confocal=True)
    if cause in ("fixed point", "one end fixed"):
        moves, start = fixed_point(sharpness), Trial(fixed=stated_point(sharpness))
        starts = [start, *(move(start, steps) for move in moves for steps in (-2, 2))]
        return climb(sharpness, max(starts, key=partial(sharpness, half=half)), moves, half)
    sized = best_size(sharpness, half)
    if cause == "time zero":
        move = time_zero(sharpness)
        start = move(STATED, (1 - math.exp(-2 * sized.x)) / (2 * STEP))
        return climb(sharpness, start, [move], half)
    return sized if cause == "size" else climb(sharpness, sized, [aspect, size], half)


@dataclass(frozen=True)
class Finding:
    """The `cause` that explains a poor focus best, its geometry, and the gain in sharpness.

    `stretch` is the logarithm of the wall's size that would do alone. `rivals` focus about as well.
    A `glint` may be a curved surface's own doing.
    """

    cause: str
    trial: Trial
    gain: float
    stretch: float
    rivals: dict[str, Trial]
    glint: bool = False


def find_fault(sharpness: Sharpness) -> Finding | None:
    """None unless another geometry is clearly sharper, also for photons that it was not fit to."""
    stated = sharpness(STATED)
    promising = max(probes(sharpness), key=sharpness)
    if sharpness(promising) - stated < MARGIN / 2:
        return None
    cause, trial = "size", best_size(sharpness)
    stretch = trial.x
    if _is_glint(sharpness, trial) and sharpness(trial) >= sharpness(promising):
        trials = {cause: trial}
    else:
        trials = {each: best_of(each, sharpness) for each in _causes(sharpness, trial)}
    # The simplest cause stands until another beats it by a margin.
    for other, each in trials.items():
        if sharpness(each) > sharpness(trial) + MARGIN:
            cause, trial = other, each
    gain = sharpness(trial) - stated
    if gain < CLEAR or not _is_peak(sharpness, cause, trial):
        return None
    if _is_glint(sharpness, trial) and cause not in ("legs", "confocal"):
        return Finding(cause, trial, gain, stretch, {}, glint=True)
    if sharpness(best_of(cause, sharpness, 0), 1) - sharpness(STATED, 1) < CLEAR / 2:
        return None
    # Far from the stated size, the causes' angles differ too much for sharpness to rank them.
    far = not MENDABLE[0] <= stretch <= MENDABLE[1]
    level = stated + gain / 2 if far else sharpness(trial) - MARGIN / 2
    rivals = {k: each for k, each in trials.items() if k != cause and sharpness(each) > level}
    return Finding(cause, trial, gain, stretch, rivals)


def _causes(sharpness: Sharpness, sized: Trial) -> list[str]:
    scan, causes = sharpness.capture.scan, ["size", "aspect", "time zero"]
    if scan.fixed_point is not None:
        causes += ["fixed point", "confocal"]
    elif scan.is_confocal and sized.x < -3 * STEP:
        causes += ["one end fixed"]
    return causes + ["legs"] * (scan.laser_origin is not None and scan.sensor_origin is not None)


def _is_glint(sharpness: Sharpness, trial: Trial) -> bool:
    return sharpness.breadth(trial) < LEAST_BREADTH


def _is_peak(sharpness: Sharpness, cause: str, trial: Trial) -> bool:
    """A focus falls away on both sides. A wide, plain surface only drifts."""
    sides = max(sharpness(size(trial, steps)) for steps in (-3, 3))
    return cause == "legs" or sharpness(trial) - sides > MARGIN
