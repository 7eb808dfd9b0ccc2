"""The phasor field of any scan, by the fastest operator that suits it."""

import math

import numpy as np
import torch
from torch import Tensor

from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.operators.linear import LinearOperator
from relaywall.operators.plane_waves import ConfocalWaves, FixedPointWaves
from relaywall.operators.virtual_scan import virtual_scans
from relaywall.operators.virtual_waves import VirtualWaves

# Backprojection is exact, and a sparse scan owes its detail to steep rays that a lattice drops.
LEAST_PAIRS, _LEAST_SAVING = 2048, 2


class ScanWaves(LinearOperator):
    """(pair, time) histograms to the complex (z, y, x) phasor field of a `band`, on any grid.

    It goes by plane waves where the pixels are a lattice's points, or where a virtual lattice has
    the scan's paths and saves time. Else it is a backprojection.
    """

    is_complex = True

    def __init__(
        self, scan: Scan, time: TimeAxis, grid: Grid, band: Band, gain: np.ndarray | float = 1.0
    ) -> None:
        super().__init__()
        self.input_shape, self.output_shape = (len(scan.separation), time.bins), grid.shape
        self._operator, self._order = _fastest(scan, time, grid, band, gain), None
        if scan.lattice and len(self._operator.input_shape) > 2:
            order = scan.lattice.order.ravel()
            self._order = torch.from_numpy(order) if (np.diff(order) != 1).any() else None

    def _forward(self, rows: Tensor) -> Tensor:
        return self._chosen()(self._arranged(rows))

    def _adjoint(self, volume: Tensor) -> Tensor:
        rows = self._chosen().adjoint(volume).flatten(1, -2)
        return rows if self._order is None else rows[:, self._order.argsort().to(rows.device)]

    def _chosen(self) -> LinearOperator:
        self._operator.tuned = self.tuned
        return self._operator

    def magnitude(self, rows: Tensor) -> Tensor:
        return self._chosen().magnitude(self._arranged(rows))

    def _arranged(self, rows: Tensor) -> Tensor:
        rows = rows if self._order is None else rows[..., self._order.to(rows.device), :]
        return rows.unflatten(-2, self._operator.input_shape[:-1])


def _fastest(
    scan: Scan, time: TimeAxis, grid: Grid, band: Band, gain: np.ndarray | float
) -> LinearOperator:
    lattice, pairs = scan.lattice, len(scan.separation)
    if lattice and lattice.lies_at(grid.x, grid.y):
        kind = ConfocalWaves if lattice.fixed_point is None else FixedPointWaves
        return kind(lattice, time, grid.z, band, gain=gain)
    others: list[FixedPointWaves | VirtualWaves] = []
    is_dense = pairs >= LEAST_PAIRS or (
        not scan.is_confocal and 2.5 * scan.spacing < band.wavelength
    )
    if is_dense and grid.z[0] > scan.bounds[1, 2]:
        if lattice and lattice.fixed_point is not None:
            others = [
                FixedPointWaves(lattice, time, grid.z, band, gain=gain, pixels=(grid.x, grid.y))
            ]
        else:
            virtual = virtual_scans(scan, grid, band.wavelength)
            others = [VirtualWaves(each, scan.spacing, time, grid, band, gain) for each in virtual]
    fastest = min(others, key=lambda each: each.cost, default=None)
    if fastest and _LEAST_SAVING * fastest.cost < pairs * (math.prod(grid.shape) + 5 * time.bins):
        return fastest
    return Backprojection(scan, time, grid, band, gain=gain)
