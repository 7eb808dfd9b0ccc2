"""The check of every capture's geometry: mend what is plain, and stop at what is ambiguous."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.calibration.autofocus import climb, size
from relaywall.analysis.calibration.evidence import MENDABLE, Finding, find_fault
from relaywall.analysis.calibration.lines import line_correction, line_orders
from relaywall.analysis.calibration.sharpness import STATED, Sharpness, Trial
from relaywall.analysis.scene import FEW_POINTS
from relaywall.analysis.view import mirrored_axis
from relaywall.core.capture import Capture
from relaywall.core.errors import GeometryError
from relaywall.core.units import LIGHT_SPEED
from relaywall.preprocess.correction import Correction, scanned_bounds

_CURVED = 0.065  # of the wall's size: so much can be a curved surface's doing, even with detail
_PLAIN_GAIN = 0.36  # of sharpness, from which even a slightly larger wall is worth mending
_ROUNDS = 4


def with_checked_geometry(analysis: Analysis, again: Callable[[Correction], Analysis]) -> Analysis:
    """Under the geometry that the light calls for. `again` analyses a corrected capture."""
    options = analysis.cleaned.options
    assert options
    whole, stated = options.correction or Correction(), analysis.cleaned.recorded
    remarks: list[str] = []

    def further(correction: Correction) -> Analysis:
        return again(whole.then(correction))

    for _ in range(_ROUNDS):
        correction, note = _next_correction(analysis, stated, further)
        if not correction:
            break
        analysis, whole, remarks = further(correction), whole.then(correction), [*remarks, note]
    notes = (*analysis.cleaned.notes, *dict.fromkeys(filter(None, [*remarks, note])))
    return dataclasses.replace(analysis, cleaned=dataclasses.replace(analysis.cleaned, notes=notes))


def can_focus(analysis: Analysis) -> bool:
    """Whether there is a scene, and a scan that could tell a sharp one from a blurred one."""
    scan = analysis.capture.scan
    return (
        bool(analysis.scene) and len(scan.separation) >= FEW_POINTS and mirrored_axis(scan) is None
    )


def _next_correction(
    analysis: Analysis, stated: Capture, again: Callable[[Correction], Analysis]
) -> tuple[Correction, str]:
    """One correction, if any is called for, and a note of any doubt."""
    light, scene = analysis.cleaned.light, analysis.scene
    if not (scene and can_focus(analysis)):
        return Correction(), ""
    if analysis.cleaned.recorded.scan.lattice and (
        lines := line_correction(light, line_orders(light, scene.wavelength))
    ):
        return lines, ""
    if not (finding := find_fault(Sharpness(analysis))):
        return Correction(), ""
    trial, capture = finding.trial, analysis.cleaned.recorded
    if _is_slight(finding, trial):
        return Correction(), ""
    if finding.glint:
        return Correction(), (
            f"geometry: kept. The light would focus more tightly with "
            f"{_remedy(finding.cause, trial, capture)}, but so does a curved surface's."
        )
    so_far = math.log(capture.scan.size / stated.scan.size)
    mendable = all(
        MENDABLE[0] <= so_far + k <= MENDABLE[1] for k in (trial.x, trial.y, finding.stretch)
    )
    doubts = finding.rivals.keys() & {"fixed point", "one end fixed", "confocal", "legs"}
    if finding.cause in ("one end fixed", "confocal", "legs") or doubts or not mendable:
        causes = {finding.cause: trial} | finding.rivals
        if "size" in causes:
            causes["size"] = _refined(causes["size"], again(as_correction(causes["size"], capture)))
        raise _ambiguous(causes, finding.gain, capture)
    if finding.cause in ("size", "aspect"):
        trial = _refined(trial, again(as_correction(trial, capture)))
        if _is_slight(finding, trial) or abs(trial.x - finding.trial.x) > 2 * _CURVED:
            return Correction(), ""  # the shorter wavelengths do not bear it out
    if finding.cause == "size" and (rival := finding.rivals.get("time zero")):
        return as_correction(trial, capture), (
            "geometry in doubt: measure the wall, since the light cannot tell this size from "
            f"{_remedy('time zero', rival, capture)}, which gives other depths"
        )
    rough = "geometry: the focus tells a fixed point only to about a fifth of the scan. Measure it."
    return as_correction(trial, capture), rough * (finding.cause == "fixed point")


def _is_slight(finding: Finding, trial: Trial) -> bool:
    """Solids are mostly convex, which mimics a smaller wall. For a larger one the gain decides."""
    stretches = (finding.stretch,) if finding.cause == "time zero" else (trial.x, trial.y)
    if finding.cause not in ("size", "aspect", "time zero") or max(map(abs, stretches)) > _CURVED:
        return False
    return min(stretches) < 0 or finding.gain < _PLAIN_GAIN


def as_correction(trial: Trial, capture: Capture) -> Correction:
    extent = np.ptp(scanned_bounds(capture.scan), axis=0) * np.exp([trial.x, trial.y])
    stated = capture.scan.fixed_point
    return Correction(
        delay=trial.delay / LIGHT_SPEED or None,
        resize=tuple(extent.tolist()) if trial.x or trial.y else None,
        fixed_point=trial.fixed and (*trial.fixed, 0.0 if stated is None else float(stated[2])),
    )


def _refined(trial: Trial, under_it: Analysis) -> Trial:
    """A better size opens shorter wavelengths, which tell the size better still."""
    more = climb(Sharpness(under_it), STATED, [size]) if can_focus(under_it) else STATED
    return Trial(trial.x + more.x, trial.y + more.y)


def _ambiguous(causes: dict[str, Trial], gain: float, capture: Capture) -> GeometryError:
    causes = dict(sorted(causes.items(), key=lambda each: each[0] != "size"))  # the commonest slip
    if causes.keys() >= {"size", "aspect"}:
        del causes["aspect" if abs(causes["size"].x) > _CURVED else "size"]
    remedies = [_remedy(cause, trial, capture) for cause, trial in causes.items()]
    if "size" in causes:
        width = capture.time.bin_width * math.exp(-causes["size"].x)
        remedies.insert(1, f"bins of about {1e12 * width:.3g} ps (--bin-width)")
    return GeometryError(
        f"The light does not fit the stated geometry: it focuses {math.exp(gain):.1f} "
        f"times as tightly with {'; or with '.join(remedies)}. "
        f"{'The light cannot tell which. ' * (len(remedies) > 1)}Correct the description, or keep "
        "it with --no-calibrate (in Python, calibrate=False)."
    )


def _remedy(cause: str, trial: Trial, capture: Capture) -> str:
    correction = as_correction(trial, capture)
    if correction.resize:
        width, height = (f"{100 * each:.3g}cm" for each in correction.resize)
        sizes = width if width == height else f"{width},{height}"
        half = ", if a half width was given" * (abs(trial.x - math.log(2)) < 0.1)
        flag = "--wall-size" if capture.scan.lattice else "--resize"
        high = f" and {math.exp(trial.y):.2f} times as high" * (trial.x != trial.y)
        return f"a wall {math.exp(trial.x):.2f} times as wide{high}{half} ({flag} {sizes})"
    if trial.fixed:
        place = "--fixed-point={:.2f}m,{:.2f}m,0m".format(*trial.fixed)
        if cause == "fixed point":
            return f"the fixed point elsewhere on the wall ({place})"
        return f"one end fixed on the wall, not confocal (--fixed-point, perhaps {place})"
    if correction.delay:
        return f"the wall at another time (--delay={1e12 * correction.delay:.0f}ps)"
    if trial.confocal:
        return "both ends moving together on the wall (--confocal)"
    if trial.legs < 0:
        return "time zero at the wall, since its times hold no device legs (--time-zero wall)"
    return "the legs from the devices to the wall in its times (--time-zero devices)"
