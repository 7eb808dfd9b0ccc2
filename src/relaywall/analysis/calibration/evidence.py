"""Whether the light calls for another geometry, by one score.

A wrong geometry blurs every detail of a scene alike. So the evidence for another is the height of
its peak in sharpness, beyond chance, times the resolution cells that sharpen:

    (height - 3 / sqrt(pairs)) (breadth^2 - glint^2)

A convex surface focuses to a glint behind itself, whose few cells therefore do not count. The
figures part the right from the wrong descriptions of `benchmarks/calibration.py`, at seeds from
1,000 on, and of eleven real captures.
"""

from dataclasses import dataclass

from relaywall.analysis.calibration.autofocus import (
    GLINT,
    MARGIN,
    STEP,
    best_of,
    best_size,
    height,
    probes,
    size,
    width,
)
from relaywall.analysis.calibration.sharpness import STATED, Sharpness, Trial

LEAST_LIT = 0.1  # of the scan: light on less of it is too narrow an aperture to tell a focus
MENDABLE = (-0.27, 0.32)  # logarithms that mend a wall stated a quarter too large or too small
_ENOUGH = 1.0
_CHANCE = 3.0  # over the root of the pairs: what a scan's own aliases can gain
_SECOND_VALUE = 0.2  # of sharpness, since two free values find a chance focus sooner
_SOLID = 3.5  # cells across a solid's few glints
_ROUNDED = -0.14  # the faces of a rounded solid, such as a bunny, shrink the wall by up to so much
_NO_CURVE = -0.42  # to shrink the wall more, a surface's radius must exceed its distance
_FARTHEST = 0.82  # in the logarithm of the wall's size, past which the search has only drifted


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


def evidence(sharpness: Sharpness, trial: Trial) -> float:
    """From 1 on, the light calls for this geometry in place of the stated one."""
    if (peak := peak_height(sharpness, trial)) <= 0:
        return 0.0
    is_flat, stretches = sharpness.is_flat(STATED), (trial.x, trial.y)
    if not is_flat and _ROUNDED < min(stretches) < 0 and max(stretches) < STEP:
        return 0.0
    glint = GLINT if is_flat else _SOLID
    could_be_curved = max(stretches) > _NO_CURVE
    return peak * (sharpness.breadth(trial) ** 2 - could_be_curved * glint**2)


def peak_height(sharpness: Sharpness, trial: Trial) -> float:
    """Over the stated geometry and over both its own sides, less what chance can give.

    A focus spreads out on both sides. A wide, plain surface only drifts.
    """
    has_two_values = trial.x != trial.y or trial.fixed is not None
    chance = _CHANCE / len(sharpness.capture.rows) ** 0.5 + _SECOND_VALUE * has_two_values
    gain = sharpness(trial) - sharpness(STATED)
    if gain <= chance or max(abs(trial.x), abs(trial.y)) > _FARTHEST:
        return 0.0
    sides = [
        max(sharpness.entropy(move(trial, side * steps)) for steps in (3, 5))
        for move in ((size,) if trial.x == trial.y else (width, height))
        for side in (-1, 1)
    ]
    return min(gain, min(sides) - sharpness.entropy(trial)) - chance


def find_fault(sharpness: Sharpness) -> Finding | None:
    """None unless another geometry has enough evidence, or a clear glint."""
    stated = sharpness(STATED)
    if sharpness.lit_share < LEAST_LIT:
        return None
    if max(map(sharpness, probes(sharpness))) < stated + MARGIN / 2:
        return None
    sized = best_size(sharpness)
    trials = {cause: best_of(cause, sharpness) for cause in _causes(sharpness, sized)}
    borne_out = {k: trial for k, trial in trials.items() if evidence(sharpness, trial) >= _ENOUGH}
    if not borne_out:
        glint = Finding("size", sized, sharpness(sized) - stated, sized.x, {}, glint=True)
        return glint if peak_height(sharpness, sized) > MARGIN else None
    cause, trial = _simplest(sharpness, borne_out)
    gain, stretch = sharpness(trial) - stated, sized.x * (cause not in ("aspect", "fixed point"))
    # Far from the stated size, the causes' angles differ too much for sharpness to rank them.
    is_far = not MENDABLE[0] <= stretch <= MENDABLE[1]
    level = stated + gain / 2 if is_far else sharpness(trial) - MARGIN / 2
    rivals = {k: rival for k, rival in trials.items() if k != cause and sharpness(rival) > level}
    return Finding(cause, trial, gain, stretch, rivals)


def _causes(sharpness: Sharpness, sized: Trial) -> list[str]:
    """Those that are worth a search, the simplest first."""
    scan = sharpness.capture.scan
    hints = [k for k in probes(sharpness) if sharpness(k) > sharpness(STATED) + MARGIN]
    # Most causes defocus as a size does.
    defocuses = evidence(sharpness, sized) >= _ENOUGH
    has_devices = scan.laser_origin is not None and scan.sensor_origin is not None
    is_fixed = scan.fixed_point is not None
    worthwhile = {
        "legs": any(hint.legs for hint in hints),
        "size": defocuses,
        "aspect": defocuses or any(hint.x != hint.y for hint in hints),
        "time zero": defocuses,
        "fixed point": is_fixed and (defocuses or any(hint.fixed for hint in hints)),
        "confocal": is_fixed and defocuses,
        "one end fixed": scan.is_confocal and defocuses and sized.x < -3 * STEP,
    }
    causes = [cause for cause, is_worthwhile in worthwhile.items() if is_worthwhile]
    return causes + ["legs"] * (defocuses and has_devices and not worthwhile["legs"])


def _simplest(sharpness: Sharpness, trials: dict[str, Trial]) -> tuple[str, Trial]:
    """The first cause stands until a later one beats it by a margin."""
    (cause, trial), *others = trials.items()
    for other, rival in others:
        lead = sharpness(rival) - sharpness(trial)
        if other == "time zero":  # one depth hardly tells it from the wall's size, and two do
            second = sharpness.of_next_surface
            if second and peak_height(second, rival) > 0:
                lead += second(rival) - second(trial)
            else:
                lead -= MARGIN
        if lead > MARGIN and cause != "legs":
            cause, trial = other, rival
    return cause, trial
