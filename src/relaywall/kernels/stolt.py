"""Stolt's change of variable on planes of (row frequency, 2, time frequency)."""

import numpy as np

from relaywall.kernels.lanes import (
    LANES,
    fill,
    floor,
    is_less,
    lane,
    larger,
    load,
    permute,
    root,
    store,
)
from relaywall.kernels.planes import PLANES, Complex, plus, read, scaled, write
from relaywall.kernels.runtime import inline, kernel


@inline
def _pick(planes: np.ndarray, line: int, first: int, places: object) -> Complex:
    real, imaginary = read(planes, line, first)
    return permute(real, places), permute(imaginary, places)


@kernel(f"{PLANES}, f4[::1], f4[::1], i8")
def migrate(planes: np.ndarray, lateral: np.ndarray, ramp: np.ndarray, count: int) -> None:
    """In place, read each line at sqrt(kz^2 + lateral) and weight it by the Jacobian.

    Frequencies are in bins, `ramp` counts them, and the lines need a block of slack past
    `count`. Reads run ahead of writes, and a block's reads span no more than a block.
    """
    for line in range(len(planes)):
        for block in range(0, count, LANES):
            kz = load(ramp, (block,))
            frequency = root(kz * kz + lateral[line])
            whole = floor(frequency)
            first = min(int(lane(whole, 0)), count - 1)
            weight = is_less(frequency, count - 1) * kz / larger(frequency, 1)
            upper = weight * (frequency - whole)
            below = scaled(_pick(planes, line, first, whole - first), weight - upper)
            above = scaled(_pick(planes, line, first + 1, whole - first), upper)
            write(planes, line, block, plus(below, above))


@kernel(f"{PLANES}, f4[::1], f4[::1], f4[:, ::1], i8")
def demigrate(
    planes: np.ndarray, lateral: np.ndarray, ramp: np.ndarray, work: np.ndarray, count: int
) -> None:
    """The adjoint of `migrate`, in place. `work` has five lines as long as `ramp`."""
    for line in range(len(planes)):
        for block in range(0, count, LANES):
            kz = load(ramp, (block,))
            frequency = root(kz * kz + lateral[line])
            whole = floor(frequency)
            weight = is_less(frequency, count - 1) * kz / larger(frequency, 1)
            upper = weight * (frequency - whole)
            real, imaginary = read(planes, line, block)
            store(work, (0, block), whole)
            store(work, (1, block), real * (weight - upper))
            store(work, (2, block), imaginary * (weight - upper))
            store(work, (3, block), real * upper)
            store(work, (4, block), imaginary * upper)
            write(planes, line, block, (fill(0), fill(0)))
        # Frequency grows by a bin at most, so two running sums are all that is open.
        at, low, high = int(work[0, 0]), np.complex64(0), np.complex64(0)
        for index in range(count):
            if work[0, index] >= count - 1:
                break
            if int(work[0, index]) > at:
                at, low, high = int(work[0, index]), high, np.complex64(0)
            low += np.complex64(complex(work[1, index], work[2, index]))
            high += np.complex64(complex(work[3, index], work[4, index]))
            first, second = np.uint64(at), np.uint64(at + 1)
            planes[line, 0, first], planes[line, 1, first] = low.real, low.imag
            planes[line, 0, second], planes[line, 1, second] = high.real, high.imag
