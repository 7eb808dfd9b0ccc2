"""From a volume to its front view."""

import numpy as np

from relaywall.analysis.gains import aperture_gains
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.peaks import parabolic_offset
from relaywall.core.scan import Scan


def front_view(volume: np.ndarray, grid: Grid, scan: Scan | None) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's brightest voxel, and its depth between slices, or NaN if it has no peak.

    In place, the (z, y, x) volume is clamped at zero and given the aperture gains of any `scan`.
    """
    from relaywall.kernels.projection import weigh_and_project

    unchanged = np.ones(grid.shape[:2]), np.ones(grid.shape[::2])
    image, nearest = weigh_and_project(volume, *aperture_gains(scan, grid) if scan else unchanged)
    if not np.isfinite(image).all():
        raise InputError("The counts are too large for float32. Scale the histograms down.")
    slices = np.arange(len(grid.z))
    around = np.clip(nearest + np.array([-1, 0, 1])[:, None, None], 0, slices[-1])
    offsets = parabolic_offset(*np.take_along_axis(volume, around, 0) / (float(image.max()) or 1))
    depth = np.interp(nearest + offsets, slices, grid.z).astype(np.float32)
    depth[image == 0] = np.nan
    if len(slices) > 2:  # light that still grows at the volume's end is no surface there
        depth[(nearest == 0) | (nearest == slices[-1])] = np.nan
    return image, depth
