"""3 x 3 x 3 convolution of a few channels, with the lanes along space.

Libraries put channels in the lanes, which leaves most of them idle here. A volume is flat, with
a border of zeros, so that each tap is one offset. Output channels come in groups of four.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from relaywall.kernels.lanes import LANES, fill, load, store
from relaywall.kernels.runtime import inline, kernel, share_out, workspace

GROUP = 4
BLOCK = 4 * LANES
_CHUNK = 32 * BLOCK
_CHUNKS_A_TASK = 32
Four = tuple[Any, Any, Any, Any]


def convolve(source: np.ndarray, weights: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """out[o, i] = the sum of weights[c, tap, o] * source[c, i + offsets[tap]]."""
    step, count = _CHUNK * _CHUNKS_A_TASK, out.shape[1]

    def work(items: Iterator[int]) -> None:
        for item in items:
            _convolve(source, weights, offsets, out, item * step, min(count, (item + 1) * step))

    share_out(work, -(-count // step))


def correlate(source: np.ndarray, gradient: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The gradient of `convolve` for its weights, summed in an order that threads cannot change."""
    step, count = _CHUNK * _CHUNKS_A_TASK, gradient.shape[1]
    sums = workspace(-(-count // step), len(source), len(offsets), len(gradient), LANES)

    def work(items: Iterator[int]) -> None:
        for item in items:
            stop = min(count, (item + 1) * step)
            _correlate(source, gradient, offsets, sums[item], item * step, stop)

    share_out(work, len(sums))
    return sums.sum((0, -1))


@inline
def _added(sums: Four, values: Four, factor: Any) -> Four:
    return (
        sums[0] + values[0] * factor,
        sums[1] + values[1] * factor,
        sums[2] + values[2] * factor,
        sums[3] + values[3] * factor,
    )


@inline
def _store_block(out: np.ndarray, channel: int, at: int, values: Four) -> None:
    for part in range(4):
        store(out, (channel, at + part * LANES), values[part])


@inline
def _store_sums(sums: np.ndarray, channel: int, tap: int, first: int, values: Four) -> None:
    for part in range(GROUP):
        place = channel, tap, first + part, 0
        store(sums, place, load(sums, place) + values[part])


@kernel("f4[:, ::1], f4[:, :, ::1], i8[::1], f4[:, ::1], i8, i8")
def _convolve(
    source: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    zero = fill(0)
    for at in range(start, stop, BLOCK):
        for first in range(0, out.shape[0], GROUP):
            a = b = c = d = zero, zero, zero, zero
            for channel in range(source.shape[0]):
                for tap in range(len(offsets)):
                    place = at + offsets[tap]
                    values = (
                        load(source, (channel, place)),
                        load(source, (channel, place + LANES)),
                        load(source, (channel, place + 2 * LANES)),
                        load(source, (channel, place + 3 * LANES)),
                    )
                    a = _added(a, values, fill(weights[channel, tap, first]))
                    b = _added(b, values, fill(weights[channel, tap, first + 1]))
                    c = _added(c, values, fill(weights[channel, tap, first + 2]))
                    d = _added(d, values, fill(weights[channel, tap, first + 3]))
            _store_block(out, first, at, a)
            _store_block(out, first + 1, at, b)
            _store_block(out, first + 2, at, c)
            _store_block(out, first + 3, at, d)


@kernel("f4[:, ::1], f4[:, ::1], i8[::1], f4[:, :, :, ::1], i8, i8")
def _correlate(
    source: np.ndarray,
    gradient: np.ndarray,
    offsets: np.ndarray,
    sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    zero = fill(0)
    for chunk in range(start, stop, _CHUNK):
        for first in range(0, gradient.shape[0], GROUP):
            for channel in range(source.shape[0]):
                for tap in range(0, len(offsets), 3):
                    a = b = c = zero, zero, zero, zero
                    offset = offsets[tap]
                    for at in range(chunk, min(stop, chunk + _CHUNK), LANES):
                        values = (
                            load(gradient, (first, at)),
                            load(gradient, (first + 1, at)),
                            load(gradient, (first + 2, at)),
                            load(gradient, (first + 3, at)),
                        )
                        a = _added(a, values, load(source, (channel, at + offset)))
                        b = _added(b, values, load(source, (channel, at + offset + 1)))
                        c = _added(c, values, load(source, (channel, at + offset + 2)))
                    _store_sums(sums, channel, tap, first, a)
                    _store_sums(sums, channel, tap + 1, first, b)
                    _store_sums(sums, channel, tap + 2, first, c)
