"""Light that is not the hidden scene's: ambient light, dark counts and the wall's own return."""

import math
from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import Capture

# Metres of path.
_SMOOTHING = 0.03
_WALL_PEAK_WITHIN = 0.12
_LATEST_TAIL = 0.8
_FADE = 0.2

_RISE = 1.5
_LEAST_QUIET_BINS = 8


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
        mean = rows.mean(0, dtype=np.float64)
        lit = np.flatnonzero(mean)
        first, stop = (int(lit[0]), int(lit[-1]) + 1) if len(lit) else (0, len(mean))
        halves = (rows[0::2, first:stop].sum(0, dtype=np.float64) * 2 / len(rows)) - mean[first:stop]
        width = max(1, round(_SMOOTHING / capture.time.bin_length)) | 1
        # Differences along time leave the noise, and drop what the two halves really differ by.
        variance = _smooth(np.diff(halves, prepend=halves[0]) ** 2 / 2, 4 * width + 9)
        return cls(_smooth(mean[first:stop], width), np.sqrt(np.maximum(variance, 0) / width), first, stop)

    @property
    def quiet(self) -> np.ndarray:
        """Which of the bins hold nothing but background, within the noise."""
        ceiling = (self.level + 3 * self.error).min()
        return self.level <= ceiling + 0.05 * abs(ceiling) + self.error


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
    rows[:, profile.first : profile.stop] -= levels[:, None]
    return capture.with_rows(rows), float(levels.mean())


def find_gate(capture: Capture, ambient: float) -> float | None:
    """The depth at which the wall's own return has given way to the scene, if there is one.

    The capture is timed from the wall, and `ambient` is what has been subtracted from it.
    The gate is the dip before the first clear rise, or else where the tail sinks into the noise.
    """
    profile = Profile.of(capture)
    level, error = profile.level, profile.error
    paths = capture.time.paths[profile.first : profile.stop]
    near = paths <= max(paths[0], 0) + max(_WALL_PEAK_WITHIN, 3 * capture.time.bin_length)
    peak = int(np.argmax(np.where(near, level, -np.inf)))
    lowest = np.minimum.accumulate(level[peak:])
    clear = level[peak:] - 5 * error[peak:] > lowest + (_RISE - 1) * np.abs(lowest + ambient)
    rise = int(np.argmax(clear)) if clear.any() else len(lowest)
    dip = lowest[rise - 1]
    falls = level[peak] - 5 * error[peak] > dip + (_RISE - 1) * abs(dip + ambient)
    if paths[0] > _LATEST_TAIL or not falls or peak == near.sum() - 1:
        return None
    sunk = lowest[:rise] <= dip + error[peak : peak + rise] + 0.1 * abs(dip + ambient)
    return float(paths[peak + np.argmax(sunk)] / 2)


def apply_gate(capture: Capture, depth: float) -> Capture:
    """Darken all that is nearer than `depth`, and subtract the tail that is left past it.

    The tail is the mean histogram's running minimum, so the gate leaves no step behind.
    """
    profile = Profile.of(capture)
    first = max(profile.first, int(np.searchsorted(capture.time.paths, 2 * depth)))
    rows = capture.rows.copy()
    rows[:, :first] = 0
    if first < profile.stop:
        tail = np.minimum.accumulate(profile.level[first - profile.first :])
        rows[:, first : profile.stop] -= np.maximum(tail, 0).astype(np.float32)
    return capture.with_rows(rows)


def fade_out(capture: Capture) -> Capture:
    """Fade light that the end of the record cuts off, since a step there looks like a surface."""
    profile = Profile.of(capture)
    length = min(math.ceil(_FADE / capture.time.bin_length), len(profile.level) // 8)
    if length < 2 or profile.level[-1] < max(0.01 * profile.level.max(), 3 * profile.error[-1]):
        return capture
    rows = capture.rows.copy()
    fade = np.cos(np.linspace(0, np.pi / 2, length + 2, dtype=np.float32)[1:-1]) ** 2
    rows[:, profile.stop - length : profile.stop] *= fade
    return capture.with_rows(rows)
