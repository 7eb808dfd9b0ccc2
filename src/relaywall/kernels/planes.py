"""Complex lanes, and the moves that all lattice solvers make on planes.

Planes are float32 (line, 2, lane): the real and the imaginary part of each line, with
the last axis padded to whole blocks. A complex value is a (real, imaginary) pair of lanes.
"""

import math
from typing import Any

import numpy as np

from relaywall.kernels.lanes import (
    LANES,
    fill,
    floor,
    larger,
    load,
    root,
    store,
    zip_high,
    zip_low,
)
from relaywall.kernels.runtime import inline, kernel

Complex = tuple[Any, Any]
PLANES = "f4[:, :, :]"


@inline
def read(planes: np.ndarray, line: int, block: int) -> Complex:
    return load(planes, (line, 0, block)), load(planes, (line, 1, block))


@inline
def write(planes: np.ndarray, line: int, block: int, value: Complex) -> None:
    store(planes, (line, 0, block), value[0])
    store(planes, (line, 1, block), value[1])


@inline
def plus(a: Complex, b: Complex) -> Complex:
    return a[0] + b[0], a[1] + b[1]


@inline
def minus(a: Complex, b: Complex) -> Complex:
    return a[0] - b[0], a[1] - b[1]


@inline
def times(a: Complex, b: Complex) -> Complex:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def scaled(a: Complex, factor: Any) -> Complex:
    return a[0] * factor, a[1] * factor


@inline
def turn(cycles: Any) -> Complex:
    """exp(2 pi i cycles) to 1e-6: a series for the half angle, squared."""
    half = (cycles - floor(cycles + 0.5)) * math.pi
    s = half * half
    sine = 1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * (1 / 39916800)))
    sine = half * (1 + s * (-1 / 6 + s * sine))
    cosine = -1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600)))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * cosine))
    return cosine * cosine - sine * sine, 2 * sine * cosine


@inline
def _transpose_four(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    e, f, g, h = zip_low(a, c), zip_high(a, c), zip_low(b, d), zip_high(b, d)
    return zip_low(e, g), zip_high(e, g), zip_low(f, h), zip_high(f, h)


@kernel(f"{PLANES}, {PLANES}, f4[:, ::1]")
def transpose(source: np.ndarray, target: np.ndarray, tile: np.ndarray) -> None:
    """target[j, part, i] = source[i, part, j], over the whole blocks that both hold."""
    for part in range(source.shape[1]):
        for i in range(0, min(source.shape[0], target.shape[2]), LANES):
            for j in range(0, min(source.shape[2], target.shape[0]), LANES):
                # Four perfect shuffles transpose a 16 x 16 tile; each loop makes two.
                for k in range(4):
                    rows = _transpose_four(
                        load(source, (i + k, part, j)),
                        load(source, (i + k + 4, part, j)),
                        load(source, (i + k + 8, part, j)),
                        load(source, (i + k + 12, part, j)),
                    )
                    for m in range(4):
                        store(tile, (4 * k + m, 0), rows[m])
                for k in range(4):
                    rows = _transpose_four(
                        load(tile, (k, 0)),
                        load(tile, (k + 4, 0)),
                        load(tile, (k + 8, 0)),
                        load(tile, (k + 12, 0)),
                    )
                    for m in range(4):
                        store(target, (j + 4 * k + m, part, i), rows[m])


@kernel(f"{PLANES}, {PLANES}, i4[::1], i4[::1], f4[::1], b1")
def mix(
    source: np.ndarray,
    target: np.ndarray,
    starts: np.ndarray,
    lines: np.ndarray,
    weights: np.ndarray,
    take_root: bool,
) -> None:
    """Multiply the lines, or the roots of their positive parts, by a CSR matrix."""
    for line in range(len(starts) - 1):
        for part in range(source.shape[1]):
            for block in range(0, source.shape[2], LANES):
                total = fill(0)
                for entry in range(starts[line], starts[line + 1]):
                    value = load(source, (lines[entry], part, block))
                    total += (root(larger(value, 0)) if take_root else value) * weights[entry]
                store(target, (line, part, block), total)


@kernel(f"{PLANES}, {PLANES}, b1")
def multiply(planes: np.ndarray, factors: np.ndarray, conjugate: bool) -> None:
    """Multiply a full spectrum's lines by factors given for frequencies from zero up."""
    sign = -1 if conjugate else 1
    for line in range(len(planes)):
        for block in range(0, factors.shape[2], LANES):
            real, imaginary = read(factors, min(line, len(planes) - line), block)
            write(planes, line, block, times(read(planes, line, block), (real, imaginary * sign)))


@kernel(f"{PLANES}, b1")
def rectify(planes: np.ndarray, squared: bool) -> None:
    """Replace the real part by the magnitude or its square."""
    for line in range(len(planes)):
        for block in range(0, planes.shape[2], LANES):
            real, imaginary = read(planes, line, block)
            power = real * real + imaginary * imaginary
            store(planes, (line, 0, block), power if squared else root(power))
