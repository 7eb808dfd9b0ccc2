"""A Fourier transform across the lines of planes, sixteen transforms at a time.

With one transform a lane, no butterfly shuffles, and zero padding and cropping cost no
memory: they happen while a block moves through the cache.
"""

import functools
from typing import Any

import numpy as np

from relaywall.kernels.lanes import LANES, fill, load, prefetch, store
from relaywall.kernels.planes import PLANES, Complex, minus, plus, read, scaled, times, write
from relaywall.kernels.runtime import inline, kernel, workspace

_SINE_OF_THIRD = 0.75**0.5


def fast_size(least: int) -> int:
    """The smallest length from `least` up that is 1, 3 or 9 times a power of two, from 16 on.

    >>> [fast_size(n) for n in (5, 102, 130, 446)]
    [16, 128, 144, 512]
    """
    return min(odd * max(16, 1 << (-(-least // odd) - 1).bit_length()) for odd in (1, 3, 9))


@functools.lru_cache(maxsize=64)
def _plan(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The radices, the twiddle factors, and which frequency the passes leave at each place."""
    if size != fast_size(size):
        raise ValueError(f"{size} is not a fast size")
    radices, rest = [4], size // 16
    for radix in (4, 3, 2):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    radices.append(4)
    frequencies = np.arange(size).reshape(radices[::-1]).T.ravel()
    twiddles = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    return np.array(radices), twiddles, frequencies


class Transform:
    """An unnormalised transform of one length, with the work space of one thread.

    The source's lines are the inputs from `first_input` on, and the rest are zero.
    The target's lines get the outputs from `first_output` on. Both may be one array.
    """

    def __init__(self, size: int) -> None:
        self._plan = _plan(size)
        self._block = workspace(size, 2, LANES)

    def __call__(
        self,
        source: np.ndarray,
        target: np.ndarray,
        *,
        inverse: bool = False,
        first_input: int = 0,
        first_output: int = 0,
    ) -> None:
        _transform(
            source, target, *self._plan, self._block, first_input, first_output, int(inverse)
        )


@inline
def _twist(value: Complex, twiddle: np.complex64) -> Complex:
    return times(value, (twiddle.real, twiddle.imag))


@inline
def _across(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a - ib and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


@inline
def _butterfly(
    radix: int, values: tuple[Complex, Complex, Complex, Complex]
) -> tuple[Complex, Complex, Complex, Complex]:
    a, b, c, d = values
    if radix == 4:
        even, odd = plus(a, c), plus(b, d)
        b, d = _across(minus(a, c), minus(b, d))
        return plus(even, odd), b, minus(even, odd), d
    if radix == 3:
        both = plus(b, c)
        b, c = _across(minus(a, scaled(both, 0.5)), scaled(minus(b, c), _SINE_OF_THIRD))
        return plus(a, both), b, c, d
    return plus(a, b), minus(a, b), c, d


@inline
def _take(source: np.ndarray, line: int, lanes: int, swap: int) -> Complex:
    """Swapping the real and imaginary parts on the way in and out gives the inverse."""
    if not 0 <= line < len(source):
        return fill(0), fill(0)
    return load(source, (line, swap, lanes)), load(source, (line, 1 - swap, lanes))


@inline
def _give(target: np.ndarray, line: int, lanes: int, swap: int, value: Complex) -> None:
    if 0 <= line < len(target):
        store(target, (line, swap, lanes), value[0])
        store(target, (line, 1 - swap, lanes), value[1])


@inline
def _keep(
    block: np.ndarray, i: int, gap: int, radix: int, values: Any, twiddles: np.ndarray, k: int
) -> None:
    write(block, i, 0, values[0])
    write(block, i + gap, 0, _twist(values[1], twiddles[k]))
    if radix > 2:
        write(block, i + 2 * gap, 0, _twist(values[2], twiddles[2 * k]))
    if radix > 3:
        write(block, i + 3 * gap, 0, _twist(values[3], twiddles[3 * k]))


@inline
def _prefetch(planes: np.ndarray, line: int, lanes: int) -> None:
    if line < len(planes):
        for part in range(4):
            prefetch(planes, (line + part // 2, part % 2, lanes))


@inline
def _fetch(block: np.ndarray, i: int, gap: int, radix: int) -> Any:
    third, fourth = i + min(2, radix - 1) * gap, i + (radix - 1) * gap
    return read(block, i, 0), read(block, i + gap, 0), read(block, third, 0), read(block, fourth, 0)


@kernel(f"{PLANES}, {PLANES}, i8[::1], c8[::1], i8[::1], f4[:, :, ::1], i8, i8, i8")
def _transform(
    source: np.ndarray,
    target: np.ndarray,
    radices: np.ndarray,
    twiddles: np.ndarray,
    frequencies: np.ndarray,
    block: np.ndarray,
    first_input: int,
    first_output: int,
    swap: int,
) -> None:
    """Decimation in frequency. The first pass reads the source, and the last writes the target."""
    size = len(block)
    for lanes in range(0, min(source.shape[2], target.shape[2]), LANES):
        span = size // 4
        for i in range(span):
            line = i - first_input
            values = (
                _take(source, line, lanes, swap),
                _take(source, line + span, lanes, swap),
                _take(source, line + 2 * span, lanes, swap),
                _take(source, line + 3 * span, lanes, swap),
            )
            _keep(block, i, span, 4, _butterfly(4, values), twiddles, i)
        line = 0
        for index in range(1, len(radices) - 1):
            radix = radices[index]
            gap, stride = span // radix, size // span
            for start in range(0, size, span):
                for j in range(gap):
                    # Lines lie too far apart for the processor to foresee them.
                    _prefetch(source, line, lanes + LANES)
                    _prefetch(target, line, lanes)
                    line += 2
                    values = _butterfly(radix, _fetch(block, start + j, gap, radix))
                    _keep(block, start + j, gap, radix, values, twiddles, j * stride)
            span = gap
        for i in range(0, size, 4):
            values = _butterfly(4, _fetch(block, i, 1, 4))
            line, step = frequencies[i] - first_output, size // 4
            _give(target, line, lanes, swap, values[0])
            _give(target, line + step, lanes, swap, values[1])
            _give(target, line + 2 * step, lanes, swap, values[2])
            _give(target, line + 3 * step, lanes, swap, values[3])
