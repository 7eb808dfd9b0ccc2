"""A Fourier transform across the lines of planes, sixteen transforms at a time.

With one transform a lane, no butterfly shuffles, and zero padding and cropping cost no
memory: they happen while a block moves through the cache.
"""

import functools
import itertools

import numpy as np

from relaywall.kernels.lanes import LANES, fill, load, store
from relaywall.kernels.planes import PLANES, Complex, minus, plus, read, scaled, times, write
from relaywall.kernels.runtime import inline, kernel, workspace

_SINE_OF_THIRD = 0.75**0.5


def fast_size(least: int) -> int:
    """The smallest length of the form 2^a, 3 * 2^a or 9 * 2^a from `least` up.

    >>> [fast_size(n) for n in (102, 128, 446)]
    [128, 128, 512]
    """
    powers = [2**exponent for exponent in range(1, least.bit_length() + 2)]
    return min(
        n for odd, power in itertools.product((1, 3, 9), powers) if (n := odd * power) >= least
    )


@functools.lru_cache(maxsize=64)
def _plan(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The radices, the twiddle factors, and where the passes leave each frequency."""
    radices, rest = [], size
    for radix in (3, 4, 2):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    if rest != 1:
        raise ValueError(f"{size} is not a fast size")
    places = np.arange(size).reshape(radices).T.ravel()
    twiddles = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    return np.array(radices), twiddles, places


class Transform:
    """An unnormalised transform of one length, with the work space of one thread.

    The source's lines are the inputs from `first_input` on, and the rest are zero.
    The target's lines get the outputs from `first_output` on. Both may be one array.
    """

    def __init__(self, size: int) -> None:
        self._radices, self._twiddles, self._places = _plan(size)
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
        places = self._places[first_output : first_output + len(target)]
        plan = self._radices, self._twiddles, places, self._block
        _transform(source, target, *plan, first_input, int(inverse))


@inline
def _twist(value: Complex, twiddle: np.complex64) -> Complex:
    return times(value, (twiddle.real, twiddle.imag))


@inline
def _across(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    """a - ib and a + ib."""
    return (a[0] + b[1], a[1] - b[0]), (a[0] - b[1], a[1] + b[0])


@inline
def _passes(block: np.ndarray, radices: np.ndarray, twiddles: np.ndarray) -> None:
    size = span = len(block)
    for radix in radices:
        gap, stride = span // radix, size // span
        for start in range(0, size, span):
            for j in range(gap):
                i, k = start + j, j * stride
                a, b = read(block, i, 0), read(block, i + gap, 0)
                if radix == 4:
                    c, d = read(block, i + 2 * gap, 0), read(block, i + 3 * gap, 0)
                    even, odd = plus(a, c), plus(b, d)
                    b, d = _across(minus(a, c), minus(b, d))
                    write(block, i, 0, plus(even, odd))
                    write(block, i + gap, 0, _twist(b, twiddles[k]))
                    write(block, i + 2 * gap, 0, _twist(minus(even, odd), twiddles[2 * k]))
                    write(block, i + 3 * gap, 0, _twist(d, twiddles[3 * k]))
                elif radix == 3:
                    c = read(block, i + 2 * gap, 0)
                    both = plus(b, c)
                    b, c = _across(minus(a, scaled(both, 0.5)), scaled(minus(b, c), _SINE_OF_THIRD))
                    write(block, i, 0, plus(a, both))
                    write(block, i + gap, 0, _twist(b, twiddles[k]))
                    write(block, i + 2 * gap, 0, _twist(c, twiddles[2 * k]))
                else:  # only ever the last pass, whose twiddles are 1
                    write(block, i, 0, plus(a, b))
                    write(block, i + gap, 0, minus(a, b))
        span = gap


@kernel(f"{PLANES}, {PLANES}, i8[::1], c8[::1], i8[::1], f4[:, :, ::1], i8, i8")
def _transform(
    source: np.ndarray,
    target: np.ndarray,
    radices: np.ndarray,
    twiddles: np.ndarray,
    places: np.ndarray,
    block: np.ndarray,
    first: int,
    swap: int,
) -> None:
    # Swapping the real and imaginary parts on the way in and out gives the inverse.
    for lanes in range(0, min(source.shape[2], target.shape[2]), LANES):
        for line in range(len(block)):
            inside = first <= line < first + len(source)
            real, imaginary = read(source, line - first, lanes) if inside else (fill(0), fill(0))
            store(block, (line, swap, 0), real)
            store(block, (line, 1 - swap, 0), imaginary)
        _passes(block, radices, twiddles)
        for line in range(len(places)):
            place = places[line]
            value = load(block, (place, swap, 0)), load(block, (place, 1 - swap, 0))
            write(target, line, lanes, value)
