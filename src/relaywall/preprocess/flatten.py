"""Moving a nearly flat, nearly even scan onto a lattice, where the FFT solvers take it."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.preprocess.wall import advance

# A point's height changes its path by the cosine of each ray, which is 0.9 to within 0.1 out to
# 37 degrees. So 1.5 pitches of height leave a tenth of the finest wavelength in use, 3 pitches.
_COSINE, _MOST_HEIGHT = 0.9, 1.5
# In pitches. The cubic is exact to first order in a point's offset, and in the change of offset
# from point to point; the second limit keeps what is left under a tenth of that wavelength too.
_MOST_OFFSET, _MOST_UNEVEN = 2.0, 0.35
_LEAST_SIDE = 8


@dataclass(frozen=True, eq=False)
class Flattening:
    """The lattice `scan`, the `paths` that each point's light lacks, and the `weights` among them.

    No point is farther from the lattice than `height` and `offset` metres.
    """

    scan: Scan
    paths: np.ndarray
    weights: sparse.csr_array | None
    height: float
    offset: float

    def __call__(self, capture: Capture) -> Capture:
        """Of a grey capture, timed from the wall."""
        rows, time = capture.rows, capture.time
        if self.paths.any():
            rows = advance(rows, -self.paths / time.bin_length, time.bins)
        rows = rows if self.weights is None else self.weights @ rows
        return dataclasses.replace(capture.with_rows(rows), scan=self.scan)

    def summary(self) -> str:
        return (
            f"scan: moved onto a flat lattice, by up to {1e3 * self.height:.2g} mm in height and "
            f"{1e3 * self.offset:.2g} mm along the wall"
        )


@functools.lru_cache(maxsize=2)
def flattening(scan: Scan) -> Flattening | None:
    """None if the scan is a lattice already, or is too far from one."""
    if scan.lattice:
        return None
    ends, moving, fixed = list(scan.pairs), scan.moving_end, scan.fixed_point
    points = (ends[0] + ends[1]) / 2 if fixed is None else ends[moving]
    if (fixed is None and scan.separation.max() > scan.spacing) or not (grid := _grid(points)):
        return None
    order, even, offsets = grid
    pitch = np.abs(even[1, 1] - even[0, 0])[:2].max()
    if (height := float(np.abs(points[:, 2]).max())) > _MOST_HEIGHT * pitch:
        return None
    placed = np.empty_like(points)
    placed[order] = even
    ends = [placed.reshape(*scan.shape, 3)] * 2
    if fixed is not None:
        ends[1 - moving] = fixed
    return Flattening(
        dataclasses.replace(scan, laser=ends[0], sensor=ends[1]),
        _COSINE * points[:, 2] * (2 if fixed is None else 1),
        _cubic(order, offsets) if np.abs(offsets).max() > 0.02 else None,
        height,
        float(np.linalg.norm((points - placed)[:, :2], axis=1).max()),
    )


def _grid(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The points' (row, column) order, the nearest even lattice, and their offsets in pitches."""
    count = len(points)
    for rows in (k for k in range(_LEAST_SIDE, count // _LEAST_SIDE + 1) if not count % k):
        by_height = np.argsort(-points[:, 1], kind="stable").reshape(rows, -1)
        stored = np.arange(count)
        for order in (stored.reshape(rows, -1), stored.reshape(-1, rows).T, by_height):
            order = np.take_along_axis(order, np.argsort(-points[order, 0], 1), 1)
            x, y = points[order, 0].mean(0), points[order, 1].mean(1)
            lines = [np.polyfit(np.arange(len(each)), each, 1) for each in (x, y)]
            pitches = np.array([line[0] for line in lines])
            if not 0.1 < abs(pitches[0]) / (abs(pitches[1]) + 1e-300) < 10:
                continue
            axes = (
                np.polyval(line, np.arange(len(k))) for line, k in zip(lines, (x, y), strict=True)
            )
            even = np.stack([*np.meshgrid(*axes), np.zeros(order.shape)], -1)
            offsets = (points[order] - even)[..., :2] / pitches
            uneven = max(np.quantile(np.abs(np.diff(offsets, axis=k)), 0.9) for k in (0, 1))
            if np.abs(offsets).max() <= _MOST_OFFSET and uneven <= _MOST_UNEVEN:
                return order, even, offsets
    return None


def _cubic(order: np.ndarray, offsets: np.ndarray) -> sparse.csr_array:
    """Keys' interpolation of the points' light at the lattice; past the scan's edge it is held."""
    taps, weights = [], []
    for axis, (places, size) in enumerate(zip(np.indices(order.shape), order.shape, strict=True)):
        wanted = (places - offsets[..., 1 - axis]).clip(0, size - 1)[..., None]
        near = np.floor(wanted) + np.arange(-1, 3)
        gap = np.abs(near - wanted)
        inner, outer = np.polyval([1.5, -2.5, 0, 1], gap), np.polyval([-0.5, 2.5, -4, 2], gap)
        taps.append(near.clip(0, size - 1).astype(int))
        weights.append(np.where(gap < 1, inner, outer))
    sources = order[taps[0][..., None], taps[1][..., None, :]]
    values = (weights[0][..., None] * weights[1][..., None, :]).astype(np.float32)
    targets = np.repeat(order.ravel(), 16)
    return sparse.csr_array((values.ravel(), (targets, sources.ravel())), (order.size,) * 2)
