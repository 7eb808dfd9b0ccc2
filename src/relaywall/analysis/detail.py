"""How fine a detail the light holds, read off a field's bands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relaywall.analysis.profiles import Profiles
from relaywall.analysis.scene import CLEAN_SNR, Surface, major
from relaywall.analysis.view import Range
from relaywall.preprocess.noise import SIGNIFICANT

_LEAKAGE = 0.02  # of the best band's SNR: a band with less may hold only the others' light
# The SNR of a matt plane grows as this power of the wavelength. Past the finest band it is taken to
# fall at least as fast, since a pulse's width may only show there.
_LEAST_SLOPE = 1.5
_STEPS_AN_OCTAVE = 8
_PULSE = 0.7  # wavelengths of depth, to either side of a surface, that its picture takes up


def snr_curve(profiles: Profiles, depth: float, wavelengths: np.ndarray) -> np.ndarray:
    """At a depth, as a power of the wavelength from band to band, and on past the finest."""
    known, wanted = np.log(profiles.wavelengths), np.log(wavelengths)
    snr = np.log(profiles.snr_at(depth).clip(1e-9))
    slope = max((snr[1] - snr[0]) / (known[1] - known[0]), _LEAST_SLOPE)
    return np.exp(np.interp(wanted, known, snr) - slope * (known[0] - wanted).clip(0))


def clean_wavelength(surfaces: Sequence[Surface], profiles: Profiles, shortest: float) -> float:
    """That down to which the major surfaces are clean, and at least the `shortest`."""
    octaves = max(np.log2(profiles.wavelengths[-1] / shortest), 0)
    wavelengths = shortest * 2 ** (np.arange(octaves * _STEPS_AN_OCTAVE + 1) / _STEPS_AN_OCTAVE)
    judged = [each for each in major(surfaces) if each.is_sharp] or major(surfaces)
    snr = np.min([snr_curve(profiles, each.depth, wavelengths) for each in judged], 0)
    # Short of a clean picture, half an octave of detail is worth as much of the best SNR.
    level = max(min(CLEAN_SNR, snr.max() / 2**0.5), _LEAKAGE * snr.max())
    return float(wavelengths[np.flatnonzero(snr[: snr.argmax()] < level).max(initial=-1) + 1])


def seen_at(wavelength: float, surface: Surface, profiles: Profiles, depths: Range) -> Surface:
    """With the extent that it has at a wavelength, and with its SNR there if it shows there."""
    reach = _PULSE * max(wavelength, profiles.wavelengths[0])
    extent = min(surface.near, surface.depth - reach), max(surface.far, surface.depth + reach)
    near, far = np.clip(extent, *depths).tolist()
    snr = snr_curve(profiles, surface.depth, np.array([wavelength])).item()
    return replace(surface, near=near, far=far, snr=snr if snr >= SIGNIFICANT else surface.snr)
