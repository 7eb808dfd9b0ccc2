"""The part of the hidden space to show, and its voxels."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.grid import Grid
from relaywall.core.memory import SMALLER_JOB, require_memory
from relaywall.core.scan import Scan

PIXELS = 64
_LEAST_LATTICE = 20
_PIXELS_A_WAVE = 6
Range = tuple[float, float]


@dataclass(frozen=True)
class View:
    """Ranges are metres. By default it faces the scan, with a slice for each time bin."""

    depths: Range | None = None
    x_range: Range | None = None
    y_range: Range | None = None
    pixels: int | None = None
    slices: int | None = None

    @property
    def keeps_lattice(self) -> bool:
        """Whether the pixels of a lattice scan are its scan points."""
        return self.x_range is None and self.y_range is None and self.pixels is None

    def lateral_axes(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """The x of each column and the y of each row."""
        if scan.lattice and self.keeps_lattice:
            return scan.lattice.x, scan.lattice.y
        half = np.ptp(scan.bounds, axis=0)[:2] / 2
        half, centre = np.maximum(half, half.max() / 4), scan.bounds.mean(0)[:2]
        covered = np.stack([centre - half, centre + half], 1)
        ranges = np.array([self.x_range or covered[0], self.y_range or covered[1]])
        pitch = np.ptp(ranges, axis=1).max() / ((self.pixels or PIXELS) - 1)
        x, y = (np.linspace(b, a, max(2, round((b - a) / pitch) + 1)) for a, b in ranges)
        return x, y

    def require_both_sides(self, scan: Scan) -> None:
        """Points in one plane across the wall see a scene and its mirror image alike."""
        if (axis := mirrored_axis(scan)) is None or (self.x_range, self.y_range)[axis]:
            return
        name, place = "xy"[axis], scan.bounds[0, axis]
        raise UnsupportedScanError(
            f"All scan points lie in the plane {name} = {place:.3g} m, so the light cannot tell "
            f"{('left from right', 'up from down')[axis]}. Give the scene's side, like "
            f"--{name}-range={place - scan.size:.2g}m,{place:.2g}m, and its --depths if known."
        )

    def grid(self, capture: Capture) -> Grid:
        scan, z = capture.scan, bin_depths(capture)[bins_within(capture, self.depths)]
        if self.slices:
            near, far = self.depths or (z[0], z[-1])
            z = np.linspace(near, far, self.slices)
        if z[0] < scan.bounds[0, 2] - scan.size / 1000:
            raise InputError(f"A depth of {z[0]:g} m is behind the wall. Choose depths beyond it.")
        x, y = self.lateral_axes(scan)
        require_memory(8 * len(z) * len(y) * len(x), "This volume", SMALLER_JOB)
        return Grid(x, y, z)


def bin_depths(capture: Capture) -> np.ndarray:
    """The depth straight ahead of the wall that each time bin's light comes from."""
    return capture.time.paths / 2 + capture.scan.wall_depth


def bins_within(capture: Capture, depths: Range | None) -> slice:
    """The time bins whose depths are wanted, with those at either end."""
    own, rounding = bin_depths(capture), 1e-6 * capture.time.bin_length
    near, far = depths or (-np.inf, np.inf)
    low, high = np.searchsorted(own, (near - rounding, far + rounding))
    if high <= low:
        raise InputError(
            f"No time bin lies within the depths {depths} m. The capture reaches from "
            f"{own[0]:.3g} to {own[-1]:.3g} m: choose depths in that range."
        )
    return slice(low, high)


def fine_lattice(scan: Scan) -> bool:
    """Whether the scan points make enough pixels for a picture."""
    return scan.lattice is not None and min(scan.lattice.order.shape) >= _LEAST_LATTICE


def points_to_merge(scan: Scan, wavelength: float) -> int:
    """How many of a lattice's points a side may be one, with six left to a wavelength."""
    most = min(scan.lattice.order.shape) // PIXELS if scan.lattice else 1
    return max(1, min(int(wavelength / (_PIXELS_A_WAVE * scan.spacing)), most))


def mirrored_axis(scan: Scan) -> int | None:
    """0 or 1 if all points have one x or one y."""
    extents = np.ptp(scan.bounds, axis=0)[:2]
    return int(extents.argmin()) if extents.min() < scan.spacing / 2 else None
