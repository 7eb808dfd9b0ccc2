"""The virtual wave of phasor-field imaging (Liu et al., 2019), as a filter on histograms."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from relaywall.core.errors import InputError
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels.fourier import fast_size
from relaywall.kernels.lattice import LineBasis

_DEVIATIONS = 3
# A factor for each time bin, or a (bin, bin) matrix that also moves light between them.
Gain: TypeAlias = np.ndarray | float | csr_array


@dataclass(frozen=True)
class Band:
    """A Gaussian band of positive frequencies, corrected to pass no constant light.

    `wavelength` is in metres of path, and `width` is the deviation over the centre frequency.
    """

    wavelength: float
    width: float

    @property
    def pulse_reach(self) -> float:
        """Metres of path from the centre of the pulse to where it has died away."""
        return _DEVIATIONS * self.wavelength / (2 * math.pi * self.width)

    @property
    def lateral_limit(self) -> float:
        """Cycles a metre along the wall that one leg needs: two deviations up, at 49 degrees."""
        return 0.75 * (1 + 2 * self.width) / self.wavelength

    def response(self, wavenumbers: np.ndarray) -> np.ndarray:
        """The gain at frequencies in cycles a metre."""
        relative, variance = wavenumbers * self.wavelength, 2 * self.width**2
        return np.exp(-((relative - 1) ** 2) / variance) - np.exp(-(relative**2 + 1) / variance)


@dataclass(frozen=True, eq=False)
class BandSpectrum:
    """The frequencies that describe filtered histograms over a range of paths.

    With c the coefficients of a histogram in `basis`, its wave at path p is the sum of
    c * weights * exp(2 pi i wavenumbers p). The wave repeats after `period` metres.
    """

    basis: LineBasis
    wavenumbers: np.ndarray
    weights: np.ndarray
    period: float

    @classmethod
    def plan(
        cls, time: TimeAxis, band: Band, paths: tuple[float, float], gain: Gain
    ) -> "BandSpectrum":
        """Keep the bins that matter between two paths, padded so that none wraps into them."""
        if band.wavelength < 2 * time.bin_length:
            raise InputError(
                f"A wavelength of {100 * band.wavelength:.3g} cm is shorter than two time bins. "
                f"Use at least {200 * time.bin_length:.3g}cm."
            )
        near, far = paths[0] - band.pulse_reach, paths[1] + band.pulse_reach
        low, high = np.searchsorted(time.paths, (near, far))
        low = min(low, time.bins - 1)
        kept = np.arange(low, max(high, low + 1))
        first, last = time.paths[kept[[0, -1]]]
        span = max(far - first, last - near, 4 * band.pulse_reach)
        size = fast_size(math.ceil(span / time.bin_length) + 1)
        period = size * time.bin_length
        centre, half = period / band.wavelength, _DEVIATIONS * band.width * period / band.wavelength
        frequencies = np.arange(max(1, int(centre - half)), min(size // 2, int(centre + half) + 2))
        if isinstance(gain, csr_array):
            mixing = gain[kept]
        else:
            gains = (gain * np.ones(time.bins))[kept]
            mixing = csr_array((gains, (kept - low, kept)), (len(kept), time.bins))
        wavenumbers = frequencies / period
        weights = band.response(wavenumbers) * np.exp(-2j * np.pi * wavenumbers * first) / size
        basis = LineBasis(mixing, len(frequencies), size, int(frequencies[0]))
        return cls(basis, wavenumbers, weights, period)
