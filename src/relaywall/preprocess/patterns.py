"""An instrument's own pattern: light that is alike at every scan point, and so is no object.

A lens reflection, a hot bin, ripple or a gate's edge would focus as a sheet. An object's light
reaches each part of the wall at its own time. So the mean histograms of sixteen regions are cut
into octaves of detail, and what they share is removed. A wide wall's light is shared too, and is
kept for its tail.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter
from scipy.sparse import csr_array

from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.preprocess.background import Profile
from relaywall.preprocess.noise import SIGNIFICANT

_SIDE = 4
_CUTS = np.array([0.19, 0.42, 0.69])  # uneven, or mirrored regions would see an object alike
_ALIKE = 0.2  # spread over mean; a point's light differs by more at every scale that it resolves
_DRIFT = 0.25  # the most spread over mean that a background, and so a pattern, has over a scan
_PULSE = 15  # bins: the foot of a narrow pulse
# A matt plane's light falls as path^-7 after its onset, and a retroreflective one's as path^-3.
_FADED = 1.4


def regional_means(rows: np.ndarray, scan: Scan) -> np.ndarray:
    """(2, region, time): the means of every other histogram, in sixteen parts of the wall."""
    x, y = np.mean(scan.pairs, 0)[:, np.argsort(-np.ptp(scan.bounds, axis=0))[:2]].T

    def parts(pairs: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
        ordered = pairs[places[pairs].argsort(kind="stable")]
        return np.split(ordered, (_CUTS * len(pairs)).astype(int))

    regions = [each for strip in parts(np.arange(len(x)), x) for each in parts(strip, y)]
    groups = [each[half::2] for half in (0, 1) for each in regions]
    sizes = np.array([len(each) for each in groups])
    weights = np.repeat(1 / sizes, sizes).astype(np.float32)
    means = csr_array((weights, np.concatenate(groups), np.append(0, sizes.cumsum()))) @ rows
    return means.reshape(2, len(regions), -1).astype(float)


class Pattern(NamedTuple):
    """Its `peak` in a bin. It is `alone` unless the points plainly share a scene's light."""

    peak: float = 0.0
    alone: bool = False


def without_pattern(light: Capture, levels: np.ndarray) -> tuple[Capture, Pattern]:
    """The capture without its pattern, and what that was.

    A pattern may add to each point alike, or grow with its background, whose (n,) `levels` may
    drift over the scan.
    """
    scan, profile = light.scan, Profile.of(light)
    if len(light.rows) < 4 * _SIDE**2 or profile.stop - profile.first < _PULSE:
        return light, Pattern()
    recorded, drift = slice(profile.first, profile.stop), levels - levels.mean()
    regional = regional_means(drift[:, None], scan)
    drifts = regional.prod(0).mean() > SIGNIFICANT * (np.diff(regional, axis=0) ** 2).mean()
    # A level that differs more than a background's does is the scene's own light.
    drifts &= np.abs(regional).max() < levels.mean()
    drift = drift.clip(2 * regional.min(), 2 * regional.max())
    middles = np.mean(scan.pairs, 0)
    radii = regional_means(np.linalg.norm(middles - middles.mean(0), axis=1)[:, None], scan).mean(0)
    means = regional_means(light.rows, scan)[..., recorded]
    regions = _Regions(means, regional * drifts, light.time.paths[recorded], radii)
    pattern = regions.pattern()
    # Where a record opens on a stronger background, the step is its gate's, and no wall's.
    is_gated = profile.first > 0 and levels.mean() > means.mean((0, 1)).max()
    has_scene = regions.onsets[_PULSE * is_gated :].any() or regions.is_uneven
    if not pattern.any():
        return light, Pattern(alone=bool(is_gated and not has_scene))
    rows = light.rows.copy()
    rows[:, recorded] -= np.c_[np.ones_like(drift), drift] @ pattern.astype(np.float32)
    return light.with_rows(rows), Pattern(float(np.abs(pattern[0]).max()), not has_scene)


@dataclass(frozen=True, eq=False)
class _Regions:
    """`regional_means` of the light at these `paths`, of the background's `drift` and of radii."""

    means: np.ndarray
    drift: np.ndarray
    paths: np.ndarray
    radii: np.ndarray

    def pattern(self) -> np.ndarray:
        """(2, time): the part that is the same everywhere, and that which follows the drift."""
        # A narrow pulse goes whole, since its coarser octaves may be hidden by an object's.
        smooth = np.apply_along_axis(median_filter, -1, self.means, 2 * _PULSE + 1, mode="nearest")
        found, lit = np.zeros((2, len(self.paths)), bool)
        pattern = self._shared(self.means - smooth, 1, found, lit)
        rest, bins = self.means - pattern[0] - self.drift * pattern[1], len(self.paths)
        # Mirrored upside down, so that the step up from before the record is detail too.
        finer = np.concatenate([-rest[..., ::-1], rest], -1)
        for width in (2**octave for octave in range(bins.bit_length())):
            coarser = _blurred(finer, width)
            pattern += self._shared((finer - coarser)[..., bins:], width, found, lit)
            finer = coarser
        return pattern

    def _shared(
        self, detail: np.ndarray, width: int, found: np.ndarray, lit: np.ndarray
    ) -> np.ndarray:
        """The pattern in detail that is `width` bins wide.

        It adds to the bins where a pattern is `found` beyond doubt, and to those that a scene has
        `lit`. Noise can hide what sets an object's light apart, so only the former count.
        """
        drift, step = self.drift.mean(0), self.paths[1] - self.paths[0]
        low, high = np.split(drift[:, 0].argsort(), 2)
        rises, runs = (detail[:, high] - detail[:, low]).mean(0), drift[high] - drift[low]
        slope = np.median(rises * runs / (runs**2 + (drift**2).mean() / 100 + 1e-60), 0)
        common = np.median((detail - self.drift * slope).mean(0), 0)
        first, second = detail - self.drift * slope - common
        power = _blurred(common**2 + (drift**2).mean() * slope**2, 2 * width)
        noise = _blurred((first - second).var(0) / 4, 2 * width)
        spread = np.median(_blurred(first * second, 2 * width), 0)
        # A central point's light is so much later in the outer regions, in widths of the detail.
        lateness = np.ptp(np.hypot(self.paths, 2 * self.radii), axis=0) / (width * step)
        limit = (_ALIKE * np.minimum(lateness, 1)) ** 2 * power
        visible = power + spread > 1e-8 * np.square(self.means).max()  # more than rounding
        testable = (power > noise / 2) & ((lateness > 1) | (limit > noise / 2))
        tails = self.paths < _FADED * np.maximum.accumulate(self.paths * self.onsets)
        near_a_surface = maximum_filter1d(tails if width > 1 else self.onsets, 8 * width + _PULSE)
        alike = testable & (spread < limit + noise / 4) & ~near_a_surface
        if width >= _PULSE / 2:  # blurred so much, a wide object's light is alike too
            alike &= ~maximum_filter1d(lit, 4 * width + 1)
        lit |= (spread > np.maximum(_ALIKE**2 * power, SIGNIFICANT * noise)) & visible
        sure = alike & (spread + noise / 8 < limit) & (power > SIGNIFICANT * noise / 2) & visible
        # A ripple of many periods goes on where it cannot be tested.
        if sure.any() and alike.sum() > max(len(alike) / 3, 8 * width):
            alike = (spread < _ALIKE**2 * power + noise / 4) & ~near_a_surface
            sure |= alike
        found |= sure
        alike &= maximum_filter1d(found, 8 * width + 1)
        return np.stack([common, slope]) * _blurred(alike / 1, width / 2)

    @property
    def is_uneven(self) -> bool:
        """Whether the light's strength differs more over the scan than a background's does."""
        shared = self.means.mean(1)[::-1]  # either half is weighed by the other, free of its noise
        strengths = np.einsum("hrt,ht->hr", self.means, shared)
        products = (strengths - strengths.mean()).prod(0)
        error = products.std() / _SIDE
        return bool(products.mean() - 2 * error > (_DRIFT * strengths.mean()) ** 2)

    @cached_property
    def onsets(self) -> np.ndarray:
        """The peaks at which the shared light has stepped up, and then fades as a plane's does."""
        level, paths = _blurred(np.median(self.means.mean(0), 0), 1), self.paths
        error = np.diff(self.means, axis=0).std() / (2 * _SIDE)
        span = np.maximum(paths / 16, 8 * (paths[1] - paths[0]))

        def levels(nearest: float, farthest: float) -> np.ndarray:
            places = paths + np.linspace(nearest, farthest, 17)[:, None] * span
            return np.interp(places, paths, level, left=0)

        # A pulse or a ripple falls on both sides of its peak alike.
        before, after = levels(-0.5, -1.5), levels(0.5, 1.5)
        rise, floor = np.quantile(after - before, 0.25, 0), np.median(before, 0)
        clear = rise > np.maximum(SIGNIFICANT * error, (level - floor) / 10)
        late = np.interp(np.linspace(1, 1.2, 9)[:, None] * _FADED * paths, paths, level)
        fades = np.median(late, 0) - floor < (np.median(after, 0) - floor) * 0.6
        fades |= (_FADED * paths > paths[-1]) & (np.median(after, 0) > (level + floor) / 2)
        is_peak = level >= levels(-1, 1).max(0)
        return clear & fades & is_peak & (paths + span < paths[-1])


def _blurred(values: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian along time, by FFT since it may be as wide as the record."""
    reach = int(3 * width + 0.5)
    if reach < 16:
        return gaussian_filter1d(values, width, mode="nearest", truncate=3)
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "edge")
    size = next_fast_len(padded.shape[-1], real=True)
    response = np.exp(-2 * (np.pi * width * rfftfreq(size)) ** 2)
    return irfft(rfft(padded, size) * response, size)[..., reach : reach + values.shape[-1]]
