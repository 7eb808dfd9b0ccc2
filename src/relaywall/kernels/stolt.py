"""Stolt's change of variable on planes of (row frequency, 2, time frequency)."""

import numpy as np

from relaywall.kernels.lanes import LANES, floor, is_less, lane, larger, load, permute, root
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


@kernel(f"{PLANES}, f4[::1], i8")
def demigrate(planes: np.ndarray, lateral: np.ndarray, count: int) -> None:
    """The adjoint of `migrate`, in place: from the top down, writes land on finished bins."""
    for line in range(len(planes)):
        for kz in range(count - 1, -1, -1):
            frequency = np.sqrt(np.float32(kz * kz) + lateral[line])
            whole = int(frequency)
            for part in range(2):
                value = planes[line, part, kz] * kz / max(frequency, 1)
                planes[line, part, kz] = 0
                if frequency < count - 1:
                    planes[line, part, whole] += value * (whole + 1 - frequency)
                    planes[line, part, whole + 1] += value * (frequency - whole)
