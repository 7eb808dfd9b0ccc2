"""The light-cone transform (O'Toole, Lindell and Wetzstein, 2018)."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from relaywall.core.memory import SMALLER_JOB, require_memory
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels.fourier import Transform, fast_size
from relaywall.kernels.lanes import padded
from relaywall.kernels.lattice import LineBasis, LineStep
from relaywall.kernels.planes import multiply
from relaywall.kernels.runtime import share_out, workspace
from relaywall.operators.lattice import LatticeOperator, padded_wall


class LightCone(LatticeOperator):
    """Confocal histograms, (row, column, time), to real albedo.

    Over squared distance a confocal capture is a convolution with a cone, H, scaled to unit
    norm; this applies conj(H) / (|H|^2 + 1 / snr), or with no `snr` conj(H) alone. The other
    arguments are `Migration`'s.

    With `facing`, an axis and a depth d, it gives that component of albedo times normal (Young et
    al., 2020). The cones H_x and H_y are H times the offset along the wall over d, H_z is H, and
    the filter is conj(H_axis) / (|H_x|^2 + |H_y|^2 + |H_z|^2 + 1 / snr). The last component is
    towards the wall, and times z / d.
    """

    is_complex = False

    def __init__(
        self,
        shape: tuple[int, int],
        pitch: tuple[float, float],
        time: TimeAxis,
        *,
        snr: float | None,
        gain: np.ndarray | float = 1.0,
        slices: slice = slice(None),
        facing: tuple[int, float] | None = None,
    ) -> None:
        edges = np.maximum(time.start_length + np.arange(time.bins + 1) * time.bin_length, 0) / 2
        squares = np.linspace(edges[0] ** 2, edges[-1] ** 2, time.bins + 1)
        resample = _overlaps(np.sqrt(squares), edges) / (time.bin_length / 2)
        size = fast_size(2 * time.bins)
        weighted = resample @ diags_array(gain * np.ones(time.bins))
        count = size // 2 + 1
        bases = (
            LineBasis(weighted.tocsr(), count, size),
            LineBasis(resample[:, slices], count, size),
        )
        super().__init__(*shape, *bases)
        self._axis, depth = facing or (2, None)
        cell = float(squares[1] - squares[0])
        self._filter_table = _wiener(shape, pitch, time.bins, cell, snr, depth)[
            self._axis if facing else 0
        ]
        # A cone that is odd along an axis has the other sign at that axis's negative frequencies.
        self._signs = np.ones(self.padded_shape, np.float32)
        if self._axis < 2:
            along = np.moveaxis(self._signs, 1 - self._axis, 0)
            along[len(along) // 2 + 1 :] = -1
        self._on_device: Tensor | None = None

    def _map_lines(self, lines: Tensor, columns: slice, adjoint: bool) -> Tensor:
        if self._on_device is None or self._on_device.device != lines.device:
            self._on_device = torch.from_numpy(self._filter_table).to(lines.device)
        ky, kx = (torch.from_numpy(_folded(size)).to(lines.device) for size in self.padded_shape)
        table = self._on_device[kx[columns], ky[:, None], :, : self._time.count]
        signs = torch.from_numpy(self._signs[:, columns, None]).to(table)
        return (
            lines * signs * torch.complex(table[:, :, 0], table[:, :, 1] * (-1 if adjoint else 1))
        )

    def _make_step(self, adjoint: bool) -> LineStep:
        kx = _folded(self.padded_shape[1])
        half = self.padded_shape[0] // 2 + 1

        def step(slab: np.ndarray, column: int) -> None:
            multiply(slab, self._filter_table[kx[column]], adjoint)
            if self._axis == 1 or self._signs[0, column] < 0:
                negative = slab[half * self._axis :]
                np.negative(negative, negative)

        return step


def _folded(size: int) -> np.ndarray:
    """How far from zero each entry of a transform lies."""
    return np.minimum(np.arange(size), size - np.arange(size))


def _overlaps(cells: np.ndarray, bins: np.ndarray) -> csr_array:
    """The length that each cell shares with each bin, from the edges of both."""
    cuts = np.union1d(cells, bins)
    middles = (cuts[1:] + cuts[:-1]) / 2
    shape = len(cells) - 1, len(bins) - 1
    places = [np.searchsorted(edges[1:-1], middles) for edges in (cells, bins)]
    return csr_array((np.diff(cuts), tuple(places)), shape)


@functools.lru_cache(maxsize=1)
def _wiener(
    shape: tuple[int, int],
    pitch: tuple[float, float],
    cells: int,
    cell: float,
    snr: float | None,
    depth: float | None,
) -> np.ndarray:
    """The filters as (cone, column frequency, row frequency, 2, frequency): three with a `depth`.

    A cone is even or odd on the wall, so one quadrant holds it all. Negative frequencies are
    conjugates, so the rest count twice and the real part is taken.
    """
    (height, width), size = padded_wall(*shape), fast_size(2 * cells)
    count = size // 2 + 1
    table_shape = 3 if depth else 1, width // 2 + 1, height // 2 + 1, 2, padded(count)
    require_memory(4 * np.prod(table_shape, dtype=float), "The light-cone filter", SMALLER_JOB)
    y, x = _folded(height) * pitch[0], _folded(width) * pitch[1]
    delays = np.minimum(np.rint((y[:, None] ** 2 + x**2) / cell), cells).astype(int)
    circle = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    turns = circle[np.outer(np.arange(cells), np.arange(count)) % size]
    turns /= np.float32(np.count_nonzero(delays < cells) ** 0.5)
    spectra = workspace(cells + 1, 2, padded(count))
    spectra[:cells, 0, :count], spectra[:cells, 1, :count] = turns.real, turns.imag
    weights = np.full((2, padded(count)), 2 / (size * height * width), np.float32)
    weights[:, [0, count - 1]] /= 2
    weights[1] *= -1
    table = workspace(*table_shape)

    # x and y fall as the index rises, and the wall point halfway round belongs to neither side.
    down, across = (-np.sign(size / 2 - np.arange(size)).astype("f4") for size in (height, width))
    up, left = (
        (signs * offsets / (depth or 1)).astype("f4") for signs, offsets in ((down, y), (across, x))
    )

    def along_rows(items: Iterator[int]) -> None:
        transform = Transform(width)
        for row in items:
            transform(cone := spectra[delays[row]], table[-1, :, row])
            if depth:
                transform(cone * left[:, None, None], table[0, :, row])

    def along_columns(items: Iterator[int]) -> None:
        transform = Transform(height)
        for column in items:
            slabs = table[:, column]
            whole = slabs[-1][_folded(height)]
            if depth:
                transform(slabs[0][_folded(height)], slabs[0])
                transform(whole * up[:, None, None], slabs[1])
            transform(whole, slabs[-1])
            power = (slabs[:, :, :1] ** 2 + slabs[:, :, 1:] ** 2).sum(0)
            slabs *= weights / (power + np.float32(1 / snr) if snr else 1)

    share_out(along_rows, height // 2 + 1)
    share_out(along_columns, width // 2 + 1)
    return table
