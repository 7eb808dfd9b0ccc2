"""A simpler scan that has nearly the same paths as a given one, to the voxels in view.

Two nearby ends act as one at their midpoint, as in seismic moveout. A detector array's pixel at
d + e acts as one at d with the laser moved by e (Nam et al., Nature Communications, 2021).
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import sampled
from relaywall.core.grid import Grid
from relaywall.core.lattice import Lattice
from relaywall.core.scan import Scan

TOLERANCE = 1 / 32  # of the wavelength, as an RMS error of path: it costs 2 % of a focus
_MOVEOUT = 0.85  # the mean of 1 - (cosine of a ray with the line between the ends)^2
_TESTED_PAIRS, _MOST_GROUPS = 512, 64


@dataclass(frozen=True, eq=False)
class VirtualScan:
    """Each pair's (x, y) `points` on a flat wall at z = `depth`, and the path that it `lacks`.

    It is confocal, or else a pair's other end is the one of the (n, 3) `fixed` points that
    `groups` names. A confocal path p was measured as sqrt(p^2 + `moveout`).
    """

    points: np.ndarray
    depth: float
    lacks: np.ndarray
    moveout: float = 0.0
    fixed: np.ndarray | None = None
    groups: np.ndarray | int = 0

    def lattice(self, pitch: float, margin: int, *covered: np.ndarray) -> Lattice:
        """One that reaches `margin` cells past the points, and past the (x, y) axes `covered`."""
        axes = []
        for own, also in itertools.zip_longest(self.points.T, covered, fillvalue=()):
            low, high = (k(np.append(also, k(own))) for k in (np.min, np.max))
            count = math.ceil((high - low) / pitch + 1e-6) + 1 + 2 * margin
            axes.append((low + high) / 2 + pitch * ((count - 1) / 2 - np.arange(count)))
        x, y = axes
        fixed = None if self.fixed is None else self.fixed - (0, 0, self.depth)
        return Lattice(x, y, np.arange(len(y) * len(x)).reshape(len(y), -1), fixed)

    def places(self, lattice: Lattice, bin_length: float) -> np.ndarray:
        """(pair, 3), as `Regridding` takes them."""
        (x, y), (down, across) = self.points.T, lattice.pitch
        rows = (lattice.y[0] - y) / down + self.groups * len(lattice.y)
        return np.stack([rows, (lattice.x[0] - x) / across, self.lacks / bin_length], 1)


def virtual_scans(scan: Scan, grid: Grid, wavelength: float) -> Iterator[VirtualScan]:
    """Those whose paths are true enough: the confocal one, and that of the fewest groups."""
    voxels = typical_voxels(grid)
    for counts in ([0] * (scan.fixed_point is None), group_counts(scan)):
        scans = (remapped(scan, count) for count in counts)
        true = (each for each in scans if path_error(scan, each, voxels) <= TOLERANCE * wavelength)
        if virtual := next(true, None):
            yield with_delays(scan, virtual, voxels)


def path_error(scan: Scan, virtual: VirtualScan, voxels: np.ndarray) -> float:
    """The RMS, in metres, by which its paths to the voxels miss the scan's, once it has delays."""
    return _misses(scan, virtual, voxels, sampled(len(scan.separation), _TESTED_PAIRS))[1]


def with_delays(scan: Scan, virtual: VirtualScan, voxels: np.ndarray) -> VirtualScan:
    """With the path that each pair lacks, on average over (n, 3) voxels."""
    is_flat = np.ptp(scan.bounds[:, 2]) < 1e-5 * scan.size
    if is_flat and (scan.is_confocal or scan.fixed_point is not None):
        return virtual
    return dataclasses.replace(virtual, lacks=_misses(scan, virtual, voxels, slice(None))[0])


def typical_voxels(grid: Grid) -> np.ndarray:
    """Eight, at the nodes of Gauss's rule, over which a mean is that of the whole view."""
    nodes = np.array([-1, 1]) / 3**0.5
    axes = (axis.mean() + np.ptp(axis) / 2 * nodes for axis in (grid.x, grid.y, grid.z))
    return np.array(list(itertools.product(*axes)))


def group_counts(scan: Scan) -> list[int]:
    """How many fixed points are worth trying."""
    if scan.fixed_point is not None or scan.is_confocal:
        return [1] * (not scan.is_confocal)
    return [2**k for k in range(_MOST_GROUPS.bit_length())]


@functools.lru_cache(maxsize=8)
def remapped(scan: Scan, count: int) -> VirtualScan:
    """With so many fixed points, or confocal for none. It has no delays yet."""
    moving, other = scan.pairs[scan.moving_end], scan.pairs[1 - scan.moving_end]
    none = np.zeros(len(moving))
    if not count:
        moveout = _MOVEOUT * float(np.mean(scan.separation**2))
        return VirtualScan((moving + other)[:, :2] / 2, scan.wall_depth, none, moveout)
    groups = np.zeros(len(other), int)
    if count > 1:  # halve each group along its longer side
        before = remapped(scan, count // 2)
        assert before.fixed is not None
        offsets = (other - before.fixed[before.groups])[:, :2]
        spreads = np.stack([np.bincount(before.groups, each**2) for each in offsets.T], 1)
        along = np.take_along_axis(offsets, spreads.argmax(1)[before.groups][:, None], 1)[:, 0]
        halves = 2 * before.groups + (along > 1e-6 * scan.size)
        groups = (np.bincount(halves) > 0).cumsum()[halves] - 1
    fixed = np.stack([np.bincount(groups, each) / np.bincount(groups) for each in other.T], 1)
    points = (moving + other - fixed[groups])[:, :2]
    return VirtualScan(points, float(moving[:, 2].mean()), none, 0.0, fixed, groups)


def _misses(
    scan: Scan, virtual: VirtualScan, voxels: np.ndarray, pairs: np.ndarray | slice
) -> tuple[np.ndarray, float]:
    """The path that these pairs lack, and the RMS of what is left, weighted by the light."""
    centre = scan.bounds.mean(0)

    def distances(points: np.ndarray) -> np.ndarray:
        ways = (points - centre).T.astype("f4")[:, None] - (voxels - centre).T.astype("f4")[
            ..., None
        ]
        return np.sqrt(np.einsum("kvn,kvn->vn", ways, ways))

    out, back = (distances(ends[pairs]) for ends in scan.pairs)
    points = virtual.points[pairs]
    own = distances(np.c_[points, np.full(len(points), virtual.depth)])
    if virtual.fixed is None:
        paths = np.sqrt(4 * own**2 + virtual.moveout)
    else:
        paths = own + distances(virtual.fixed)[:, np.asarray(virtual.groups)[pairs]]
    light, lacking = (out * back + 1e-12 * scan.size**2) ** -2.0, paths - out - back
    light /= light.sum(1, keepdims=True)
    lacks = (light * lacking).sum(0) / light.sum(0)
    return lacks, float((light * (lacking - lacks) ** 2).sum() / len(voxels)) ** 0.5
