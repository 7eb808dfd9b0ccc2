"""Lidar, wall, object, wall, lidar: each beam's three-bounce light by its extra path.

`simulate/lidar.py` has the equations and the layout of the arrays.
"""

import math

import numpy as np

from relaywall.kernels.lanes import LANES, any_less, fill, larger, load, root, smaller, store
from relaywall.kernels.runtime import kernel


@kernel(
    "f4[:, ::1], f4[:, ::1], f4[:, ::1], i4[:, ::1], f4[:, ::1], i4[::1], i4[:, ::1], f4[::1], "
    "f4[:, :, ::1], f4[:, ::1]"
)
def gather_paths(
    samples: np.ndarray,
    seen: np.ndarray,
    beams: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    firsts: np.ndarray,
    spans: np.ndarray,
    constants: np.ndarray,
    work: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """`work` is (beam + 1, 4, lane): each beam's leg and path, and their running sums."""
    diffuse, glossy, rough, per_bin = constants[0], constants[1], constants[2], constants[3]
    last = len(beams)
    for at in range(0, samples.shape[1], LANES):
        total = moment = fill(0)
        store(work, (0, 2, 0), total)
        store(work, (0, 3, 0), moment)
        for k in range(len(beams)):
            x, y = load(samples, (0, at)) - beams[k, 0], load(samples, (1, at)) - beams[k, 1]
            z = load(samples, (2, at))
            length = root(x * x + y * y + z * z)
            inverse = 1 / length
            x, y, z = x * inverse, y * inverse, z * inverse
            facing = (
                x * load(samples, (3, at)) + y * load(samples, (4, at)) + z * load(samples, (5, at))
            )
            hx, hy, hz = x + beams[k, 2], y + beams[k, 3], z + beams[k, 4]
            squared = hx * hx + hy * hy + hz * hz
            lobe = hx * hx + hy * hy + hz * hz * rough
            masking = (z + root(z * z * (1 - rough) + rough)) * beams[k, 6]
            wall = (
                squared * squared * (glossy * rough / math.pi) / (lobe * lobe * masking)
                + diffuse / math.pi
            )
            visible = fill(0)
            for corner in range(4):
                visible += load(seen, (corners[k, corner], at)) * shares[k, corner]
            leg = wall * z * larger(facing, 0 - facing) * visible * inverse * inverse
            path = length + beams[k, 5]
            total += leg * beams[k, 7]
            moment += leg * beams[k, 7] * path
            store(work, (k, 0, 0), leg)
            store(work, (k, 1, 0), path)
            store(work, (k + 1, 2, 0), total)
            store(work, (k + 1, 3, 0), moment)
        for k in range(len(beams)):
            total = moment = fill(0)
            for span in range(firsts[k], firsts[k + 1]):
                start, stop = spans[span, 0], spans[span, 1]
                total += load(work, (stop, 2, 0)) - load(work, (start, 2, 0))
                moment += load(work, (stop, 3, 0)) - load(work, (start, 3, 0))
            light = load(work, (k, 0, 0)) * total * load(samples, (6, at)) * beams[k, 8]
            if not any_less(beams[k, 9], light):
                continue
            extra = load(work, (k, 1, 0)) + moment / larger(total, 1e-20) - 2 * beams[k, 5]
            store(work, (last, 0, 0), light)
            store(work, (last, 1, 0), smaller(larger(extra * per_bin, 0), histograms.shape[1] - 2))
            for index in range(LANES):
                place, value = work[last, 1, index], work[last, 0, index]
                below = np.uint32(place)
                later = value * (place - np.float32(below))
                histograms[k, below] += value - later
                histograms[k, below + np.uint32(1)] += later
