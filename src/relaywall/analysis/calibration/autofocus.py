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
LEAST_BREADTH = 3.0
_SOLID = 0.14  # of the size: the most by which a rounded solid, such as a bunny, shrinks the wall
LEAST_LIT = 0.1  # of the scan: light on less of it is too narrow an aperture to tell a focus
MENDABLE = (-0.27, 0.32)  # logarithms that mend a wall stated a quarter too large or too small
_FAR = (-0.69, -0.35, 0.35, 0.69)  # half the wall, one end fixed, and their opposites
_SLOPE = 0.75  # a wall that is truly off gains more than this times the logarithm of its factor
_FARTHEST, _MOST_MOVES = 0.9, 8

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


def sizes(sharpness: Sharpness, half: int | None = None) -> list[Trial]:
    """Sizes to start from. Far ones are left out if the light is plainly in focus as stated."""
    near = [size(STATED, -2), size(STATED, 2)]
    in_focus = all(sharpness(each, half) < sharpness(STATED, half) - MARGIN for each in near)
    in_focus &= not sharpness.is_beside  # where too small a wall throws the scene
    # A fine focus can lie between the probes.
    between = size(STATED, 1 if sharpness(near[1], half) > sharpness(near[0], half) else -1)
    return [STATED, *near, between, *(Trial(far, far) for far in _FAR if not in_focus)]


def probes(sharpness: Sharpness) -> list[Trial]:
    """A few geometries, of which some are sharper than the stated one if that is wrong."""
    moves: list[Move] = [width, height]
    if sharpness.capture.scan.fixed_point is not None:
        moves += fixed_point(sharpness)
    others = [move(STATED, steps) for move in moves for steps in (-2, 2)]
    return sizes(sharpness) + others + [Trial(legs=-1)] * sharpness.had_legs


def best_size(sharpness: Sharpness, half: int | None = None) -> Trial:
    start = max(sizes(sharpness, half), key=partial(sharpness, half=half))
    return climb(sharpness, start, [size], half)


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
    if cause == "size":
        return sized
    # Each side is in focus or not whatever the other does, so each is searched for alone.
    value = partial(sharpness, half=half)
    x, y = (
        max((move(STATED, k) for k in (-4, -2, 0, 2, 4)), key=value) for move in (width, height)
    )
    return climb(sharpness, max(sized, Trial(x.x, y.y), key=value), [width, height], half)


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
    if sharpness.lit_share < LEAST_LIT:
        return None
    stated = sharpness(STATED)
    promising = max(probes(sharpness), key=sharpness)
    if sharpness(promising) - stated < MARGIN / 2:
        return None
    sized, legs = best_size(sharpness), Trial(legs=-1)
    if sharpness.had_legs and sharpness(legs) - stated > CLEAR and not _is_glint(sharpness, legs):
        trials = {"legs": legs}
    elif _is_glint(sharpness, sized) and sharpness(sized) >= sharpness(promising):
        trials = {"size": sized} if _is_peak(sharpness, sized) else {}
    else:
        trials = _candidates(sharpness, sized)
    # A larger change must gain more, and so must two free values, which find a chance focus sooner.
    least = dict.fromkeys(("size", "time zero"), max(CLEAR, _SLOPE * abs(sized.x)))
    least |= dict.fromkeys(("aspect", "fixed point"), 3 * CLEAR)
    trials = {k: v for k, v in trials.items() if sharpness(v) - stated > least.get(k, CLEAR)}
    if not trials:
        return None
    # The simplest cause stands until another beats it by a margin.
    cause, trial = next(iter(trials.items()))
    for other, each in trials.items():
        lead = sharpness(each) - sharpness(trial)
        if other == "time zero":  # one depth hardly tells it from the wall's size, and two do
            second = sharpness.of_next_surface
            tells = second and second(each) - second(STATED) > CLEAR and _is_peak(second, each)
            lead += second(each) - second(trial) if second and tells else -MARGIN
        if lead > MARGIN and not _is_glint(sharpness, each):
            cause, trial = other, each
    gain, stretch = sharpness(trial) - stated, sized.x * (cause not in ("aspect", "fixed point"))
    if (_is_glint(sharpness, trial) and cause != "confocal") or _is_convex(sharpness, trial):
        return Finding(cause, trial, gain, stretch, {}, glint=True)
    if sharpness(best_of(cause, sharpness, 0), 1) - sharpness(STATED, 1) < CLEAR / 2:
        return None
    # Far from the stated size, the causes' angles differ too much for sharpness to rank them.
    far = not MENDABLE[0] <= stretch <= MENDABLE[1]
    level = stated + gain / 2 if far else sharpness(trial) - MARGIN / 2
    rivals = {k: each for k, each in trials.items() if k != cause and sharpness(each) > level}
    return Finding(cause, trial, gain, stretch, rivals)


def _candidates(sharpness: Sharpness, sized: Trial) -> dict[str, Trial]:
    """The best geometry of each cause that gives a true focus, the simplest first."""
    scan, causes = sharpness.capture.scan, ["size", "aspect", "time zero"]
    if scan.fixed_point is not None:
        causes += ["fixed point", "confocal"]
    elif scan.is_confocal and sized.x < -3 * STEP:
        causes += ["one end fixed"]
    if not (sharpness(sized) - sharpness(STATED) > CLEAR and _is_peak(sharpness, sized)):
        # The other causes defocus as a size does. These are searched for if a probe hints at them.
        hints = [k for k in probes(sharpness) if sharpness(k) - sharpness(STATED) > CLEAR]
        causes = ["aspect"] * any(k.x != k.y for k in hints)
        causes += ["fixed point"] * any(k.fixed for k in hints)
    elif scan.laser_origin is not None and scan.sensor_origin is not None:
        causes += ["legs"]
    trials = {each: best_of(each, sharpness) for each in causes}
    shaped = trials.get("aspect")
    if shaped and not all(_is_peak(sharpness, shaped, move) for move in (width, height)):
        del trials["aspect"]
    return trials


def _is_glint(sharpness: Sharpness, trial: Trial) -> bool:
    return sharpness.breadth(trial) < LEAST_BREADTH


def _is_convex(sharpness: Sharpness, trial: Trial) -> bool:
    """Whether a solid's rounded faces could call for this smaller wall.

    The fewer resolution cells a picture spans, the more nearly one such face makes all of it.
    """
    shrinking = -min(trial.x, trial.y)
    if shrinking <= 0 or max(trial.x, trial.y) > STEP:
        return False
    # A solid's few glints can lie in a plane, and the faces around them do not.
    solid = 0 if sharpness.is_flat(trial) and sharpness.is_flat(STATED) else _SOLID
    return shrinking < max(solid, _SOLID * LEAST_BREADTH / sharpness.breadth(trial))


def is_in_focus(sharpness: Sharpness) -> bool:
    """Whether a picture with some detail is at its sharpest near the stated size."""
    best = climb(sharpness, STATED, [size])
    return (
        abs(best.x) < -MENDABLE[0] and _is_peak(sharpness, best) and not _is_glint(sharpness, best)
    )


def _is_peak(sharpness: Sharpness, trial: Trial, move: Move = size) -> bool:
    """A focus spreads out on both sides. A wide, plain surface only drifts."""
    level = sharpness.entropy(trial) + MARGIN
    sides = ([sharpness.entropy(move(trial, side * steps)) for steps in (3, 5)] for side in (-1, 1))
    return abs(trial.x) < _FARTHEST and all(max(each) > level for each in sides)
