"""The phasor field of a scan whose points lie on the lattice of the pixels, or of any other."""

import numpy as np
import torch
from torch import Tensor

from relaywall.core.grid import Grid
from relaywall.core.lattice import Lattice
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.operators.band import Band
from relaywall.operators.plane_waves import ConfocalWaves
from relaywall.operators.scan_waves import ScanWaves

_OFF_THE_LATTICE = 0.02  # pitches
_LEAST_FILLED = 0.1  # of the lattice's points; for fewer, backprojection is as quick


def pixel_waves(
    rows: Tensor, scan: Scan, time: TimeAxis, grid: Grid, band: Band
) -> tuple[Tensor, bool]:
    """The complex (z, y, x) field, and whether it has rays too steep for the pixels' pitch.

    A coarser or a smaller confocal lattice is that of the pixels, with darkness at its other
    points. So finer pixels and a wider frame cost only an FFT.
    """
    is_own = bool(scan.lattice and scan.lattice.lies_at(grid.x, grid.y))
    places = (scan.pairs[0][:, 1::-1] - (grid.y[0], grid.x[0])) / np.negative(grid.pitches)
    cells = np.rint(places).astype(int)
    first = np.minimum(cells.min(0), 0)
    shape = np.maximum(cells.max(0) + 1, grid.shape[1:]) - first
    is_on_it = np.abs(places - cells).max() < _OFF_THE_LATTICE and not scan.bounds[:, 2].any()
    if is_own or not (scan.is_confocal and is_on_it and len(cells) >= _LEAST_FILLED * shape.prod()):
        return ScanWaves(scan, time, grid, band)(rows), not is_own
    y, x = (
        axis[0] - pitch * (start + np.arange(count))
        for axis, pitch, start, count in zip(
            (grid.y, grid.x), grid.pitches, first, shape, strict=True
        )
    )
    lattice = Lattice(x, y, np.arange(shape.prod()).reshape(shape), None)
    order = torch.from_numpy(lattice.order[*(cells - first).T]).to(rows.device)
    filled = rows.new_zeros(int(shape.prod()), time.bins).index_add_(0, order, rows)
    field = ConfocalWaves(lattice, time, grid.z, band)(filled.view(*shape, -1))
    top, left = -first
    return field[:, top : top + len(grid.y), left : left + len(grid.x)], False
