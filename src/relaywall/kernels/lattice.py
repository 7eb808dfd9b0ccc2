"""The three passes that f-k, LCT and the lattice phasor share, a cached slab at a time.

Only the spectrum over (row, column frequency, line coefficient) is ever held whole: a
quarter of the padded cube.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from relaywall.kernels.fourier import Transform
from relaywall.kernels.lanes import LANES, padded
from relaywall.kernels.planes import mix, rectify, transpose
from relaywall.kernels.runtime import borrowed, share_out, workspace

Finish = Literal["complex", "real", "magnitude", "power"]
LineStep = Callable[[np.ndarray, int], None]


@dataclass(frozen=True, eq=False)
class LineBasis:
    """How samples along time or depth become coefficients.

    `mixing` (cell, sample) weights and resamples them. With a `size`, the cells are then
    padded to that length and transformed, and `count` frequencies from `first` on are kept.
    """

    mixing: csr_array
    count: int
    size: int | None = None
    first: int = 0

    @property
    def samples(self) -> int:
        return self.mixing.shape[1]


def spectrum_shape(rows: int, padded_columns: int, *bases: LineBasis) -> tuple[int, int, int, int]:
    """The one large work array. Its spare block keeps strides off powers of two."""
    return rows, padded_columns, 2, padded(max(basis.count for basis in bases)) + LANES


def _entries(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype("i4"), matrix.indices.astype("i4"), matrix.data.astype("f4")


class _Rows:
    """One thread's way between a row of samples, (sample, 2, column), and its spectrum."""

    def __init__(self, basis: LineBasis, columns: int, padded_columns: int) -> None:
        self.basis, self.columns = basis, columns
        self.along = Transform(basis.size) if basis.size else None
        self.across = Transform(padded_columns)
        self.tile = workspace(LANES, LANES)
        width, count = padded(columns), padded(basis.count)
        self.samples = workspace(padded(basis.samples), 2, width + LANES)[..., :width]
        self.cells = workspace(max(basis.mixing.shape[0], count), 2, width + LANES)[..., :width]
        self.lines = workspace(width, 2, max(count, padded(basis.samples)) + LANES)

    def analyse(self, spectrum: np.ndarray, parts: int) -> None:
        """From `cells`, of which the first `parts` parts are set, to a row of the spectrum."""
        basis, cells = self.basis, self.cells
        cells[:, parts:] = 0
        if self.along:
            used = cells[: basis.mixing.shape[0]]
            self.along(used, cells[: basis.count], first_output=basis.first)
        cells[basis.count : padded(basis.count)] = 0
        lines = self.lines[..., : padded(basis.count)]
        transpose(cells, lines, self.tile)
        self.across(lines[: self.columns], spectrum)

    def synthesise(self, spectrum: np.ndarray) -> None:
        """From a row of the spectrum to `cells`."""
        basis, cells = self.basis, self.cells
        lines = self.lines[..., : padded(basis.count)]
        self.across(spectrum, lines[: self.columns], inverse=True)
        transpose(lines, cells, self.tile)
        if self.along:
            used = cells[: basis.mixing.shape[0]]
            self.along(cells[: basis.count], used, inverse=True, first_input=basis.first)


def filter_lattice(
    source: np.ndarray,
    target: np.ndarray,
    bases: tuple[LineBasis, LineBasis],
    padded_shape: tuple[int, int],
    make_step: Callable[[], LineStep],
    dark: np.ndarray,
    finish: Finish,
    take_root: bool = False,
) -> None:
    """Transform `source`, apply a step to each column frequency's slab, and transform back.

    Both arrays are (row, sample, column) views of any strides. A slab is (row frequency, 2,
    coefficient), changed in place; it is zero in the `dark` columns. No transform is normalised.
    """
    rows, _, columns = source.shape
    shape = spectrum_shape(rows, padded_shape[1], *bases)
    into, out_of = _entries(bases[0].mixing), _entries(bases[1].mixing.T.tocsr())
    parts_in = 2 if np.iscomplexobj(source) else 1
    parts_out = 1 if finish == "real" else 2

    def analyse(items: Iterator[int]) -> None:
        work = _Rows(bases[0], columns, padded_shape[1])
        for row in items:
            _load(source[row], work)
            mix(work.samples[:, :parts_in], work.cells, *into, take_root)
            work.analyse(spectrum[row], parts_in)

    def step_through(items: Iterator[int]) -> None:
        down, step = Transform(padded_shape[0]), make_step()
        slab = workspace(padded(padded_shape[0]), 2, spectrum.shape[-1])[: padded_shape[0]]
        for column in items:
            if dark[column]:
                spectrum[:, column, :, : padded(bases[1].count)] = 0
                continue
            down(spectrum[:, column, :, : padded(bases[0].count)], slab)
            step(slab, column)
            down(slab[..., : padded(bases[1].count)], spectrum[:, column], inverse=True)

    def synthesise(items: Iterator[int]) -> None:
        work = _Rows(bases[1], columns, padded_shape[1])
        samples = work.samples[: bases[1].samples]
        for row in items:
            work.synthesise(spectrum[row])
            mix(work.cells[:, :parts_out], samples, *out_of, False)
            if finish in ("magnitude", "power"):
                rectify(samples, finish == "power")
            target[row].real = samples[:, 0, :columns]
            if finish == "complex":
                target[row].imag = samples[:, 1, :columns]

    with borrowed(*shape) as spectrum:
        share_out(analyse, rows, "Transforming", spectrum.size)
        share_out(step_through, padded_shape[1], "Filtering", spectrum.size)
        share_out(synthesise, rows, "Transforming back", spectrum.size)


def _load(row: np.ndarray, work: _Rows) -> None:
    samples, columns = row.shape
    if np.iscomplexobj(row):
        work.samples[:samples, 0, :columns] = row.real
        work.samples[:samples, 1, :columns] = row.imag
    else:
        # Histograms lie time last, and the kernel transposes faster than a strided copy does.
        work.lines[:columns, 0, :samples] = row.T
        transpose(work.lines[:, :1], work.samples, work.tile)
