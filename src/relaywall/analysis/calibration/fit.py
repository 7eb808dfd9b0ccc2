"""Each value that the focus can tell, with its error."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.calibration import autofocus
from relaywall.analysis.calibration.autofocus import Move, climb
from relaywall.analysis.calibration.check import as_correction, can_focus
from relaywall.analysis.calibration.estimate import Estimate
from relaywall.analysis.calibration.evidence import LEAST_LIT
from relaywall.analysis.calibration.lines import line_orders
from relaywall.analysis.calibration.sharpness import STATED, Sharpness, Trial
from relaywall.core.capture import Capture
from relaywall.core.units import LIGHT_SPEED
from relaywall.preprocess.correction import Correction, scanned_bounds

# A scene's own shape moves the best focus by this share of the depth of focus, which is the change
# that costs a sharpness of 0.5. It is the scatter on simulated rigs, with seeds from 1,000 on.
_SCENE_SHARE = 0.1
_CURVATURE = 0.03  # of the wall's size: by about so much a solid's curved faces move it
_LEAST_BREADTH = 3.0  # resolution cells; fewer may be the glint of a convex surface
_SURE = 3.0  # errors
_MOST_STEPS = 1.5  # of error, beyond which a value says nothing


@dataclass(frozen=True)
class _Peak:
    """The best geometry along a move, and its error in that move's steps."""

    trial: Trial
    error: float

    def estimate(self, move: Move, read: Callable[[Trial], float], **more: object) -> Estimate:
        if self.error > _MOST_STEPS:
            return Estimate(reason="the focus hardly depends on it")
        step = abs(read(move(self.trial, 0.5)) - read(move(self.trial, -0.5)))
        return Estimate(read(self.trial), self.error * step, **more)  # type: ignore[arg-type]


def fit_focus(analysis: Analysis, stated: Capture) -> tuple[dict[str, Estimate], Correction]:
    """The values, each with the others as they are, and a correction of those beyond doubt.

    The analysis may already hold corrections of the `stated` capture.
    """
    capture, options = analysis.cleaned.recorded, analysis.cleaned.options
    applied = (options and options.correction) or Correction()
    names = ["wall width", "wall height", "time zero"]
    names += ["fixed point x", "fixed point y"] * (capture.scan.fixed_point is not None)
    if not can_focus(analysis):
        reason = "the scan has too few points" if analysis.scene else "no light comes to a focus"
        return dict.fromkeys(names, Estimate(reason=reason)), Correction()
    sharpness = Sharpness(analysis)
    sized = _peak(sharpness, STATED, autofocus.size)
    if sharpness.breadth(sized.trial) < _LEAST_BREADTH or sharpness.lit_share < LEAST_LIT:
        reason = "the picture is a glint, or a plain surface. Use a flat target with some detail"
        return dict.fromkeys(names, Estimate(reason=reason)) | _lines(
            analysis, applied
        ), Correction()
    shaped = _peak(sharpness, sized.trial, autofocus.aspect)
    if abs(shaped.trial.x - sized.trial.x) > _SURE * shaped.error * autofocus.STEP:
        sized = _Peak(shaped.trial, math.hypot(sized.error, shaped.error))
    if not (sharpness.is_flat(sized.trial) and sharpness.is_flat(STATED)):
        sized = _Peak(sized.trial, math.hypot(sized.error, _CURVATURE / autofocus.STEP))
    values = {}
    extents, claimed = (np.ptp(scanned_bounds(each.scan), axis=0) for each in (capture, stated))
    for axis, name in enumerate(names[:2]):

        def side(trial: Trial, axis: int = axis) -> float:
            return float(extents[axis] * math.exp((trial.x, trial.y)[axis]))

        values[name] = sized.estimate(autofocus.size, side, stated=float(claimed[axis]))
    sure = max(abs(sized.trial.x), abs(sized.trial.y)) > _SURE * sized.error * autofocus.STEP
    base = sized.trial if sized.error <= _MOST_STEPS and (sure or applied.resize) else STATED
    move = autofocus.time_zero(sharpness)
    values[names[2]] = _peak(sharpness, base, move).estimate(
        move, lambda trial: (applied.delay or 0) + trial.delay / LIGHT_SPEED, unit="s", stated=0.0
    )
    moves = autofocus.fixed_point(sharpness)
    for axis, (name, move) in enumerate(zip(names[3:], moves, strict=False)):

        def place(trial: Trial, axis: int = axis) -> float:
            return (trial.fixed or autofocus.stated_point(sharpness))[axis]

        point = stated.scan.fixed_point
        values[name] = _peak(sharpness, base, move).estimate(
            move, place, stated=None if point is None else float(point[axis])
        )
    return values | _lines(analysis, applied), as_correction(base, capture)


def _peak(sharpness: Sharpness, start: Trial, move: Move) -> _Peak:
    """Noise shows in how the halves' slopes differ, and the scene's part in the peak's width."""
    trial = climb(sharpness, start, [move])
    below, above = move(trial, -1), move(trial, 1)
    curvature = 2 * sharpness(trial) - sharpness(below) - sharpness(above)
    if not 0 < curvature < math.inf or sharpness(trial) < max(map(sharpness, (below, above))):
        return _Peak(trial, math.inf)
    first, second = ((sharpness(above, half) - sharpness(below, half)) / 2 for half in (0, 1))
    return _Peak(trial, math.hypot((first - second) / 2 / curvature, _SCENE_SHARE / curvature**0.5))


def _lines(analysis: Analysis, applied: Correction) -> dict[str, Estimate]:
    assert analysis.scene
    orders = line_orders(analysis.cleaned.light, analysis.scene.wavelength)
    return {
        f"backlash of {name}": Estimate(order.lag + mended, order.error, "points")
        if order.error < 1
        else Estimate(reason="neighbouring points hardly differ")
        for name, order, mended in zip(
            ("rows", "columns"), orders, applied.backlash or (0, 0), strict=False
        )
    }
