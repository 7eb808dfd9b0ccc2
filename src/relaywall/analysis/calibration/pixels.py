"""The delay of each pixel of a detector array, from the hidden light.

One half of the laser points gives a picture, whose light is sent back to the wall. Each pixel's
histograms at the other half are then slid along that light until they match.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import BANDWIDTH
from relaywall.analysis.view import View
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.peaks import parabolic_offset
from relaywall.core.units import LIGHT_SPEED
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.preprocess.correction import delayed
from relaywall.preprocess.resample import at_pairs, for_wavelength

_MOST_LASER_POINTS = 256
_WAVELENGTHS = (2, 1.4, 1, 1)  # times the scene's: the longer ones settle which wave is which


@dataclass(frozen=True, eq=False)
class PixelDelays:
    """Seconds after the pixels' mean: for each of the `pixels`, and for each of the `pairs`."""

    pixels: np.ndarray
    pairs: np.ndarray
    error: float


def pixel_delays(analysis: Analysis, indices: np.ndarray) -> PixelDelays:
    scene, (lasers, pixels) = analysis.scene, indices
    assert scene
    chosen = np.random.default_rng(0).permutation(sampled(lasers.max() + 1, _MOST_LASER_POINTS))
    parts = [np.flatnonzero(np.isin(lasers, chosen[k::2])) for k in (0, 1)]
    halves = [for_wavelength(at_pairs(analysis.capture, k), scene.wavelength) for k in parts]
    delays = np.zeros(pixels.max() + 1)
    for wavelength in np.multiply(_WAVELENGTHS, scene.wavelength):
        aligned = [delayed(each, delays[pixels[k]]) for each, k in zip(halves, parts, strict=True)]
        first, second = (
            _lags(analysis, aligned[k], aligned[1 - k], pixels[parts[1 - k]], wavelength)
            for k in (0, 1)
        )
        delays += (first + second) / 2
        delays -= delays.mean()
    return PixelDelays(delays, delays[pixels], float((first - second).std() / 2))


def _lags(
    analysis: Analysis, imaged: Capture, tested: Capture, pixels: np.ndarray, wavelength: float
) -> np.ndarray:
    """Seconds by which each pixel of `tested` is later than the picture of `imaged` predicts."""
    scene, band = analysis.scene, Band(wavelength, BANDWIDTH)
    assert scene
    slices = int(np.clip(4 * np.ptp(scene.depths) / wavelength, 8, 48))
    side = int(np.clip(3 * imaged.scan.size / wavelength, 16, 48))
    x_range, y_range = scene.frame or (None, None)
    grid = View(scene.depths, x_range, y_range, side, slices).grid(imaged)
    rows = on_device(imaged.rows / (np.abs(imaged.rows).max() or 1), analysis.device)
    field = Backprojection(imaged.scan, imaged.time, grid, band)(rows)
    field = field / field.abs().max().clamp_min(1e-30)
    operator = Backprojection(tested.scan, tested.time, grid, band)
    predicted = operator.adjoint(field * field.abs()).cpu().numpy()
    size, time = fft.next_fast_len(2 * tested.time.bins, real=True), tested.time
    cross = np.zeros((pixels.max() + 1, size // 2 + 1), complex)
    np.add.at(cross, pixels, fft.rfft(tested.rows, size) * fft.rfft(predicted, size).conj())
    reach = min(int(wavelength / time.bin_length), time.bins - 1)
    matches = fft.irfft(cross, size)[:, np.arange(-reach - 1, reach + 2)]
    best = matches[:, 1:-1].argmax(1) + 1
    around = np.take_along_axis(
        matches / (np.abs(matches).max() or 1), best[:, None] + [-1, 0, 1], 1
    )
    lags = (best - reach - 1 + parabolic_offset(*around.T)) * time.bin_length / LIGHT_SPEED
    return lags * matches.any(1)
