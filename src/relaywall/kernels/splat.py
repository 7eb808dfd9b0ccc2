"""Three-bounce light from surface samples into histograms.

`simulate/transport.py` has the equations, the layout of the arrays and the torch twin.
"""

from typing import Any

import numpy as np

from relaywall.kernels.lanes import (
    LANES,
    add_two,
    floor,
    is_less,
    larger,
    load,
    root,
    smaller,
    store,
    zip_high,
    zip_low,
)
from relaywall.kernels.runtime import inline, kernel

CHUNK = 256


@inline
def wall_end(ends: np.ndarray, corners: np.ndarray, shares: np.ndarray, pair: int, end: int) -> Any:
    """A wall point, its four eyes and their shares, as values that can stay in registers."""
    point, eyes, parts = ends[pair, end], corners[pair, end], shares[pair, end]
    return (
        (point[0], point[1], point[2]),
        (eyes[0], eyes[1], eyes[2], eyes[3]),
        (parts[0], parts[1], parts[2], parts[3]),
    )


@inline
def leg_to(
    samples: np.ndarray, seen: np.ndarray, at: int, end: Any
) -> tuple[Any, Any, Any, Any, Any, Any]:
    """A leg's direction, length, cosine at the sample, and visibility * wall cosine / length^2."""
    point, eyes, shares = end
    x, y = load(samples, (0, at)) - point[0], load(samples, (1, at)) - point[1]
    z = load(samples, (2, at)) - point[2]
    length = root(x * x + y * y + z * z)
    inverse = 1 / length
    x, y, z = x * inverse, y * inverse, z * inverse
    cosine = x * load(samples, (3, at)) + y * load(samples, (4, at)) + z * load(samples, (5, at))
    visible = load(seen, (eyes[0], at)) * shares[0] + load(seen, (eyes[1], at)) * shares[1]
    visible += load(seen, (eyes[2], at)) * shares[2] + load(seen, (eyes[3], at)) * shares[3]
    return x, y, z, length, cosine, visible * z * inverse * inverse


@kernel(
    "f4[:, ::1], f4[:, :, ::1], f4[:, ::1], f4[:, :, ::1], i4[:, :, ::1], f4[:, :, ::1], "
    "f4[:, ::1], f4[:, :, :], f4[:, ::1], f4[:, ::1]"
)
def splat(
    samples: np.ndarray,
    lobes: np.ndarray,
    seen: np.ndarray,
    ends: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    pairs: np.ndarray,
    histograms: np.ndarray,
    chunk: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill (channel, pair, bin) histograms. Lengths are in bins; the last two are work space."""
    channels, count, bins = len(lobes), samples.shape[1], histograms.shape[2]
    for pair in range(len(ends)):
        laser, sensor = (
            wall_end(ends, corners, shares, pair, 0),
            wall_end(ends, corners, shares, pair, 1),
        )
        confocal, origin, spot = laser[0] == sensor[0], pairs[pair, 0], pairs[pair, 1]
        for channel in range(channels):
            for slot in range(sums.shape[1]):
                sums[channel, slot] = 0
        for start in range(0, count, CHUNK):
            # The arithmetic runs in lanes, and the scatter, which cannot, in a loop of its own.
            for offset in range(0, min(CHUNK, count - start), LANES):
                at = start + offset
                out = back = leg_to(samples, seen, at, laser)
                if not confocal:
                    back = leg_to(samples, seen, at, sensor)
                x, y, z, along = (
                    out[0] + back[0],
                    out[1] + back[1],
                    out[2] + back[2],
                    out[4] + back[4],
                )
                whole = x * x + y * y + z * z
                width = root(larger(whole - along * along, 0)) * load(samples, (6, at))
                width = smaller(larger(width, 1e-3), 1)
                last = out[3] + back[3] + width * 0.5 - origin
                late = smaller((last - floor(last)) / width, 1)
                store(chunk, (0, offset), 2 * smaller(larger(floor(last) + 1, 0), bins + 2))
                cosines, carried = larger(out[4] * back[4], 0), out[5] * back[5]
                for channel in range(channels):
                    light = load(lobes, (channel, 0, at)) * cosines
                    if lobes.shape[1] > 1:
                        spread = 1 + along * along / whole * (load(samples, (7, at)) - 1)
                        shine = load(lobes, (channel, 1, at)) / (spread * spread)
                        returned = root(cosines) * out[3] * back[3] * spot
                        light += (
                            shine * is_less(0, cosines) + load(lobes, (channel, 2, at)) * returned
                        )
                    light *= carried
                    parts = light - light * late, light * late
                    store(chunk, (1 + channel, 2 * offset), zip_low(parts[0], parts[1]))
                    store(chunk, (1 + channel, 2 * offset + LANES), zip_high(parts[0], parts[1]))
            for channel in range(channels):
                for offset in range(min(CHUNK, count - start)):
                    place = np.int32(chunk[0, np.uint32(offset)])
                    add_two(sums, (channel, place), chunk, (1 + channel, 2 * offset))
        for channel in range(channels):
            for k in range(bins):
                histograms[channel, pair, k] = sums[channel, 2 * k + 3] + sums[channel, 2 * k + 4]
