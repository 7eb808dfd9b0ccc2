"""How well a picture explains the light.

The picture's surface is sent back to the wall as a matt one, and compared with the histograms in
each band of frequency. A band has a free gain and delay, so no instrument response need be known.
"""

from functools import partial

import numpy as np
import torch
from scipy import fft

from relaywall.analysis.gains import DIFFUSE, range_gain
from relaywall.analysis.picture import Picture
from relaywall.analysis.scene import THRESHOLD
from relaywall.analysis.shells import WAVELENGTHS, shell_gains, used_paths
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.core.windows import tukey
from relaywall.operators.backprojection import Backprojection
from relaywall.preprocess.noise import noise_variance
from relaywall.preprocess.resample import at_pairs, between_paths, for_wavelength

_PAIRS = 2048


class Prediction:
    """A sample of the pairs of a cleaned capture, in the bins that voxels of `grid` could light."""

    def __init__(
        self, light: Capture, grid: Grid, device: torch.device, count: int = _PAIRS
    ) -> None:
        sample = at_pairs(light, sampled(len(light.rows), count))
        sample = between_paths(sample, used_paths(light.scan, grid))
        self._device, self._light = device, for_wavelength(sample, 4 * grid.pitch)
        self._rows = self._light.rows / (np.abs(self._light.rows).max() or 1)
        time = self._light.time
        self._window = tukey(time.bins, 0.2).astype(np.float32)
        self._transform = partial(fft.rfft, n=fft.next_fast_len(time.bins, real=True))
        frequencies = fft.rfftfreq(fft.next_fast_len(time.bins, real=True), time.bin_length)
        wavelengths = np.maximum(WAVELENGTHS * grid.pitch, 2 * time.bin_length)
        self._bands = shell_gains(frequencies, np.unique(wavelengths)).T

    def correlation(self, surface: Picture) -> float:
        """From 0 to 1. All bands count alike, so detail weighs as much as the brighter outline."""
        cross, own, power = self._products(surface)
        return float((cross / np.sqrt((own * power).clip(1e-300))).mean())

    def explained(self, surface: Picture) -> float:
        """R²: the share of the signal that a surface explains, in the bands that hold any."""
        cross, own, power = self._products(surface)
        noise = (noise_variance(self._rows) * self._window**2).sum() * self._bands.sum(0)
        signal = (power - noise).clip(0)
        weights = signal / (power + 1e-3 * power.max() + 1e-300)
        correlations = (cross / np.sqrt(own * signal + 1e-300)).clip(0, 1)
        return float(correlations @ weights**2 / ((weights**2).sum() or 1)) ** 2

    def _products(self, surface: Picture) -> list[np.ndarray]:
        """In each band: of the prediction with the light, with itself, and the light's own."""
        predicted = self._transform(self._predicted(surface) * self._window)
        light = self._transform(self._rows * self._window)
        pairs = (predicted, light), (predicted, predicted), (light, light)
        return [np.abs((a.conj() * b).sum(0, complex) @ self._bands) for a, b in pairs]

    def _predicted(self, surface: Picture) -> np.ndarray:
        # Only what a result would call a surface counts: a glow can fit any light.
        like, lit = self._light, np.isfinite(surface.depth) & (surface.image > THRESHOLD)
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
