"""3 x 3 convolution of many channels by Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, 2016).

A tile of 4 x 4 pixels takes 36 products for each pair of channels, where a direct sum takes 144.
Pictures are (picture, y, x, channel), with the lanes along the channels.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from relaywall.kernels.lanes import LANES, fill, load, store
from relaywall.kernels.runtime import inline, kernel, share_out, workspace

TILE, _PATCH = 4, 6
_POINTS = _PATCH**2
_CHUNK = 24  # tiles whose transforms stay in the second cache
_ROWS = 4  # of a product, which are summed in registers
_SUMS = 4  # parts of the weights' gradient, each summed by one thread
# The polynomial of three taps, at 0, 1, -1, 2, -2 and infinity, with each point's own scale.
_TAPS = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
TAPS_AT_POINTS = np.kron(_TAPS, _TAPS).astype(np.float32)
Six = tuple[Any, Any, Any, Any, Any, Any]


def tile_count(pictures: int, height: int, width: int) -> int:
    return pictures * -(-height // TILE) * -(-width // TILE)


def convolve(pictures: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """With a border of zeros, and (point, input, output) `weights` from `TAPS_AT_POINTS`."""
    tiles = tile_count(*pictures.shape[:3])

    def work(chunks: Iterator[int]) -> None:
        patches, products = (workspace(_CHUNK, _POINTS, size) for size in weights.shape[1:])
        for chunk in chunks:
            first, stop = chunk * _CHUNK, min(tiles, (chunk + 1) * _CHUNK)
            _transform_patches(pictures, patches, first, stop)
            _multiply(patches, weights, products)
            _restore_tiles(products, out, first, stop)

    share_out(work, -(-tiles // _CHUNK))


def correlate(pictures: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The gradient of `convolve` for its weights, summed in an order that threads cannot change."""
    tiles, channels = tile_count(*pictures.shape[:3]), (pictures.shape[-1], gradient.shape[-1])
    sums = workspace(_SUMS, _POINTS, *channels)

    def work(parts: Iterator[int]) -> None:
        patches, spread = (workspace(_CHUNK, _POINTS, size) for size in channels)
        for part in parts:
            for first in range(part * _CHUNK, tiles, _SUMS * _CHUNK):
                stop = min(tiles, first + _CHUNK)
                _transform_patches(pictures, patches, first, stop)
                _spread_tiles(gradient, spread, first, stop)
                _add_outer_products(patches, spread, sums[part], stop - first)

    share_out(work, _SUMS)
    return sums.sum(0)


@inline
def _corner(pictures: np.ndarray, tile: int) -> tuple[int, int, int]:
    """A tile's picture, and its first row and column."""
    down, across = -(-pictures.shape[1] // TILE), -(-pictures.shape[2] // TILE)
    return tile // (down * across), tile // across % down * TILE, tile % across * TILE


@inline
def _pixel(pictures: np.ndarray, picture: int, y: int, x: int, channel: int) -> Any:
    if 0 <= y < pictures.shape[1] and 0 <= x < pictures.shape[2]:
        return load(pictures, (picture, y, x, channel))
    return fill(0)


@inline
def _four_pixels(pictures: np.ndarray, picture: int, y: int, x: int, channel: int) -> Any:
    return (
        _pixel(pictures, picture, y, x, channel),
        _pixel(pictures, picture, y, x + 1, channel),
        _pixel(pictures, picture, y, x + 2, channel),
        _pixel(pictures, picture, y, x + 3, channel),
    )


@inline
def _line(points: np.ndarray, tile: int, first: int, step: int, channel: int) -> Six:
    """A row of a tile's 6 x 6 points if the `step` is 1, and a column if it is 6."""
    return (
        load(points, (tile, first, channel)),
        load(points, (tile, first + step, channel)),
        load(points, (tile, first + 2 * step, channel)),
        load(points, (tile, first + 3 * step, channel)),
        load(points, (tile, first + 4 * step, channel)),
        load(points, (tile, first + 5 * step, channel)),
    )


@inline
def _put(points: np.ndarray, tile: int, first: int, step: int, channel: int, line: Any) -> None:
    for place in range(len(line)):
        store(points, (tile, first + place * step, channel), line[place])


@inline
def _transformed(line: Six) -> Six:
    """Six pixels, times Lavin and Gray's B."""
    a, b, c, d, e, f = line
    even, odd, wide_even, wide_odd = e - 4 * c, d - 4 * b, e - c, 2 * (d - b)
    first, last = 4 * a - 5 * c + e, 4 * b - 5 * d + f
    return first, even + odd, even - odd, wide_even + wide_odd, wide_even - wide_odd, last


@inline
def _restored(line: Six) -> Any:
    """Four pixels from six points, by their A."""
    a, b, c, d, e, f = line
    even, odd, wide_even, wide_odd = b + c, b - c, d + e, d - e
    return a + even + wide_even, odd + 2 * wide_odd, even + 4 * wide_even, odd + 8 * wide_odd + f


@inline
def _spread(a: Any, b: Any, c: Any, d: Any) -> Six:
    """The transpose of `_restored`."""
    even, odd, wide_even, wide_odd = a + c, b + d, a + 4 * c, 2 * b + 8 * d
    return a, even + odd, even - odd, wide_even + wide_odd, wide_even - wide_odd, d


@kernel("f4[:, :, :, ::1], f4[:, :, ::1], i8, i8")
def _transform_patches(pictures: np.ndarray, points: np.ndarray, first: int, stop: int) -> None:
    for tile in range(stop - first):
        picture, top, left = _corner(pictures, first + tile)
        for channel in range(0, pictures.shape[3], LANES):
            for row in range(_PATCH):
                y = top + row - 1
                a, b, c, d = _four_pixels(pictures, picture, y, left, channel)
                before = _pixel(pictures, picture, y, left - 1, channel)
                after = _pixel(pictures, picture, y, left + TILE, channel)
                line = _transformed((before, a, b, c, d, after))
                _put(points, tile, _PATCH * row, 1, channel, line)
            for column in range(_PATCH):
                line = _transformed(_line(points, tile, column, _PATCH, channel))
                _put(points, tile, column, _PATCH, channel, line)


@kernel("f4[:, :, ::1], f4[:, :, :, ::1], i8, i8")
def _restore_tiles(points: np.ndarray, pictures: np.ndarray, first: int, stop: int) -> None:
    for tile in range(stop - first):
        picture, top, left = _corner(pictures, first + tile)
        for channel in range(0, pictures.shape[3], LANES):
            for column in range(_PATCH):
                pixels = _restored(_line(points, tile, column, _PATCH, channel))
                _put(points, tile, column, _PATCH, channel, pixels)
            for row in range(min(TILE, pictures.shape[1] - top)):
                pixels = _restored(_line(points, tile, _PATCH * row, 1, channel))
                for column in range(TILE):
                    if left + column < pictures.shape[2]:
                        store(
                            pictures, (picture, top + row, left + column, channel), pixels[column]
                        )


@kernel("f4[:, :, :, ::1], f4[:, :, ::1], i8, i8")
def _spread_tiles(pictures: np.ndarray, points: np.ndarray, first: int, stop: int) -> None:
    for tile in range(stop - first):
        picture, top, left = _corner(pictures, first + tile)
        for channel in range(0, pictures.shape[3], LANES):
            for row in range(TILE):
                a, b, c, d = _four_pixels(pictures, picture, top + row, left, channel)
                _put(points, tile, _PATCH * row, 1, channel, _spread(a, b, c, d))
            for column in range(_PATCH):
                a, b, c, d, _, _ = _line(points, tile, column, _PATCH, channel)
                _put(points, tile, column, _PATCH, channel, _spread(a, b, c, d))


@kernel("f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1]")
def _multiply(patches: np.ndarray, weights: np.ndarray, products: np.ndarray) -> None:
    for point in range(_POINTS):
        for output in range(0, weights.shape[2], LANES):
            for tile in range(0, _CHUNK, _ROWS):
                a = b = c = d = fill(0)
                for channel in range(weights.shape[1]):
                    weight = load(weights, (point, channel, output))
                    a += weight * patches[tile, point, channel]
                    b += weight * patches[tile + 1, point, channel]
                    c += weight * patches[tile + 2, point, channel]
                    d += weight * patches[tile + 3, point, channel]
                for row, value in enumerate((a, b, c, d)):
                    store(products, (tile + row, point, output), value)


@kernel("f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1], i8")
def _add_outer_products(
    patches: np.ndarray, spread: np.ndarray, sums: np.ndarray, tiles: int
) -> None:
    for point in range(_POINTS):
        for channel in range(0, sums.shape[1], _ROWS):
            for output in range(0, sums.shape[2], LANES):
                a = b = c = d = fill(0)
                for tile in range(tiles):
                    gradient = load(spread, (tile, point, output))
                    a += gradient * patches[tile, point, channel]
                    b += gradient * patches[tile, point, channel + 1]
                    c += gradient * patches[tile, point, channel + 2]
                    d += gradient * patches[tile, point, channel + 3]
                for row, value in enumerate((a, b, c, d)):
                    place = point, channel + row, output
                    store(sums, place, load(sums, place) + value)
