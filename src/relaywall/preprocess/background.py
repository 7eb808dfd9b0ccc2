"""Light that is not the hidden scene's: ambient light, dark counts, and the edges of a record."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import Capture
from relaywall.preprocess.noise import noise_variance

# Paths, in sizes of the scan.
_SMOOTHING = 0.03
_FADE = 0.6

_VISIBLE_EDGE = 0.1  # counts a bin; a gate on less leaves no edge that could focus
_LAST_BINS = 12
_SURE_PHOTONS = 50
_LEAST_QUIET_BINS = 8
_ROWS_IN_CACHE = 128


@dataclass(frozen=True, eq=False)
class Profile:
    """The mean histogram, smoothed, over the bins `first` to `stop` that hold data.

    Labs zero what lies outside their gate, and those zeros are no measure of the background.
    """

    level: np.ndarray
    error: np.ndarray
    first: int
    stop: int

    @classmethod
    def of(cls, capture: Capture) -> "Profile":
        rows = capture.rows
        even, odd = (_column_sums(rows[half::2]) / len(rows) for half in (0, 1))
        mean = even + odd
        lit = np.flatnonzero(mean)
        first, stop = (int(lit[0]), int(lit[-1]) + 1) if len(lit) else (0, len(mean))
        halves = (even - odd)[first:stop]
        width = max(1, round(_SMOOTHING * capture.scan.size / capture.time.bin_length)) | 1
        # Differences along time leave the noise, and drop what the two halves really differ by.
        variance = _smooth(noise_variance(halves), 4 * width + 9)
        return cls(
            _smooth(mean[first:stop], width), np.sqrt(np.maximum(variance, 0) / width), first, stop
        )

    @property
    def quiet(self) -> np.ndarray:
        """Which of the bins hold nothing but background, within the noise."""
        ceiling = (self.level + 3 * self.error).min()
        return self.level <= ceiling + 0.05 * abs(ceiling) + self.error


def _column_sums(rows: np.ndarray) -> np.ndarray:
    """Single precision is quick, and exact enough over a few rows at a time."""
    parts = (rows[k : k + _ROWS_IN_CACHE].sum(0) for k in range(0, len(rows), _ROWS_IN_CACHE))
    return sum(parts, np.zeros(rows.shape[1]))


def _smooth(values: np.ndarray, width: int) -> np.ndarray:
    """A centred running mean that narrows at the ends."""
    sums, index = np.append(0, np.cumsum(values)), np.arange(len(values))
    low, high = np.maximum(index - width // 2, 0), np.minimum(index + width // 2 + 1, len(values))
    return (sums[high] - sums[low]) / (high - low)


def ambient_levels(capture: Capture, profile: Profile) -> np.ndarray:
    """The constant light in a bin of each histogram, (n,)."""
    quiet = profile.first + np.flatnonzero(profile.quiet)
    if len(quiet) < _LEAST_QUIET_BINS:
        return np.full(len(capture.rows), profile.level.min(), np.float32)
    weights = np.zeros(capture.time.bins, np.float32)
    weights[quiet] = 1 / len(quiet)
    return np.einsum("nt,t->n", capture.rows, weights)


def subtract_ambient(capture: Capture) -> tuple[Capture, float]:
    """The capture without each point's constant light, and the mean of that light a bin."""
    profile = Profile.of(capture)
    levels = ambient_levels(capture, profile)
    rows = capture.rows.copy()
    for first in range(0, len(rows), _ROWS_IN_CACHE):
        own = slice(first, first + _ROWS_IN_CACHE)
        recorded, level = rows[own, profile.first : profile.stop], levels[own, None]
        recorded -= level
        recorded *= np.abs(recorded) >= 1e-5 * np.abs(level)  # rounding is not light
    return capture.with_rows(rows), float(levels.mean())


def continue_past_gates(capture: Capture) -> Capture:
    """Carry on, at its last level, each histogram that a gate ends before the others."""
    if not len(_cut_short(capture.sample(1024), share=0.4)[0]):
        return capture
    cut, ends, stop, levels = _cut_short(capture.rows, share=0.5)
    if not len(cut):
        return capture
    rows = capture.rows.copy()
    for index in cut:
        rows[index, ends[index] : stop] = levels[index]
    return capture.with_rows(rows)


def _cut_short(rows: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray, int, np.ndarray]:
    """The rows that end early, if so many do; where each ends, and the last; and their levels."""
    ends = rows.shape[1] - np.argmax(rows[:, ::-1] != 0, -1)
    last = np.take_along_axis(rows, np.maximum(ends[:, None] - np.arange(1, _LAST_BINS + 1), 0), -1)
    # Light that dies away by itself is not level, and sparse counts have a median of zero.
    levels = np.median(last, -1) * (last[:, :3].mean(-1) > 0.25 * last.mean(-1))
    stop = int(np.flatnonzero(rows.any(0)).max(initial=-1)) + 1
    cut = np.flatnonzero((ends < stop) & (levels > 0))
    is_long = np.median(ends - np.argmax(rows != 0, -1)) >= 8 * share * _LAST_BINS
    return cut[: len(cut) * (is_long and len(cut) >= share * len(rows))], ends, stop, levels


def late_levels(capture: Capture) -> np.ndarray:
    """Each histogram's mean over the last eighth of the record, (n,)."""
    lit = np.flatnonzero(capture.sample(1024).any(0))
    first, stop = (lit[0], lit[-1] + 1) if len(lit) else (0, capture.time.bins)
    return capture.rows[:, stop - 1 - (stop - first) // 8 : stop].mean(1)


def begin_before_gates(capture: Capture, levels: np.ndarray) -> Capture:
    """Fill in the background, where a gate opens later than others, by the points' `levels`.

    A background that was recorded throughout leaves about one count's wait before its first count.
    """
    sample, bins = capture.sample(512), capture.time.bins
    firsts = (sample != 0).argmax(1)
    waits, usual = firsts - sample.any(0).argmax(), float(np.median(levels))
    if len(sample) < 3 or usual < _VISIBLE_EDGE or np.median(waits) * min(usual, 1) <= 2:
        return capture
    # A scene's light reaches each point in turn too, but is brighter than the record's end.
    after = (firsts[:, None] + np.arange(1, bins // 16 + 2)).clip(max=bins - 1)
    openings = np.take_along_axis(sample, after, 1)[firsts.argsort()]
    if np.median([each.mean() for each in np.array_split(openings, 3)]) > 2 * levels.mean():
        return capture
    # The first count marks the opening, and so is no fair sample of the light.
    is_open = np.arange(bins) > (capture.rows != 0).argmax(1)[:, None]
    known = is_open.mean(0) >= 0.25
    shape = (capture.rows * is_open).sum(0) / (levels @ is_open + np.float32(1e-30))
    return capture.with_rows(np.where(is_open, capture.rows, levels[:, None] * shape) * known)


def fade_out(capture: Capture) -> Capture:
    """Let light that the record's end cuts off die away slowly, as a step looks like a surface."""
    profile, time = Profile.of(capture), capture.time
    if profile.level[-1] < max(0.01 * profile.level.max(), 3 * profile.error[-1]):
        return capture
    length = min(math.ceil(_FADE * capture.scan.size / time.bin_length), time.bins)
    recent = max(
        profile.first, profile.stop - math.ceil(_SMOOTHING * capture.scan.size / time.bin_length)
    )
    levels = capture.rows[:, recent : profile.stop].mean(-1, keepdims=True)
    fade = np.cos(np.linspace(0, np.pi / 2, length + 2, dtype=np.float32)[1:-1]) ** 2
    rows = np.hstack(
        [capture.rows[:, : profile.stop], levels * fade, capture.rows[:, profile.stop + length :]]
    )
    return capture.with_rows(rows, dataclasses.replace(time, bins=rows.shape[1]))


def measured_bins(recorded: Capture, photons: bool) -> np.ndarray:
    """Which of the (n, time) bins were open, since a closed one says nothing of the scene.

    A histogram that is dark for no good reason is closed. So is the start of each, where a
    gate opens on a strong background, and the gate takes about half a pulse to open.
    """
    rows, profile, time = recorded.rows, Profile.of(recorded), recorded.time
    firsts = np.full(len(rows), profile.first)
    dense = np.count_nonzero(rows[:, profile.first : profile.stop]) > 0.7 * len(rows) * len(
        profile.level
    )
    if dense and profile.level[-1] > 0.2 * profile.level.max():
        firsts = np.argmax(rows != 0, -1) + round((recorded.pulse_width or 0) / 2 / time.bin_width)
    if not photons or rows.sum(-1).mean() > _SURE_PHOTONS:
        firsts[~rows.any(-1)] = time.bins
    bins = np.arange(time.bins)
    return (bins >= firsts[:, None]) & (bins < profile.stop)
