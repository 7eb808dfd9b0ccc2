"""Plane waves carried from the wall into the scene, on planes whose lanes are lateral frequencies.

`operators/rays.py` has the equations and the torch twin.
"""

from typing import Any

import numpy as np

from relaywall.kernels.lanes import (
    LANES,
    any_less,
    fill,
    is_less,
    larger,
    load,
    root,
    smaller,
    store,
)
from relaywall.kernels.planes import PLANES, Complex, plus, read, scaled, times, turn, write
from relaywall.kernels.runtime import inline, kernel

LEAST_COSINE_SQUARED = 0.2
_SIGNATURE = f"{PLANES}, {PLANES}, f4[::1], f4[::1], f4[::1], f4, f4, f4"
_RUN = 96  # slices; the recurrence's rounding grows with the square of their number
Wave = tuple[Complex, Complex, Any]


@inline
def _launch(
    value: Complex, k: Any, lateral: Any, spread: Any, first: float, step: float, lead: float
) -> Wave:
    """A wave at the first depth, its turn from slice to slice, and how fast it fades."""
    squared = k * k - lateral
    kz, travels = root(larger(squared, 1e-12)), is_less(0, squared)
    weight = travels * (k * k) / larger(squared, LEAST_COSINE_SQUARED * k * k + 1e-12)
    rate = kz + lead * k
    return times(value, scaled(turn(rate * first), weight)), turn(rate * step), 2 * spread / kz


@inline
def _reach(fading: Any, depth: float) -> Any:
    return smaller(larger(3 - fading * depth, 0), 1)


@inline
def _sinusoid(wave: Wave, part: int) -> tuple[Any, Any, Any]:
    """One part of a wave at this slice and the next, and twice the cosine of its turn."""
    return wave[0][part], times(wave[0], wave[1])[part], 2 * wave[1][0]


@kernel(_SIGNATURE)
def to_depths(
    spectra: np.ndarray,
    slices: np.ndarray,
    wavenumbers: np.ndarray,
    lateral: np.ndarray,
    spread: np.ndarray,
    first: float,
    step: float,
    lead: float,
) -> None:
    """Sum the waves of all frequencies at evenly spaced depths. Both counts are even.

    A sinusoid obeys u[n + 1] = 2 cos(turn) u[n] - u[n - 1], which is one multiply-add. Two waves,
    one part at a time, are as much as the sixteen registers of AVX2 hold.
    """
    for block in range(0, spectra.shape[2], LANES):
        across, sideways = load(lateral, (block,)), load(spread, (block,))
        for index in range(len(slices)):
            write(slices, index, block, (fill(0), fill(0)))
        for start in range(0, len(slices), _RUN):
            stop, near = min(start + _RUN, len(slices)), first + np.float32(start) * step
            far = first + np.float32(stop) * step
            for f in range(0, len(wavenumbers), 2):
                top = wavenumbers[f + 1] ** 2
                if not any_less(across + sideways * sideways * (near * near / 2.25), top):
                    continue  # evanescent, or faded out already
                where = across, sideways, near, step, lead
                one = _launch(read(spectra, f, block), wavenumbers[f], *where)
                two = _launch(read(spectra, f + 1, block), wavenumbers[f + 1], *where)
                fades = any_less(2, one[2] * far)
                for part in range(2):
                    (a, b, p), (c, d, q) = _sinusoid(one, part), _sinusoid(two, part)
                    for index in range(start, start if fades else stop, 2):
                        here, there = (index, part, block), (index + 1, part, block)
                        store(slices, here, load(slices, here) + (a + c))
                        store(slices, there, load(slices, there) + (b + d))
                        a, c = p * b - a, q * d - c
                        b, d = p * a - b, q * c - d
                    for index in range(start, stop if fades else start):
                        depth, here = first + np.float32(index) * step, (index, part, block)
                        if not any_less(two[2] * depth, 3):
                            break
                        total = load(slices, here) + a * _reach(one[2], depth)
                        store(slices, here, total + c * _reach(two[2], depth))
                        a, b, c, d = b, p * b - a, d, q * d - c


@kernel(_SIGNATURE)
def from_depths(
    slices: np.ndarray,
    spectra: np.ndarray,
    wavenumbers: np.ndarray,
    lateral: np.ndarray,
    spread: np.ndarray,
    first: float,
    step: float,
    lead: float,
) -> None:
    """The adjoint of `to_depths`."""
    for block in range(0, spectra.shape[2], LANES):
        backwards = load(lateral, (block,)), load(spread, (block,)), -first, -step, lead
        for f in range(len(wavenumbers)):
            wave = _launch((fill(1), fill(0)), wavenumbers[f], *backwards)
            total = fill(0), fill(0)
            for index in range(len(slices)):
                share = scaled(wave[0], _reach(wave[2], first + np.float32(index) * step))
                total = plus(total, times(share, read(slices, index, block)))
                wave = times(wave[0], wave[1]), wave[1], wave[2]
            write(spectra, f, block, total)
