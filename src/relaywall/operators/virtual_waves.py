"""The phasor field of a dense scan of any shape, by way of a virtual lattice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from relaywall.core.grid import Grid
from relaywall.core.polynomials import cubic_spline, spline_response
from relaywall.core.time_axis import TimeAxis
from relaywall.operators.band import Band, Gain
from relaywall.operators.linear import LinearOperator
from relaywall.operators.plane_waves import ConfocalWaves, FixedPointWaves
from relaywall.operators.regridding import MARGIN, Regridding
from relaywall.operators.virtual_scan import VirtualScan
from relaywall.optim.smoothing import sideways

_OVERSAMPLING = 1.15  # for a fixed end; the spline then lets through little of the next alias
_DENSEST, _STEEPEST = 0.85, 0.7  # of the scan's spacing; the sine of an angle that is always kept


@dataclass(frozen=True)
class _Deblurred(Band):
    """A band for light that splines on bins of this length have blurred so many times."""

    bin_length: float
    splines: int

    def response(self, wavenumbers: np.ndarray) -> np.ndarray:
        blur = spline_response(wavenumbers * self.bin_length) ** self.splines
        return super().response(wavenumbers) / blur


class VirtualWaves(LinearOperator):
    """`Backprojection` with a band, to within a few per cent, at the cost of a lattice's FFT.

    The lattice is no finer than the band needs, nor much finer than the scan's `spacing`.
    """

    is_complex = True

    def __init__(
        self,
        scan: VirtualScan,
        spacing: float,
        time: TimeAxis,
        grid: Grid,
        band: Band,
        gain: np.ndarray | float = 1.0,
    ) -> None:
        super().__init__()
        self.input_shape, self.output_shape = (len(scan.points), time.bins), grid.shape
        legs, z = 2 if scan.fixed is None else 1, grid.z - scan.depth
        coarsest = band.wavelength / (2 * legs * _STEEPEST)
        needed = 1 / (2 * legs * band.lateral_limit) / (1 if legs == 2 else _OVERSAMPLING)
        pitch = max(needed, min(_DENSEST * spacing, coarsest))
        self._is_delayed = bool(scan.lacks.any())
        moved = scan.moveout > time.bin_length * band.wavelength / 100
        splines = int(self._is_delayed) + moved
        band = _Deblurred(band.wavelength, band.width, time.bin_length, splines)
        weights = _moved_out(time, scan.moveout, gain) if moved else gain
        self._sides: list[Tensor] = []
        self._waves: ConfocalWaves | FixedPointWaves
        if scan.fixed is None:
            lattice = scan.lattice(pitch, MARGIN, grid.x, grid.y)
            self._waves = ConfocalWaves(lattice, time, z, band, gain=weights)
            self._sides = [_to_pixels(lattice.y, grid.y), _to_pixels(lattice.x, grid.x)]
        else:
            lattice, pixels = scan.lattice(pitch, MARGIN), (grid.x, grid.y)
            self._waves = FixedPointWaves(
                lattice, time, z, band, gain=weights, pixels=pixels, spline=True
            )
        self._places = lambda: scan.places(lattice, time.bin_length)

    @property
    def cost(self) -> float:
        """In voxels that one pair could be backprojected onto meanwhile."""
        return self._waves.cost + self.input_shape[0] * (200 + self.input_shape[1])

    @cached_property
    def _regridding(self) -> Regridding:
        *shape, bins = self._waves.input_shape
        return Regridding(self._places(), tuple(shape), bins, (True, True, self._is_delayed))

    def _forward(self, histograms: Tensor) -> Tensor:
        self._regridding.tuned = self._waves.tuned = self.tuned
        field = self._waves(self._regridding(histograms))
        return sideways(field, *self._sides) if self._sides else field

    def _adjoint(self, volume: Tensor) -> Tensor:
        self._regridding.tuned = self._waves.tuned = self.tuned
        field = sideways(volume, *(each.T for each in self._sides)) if self._sides else volume
        return self._regridding.adjoint(self._waves.adjoint(field))


def _to_pixels(wall: np.ndarray, pixels: np.ndarray) -> Tensor:
    """(pixel, wall point): interpolation by cosines, which also undoes the spline's blur."""
    cycles = np.arange(len(wall)) / (2 * len(wall))
    own, wanted = (
        np.cos(2 * np.pi * np.outer((wall[0] - axis) / (wall[0] - wall[1]) + 0.5, cycles))
        for axis in (wall, pixels)
    )
    weights = np.where(cycles, 2, 1) / len(wall) / spline_response(cycles)
    return torch.from_numpy(wanted * weights) @ torch.from_numpy(own).T


def _moved_out(time: TimeAxis, moveout: float, gain: np.ndarray | float) -> Gain:
    """Each bin's light, weighted and moved to its path between ends that coincide."""
    squared = time.paths**2 - moveout
    places = (np.sqrt(squared.clip(0)) - time.paths[0]) / time.bin_length
    taps = np.floor(places).astype(int) + np.arange(-1, 3)[:, None]
    weights = cubic_spline(taps - places) * gain * (squared > 0) * (taps >= 0) * (taps < time.bins)
    cells = taps.clip(0, time.bins - 1).ravel(), np.tile(np.arange(time.bins), 4)
    return csr_array((weights.ravel(), cells), (time.bins,) * 2)
