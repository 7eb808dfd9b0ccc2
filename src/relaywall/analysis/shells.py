"""The bands that a broadband wave is cut into. Lengths are in pitches of the pixels."""

import math

import numpy as np

from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.operators.band import Band

STEP = 1.6
WAVELENGTHS = 2.2 * STEP ** np.arange(7)
SHELL_WIDTH = 0.28  # in the logarithm of the frequency
WAVE = Band(4.0, 0.5)  # it reaches past the finest band
_REACH = 12  # of path, over which the longest useful pulse dies away
_STEEPEST = 1.6  # tangent of the widest angle from which light is kept


def shell_gains(frequencies: np.ndarray, wavelengths: np.ndarray) -> np.ndarray:
    """(band, frequency)."""
    distances = np.log(np.outer(wavelengths, frequencies).clip(1e-30)) / SHELL_WIDTH
    return np.exp(-0.5 * distances**2)


def _centres() -> np.ndarray:
    frequencies = np.linspace(0, 1, 1000)
    gains = shell_gains(frequencies, WAVELENGTHS) * WAVE.response(frequencies)
    return gains.sum(1) / (gains @ frequencies)


CENTRES = _centres()  # the wavelength that each band really has, since the wave is not flat


def used_paths(scan: Scan, grid: Grid) -> tuple[float, float]:
    """The first and the last path whose light counts."""
    reach = _REACH * grid.pitch
    near, far = grid.path_range(scan.bounds)
    steepest = 2 * (grid.z[-1] - scan.wall_depth) * math.hypot(1, _STEEPEST)
    return near - reach, min(far, steepest + scan.separation.max()) + reach
