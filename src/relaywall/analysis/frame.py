"""A coarse search of the whole half space, since what is around a corner is seldom ahead.

Seen only through the scan's own frame, such an object would leave a phantom in it.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import label, maximum_filter

from relaywall.analysis.echoes import Echoes
from relaywall.analysis.scene import BANDWIDTH, DIP, FAINT
from relaywall.analysis.view import View
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import at_pairs, downsample, for_wavelength

_SIDE, _PAIRS, _CANDIDATES = 16, 512, 12
_BODY, _GLOW = 0.5, 0.4  # of a focus
_REACH = 2.5  # sizes of the scan, to either side


def widened(
    capture: Capture, view: View, depths: tuple[float, float], device: torch.device
) -> View:
    """`view`, with ranges that take in whatever has a focus of its own beside the scan."""
    if view.x_range or view.y_range:
        return view
    size, (x, y) = capture.scan.size, view.lateral_axes(capture.scan)
    capture, band = _coarse(capture)
    pitch, centre = band.wavelength / 2.5, capture.scan.bounds.mean(0)
    steps = int(min(_REACH * size, capture.time.paths[-1] / 2 + size / 2) / pitch)
    across = pitch * np.arange(steps, -steps - 1, -1)
    z = np.linspace(*depths, int(np.ptp(depths) / pitch) + 3)
    grid = Grid(centre[0] + across, centre[1] + across, z)
    focus = Backprojection(capture.scan, capture.time, grid, band)
    volume = focus.magnitude(on_device(capture.rows, device)).cpu().numpy()
    volume *= (z - capture.scan.wall_depth)[:, None, None] / size + 0.5
    frame = np.array([[x[-1], y[-1]], [x[0], y[0]]])
    low, high = frame
    for peak, body, glow in _foci(volume, grid, capture, band):
        # Half a resolution cell, by which the image of anything at the scan's edge passes it.
        blur = band.wavelength * np.hypot(peak[2] - centre[2], size / 2) / (2 * size)
        blur = max(blur * (2 - capture.scan.is_confocal), pitch)
        is_below = (peak[:2] < frame[0] - pitch) | (body.min(0) < frame[0] - blur)
        is_above = (peak[:2] > frame[1] + pitch) | (body.max(0) > frame[1] + blur)
        if is_below.any() or is_above.any():
            low, high = np.minimum(low, glow.min(0) - pitch), np.maximum(high, glow.max(0) + pitch)
    if np.array_equal([low, high], frame):
        return view
    x_range, y_range = (tuple(map(float, each)) for each in zip(low, high, strict=True))
    return replace(view, x_range=x_range, y_range=y_range)  # type: ignore[arg-type]


def _coarse(capture: Capture) -> tuple[Capture, Band]:
    """Few points, and a wavelength at which they send no copy of the scene sideways."""
    wavelength = max(capture.scan.size / 4, 3 * capture.time.bin_length)
    if not (lattice := capture.scan.lattice):
        capture = at_pairs(capture, sampled(len(capture.rows), _PAIRS))
    else:
        if (merge := min(lattice.order.shape) // _SIDE) > 1:
            capture = downsample(capture, merge)
        wavelength = max(wavelength, 4 * capture.scan.spacing)
    return for_wavelength(capture, wavelength), Band(wavelength, BANDWIDTH)


def _around(volume: np.ndarray, index: tuple[int, ...], share: float) -> np.ndarray:
    """The voxels that are joined to one, above a share of its height."""
    parts = label(volume >= share * volume[index])[0]
    return parts == parts[index]


def _foci(
    volume: np.ndarray, grid: Grid, capture: Capture, band: Band
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """From the brightest down: each focus, and the (x, y) of its body and of its wider glow.

    A side lobe is joined to a brighter focus, or is made of the echoes that one has explained.
    """
    tops = (volume == maximum_filter(volume, 3)) & (volume > FAINT * volume.max())
    tops[[0, -1]] = tops[:, [0, -1]] = tops[..., [0, -1]] = False
    indices = np.argwhere(tops)[np.argsort(-volume[tops])[:_CANDIDATES]]
    if not len(indices):
        return []

    def places(at: np.ndarray) -> np.ndarray:
        return np.stack([grid.x[at[:, 2]], grid.y[at[:, 1]], grid.z[at[:, 0]]], 1)

    echoes = Echoes.of(capture, band.response, band.wavelength, places(indices))
    foci, explained = [], list[int]()
    for number, index in enumerate(map(tuple, indices)):
        own = echoes.own(number, explained)
        stands_alone = volume[_around(volume, index, DIP)].max() == volume[index]
        is_focus = abs(own.sum()) > SIGNIFICANT * np.linalg.norm(own)
        if stands_alone and is_focus:
            body, glow = (places(np.argwhere(_around(volume, index, k))) for k in (_BODY, _GLOW))
            foci.append((places(indices)[number], body[:, :2], glow[:, :2]))
        if not stands_alone or foci:
            explained.append(number)
    return foci
