"""How well a capture's light comes to a focus, slice by slice, at one wavelength.

The measure is |sum of waves| / sqrt(sum of |wave|^2) over the scan points. Noise gives about
1 whatever its level or distribution, and a perfect focus of n points gives sqrt(n). It needs
no photon counts, and falls alike with noise, jitter and errors of calibration.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft

from relaywall.analysis.gains import aperture_gains
from relaywall.analysis.scene import BANDWIDTH
from relaywall.analysis.view import View, bin_depths, fine_lattice, points_to_merge
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.scan import Scan
from relaywall.operators.band import Band
from relaywall.operators.scan_waves import LEAST_PAIRS, ScanWaves
from relaywall.preprocess.noise import noise_variance
from relaywall.preprocess.resample import downsample, for_wavelength

_SAMPLED_PAIRS = 1024
_PIXELS, _DENSE = (16, 48), 128


@dataclass(frozen=True, eq=False)
class Focus:
    """The brightest voxel of each slice at depths `z`, its (x, y) `places`, and if it is `at_edge`.

    It is `on_border` in the very last pixel.
    `brightness` is compensated for a falloff of 2, `ratio` is the measure of focus, and `snr`
    compares the same peak with the noise alone. `waves` and `paths` are (pair, slice).
    """

    wavelength: float
    z: np.ndarray
    brightness: np.ndarray
    ratio: np.ndarray
    snr: np.ndarray
    places: np.ndarray
    at_edge: np.ndarray
    on_border: np.ndarray
    waves: np.ndarray
    paths: np.ndarray

    def is_side_lobe(self, peak: int, brighter: np.ndarray) -> bool:
        """Whether most of a slice's peak is made of the echoes of the `brighter` ones."""
        own = unexplained(
            self.waves[:, peak], self.paths[:, peak], self.paths[:, brighter], self.wavelength
        )
        return abs(own.sum()) < abs(self.waves[:, peak].sum()) / 2


def unexplained(
    waves: np.ndarray, paths: np.ndarray, others: np.ndarray, wavelength: float
) -> np.ndarray:
    """The (pair,) waves whose paths are clear of the (pair, voxel) paths of `others`."""
    return waves[(np.abs(others - paths[:, None]) > wavelength).all(1)]


def measure_focus(
    capture: Capture,
    view: View,
    wavelength: float,
    depths: tuple[float, float],
    device: torch.device,
    pairs: int = _SAMPLED_PAIRS,
) -> Focus:
    """Image the capture coarsely over `depths`, within the sideways ranges of `view`."""
    coarse = for_wavelength(capture, wavelength)
    if (merge := _merged(capture.scan, wavelength)) > 1:
        coarse = downsample(coarse, merge)
    scan = coarse.scan
    if view.depths:  # a peak at either end of them shows as one only with its far side
        (near, far), (first, last) = depths, bin_depths(capture)[[0, -1]]
        margin = wavelength / 2
        depths = min(near, max(near - margin, first)), max(far, min(far + margin, last))
    pixels = None
    if not (fine_lattice(scan) and view.x_range is view.y_range is None):
        pixels = int(np.clip(3 * scan.size / wavelength, *_PIXELS))
    elif not scan.is_confocal and len(scan.separation) >= LEAST_PAIRS:  # each pixel costs
        pixels = max(int(min(2.5 / wavelength, 1 / scan.spacing) * scan.size), _PIXELS[0])
    slices = max(8, math.ceil(4 * (depths[1] - depths[0]) / wavelength))
    grid, band = (
        View(depths, view.x_range, view.y_range, pixels, slices).grid(coarse),
        Band(wavelength, BANDWIDTH),
    )
    waves = ScanWaves(scan, coarse.time, grid, band)
    field = waves.magnitude(on_device(coarse.rows, device)).flatten(1).max(1)
    peaks, every = field.values.cpu().numpy().astype(float), np.arange(len(grid.z))
    rows, columns = np.divmod(field.indices.cpu().numpy(), len(grid.x))
    voxels = np.stack([grid.x[columns], grid.y[rows], grid.z], 1)
    each_wave, variances, paths = waves_at(coarse, band, voxels, pairs)
    incoherent, noise = (
        np.sqrt(powers.mean(0).clip(0) * len(coarse.rows))
        for powers in (np.abs(each_wave) ** 2, variances)
    )
    row_gain, column_gain = aperture_gains(scan, grid)
    brightness = peaks * row_gain[every, rows] * column_gain[every, columns]
    ends = np.array([grid.x[[0, -1]], grid.y[[0, -1]]])
    inside = np.abs(voxels[:, :2, None] - ends).min((1, 2))
    # Where there is next to no light, the operators' own error would pass for a focus.
    incoherent = np.maximum(incoherent, 0.05 * incoherent.max() + 1e-300)
    noise = np.clip(noise, 1e-3 * incoherent, incoherent)
    return Focus(
        wavelength,
        grid.z,
        brightness,
        peaks / incoherent,
        peaks / noise,
        voxels[:, :2],
        inside < wavelength / 2,
        inside < grid.pitch / 2,
        each_wave,
        paths,
    )


def _merged(scan: Scan, wavelength: float) -> int:
    """A very dense lattice needs only three points to a wavelength, to tell how well it focuses."""
    most = min(scan.lattice.order.shape) // _DENSE if scan.lattice else 1
    return max(points_to_merge(scan, wavelength), min(int(wavelength / (2.8 * scan.spacing)), most))


def waves_at(
    capture: Capture, band: Band, voxels: np.ndarray, pairs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pair, voxel) waves, their noise's variances and their paths, for a sample of the pairs."""
    time = capture.time
    chosen, spare = sampled(len(capture.rows), pairs), math.ceil(band.pulse_reach / time.bin_length)
    size = fft.next_fast_len(time.bins + 2 * spare, real=True)
    rows = capture.rows[chosen]
    rows /= (scale := float(np.abs(rows).max()) or 1.0)
    response = band.response(fft.rfftfreq(size, time.bin_length)).astype(np.float32)
    waves = fft.ifft(fft.rfft(rows, size) * response, size)
    # White noise comes through the band with the square of its pulse as weights.
    envelope = fft.rfft(np.abs(fft.ifft(response, size)) ** 2)
    variances = fft.irfft(fft.rfft(noise_variance(rows), size) * envelope, size)
    ways = (ends[chosen].T[..., None] - voxels.T[:, None] for ends in capture.scan.pairs)
    paths = sum(np.sqrt(np.einsum("knv,knv->nv", way, way)) for way in ways)
    bins = np.floor(places := (paths - time.start_length) / time.bin_length)
    recorded = (bins >= -spare) & (bins < time.bins + spare)
    angles = (2 * np.pi * (places - bins - 0.5) * time.bin_length / band.wavelength).astype("f4")
    turns = np.cos(angles) + 1j * np.sin(angles)
    waves, variances = (
        np.take_along_axis(each, bins.astype(int) % size, 1) * recorded.astype(float)
        for each in (waves, variances)
    )
    return scale * waves * turns, scale**2 * variances, np.asarray(paths)
