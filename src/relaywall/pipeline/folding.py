"""A detector array's frames as far fewer histograms, before anything else is done with them.

Each pair goes to the nearest cell of a virtual lattice, at the bin that its path there calls for.
So counts stay counts, and a time tag goes straight to its place.
"""

import dataclasses
import math

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.lattice import Lattice
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.core.units import LIGHT_SPEED
from relaywall.io.counting import histograms_of
from relaywall.operators.regridding import Regridding
from relaywall.operators.virtual_scan import (
    VirtualScan,
    group_counts,
    path_error,
    remapped,
    typical_voxels,
    with_delays,
)
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.pixels import array_indices, pixel_gains

_CELLS_A_WAVELENGTH = 3.5  # a cell's width then costs about as much focus as the remapping does
_TOLERANCE = 1 / 16  # of the wavelength, as an RMS error of path: it costs 7 % of a focus
_LEAST_SAVING = 2


class Folding:
    """Call it on a frame, or `count` its photons, for a capture on `scan` at a `wavelength`."""

    @classmethod
    def plan(
        cls,
        like: Capture,
        correction: Correction | None,
        grid: Grid,
        wavelengths: tuple[float, float],
    ) -> "Folding | None":
        """With the fewest groups that focus `grid` at any wavelength in a range.

        None unless `like` is an array's, and folding saves work.
        """
        if array_indices(like.scan) is None:
            return None
        correction, voxels = correction or Correction(), typical_voxels(grid)
        scan = dataclasses.replace(correction, delay=None, delays=None)(like).scan
        for count in group_counts(scan):
            virtual = remapped(scan, count)
            wavelength = max(wavelengths[0], path_error(scan, virtual, voxels) / _TOLERANCE)
            if wavelength <= wavelengths[1]:
                break
        else:
            return None
        lattice = virtual.lattice(wavelength / _CELLS_A_WAVELENGTH, 0)
        rows, columns, _ = np.rint(virtual.places(lattice, 1)).astype(int).T
        points = np.c_[lattice.x[columns], lattice.y[rows % len(lattice.y)]]
        virtual = with_delays(scan, dataclasses.replace(virtual, points=points), voxels)
        late = (correction.delay or 0) + (0 if correction.delays is None else correction.delays)
        late = LIGHT_SPEED * np.ravel(late) + (scan.legs() if like.time.includes_legs else 0)
        virtual = dataclasses.replace(virtual, lacks=virtual.lacks - late)
        saves = _LEAST_SAVING * len(np.unique(rows * len(lattice.x) + columns)) < len(rows)
        fits = np.ptp(virtual.lacks) < like.time.bins * like.time.bin_length / 2
        return cls(like, virtual, lattice, wavelength) if saves and fits else None

    def __init__(
        self, like: Capture, virtual: VirtualScan, lattice: Lattice, wavelength: float
    ) -> None:
        assert virtual.fixed is not None
        self.wavelength = wavelength
        time, shape = like.time, (len(virtual.fixed), *lattice.order.shape)
        # Only the times that every pair covers are kept, so that the background stays level.
        latest, places = virtual.lacks.max(), virtual.places(lattice, time.bin_length)
        places[:, 2] -= latest / time.bin_length
        rows, columns, self._shifts = np.rint(places).astype(int).T
        bins, start = time.bins + self._shifts.min(), time.start + latest / LIGHT_SPEED
        self._time, self._like = TimeAxis(time.bin_width, int(bins), start), like
        gains = pixel_gains(like, like.rows.sum(-1)) * ~np.isnan(like.rows[:, 0])
        self.masked = int((gains == 0).sum())
        self._regridding = Regridding(places, shape, time.bins, (False,) * 3, gains > 0)
        if like.illumination is not None:
            gains = like.illumination.ravel() * (gains > 0)
        cells = rows * shape[2] + columns
        exposure = np.bincount(cells, gains, math.prod(shape)).reshape(shape)
        self._used = np.flatnonzero(exposure)
        self._rows = np.where(gains > 0, np.searchsorted(self._used, cells), -1)
        # The stripes of uneven exposure go. Its fall towards the rim stays, as in a plain sum.
        around = (
            gaussian_filter(k, (0, 1.5, 1.5)).ravel()[self._used]
            for k in (exposure, 1.0 * (exposure > 0))
        )
        self._evenness = exposure.ravel()[self._used] / np.divide(*around)
        group, row, column = self._cells = np.unravel_index(self._used, shape)
        points = np.c_[lattice.x[column], lattice.y[row], np.full(len(row), virtual.depth)]
        self.scan = Scan(points, virtual.fixed[group])

    def __call__(self, frame: Capture) -> Capture:
        cells = self._regridding(on_device(frame.measured_rows(), torch.device("cpu"))).numpy()
        return self._capture(cells[*self._cells, : self._time.bins])

    def count(self, pairs: np.ndarray, bins: np.ndarray) -> Capture:
        """From each photon's pair, by its flat index, and its bin."""
        rows, bins = self._rows[pairs], bins + self._shifts[pairs]
        return self._capture(histograms_of(rows, bins, len(self._used), self._time.bins))

    def summary(self) -> str:
        masked = f", without {self.masked:,} of hot or dead pixels" * bool(self.masked)
        return f"array: {len(self._rows):,} pairs remapped to {len(self._used):,} points{masked}"

    def _capture(self, rows: np.ndarray) -> Capture:
        return dataclasses.replace(
            self._like,
            histograms=rows,
            scan=self.scan,
            time=self._time,
            illumination=self._evenness,
        )
