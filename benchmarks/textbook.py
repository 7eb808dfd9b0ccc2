"""The published solvers, written the plain way on whole padded cubes: the baseline.

Histograms are (row, column, time), timed from the wall. `bin_length` is metres of path, and `pitch`
metres between points. A `plan_*` does its set-up once, and gives a function from histograms to a
(row, column, depth) volume whose slices are the time bins.
"""

import timeit

import numpy as np
import torch
from torch import fft


def best_seconds(work, runs=3):
    """After a first run, which loads and compiles."""
    return min(timeit.repeat(work, number=1, repeat=runs + 1)[1:])


def plan_fk(shape, bin_length, pitch):
    """Lindell, Wetzstein and O'Toole (2019): Stolt's interpolation of a spectrum padded twice."""
    doubled, bins = [2 * size for size in shape], shape[2]
    ky, kx = (fft.fftshift(fft.fftfreq(size, pitch)) * bins * bin_length for size in doubled[:2])
    kz = torch.arange(-bins, bins).float()
    source = torch.sqrt(ky[:, None, None] ** 2 + kx[None, :, None] ** 2 + kz**2)
    jacobian = torch.where((kz > 0) & (source < bins - 1), kz / source.clamp_min(1e-6), 0)
    below = (source.long() + bins).clamp_(max=2 * bins - 2)
    of_above = jacobian * source.frac()
    of_below, ranges = jacobian - of_above, (torch.arange(bins) + 0.5) / bins

    def solve(histograms):
        waves = fft.fftshift(fft.fftn(histograms.clamp_min(0).sqrt() * ranges, doubled))
        waves = of_below * waves.gather(2, below) + of_above * waves.gather(2, below + 1)
        return fft.ifftn(fft.ifftshift(waves))[: shape[0], : shape[1], :bins].abs().square()

    return solve


def plan_lct(shape, bin_length, pitch, falloff=4, snr=0.1):
    """O'Toole, Lindell and Wetzstein (2018): a Wiener filter over squared distance."""
    doubled, bins = [2 * size for size in shape], shape[2]
    ends, firsts = (bins * torch.arange(bins + 1)).sqrt()[:, None], torch.arange(bins)
    to_squares = (ends[1:].minimum(firsts + 1) - ends[:-1].maximum(firsts)).clamp_min(0)
    y, x = (fft.fftfreq(size) * size * pitch for size in doubled[:2])
    lags = (4 * (y[:, None] ** 2 + x**2) / (bins * bin_length**2)).round().long()
    cone = torch.zeros(doubled)
    cone[*(lags < bins).nonzero(as_tuple=True), lags[lags < bins]] = 1
    response = fft.fftn(cone / cone.norm())
    inverse = response.conj() / (response.abs().square() + 1 / snr)
    ranges = (firsts + 0.5) / bins

    def solve(histograms):
        spectrum = fft.fftn((histograms * ranges**falloff) @ to_squares.T, doubled)
        albedo = fft.ifftn(spectrum * inverse).real[: shape[0], : shape[1], :bins]
        return (albedo @ to_squares).clamp_min(0)

    return solve


def phasor_backprojection(histograms, laser, sensor, bin_length, axes, wavelength):
    """Liu et al. (2019), of (pair, time) histograms onto the (y, x, z) axes."""
    length, finer = 2 * histograms.shape[1], 4
    cycles = np.fft.rfftfreq(length, bin_length) * wavelength
    spectra = np.fft.rfft(histograms.astype("f4"), length) * np.exp(
        -(((cycles - 1) / 0.28) ** 2) / 2
    )
    y, x, z = np.meshgrid(*(axis.astype("f4") for axis in axes), indexing="ij", sparse=True)
    field = np.zeros(list(map(len, axes)), np.complex64)
    for spectrum, *ends in zip(spectra, laser.astype("f4"), sensor.astype("f4"), strict=True):
        paths = sum(np.sqrt((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) for a, b, c in ends)
        samples = (paths * np.float32(finer / bin_length) - (finer - 1) / 2).astype(np.int32)
        field += np.fft.ifft(spectrum, finer * length).astype("c8").take(samples, mode="clip")
    return np.abs(field)


def fk_seconds(side, bins=512):
    """One f-k solve of side x side x bins: the unit of the speed figures."""
    solve, histograms = plan_fk((side, side, bins), 0.0096, 2 / side), torch.rand(side, side, bins)
    return best_seconds(lambda: solve(histograms), 1)
