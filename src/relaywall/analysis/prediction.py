"""How well a picture made from one half of the light predicts the other half.

The picture's surface is sent back to the wall as a matt one, and compared with the held-out
histograms in each band of frequency. A band has a free gain and delay, so no instrument response
need be known. All bands count alike, so fine detail weighs as much as the far brighter outline.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy import fft

from relaywall.analysis.bands import SHELL_WIDTH, WAVELENGTHS, used_paths
from relaywall.analysis.gains import DIFFUSE, range_gain
from relaywall.analysis.scene import THRESHOLD
from relaywall.analysis.split import Split
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.core.windows import tukey
from relaywall.operators.backprojection import Backprojection
from relaywall.preprocess.noise import noise_variance
from relaywall.preprocess.resample import between_paths, for_wavelength

_PAIRS, _GROUPS, _RESAMPLINGS = 2048, 64, 200


@dataclass(frozen=True, eq=False)
class Surface:
    """(y, x) brightness, up to 1, at a depth, NaN where there is none, on the pixels of `grid`."""

    image: np.ndarray
    depth: np.ndarray
    grid: Grid


@dataclass(frozen=True, eq=False)
class Products:
    """Inner products in each band, summed over each group of scan points.

    `cross` is (group, band, prediction) with the light, `gram` among the predictions, and `light`
    is the light's own. Those of several halves add up.
    """

    cross: np.ndarray
    gram: np.ndarray
    light: np.ndarray

    def __add__(self, other: "Products") -> "Products":
        return Products(self.cross + other.cross, self.gram + other.gram, self.light + other.light)

    def correlations(self, mixes: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """(..., mix): the mean over the bands, for each (mix, prediction) sum of the predictions.

        `counts` is how often each group is taken, (..., group); by default once.
        """
        counts = np.ones(len(self.light)) if counts is None else counts
        cross, gram, light = (np.tensordot(counts, each, 1) for each in vars(self).values())
        power = np.einsum("...ij,mi,mj->...m", gram, mixes, mixes) * light[..., None]
        return (np.abs(cross @ mixes.T) / np.sqrt(power.clip(1e-300))).mean(-2)

    def best_mix(self, mixes: np.ndarray) -> np.ndarray:
        """The mix that predicts best, averaged over resamplings so that noise picks no extreme."""
        groups = len(self.light)
        counts = np.random.default_rng(0).multinomial(
            groups, np.ones(groups) / groups, _RESAMPLINGS
        )
        return mixes[self.correlations(mixes, counts).argmax(-1)].mean(0)


class HeldOutLight:
    """A sample of the two halves of a `split`, in the bins that voxels of `grid` could light."""

    def __init__(self, split: Split, grid: Grid, device: torch.device, count: int = _PAIRS) -> None:
        self._device, whole = device, split.capture
        pairs = sampled(len(whole.rows), count)
        scan, paths = (
            Scan(*(ends[pairs] for ends in whole.scan.pairs)),
            used_paths(whole.scan, grid),
        )

        def shortened(capture: Capture) -> Capture:
            sample = between_paths(Capture(capture.rows[pairs], scan, capture.time), paths)
            return for_wavelength(sample, 4 * grid.pitch)

        self._split = split.changed(shortened)
        self._points = None if split.points is None else split.points[pairs]
        time = self._split.capture.time
        self._window = tukey(time.bins, 0.2).astype(np.float32)
        self._transform = partial(fft.rfft, n=fft.next_fast_len(time.bins, real=True))
        frequencies = fft.rfftfreq(fft.next_fast_len(time.bins, real=True), time.bin_length)
        wavelengths = np.maximum(WAVELENGTHS * grid.pitch, 2 * time.bin_length)
        distances = np.log(frequencies[:, None].clip(1e-30) * np.unique(wavelengths)) / SHELL_WIDTH
        self._bands = np.exp(-0.5 * distances**2)

    def products(self, surfaces: Sequence[Surface], half: int = 0) -> Products:
        """For surfaces made from one half, 0 or 1, with the light of the other."""
        held_out = self._split.part if half else self._split.rest
        rows = np.stack([*map(self._predicted, surfaces), held_out / (np.abs(held_out).max() or 1)])
        if self._points is not None:
            rows *= (self._points == bool(half))[:, None]
        spectra = self._transform(rows * self._window)
        spectra = np.pad(spectra, [(0, 0), (0, -len(held_out) % _GROUPS), (0, 0)])
        grouped = spectra.reshape(len(rows), -1, _GROUPS, spectra.shape[-1])
        sums = np.einsum("ipgf,jpgf->gijf", grouped.conj(), grouped) @ self._bands
        sums = np.moveaxis(sums, -1, 1)
        return Products(sums[..., :-1, -1], sums[..., :-1, :-1].real, sums[..., -1, -1].real)

    def correlation(self, surface: Surface) -> float:
        """From 0 to 1, for a surface made from the first half."""
        return float(self.products([surface]).correlations(np.ones((1, 1)))[0])

    def explained(self, surface: Surface) -> float:
        """R²: the share of the signal that a surface explains, in the bands that hold any."""
        light = self._split.capture.rows / (np.abs(self._split.capture.rows).max() or 1)
        predicted, spectra = (
            self._transform(k * self._window) for k in (self._predicted(surface), light)
        )
        pairs = (predicted, spectra), (predicted, predicted), (spectra, spectra)
        cross, own, power = (np.abs((a.conj() * b).sum(0, complex) @ self._bands) for a, b in pairs)
        noise = (noise_variance(light) * self._window**2).sum() * self._bands.sum(0)
        signal = (power - noise).clip(0)
        weights = signal / (power + 1e-3 * power.max() + 1e-300)
        correlations = (cross / np.sqrt(own * signal + 1e-300)).clip(0, 1)
        return float(correlations @ weights**2 / ((weights**2).sum() or 1)) ** 2

    def _predicted(self, surface: Surface) -> np.ndarray:
        # Only what a result would call a surface counts: a glow can fit any light.
        like, lit = self._split.capture, np.isfinite(surface.depth) & (surface.image > THRESHOLD)
        if not lit.any():
            return np.zeros_like(like.rows)
        step, depths, brightness = like.time.bin_length / 4, surface.depth[lit], surface.image[lit]
        below, fraction = np.divmod((depths - depths.min()) / step, 1)
        z = depths.min() + step * np.arange(below.max() + 2)
        rows, columns = (np.arange(each.min(), each.max() + 1) for each in np.nonzero(lit))
        lit, grid = (
            lit[np.ix_(rows, columns)],
            Grid(surface.grid.x[columns], surface.grid.y[rows], z),
        )
        volume = np.zeros(grid.shape, np.float32)
        for shift, share in enumerate((1 - fraction, fraction)):
            volume[below.astype(int) + shift, *np.nonzero(lit)] = brightness * share
        gain = range_gain(like, -DIFFUSE) * z.mean() ** DIFFUSE
        operator = Backprojection(like.scan, like.time, grid, gain=gain)
        return operator.adjoint(on_device(volume, self._device)).cpu().numpy()
