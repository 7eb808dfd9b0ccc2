"""The light of oriented patches, and its gradient.

`operators/patches.py` has the equations, the layout of the arrays and the torch twin. Lengths are
in bins, and a histogram has a spare slot before it and two after it, for light that misses it.
"""

from typing import Any

import numpy as np

from relaywall.kernels.lanes import (
    LANES,
    add_two,
    evens,
    fill,
    floor,
    is_less,
    larger,
    load,
    odds,
    root,
    smaller,
    store,
    total,
    zip_high,
    zip_low,
)
from relaywall.kernels.runtime import inline, kernel
from relaywall.kernels.splat import CHUNK, leg_to, wall_end

_SCENE = "f4[:, ::1], f4[::1], f4[:, ::1], f4[:, :, ::1], i4[:, :, ::1], f4[:, :, ::1], f4[::1]"
GRAZING = 1e-4  # a product of cosines, under which the root's slope would be unbounded


@inline
def _lobes(lobes: np.ndarray, out: Any, back: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Their sum, and its slopes by either cosine, by that between the legs and by a log length."""
    first, second = larger(0 - out[4], 0), larger(0 - back[4], 0)
    value, by_first, by_second = lobes[0] * first * second, lobes[0] * second, lobes[0] * first
    by_between = by_length = fill(0)
    lit = is_less(0, first * second)
    if lobes[1]:
        inverse = 1 / (2 + 2 * (out[0] * back[0] + out[1] * back[1] + out[2] * back[2]))
        half = (first + second) * (first + second) * inverse
        narrow = 1 / (1 + half * (lobes[3] - 1))
        shine = lobes[1] * narrow * narrow * lit
        by_half = 2 * shine * narrow * (1 - lobes[3])
        by_either = 2 * by_half * (first + second) * inverse
        value, by_first, by_second = value + shine, by_first + by_either, by_second + by_either
        by_between = -2 * by_half * half * inverse
    if lobes[2]:
        scale = lobes[2] * out[3] * back[3] / root(first * second + GRAZING)
        by_length = scale * first * second
        slope = scale * (1 - 0.5 * first * second / (first * second + GRAZING))
        value += by_length
        by_first, by_second = by_first + slope * second, by_second + slope * first
    return value, by_first * lit, by_second * lit, by_between, by_length


@inline
def _place(path: Any, origin: float, slots: int) -> Any:
    return smaller(larger(path - origin + 0.5, 0), slots - 2)


@kernel(f"{_SCENE}, f4[:, ::1], f4[:, ::1]")
def scatter(
    patches: np.ndarray,
    lobes: np.ndarray,
    seen: np.ndarray,
    ends: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    origins: np.ndarray,
    sums: np.ndarray,
    chunk: np.ndarray,
) -> None:
    """Add to (pair, 2 * slot) `sums` what goes to each slot, and beside it what to the next."""
    count, slots = patches.shape[1], sums.shape[1] // 2
    for pair in range(len(ends)):
        laser = wall_end(ends, corners, shares, pair, 0)
        sensor = wall_end(ends, corners, shares, pair, 1)
        for start in range(0, count, CHUNK):
            for offset in range(0, min(CHUNK, count - start), LANES):
                at = start + offset
                out = back = leg_to(patches, seen, at, laser)
                if laser[0] != sensor[0]:
                    back = leg_to(patches, seen, at, sensor)
                light = _lobes(lobes, out, back)[0] * out[5] * back[5] * load(patches, (6, at))
                place = _place(out[3] + back[3], origins[pair], slots)
                late = light * (place - floor(place))
                store(chunk, (0, offset), 2 * floor(place))
                store(chunk, (1, 2 * offset), zip_low(light - late, late))
                store(chunk, (1, 2 * offset + LANES), zip_high(light - late, late))
            for offset in range(min(CHUNK, count - start)):
                add_two(sums, (pair, np.int32(chunk[0, np.uint32(offset)])), chunk, (1, 2 * offset))


@inline
def _length(patches: np.ndarray, at: int, point: Any) -> Any:
    x, y = load(patches, (0, at)) - point[0], load(patches, (1, at)) - point[1]
    z = load(patches, (2, at)) - point[2]
    return root(x * x + y * y + z * z)


@inline
def _along_leg(patches: np.ndarray, at: int, leg: Any, other: Any, slopes: Any) -> Any:
    """The gradient by the vector from a wall point to a patch."""
    light, by_cosine, by_between, by_length, by_path = slopes
    x = by_between * other[0] - by_cosine * load(patches, (3, at))
    y = by_between * other[1] - by_cosine * load(patches, (4, at))
    z = by_between * other[2] - by_cosine * load(patches, (5, at)) + light / leg[2]
    inverse = 1 / leg[3]
    along = by_path + (by_length - 2 * light - x * leg[0] - y * leg[1] - z * leg[2]) * inverse
    return along * leg[0] + x * inverse, along * leg[1] + y * inverse, along * leg[2] + z * inverse


@inline
def _add(array: np.ndarray, row: int, at: int, vector: Any) -> None:
    store(array, (row, at), load(array, (row, at)) + vector[0])
    store(array, (row + 1, at), load(array, (row + 1, at)) + vector[1])
    store(array, (row + 2, at), load(array, (row + 2, at)) + vector[2])


@kernel(f"{_SCENE}, i8[:, ::1], i8, f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1]")
def gather(
    patches: np.ndarray,
    lobes: np.ndarray,
    seen: np.ndarray,
    ends: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    origins: np.ndarray,
    table: np.ndarray,
    start: int,
    by_patches: np.ndarray,
    by_pairs: np.ndarray,
    chunk: np.ndarray,
    chunk_in_twos: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The gradients of one chunk of patches, and if `by_pairs` has rows, its part of theirs.

    `table` holds each slot's gradient and the step to the next as one word. The rest is work space.
    """
    count = min(CHUNK, patches.shape[1] - start)
    for pair in range(len(ends)):
        laser = wall_end(ends, corners, shares, pair, 0)
        sensor = wall_end(ends, corners, shares, pair, 1)
        confocal = laser[0] == sensor[0]
        for offset in range(0, count, LANES):
            length = _length(patches, start + offset, laser[0])
            length += length if confocal else _length(patches, start + offset, sensor[0])
            store(chunk, (0, offset), _place(length, origins[pair], table.shape[1]))
        for offset in range(count):
            slot = np.uint32(np.int32(chunk[0, np.uint32(offset)]))
            chunk_in_twos[1, np.uint32(offset)] = table[pair, slot]
        for offset in range(0, count, LANES):
            at = start + offset
            out = back = leg_to(patches, seen, at, laser)
            if not confocal:
                back = leg_to(patches, seen, at, sensor)
            value, by_first, by_second, by_between, by_length = _lobes(lobes, out, back)
            low, high = load(chunk, (1, 2 * offset)), load(chunk, (1, 2 * offset + LANES))
            place, step, carried = load(chunk, (0, offset)), odds(low, high), out[5] * back[5]
            pull = (evens(low, high) + step * (place - floor(place))) * carried
            store(by_patches, (6, at), load(by_patches, (6, at)) + pull * value)
            pull *= load(patches, (6, at))
            by_path = step * is_less(0, place) * carried * value * load(patches, (6, at))
            by_first, by_second = pull * by_first, pull * by_second
            light, by_between, by_length = pull * value, pull * by_between, pull * by_length
            one = two = _along_leg(
                patches, at, out, back, (light, by_first, by_between, by_length, by_path)
            )
            if not confocal:
                two = _along_leg(
                    patches, at, back, out, (light, by_second, by_between, by_length, by_path)
                )
            _add(by_patches, 0, at, (one[0] + two[0], one[1] + two[1], one[2] + two[2]))
            x = by_first * out[0] + by_second * back[0]
            y = by_first * out[1] + by_second * back[1]
            z = by_first * out[2] + by_second * back[2]
            _add(by_patches, 3, at, (0 - x, 0 - y, 0 - z))
            if len(by_pairs):
                _add(sums, 0, 0, one)
                _add(sums, 3, 0, two)
                store(sums, (6, 0), load(sums, (6, 0)) + by_path)
        for row in range(len(sums) if len(by_pairs) else 0):
            by_pairs[pair, row] = -total(load(sums, (row, 0)))
            store(sums, (row, 0), fill(0))
