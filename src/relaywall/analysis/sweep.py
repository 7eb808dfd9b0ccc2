"""The wavelength sweep: is anything there, where, and how finely does it focus?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from relaywall.analysis.beside import widened
from relaywall.analysis.focus import Focus, measure_focus
from relaywall.analysis.histograms import HistogramStatistics
from relaywall.analysis.scene import (
    CLEAN_SNR,
    FEW_POINTS,
    Scene,
    Surface,
    alias_limit,
    wavelengths,
)
from relaywall.analysis.surfaces import confirmed, surfaces_in
from relaywall.analysis.view import View
from relaywall.core.progress import track
from relaywall.preprocess.cleaning import Cleaned
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import for_wavelength

_PRESCANNED_PAIRS = 256


def prescan(
    cleaned: Cleaned, view: View, device: torch.device, wavelengths: Sequence[float]
) -> Scene | None:
    """The scene at the first of a few wavelengths that shows anything."""
    capture = for_wavelength(cleaned.capture, min(wavelengths))
    light = HistogramStatistics.of(capture, cleaned)
    for wavelength in wavelengths:
        depths = view.depths or light.depths
        focus = measure_focus(capture, view, wavelength, depths, device, _PRESCANNED_PAIRS)
        focus = replace(focus, snr=focus.snr / light.noise_share)
        significant = _significant(focus, light.varies, light)
        if len(capture.rows) < FEW_POINTS:  # their broad focus reaches in from anywhere outside
            significant &= ~focus.on_border
        if surfaces := surfaces_in(focus, significant, view):
            scene = Scene(surfaces, wavelength, wavelength)
            return replace(scene, surfaces=confirmed([scene]))
    return None


def sweep(cleaned: Cleaned, view: View, device: torch.device) -> Scene | None:
    """Image at ever shorter wavelengths until the focus fails. None if there never is one."""
    capture, light = cleaned.capture, HistogramStatistics.of(cleaned.light, cleaned)
    depths, seen = view.depths or light.depths, list[Scene]()
    wide, too_fine = widened(capture, view, depths, device), tuple[Surface, ...]()
    for wavelength in track(wavelengths(capture), "Sweeping"):
        focus = measure_focus(capture, wide, wavelength, depths, device)
        focus = replace(focus, snr=focus.snr / light.noise_share)
        aliased = bool(seen) and wavelength < 0.95 * alias_limit(capture.scan)
        significant = _significant(focus, light.varies and not aliased, light)
        scene = Scene(
            surfaces_in(focus, significant, view),
            wavelength,
            seen[0].longest if seen else wavelength,
        )
        # Short of a clean picture, half an octave of detail is worth as much of the best SNR.
        worthwhile = min(CLEAN_SNR, max((each.snr for each in seen), default=0) / 2**0.5)
        if seen and not (scene.surfaces and scene.snr >= worthwhile):
            too_fine = scene.surfaces
            break
        if scene.surfaces:
            seen.append(scene)
            lit = focus.z[significant & (focus.brightness >= 0.01 * focus.brightness.max())]
            near, far = min(lit[0], scene.depths[0]), max(lit[-1], scene.depths[1])
            depths = max(depths[0], near - wavelength), min(depths[1], far + wavelength)
    if not seen:
        return None
    beside = (wide.x_range, wide.y_range) if wide is not view else None
    return replace(seen[-1], surfaces=confirmed(seen, too_fine), beside=beside)  # type: ignore[arg-type]


def _significant(focus: Focus, lenient: bool, light: HistogramStatistics) -> np.ndarray:
    """Which slices hold more than noise could.

    Noise passes a ratio r with a chance of exp(-r^2) a voxel: at 5, under 1e-3 in 10^7 voxels.
    Few scan points, or a wide surface, cannot reach a high ratio even without noise. Where
    the light clearly varies with time, and the scan does not alias it into false peaks, the
    caller is `lenient`: a lower ratio will do if the noise is low.
    """
    clean = (focus.ratio >= SIGNIFICANT / 2) & (focus.snr >= 1.5 * SIGNIFICANT)
    # The end of the record is a step, which would focus too.
    recorded = focus.z < light.last_depth - focus.wavelength
    return ((focus.ratio >= SIGNIFICANT) | (clean & lenient)) & recorded
