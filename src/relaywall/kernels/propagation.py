"""Plane waves carried from the wall into the scene, on planes whose lanes are row frequencies.

`operators/plane_waves.py` has the equations and the torch twin.
"""

from typing import Any

import numpy as np

from relaywall.kernels.fourier import Transform
from relaywall.kernels.lanes import LANES, any_less, fill, is_less, larger, load, root, smaller
from relaywall.kernels.planes import PLANES, Complex, plus, read, scaled, times, turn, write
from relaywall.kernels.runtime import inline, kernel, workspace

LEAST_COSINE_SQUARED = 0.2
Wave = tuple[Complex, Complex, Any]


@inline
def _launch(value: Complex, k: Any, lateral: Any, spread: Any, first: float, step: float) -> Wave:
    """A wave at the first depth, its turn from slice to slice, and how fast it fades."""
    squared = k * k - lateral
    kz = root(larger(squared, 1e-12))
    weight = is_less(0, squared) * (k * k) / larger(squared, LEAST_COSINE_SQUARED * k * k + 1e-12)
    return times(value, scaled(turn(kz * first), weight)), turn(kz * step), 2 * spread / kz


@inline
def _reach(wave: Wave, depth: float) -> Any:
    return smaller(larger(3 - wave[2] * depth, 0), 1)


@inline
def _add(total: Complex, wave: Wave, depth: float) -> tuple[Complex, Wave]:
    total = plus(total, scaled(wave[0], _reach(wave, depth)))
    return total, (times(wave[0], wave[1]), wave[1], wave[2])


@kernel(f"{PLANES}, {PLANES}, f4[::1], f4[::1], f4[::1], f4, f4")
def to_depths(
    spectra: np.ndarray,
    slices: np.ndarray,
    wavenumbers: np.ndarray,
    lateral: np.ndarray,
    spread: np.ndarray,
    first: float,
    step: float,
) -> None:
    """Sum the waves of all frequencies, a multiple of four, at evenly spaced depths."""
    for block in range(0, spectra.shape[2], LANES):
        where = load(lateral, (block,)), load(spread, (block,)), first, step
        for index in range(len(slices)):
            write(slices, index, block, (fill(0), fill(0)))
        for f in range(0, len(wavenumbers), 4):
            top = wavenumbers[f + 3] ** 2
            if not any_less(where[0], top):
                continue
            # Four independent recurrences hide the latency of each.
            a = _launch(read(spectra, f, block), wavenumbers[f], *where)
            b = _launch(read(spectra, f + 1, block), wavenumbers[f + 1], *where)
            c = _launch(read(spectra, f + 2, block), wavenumbers[f + 2], *where)
            d = _launch(read(spectra, f + 3, block), wavenumbers[f + 3], *where)
            for index in range(len(slices)):
                depth = first + np.float32(index) * step
                if not any_less(d[2] * depth, 3):
                    break
                total, a = _add(read(slices, index, block), a, depth)
                total, b = _add(total, b, depth)
                total, c = _add(total, c, depth)
                total, d = _add(total, d, depth)
                write(slices, index, block, total)


@kernel(f"{PLANES}, {PLANES}, f4[::1], f4[::1], f4[::1], f4, f4")
def from_depths(
    slices: np.ndarray,
    spectra: np.ndarray,
    wavenumbers: np.ndarray,
    lateral: np.ndarray,
    spread: np.ndarray,
    first: float,
    step: float,
) -> None:
    """The adjoint of `to_depths`."""
    for block in range(0, spectra.shape[2], LANES):
        backwards = load(lateral, (block,)), load(spread, (block,)), -first, -step
        for f in range(len(wavenumbers)):
            wave = _launch((fill(1), fill(0)), wavenumbers[f], *backwards)
            total = fill(0), fill(0)
            for index in range(len(slices)):
                share = scaled(wave[0], _reach(wave, first + np.float32(index) * step))
                total = plus(total, times(share, read(slices, index, block)))
                wave = times(wave[0], wave[1]), wave[1], wave[2]
            write(spectra, f, block, total)


@kernel(f"{PLANES}, {PLANES}, f4[::1], f4[::1], f4[::1], f4")
def to_depth(
    spectra: np.ndarray,
    arrived: np.ndarray,
    wavenumbers: np.ndarray,
    lateral: np.ndarray,
    spread: np.ndarray,
    depth: float,
) -> None:
    """Carry each frequency apart to one depth. Here the lanes are frequencies."""
    for line in range(len(spectra)):
        where = fill(lateral[line]), fill(spread[line]), depth, depth
        for block in range(0, len(wavenumbers), LANES):
            wave = _launch(read(spectra, line, block), load(wavenumbers, (block,)), *where)
            write(arrived, line, block, scaled(wave[0], _reach(wave, depth)))


@kernel(f"{PLANES}, {PLANES}, f4[::1], f4[::1]")
def delay(fields: np.ndarray, sums: np.ndarray, wavenumbers: np.ndarray, paths: np.ndarray) -> None:
    """Turn each line's frequencies through its path and add them up, lane by lane."""
    for line in range(len(paths)):
        total = fill(0), fill(0)
        for block in range(0, len(wavenumbers), LANES):
            phase = turn(load(wavenumbers, (block,)) * paths[line])
            total = plus(total, times(read(fields, line, block), phase))
        write(sums, line, 0, total)


def focus_on_fixed_point(
    spectra: np.ndarray,
    waves: tuple[np.ndarray, np.ndarray, np.ndarray],
    depth: float,
    paths: np.ndarray,
) -> np.ndarray:
    """One complex slice from (column frequency, row frequency, 2, frequency) spectra.

    `waves` are the wavenumbers, `lateral` and `spread`, and `paths` (row, column) the
    distances from the slice's voxels to the fixed point.
    """
    wavenumbers, lateral, spread = waves
    (width, height, _, count), (rows, columns) = spectra.shape, paths.shape
    down, across = Transform(height), Transform(width)
    slab, halfway = workspace(max(height, width), 2, count), workspace(rows, width + 1, 2, count)
    for column in range(width):
        to_depth(spectra[column], slab, wavenumbers, lateral[column], spread[column], depth)
        down(slab[:height], halfway[:, column], inverse=True)
    sums = workspace(rows, columns, 2, LANES)
    for row in range(rows):
        across(halfway[row, :width], slab[:columns], inverse=True)
        delay(slab, sums[row], wavenumbers, paths[row])
    return sums.sum(-1).view(np.complex64)[..., 0]
