"""Coarser or shorter captures."""

import dataclasses

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.scan import Scan

_BINS_A_WAVELENGTH = 8


def crop(capture: Capture, first: int, stop: int) -> Capture:
    """The bins from `first` up to `stop`, at their own times."""
    time, first, stop = capture.time, int(first), int(stop)
    kept = dataclasses.replace(time, bins=stop - first, start=time.start + first * time.bin_width)
    return capture.with_rows(capture.rows[:, first:stop], kept)


def between_paths(capture: Capture, paths: tuple[float, float]) -> Capture:
    """The bins from one path to another, in metres, and at least two of them."""
    first, stop = np.searchsorted(capture.time.paths, paths)
    first = min(first, capture.time.bins - 2)
    stop = max(stop, first + 2)
    return crop(capture, first, stop) if stop - first < capture.time.bins else capture


def rebin(capture: Capture, factor: int) -> Capture:
    """Sum every `factor` bins. Bins left over at the end are dropped."""
    if factor == 1:
        return capture
    time, bins = capture.time, capture.time.bins // factor
    if bins < 2:
        raise InputError(f"rebin {factor} leaves fewer than 2 of the {time.bins} bins. Use less.")
    rows = capture.rows[:, : bins * factor].reshape(-1, bins, factor) @ np.ones(factor, np.float32)
    return capture.with_rows(
        rows, dataclasses.replace(time, bin_width=time.bin_width * factor, bins=bins)
    )


def split_bins(capture: Capture, factor: int) -> Capture:
    """`factor` bins for each one, by Fourier interpolation, with the same light in all."""
    from scipy.signal import resample

    time = capture.time
    width = time.bin_width / factor
    finer = dataclasses.replace(
        time,
        bins=factor * time.bins,
        bin_width=width,
        start=time.start + (time.bin_width - width) / 2,
    )
    return capture.with_rows(resample(capture.rows, finer.bins, axis=1) / factor, finer)


def bins_to_merge(capture: Capture, wavelength: float) -> int:
    """The one rule: bins of an eighth of the finest `wavelength` in use lose next to nothing.

    At least eight bins are left.
    """
    wanted = wavelength / _BINS_A_WAVELENGTH / capture.time.bin_length
    return max(1, min(int(wanted + 1e-6), capture.time.bins // _BINS_A_WAVELENGTH))


def for_wavelength(capture: Capture, wavelength: float) -> Capture:
    return rebin(capture, bins_to_merge(capture, wavelength))


def downsample(capture: Capture, factor: int) -> Capture:
    """Sum `factor` x `factor` points of a lattice, timed from the wall, into one at their centre.

    Rows and columns left over are dropped.
    """
    lattice = capture.scan.lattice
    if lattice is None or min(lattice.order.shape) < 2 * factor:
        raise InputError(
            f"downsample {factor} needs a lattice of at least {2 * factor} x {2 * factor} points, "
            f"and this scan is not one: {capture.scan.summary()}."
        )
    rows, columns = (size // factor for size in lattice.order.shape)
    order = lattice.order[: rows * factor, : columns * factor]
    corners = [order[i::factor, j::factor] for i in range(factor) for j in range(factor)]
    channels = capture.rows.reshape(*(3,) * capture.is_colour, -1, capture.time.bins)
    histograms = channels[..., corners[0], :]
    for corner in corners[1:]:
        histograms += channels[..., corner, :]
    laser, sensor = (
        np.mean([ends[corner] for corner in corners], 0) for ends in capture.scan.pairs
    )
    scan = Scan(laser, sensor, capture.scan.laser_origin, capture.scan.sensor_origin)
    return dataclasses.replace(capture, histograms=histograms, scan=scan)


def with_bins(capture: Capture, bins: int) -> Capture:
    """Cut short, or carried on with darkness."""
    if bins <= capture.time.bins:
        return crop(capture, 0, bins) if bins < capture.time.bins else capture
    rows = np.pad(capture.rows, ((0, 0), (0, bins - capture.time.bins)))
    return capture.with_rows(rows, dataclasses.replace(capture.time, bins=bins))


def at_pairs(capture: Capture, pairs: np.ndarray) -> Capture:
    """Only these pairs of points, by their flat indices, of a grey capture."""
    laser, sensor = (ends[pairs] for ends in capture.scan.pairs)
    scan = dataclasses.replace(capture.scan, laser=laser, sensor=sensor)
    lit = None if capture.illumination is None else capture.illumination.ravel()[pairs]
    return dataclasses.replace(capture, histograms=capture.rows[pairs], scan=scan, illumination=lit)
