"""How far a picture can be trusted: its resolution, and where the light supports it."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from relaywall.analysis.scene import Scene, unclipped_wavelength
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan

_NOISE_PEAK = 3.0  # deviations that noise alone reaches here and there
_DARK = 0.1  # of the brightest pixel


def resolution(place: Sequence[float], scan: Scan, wavelength: float) -> float:
    """The least distance, in metres, at which two dots at an (x, y, z) place are told apart.

    It is Abbe's period for rays at a half angle a: wavelength / (2 sin a) if both ends move, and
    twice that if one stays.
    """
    *across, depth = place
    sines = np.zeros(2)
    for points in scan.pairs:
        offsets = np.stack([points.min(0), points.max(0)])[:, :2] - across
        sines += np.ptp(offsets / np.hypot(offsets, depth - scan.wall_depth), axis=0) / 2
    return float(max(wavelength, unclipped_wavelength(scan)) / sines.max())


def support(scene: Scene, depth: np.ndarray, grid: Grid) -> np.ndarray:
    """(y, x), from 0 to 1: the share of the field's power at each pixel's depth that is signal.

    A pixel without a depth takes the best of any.
    """
    own, snr = scene.clarity
    rows = np.interp(-grid.y, -own.y, np.arange(len(own.y)))[:, None]
    columns = np.interp(-grid.x, -own.x, np.arange(len(own.x)))
    slices = np.interp(np.nan_to_num(depth), own.z, np.arange(len(own.z)))
    places = np.broadcast_arrays(slices, rows, columns)
    there, best = (
        map_coordinates(values, places[-values.ndim :], order=1) for values in (snr, snr.max(0))
    )
    power = np.where(np.isfinite(depth), there, best) ** 2
    return power / (power + _NOISE_PEAK**2)


def prominence(image: np.ndarray) -> np.ndarray:
    """(y, x): near 1 where a picture stands clear of its own background, and near 0 in the dark."""
    low, floor = np.quantile(image / (image.max() or 1), (0.07, 0.3))
    power = gaussian_filter((image / (image.max() or 1) - floor) ** 2, max(len(image) / 64, 1))
    # Those two quantiles of a Gaussian are about one deviation apart.
    return power / (power + _DARK**2 * power.max() + (_NOISE_PEAK * (floor - low)) ** 2 + 1e-30)
