"""Measuring a rig from its own light."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from relaywall.analysis.analysis import Analysis, analyse
from relaywall.analysis.calibration.estimate import Estimate
from relaywall.analysis.view import View, mirrored_axis
from relaywall.core.capture import Capture, require_capture, require_light
from relaywall.core.devices import choose_device, falls_back
from relaywall.core.response import Response
from relaywall.core.units import LIGHT_SPEED
from relaywall.methods.registry import configure
from relaywall.preprocess.cleaning import as_scanned, clean
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.pixels import array_indices
from relaywall.preprocess.unscanned import sparse_note

if TYPE_CHECKING:
    import torch

_LEAST_PIXEL_DELAY = 1 / 30  # of the wavelength: less costs under 2 % of the focus


@dataclass(frozen=True, eq=False)
class Calibration:
    """The mended `capture`, the `values` by name, and the `correction` that mends its like.

    `delays` has the seconds by which each histogram's time zero is later than stated, and
    `pixel_delays` those of a detector array's pixels. `response` is the wall's own return. Each is
    None where the light does not tell it. `notes` says what was changed.
    """

    capture: Capture
    values: dict[str, Estimate]
    correction: Correction
    notes: tuple[str, ...]
    response: Response | None = None
    pixel_delays: np.ndarray | None = None

    @property
    def delays(self) -> np.ndarray | None:
        return self.correction.delays

    def __str__(self) -> str:
        untold: dict[str, list[str]] = {}
        for name, each in self.values.items():
            untold.setdefault(each.reason, []).append(name)
        lines = [f"{name:21}{self.values[name]}" for name in untold.pop("", [])]
        lines += [f"{', '.join(names)} {self.values[names[0]]}" for names in untold.values()]
        return "\n".join([*lines, *self.notes])


@falls_back
def calibrate(
    capture: Capture,
    *,
    background: Capture | str | None = None,
    gate: float | None = None,
    unaligned: Capture | None = None,
    device: str | torch.device = "auto",
) -> Calibration:
    """Fit the rig to the wall's own return, where that was recorded, and to the hidden light.

    Only values beyond doubt change the capture. Where two causes fit the light alike, it raises
    and names them. `background` and `gate` are as for `reconstruct`. If the capture was aligned by
    its peaks, `unaligned` is the same one as recorded, whose times tell the wall's shape.
    """
    from relaywall.analysis.calibration.check import with_checked_geometry
    from relaywall.analysis.calibration.fit import fit_focus
    from relaywall.analysis.calibration.pixels import pixel_delays
    from relaywall.analysis.calibration.wall import measure_wall

    require_capture(capture, "calibrate")
    require_light(capture)
    cleaning, processor = (
        configure("auto", {"background": background, "gate": gate})[0],
        choose_device(device),
    )
    stored, (capture, cleaning) = capture, as_scanned(capture, cleaning)
    unaligned = unaligned and as_scanned(unaligned, cleaning)[0]
    assert cleaning

    def analysed(correction: Correction) -> Analysis:
        cleaned = clean(capture, dataclasses.replace(cleaning, correction=correction))
        if mirrored_axis(capture.scan) is not None:
            return Analysis(cleaned, None, processor)
        return analyse(cleaned, View(), processor)

    wall = measure_wall((unaligned or capture).grey())
    correction = (
        Correction(wall_points=wall.correction.wall_points) if unaligned else wall.correction
    )
    analysis, values, pixels = analysed(correction), dict(wall.values), None
    indices = array_indices(capture.scan)
    for _ in range(2):  # the first delays may open shorter wavelengths
        if indices is None or not analysis.scene:
            break
        found = pixel_delays(analysis, indices)
        pixels = found.pixels + (0 if pixels is None else pixels)
        values["pixel delays"] = Estimate(float(pixels.std()), found.error, "s")
        least = _LEAST_PIXEL_DELAY * analysis.scene.wavelength / LIGHT_SPEED
        if found.pixels.std() < max(2 * found.error, least):
            break
        correction = correction.then(Correction(delays=found.pairs.reshape(capture.scan.shape)))
        analysis = analysed(correction)
    analysis = with_checked_geometry(analysis, analysed)
    focused, refinement = fit_focus(analysis, capture)
    assert analysis.cleaned.options
    correction = (analysis.cleaned.options.correction or Correction()).then(refinement)
    mended, notes = correction(capture), correction.notes(capture)
    if wall.response and not capture.response and _sharpens(wall.response, analysis):
        mended = dataclasses.replace(mended, response=wall.response)
        notes.append("response: the wall's own return is taken as the instrument's")
    notes = notes or ["nothing needs mending"]
    notes += [] if capture is stored else [sparse_note(stored, capture)]
    return Calibration(mended, focused | values, correction, tuple(notes), wall.response, pixels)


def _sharpens(response: Response, analysis: Analysis) -> bool:
    """A gate or pile-up can distort the wall's return, so the hidden light has the last word."""
    from relaywall.analysis.calibration.sharpness import STATED, Sharpness

    cleaned, scene = analysis.cleaned, analysis.scene
    if not scene:
        return False
    given = dataclasses.replace(cleaned.given, response=response)
    other = dataclasses.replace(analysis, cleaned=clean(given, cleaned.options))
    reach = len(response.counts) * response.bin_width * LIGHT_SPEED / 2
    before, after = (Sharpness(each, reach)(STATED) for each in (analysis, other))
    return after > before + 0.02
