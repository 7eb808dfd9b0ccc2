"""Taking a measured response's tail and satellite peaks out of the light."""

import dataclasses

import numpy as np
from scipy import fft

from relaywall.core.capture import Capture
from relaywall.core.units import WIDTH_IN_DEVIATIONS

_FLOOR = 0.05  # of the main peak's gain: where the response passes less, nothing is divided by it


def deconvolved(capture: Capture) -> Capture:
    """As if the response had been a Gaussian as high and as wide as its main peak.

    The filter is Wiener's, and tends to 1 where the response passes nothing. So it sharpens no
    noise, which stays white at the high frequencies from which it is estimated.
    """
    if not (response := capture.response):
        return capture
    time, pulse = capture.time, response.pulse
    delays = (np.arange(len(pulse)) - response.peak) * response.bin_width
    near = np.abs(delays) < time.bins * time.bin_width
    pulse, delays = _above_noise(pulse)[near], delays[near]
    main = np.exp(-0.5 * (delays * WIDTH_IN_DEVIATIONS / response.width) ** 2)
    size = fft.next_fast_len(2 * time.bins, real=True)
    kept = (pulse != 0) | (main > 1e-6)
    frequencies = fft.rfftfreq(size, time.bin_width)
    waves = np.exp(-2j * np.pi * frequencies[:, None] * delays[kept])
    measured, wanted = (waves @ each[kept] / main.sum() for each in (pulse, main))
    gains = (wanted * measured.conj() + _FLOOR**2) / (np.abs(measured) ** 2 + _FLOOR**2)
    gains[frequencies > 0.5 / response.bin_width] = 1
    rows = np.empty_like(capture.rows)
    for first in range(0, len(rows), 1024):
        spectra = fft.rfft(capture.rows[first : first + 1024], size) * gains.astype(np.complex64)
        rows[first : first + 1024] = fft.irfft(spectra, size)[:, : time.bins]
    return dataclasses.replace(capture.with_rows(rows), response=None, pulse_width=response.width)


def _above_noise(pulse: np.ndarray) -> np.ndarray:
    """From the first to the last bin that stands out of the floor's scatter."""
    lit = np.flatnonzero(pulse >= min(5 * -pulse.min(initial=0) / 3, 0.5) + 1e-9)
    bins = np.arange(len(pulse))
    return pulse * ((bins >= lit[0] - 2) & (bins <= lit[-1] + 2))
