"""Finding and removing the wall's own return, a peak at time zero with a long tail."""

import numpy as np

from relaywall.core.capture import Capture, sampled
from relaywall.preprocess.background import Profile
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import at_pairs

# Paths, in sizes of the scan.
_PEAK_WITHIN = 0.12
_WINDOW = 0.03
_EASING = 0.12  # about as fast as a floor's light fades, once it has reached the middle

_RISE_OF_LEVEL = 1.5
_RISE_OF_SPREAD = 2.5
_LEAST_POINTS, _MOST_POINTS = 4, 4096


def find_gate(capture: Capture, ambient: float) -> float | None:
    """The depth at which the wall's return has given way to the scene, if there is a return.

    The capture is timed from the wall, and `ambient` is what has been subtracted from it.
    The gate is the dip before the first clear rise, or else where the tail sinks into the noise.
    """
    capture, profile = _clear_of_floors(capture)
    paths = capture.time.paths[profile.first : profile.stop]
    peak = _wall_peak(capture, profile.level, paths, ambient)
    if peak is None:
        return None
    level, error = profile.level[peak:], profile.error[peak:]
    lowest = np.minimum.accumulate(level)
    if level[0] - SIGNIFICANT * error[0] - max(lowest[-1], 0) < (_RISE_OF_LEVEL - 1) * (
        lowest[-1] + ambient
    ):
        return None  # even the deepest dip is too shallow, so the costlier search can be spared
    rises = level - SIGNIFICANT * error > lowest + (_RISE_OF_LEVEL - 1) * np.abs(lowest + ambient)
    rises |= _spread_rises(capture, profile.first + peak, profile.stop)
    rise = max(int(np.argmax(rises)), 1) if rises.any() else len(level)
    dip = lowest[rise - 1]
    height = level[0] - SIGNIFICANT * error[0] - max(dip, 0)
    if height < max((_RISE_OF_LEVEL - 1) * abs(dip + ambient), 1e-3 * level.max()):
        return None
    sunk = lowest[:rise] <= dip + error[:rise] + 0.1 * abs(dip + ambient)
    return float(paths[peak + np.argmax(sunk)] / 2)


def _clear_of_floors(capture: Capture) -> tuple[Capture, Profile]:
    """The points whose early light is the wall's own return alone, and their mean histogram.

    That return is at every point. A floor or a side wall beside the scan lights its rim as early,
    but reaches its middle half only after a path of half its width.
    """
    scan, profile = capture.scan, Profile.of(capture)
    early = np.searchsorted(capture.time.paths, np.ptp(scan.bounds, axis=0)[:2].min() / 2)
    if not scan.is_confocal or early <= profile.first:
        return capture, profile
    offsets = np.abs(scan.pairs[0] - scan.bounds.mean(0)) / (np.ptp(scan.bounds, axis=0) + 1e-30)
    inner = np.flatnonzero(offsets[:, :2].max(1) <= 0.25)
    if len(inner) < _LEAST_POINTS:
        return capture, profile
    middle = at_pairs(capture, inner[sampled(len(inner), _MOST_POINTS)])
    own = Profile.of(middle)
    bins = np.arange(profile.first, min(early, profile.stop))
    level, error = (
        np.interp(bins, np.arange(own.first, own.stop), each, left=0)
        for each in (own.level, own.error)
    )
    excess = profile.level[: len(bins)] - _RISE_OF_LEVEL * level.clip(0)
    is_rim_lit = (excess > SIGNIFICANT * np.hypot(error, profile.error[: len(bins)])).any()
    return (middle, own) if is_rim_lit else (capture, profile)


def _wall_peak(
    capture: Capture, level: np.ndarray, paths: np.ndarray, ambient: float
) -> int | None:
    """Where the return is strongest: near time zero, or at once where a lab cut the peak off."""
    scan, within = capture.scan, _PEAK_WITHIN * capture.scan.size
    window = scan.separation.min() + max(within, 3 * capture.time.bin_length)
    early = np.count_nonzero(paths <= window)
    if early > 1 and (peak := int(np.argmax(level[: early + 1]))) < early:
        return peak
    leading = level[: max(4, round(within / capture.time.bin_length))]
    # A lab's gate opens early, on background as well. Light that begins by itself is the scene's.
    opened = paths[0] <= min(1.2 * scan.size, paths[-1] / 3) and ambient > 1e-4 * level[0]
    if not (opened and level[0] >= 0.9 * leading.max()):
        return None
    # The wall's tail is at every point at once, and a scene's first light only at the nearest.
    first = int(np.searchsorted(capture.time.paths, paths[0]))
    opening = capture.rows[:, first : first + len(leading)].sum(1)
    places = np.mean(scan.pairs, 0)[:, :2]
    light, counts = (np.histogramdd(places, 4, weights=each)[0] for each in (opening, None))
    return 0 if np.median(light[counts > 0] / counts[counts > 0]) > opening.mean() / 2 else None


def _spread_rises(capture: Capture, first: int, stop: int) -> np.ndarray:
    """The bins where the scan points differ far more than at the best time before.

    A scene arrives at each point at its own time, which tells a faint one from a ripple in the
    tail. The spread is a covariance of neighbouring windows, which noise does not add to.
    """
    width = max(1, round(_WINDOW * capture.scan.size / capture.time.bin_length))
    rows = capture.rows[sampled(len(capture.rows), _MOST_POINTS), first:stop]
    rows = np.pad(rows, [(0, 0), (0, (first - stop) % width)])
    windows = np.einsum("nwb->nw", rows.reshape(len(rows), -1, width)).astype(float)
    windows -= windows.mean(0)
    products = windows[:, 1:] * windows[:, :-1]
    spread = products.mean(0)
    squares = np.einsum("nw,nw->w", products, products) / len(rows)
    error = np.sqrt((squares - spread**2).clip(0) / len(rows))
    rises = spread - SIGNIFICANT * error > _RISE_OF_SPREAD**2 * np.minimum.accumulate(
        np.abs(spread) + error
    )
    return np.repeat(np.append(False, rises), width)[: stop - first]


def without_wrapped_return(capture: Capture) -> Capture:
    """Darken the end of a wrapped record, where the next pulse's wall return begins to rise."""
    first, before_end, end = np.nansum(capture.rows[:, [0, -1 - capture.time.bins // 8, -1]], 0)
    if not (
        first > end / 4 and end > 1.2 * before_end
    ):  # spares most captures a pass over their bins
        return capture
    profile = Profile.of(capture.with_rows(capture.measured_rows()))
    level, error = profile.level, profile.error
    if (profile.first, profile.stop) != (0, capture.time.bins):
        return capture
    last = slice(-max(len(level) // 4, 1), None)
    floor, noise = np.median(level[last]), np.median(error[last])
    # The rise must peak at the start and fall away again, or it is the scene's own light.
    falls = level[: last.start].min() - floor < (level[-1] - floor) / 2
    if (
        level[-1] <= floor + SIGNIFICANT * noise
        or level[0] - floor < (level[-1] - floor) / 4
        or not falls
    ):
        return capture
    rise = int(np.argmax(level[::-1] <= floor + noise))
    rows = capture.rows.copy()
    rows[:, len(level) - rise :] *= 0
    return capture.with_rows(rows)


def apply_gate(capture: Capture, depth: float) -> Capture:
    """Darken all that is nearer than `depth`, and subtract the tail that is left past it.

    The tail is the mean histogram's running minimum, so the gate leaves no step behind.
    """
    clear, profile = _clear_of_floors(capture)
    first = max(profile.first, int(np.searchsorted(capture.time.paths, 2 * depth)))
    rows = capture.rows.copy()
    rows[:, :first] = 0
    if first < profile.stop:
        tail = np.minimum.accumulate(profile.level[first - profile.first :])
        rows[:, first : profile.stop] -= np.maximum(tail, 0).astype(np.float32)
        if clear is not capture:
            _ease_in(rows[:, first : profile.stop], capture.scan.size / capture.time.bin_length)
    return capture.with_rows(rows)


def _ease_in(rows: np.ndarray, size: float) -> None:
    """Take off, in place, a slow fall from each histogram's first level. `size` is in bins.

    A floor's light is under way when the gate opens, and that step would look like a surface.
    """
    levels = rows[:, : max(1, round(_WINDOW * size / 3))].mean(1, keepdims=True)
    rows -= levels * np.exp(-np.arange(rows.shape[1], dtype=np.float32) / (_EASING * size))
