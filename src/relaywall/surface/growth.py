"""Where a surface starts, and where it may spread: at its edge, and where light is unexplained."""

import dataclasses
import math

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, fft

from relaywall.analysis.gains import range_gain
from relaywall.analysis.picture import Picture
from relaywall.analysis.view import View, fine_lattice
from relaywall.core.depth_maps import STEEPEST
from relaywall.core.grid import Grid
from relaywall.operators.band import Band
from relaywall.operators.scan_waves import ScanWaves
from relaywall.surface.light import Light
from relaywall.surface.sheets import FAINT, SOLID, Sheets

_REACH = 3  # pixels that an edge may advance in one round
_GAP, _MOST_SHEETS = 2, 4  # wavelengths of depth with no surface, which part two sheets
_FOCUS = 5.0  # times the median of the unexplained field


def _nearest_known(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A picture filled in from its `known` pixels, and each pixel's distance from those."""
    if not known.any():
        return values, np.full(values.shape, np.inf)
    distances, nearest = ndimage.distance_transform_edt(~known, return_indices=True)
    return values[tuple(nearest)], distances


def first_sheets(picture: Picture, grid: Grid, light: Light) -> Sheets:
    """A sheet for each range of depths in a picture, which may then go on behind the others."""
    known = np.isfinite(picture.depth)
    # A picture blends the depths where two surfaces meet, which would join them.
    spans = ndimage.morphological_gradient(_nearest_known(picture.depth, known)[0], 3)
    level = known & (spans < STEEPEST * picture.grid.pitch)
    found = np.sort(picture.depth[level if level.any() else known])
    groups = np.split(found, 1 + np.flatnonzero(np.diff(found) > _GAP * light.wavelength))
    depths, albedo, brightness = [], [], []
    for group in sorted(groups, key=len, reverse=True)[:_MOST_SHEETS]:
        own = (picture.depth >= group[0]) & (picture.depth <= group[-1])
        filled = ndimage.median_filter(_nearest_known(picture.depth, own)[0], 3)
        depths.append(ndimage.gaussian_filter(grid.resampled(filled, picture.grid), 1))
        albedo.append(grid.resampled(own.astype(np.float32), picture.grid, outside=0))
        brightness.append(picture.image[own].mean() + 0.05 * picture.image.max())
    arrays = depths, albedo, np.divide(brightness, max(brightness))
    depth, shown, levels = (light.tensor(np.array(each)) for each in arrays)
    return Sheets(depth, shown, levels, grid)


def with_margins(sheets: Sheets) -> tuple[Sheets, Tensor]:
    """The sheets carried on a little beyond their edges, and which pixels are then live."""
    depths, live = [], []
    for depth, albedo in zip(sheets.depth.cpu().numpy(), sheets.albedo.cpu().numpy(), strict=True):
        filled, distances = _nearest_known(depth, albedo > FAINT)
        depths.append(np.where(distances > 1.5, filled, depth))
        live.append(distances <= _REACH)
    where = torch.from_numpy(np.stack(live)).to(sheets.depth.device)
    depth = torch.from_numpy(np.stack(depths)).to(sheets.depth)
    return dataclasses.replace(sheets, depth=depth, albedo=sheets.albedo * where), where


def with_seeds(sheets: Sheets, light: Light, unexplained: Tensor) -> Sheets:
    """A faint new sheet, wherever the `unexplained` spectra of the fitted pairs come to a focus.

    What of it explains nothing fades again.
    """
    capture, grid = light.capture, sheets.grid
    rows = torch.zeros(capture.rows.shape, device=light.device)
    rows[light.fitted] = fft.irfft(unexplained, light.size)[:, : capture.time.bins]
    wave = Band(max(1.5 * light.wavelength, 2.5 * capture.time.bin_length), 0.4)
    z = np.linspace(grid.z[0], grid.z[-1], math.ceil(6 * np.ptp(grid.z) / wave.wavelength) + 2)
    coarse = Grid(grid.x[::2], grid.y[::2], z)
    if fine_lattice(capture.scan) and np.allclose(capture.scan.bounds[::-1, 0], grid.x[[0, -1]]):
        coarse = Grid(*View().lateral_axes(capture.scan), z)  # where an FFT can do it
    waves = ScanWaves(capture.scan, capture.time, coarse, wave, range_gain(capture, 1))
    field = waves.magnitude(rows)
    peak, place = (each.cpu().numpy() for each in field.max(0))
    focused = peak > max(_FOCUS * float(field.median()), SOLID * peak.max())
    depth = light.tensor(grid.resampled(ndimage.median_filter(z[place], 3), coarse))
    taken = ((sheets.albedo > FAINT) & ((sheets.depth - depth).abs() < wave.wavelength / 2)).any(0)
    seeds = (grid.resampled(focused.astype(np.float32), coarse) > 0.5) & ~taken.cpu().numpy()
    if not (seeds := ndimage.binary_opening(seeds, np.ones((2, 2)))).any():
        return sheets
    own = sheets.depth, sheets.albedo, sheets.brightness
    new = depth, light.tensor(seeds) * (SOLID + FAINT) / 2, sheets.brightness[0]
    depths, albedo, brightness = (torch.cat([a, b[None]]) for a, b in zip(own, new, strict=True))
    return Sheets(depths, albedo, brightness, grid)
