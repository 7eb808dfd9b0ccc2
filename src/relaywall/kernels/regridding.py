"""Adding histograms to the cells of a lattice, with taps along its rows, its columns and time.

`places` is (pair, axis): the first tap's row, column and bin. `weights` is (pair, axis, tap), and
`counts` the taps in use along each axis. Lines are padded to whole lanes.
"""

import numpy as np

from relaywall.kernels.lanes import LANES, fill, load, store
from relaywall.kernels.runtime import kernel

_SIGNATURE = "f4[:, ::1], f4[:, :, ::1], i8[::1], i4[:, ::1], f4[:, :, ::1], i8[::1], f4[:, ::1]"


@kernel(_SIGNATURE)
def spread(
    rows: np.ndarray,
    cells: np.ndarray,
    pairs: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    counts: np.ndarray,
    lines: np.ndarray,
) -> None:
    """Add those `pairs` of the rows to the (row, column, bin) cells.

    `lines` is two lines of zeros, three times as long as a cell's.
    """
    bins, length = rows.shape[1], cells.shape[2]
    whole = bins - bins % LANES
    for pair in pairs:
        for at in range(0, whole, LANES):
            store(lines, (0, length + at), load(rows, (pair, at)))
        for at in range(whole, bins):
            lines[0, length + at] = rows[pair, at]
        for at in range(0, length, LANES):
            total = fill(0)
            for tap in range(counts[2]):
                total += (
                    load(lines, (0, length + at - places[pair, 2] - tap)) * weights[pair, 2, tap]
                )
            store(lines, (1, at), total)
        for i in range(counts[0]):
            for j in range(counts[1]):
                row, column = places[pair, 0] + i, places[pair, 1] + j
                weight = weights[pair, 0, i] * weights[pair, 1, j]
                for at in range(0, length, LANES):
                    cell = row, column, at
                    store(cells, cell, load(cells, cell) + load(lines, (1, at)) * weight)
