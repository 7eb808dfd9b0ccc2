"""The one estimate of noise from the histograms themselves, and what it says of the values."""

import math

import numpy as np

from relaywall.core.capture import Capture

SIGNIFICANT = 5.0  # deviations, which noise reaches once in three million
_ORDER = 4
_POISSON_SLACK = 2.5


def noise_variance(rows: np.ndarray) -> np.ndarray:
    """The variance of the noise in each bin of (..., time) rows, to be averaged over some bins.

    Photon noise is white and light is smooth, so a high difference along time leaves the noise.
    """
    if (bins := rows.shape[-1]) <= _ORDER:
        return np.broadcast_to(rows.var(-1, keepdims=True), rows.shape)
    variance = np.square(np.diff(rows, _ORDER)) / math.comb(2 * _ORDER, _ORDER)
    return variance[..., (np.arange(bins) - _ORDER // 2).clip(0, bins - _ORDER - 1)]


def variance_over_light(rows: np.ndarray) -> tuple[float, float]:
    """That ratio in the calmer bins, where it is noise alone, and where most of the light is.

    Both are 1 for photon counts, unless edges as sharp as a bin add to the second.
    """
    variance, light = noise_variance(rows).mean(0), rows.mean(0)
    if not (lit := light > 1e-6 * np.abs(light).max()).any():
        return 0.0, 0.0
    ratios = variance[lit] / light[lit]
    typical = np.quantile(ratios, 0.5, weights=light[lit], method="inverted_cdf")
    return float(np.quantile(ratios, 0.25)), float(typical)


def holds_counts(capture: Capture) -> bool:
    """Whether the values are whole numbers, judged on a sample of the histograms."""
    sample = capture.sample(256)
    whole = (sample == np.rint(sample)).all(-1)[sample.any(-1)]
    return bool(2 * whole.sum() >= len(whole))  # not all, since repairs fill in means


def holds_photons(capture: Capture) -> bool:
    """Whether the values are counts that scatter as photons do, unlike a digitiser's steps."""
    if not holds_counts(capture):
        return False
    calm, _ = variance_over_light(capture.sample(256).astype(float))
    return 1 / _POISSON_SLACK < calm < _POISSON_SLACK
