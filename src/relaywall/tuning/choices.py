"""From a survey to a solver and its settings."""

import math

import numpy as np

from relaywall.classical.backprojection import PIXELS
from relaywall.classical.solver import THRESHOLD
from relaywall.core.capture import Capture
from relaywall.tuning.focus import fine_lattice
from relaywall.tuning.survey import Survey


def choose_solver(capture: Capture, found: Survey) -> str:
    """The phasor field, unless a confocal lattice is clean over two octaves or more.

    One band then wastes signal. f-k is the sharpest where the time bins set the limit, and
    LCT the least noisy otherwise.
    """
    if not (fine_lattice(capture.scan) and capture.scan.is_confocal):
        return "phasor"
    octaves = round(math.log2(found.longest / found.wavelength), 1)
    if octaves >= 2 and found.wavelength < 4 * capture.time.bin_length:
        return "fk"
    return "lct" if octaves > 2 else "phasor"


def choose_rebin(capture: Capture, wavelength: float) -> int:
    """Bins of an eighth of the finest wavelength lose nothing that the picture could show."""
    return max(1, min(int(wavelength / 8 / capture.time.bin_length), capture.time.bins // 8))


def choose_settings(
    capture: Capture, found: Survey, depths: tuple[float, float] | None
) -> dict[str, object]:
    """Settings for all solvers, of which each takes those that it has."""
    wavelength, scan = found.wavelength, capture.scan
    near, far = depths or (
        math.floor(100 * found.depths[0]) / 100,
        math.ceil(100 * found.depths[1]) / 100,
    )
    extent = np.ptp(scan.bounds, axis=0).max()
    return {
        "depths": (near, far),
        "falloff": found.falloff(),
        "threshold": round(float(np.clip(3.5 / found.snr, THRESHOLD, 0.5)), 2),
        # A band cut off by the lattice's pitch would ring along its rows and columns.
        "wavelength": max(wavelength, round(2.8 * scan.spacing, 4) if fine_lattice(scan) else 0),
        "smoothing": round(wavelength / 8, 4),
        "sigma": min(round(wavelength / 8, 4), 0.5),
        "slices": max(16, math.ceil(6 * (far - near) / wavelength)),
        "pixels": None if fine_lattice(scan) else int(np.clip(4 * extent / wavelength, PIXELS, 96)),
    }
