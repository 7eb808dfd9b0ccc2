"""Taking the devices out of a capture: their legs, their uneven light, and time before zero."""

import dataclasses
import math

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.time_axis import TimeAxis
from relaywall.core.units import LIGHT_SPEED
from relaywall.preprocess.timing import require_causal

_ROWS_AT_ONCE = 2048


def as_seen_from_wall(capture: Capture) -> Capture:
    """The capture that evenly lit points would give, with time zero at the wall.

    Points that were not measured become dark. A capture that needs nothing is returned as it is.
    """
    if np.isnan(capture.rows[:, 0]).any():
        capture = capture.with_rows(capture.measured_rows())
    if capture.illumination is not None:
        gain = (capture.illumination.mean() / capture.illumination).reshape(-1, 1)
        evened = capture.with_rows(capture.rows * gain.astype(np.float32))
        capture = dataclasses.replace(evened, illumination=None)
    if capture.time.includes_legs:
        capture = remove_legs(capture)
    time = capture.time
    early = math.ceil(-time.start / time.bin_width - 0.5)
    if early > time.bins - 2:
        raise InputError("All of the capture comes before time zero at the wall. Check its start time.")
    return crop(capture, early, time.bins) if early > 0 else capture


def remove_legs(capture: Capture) -> Capture:
    """Shift each histogram by its own legs, to a fraction of a bin, keeping all that follows zero."""
    require_causal(capture)
    time, legs = capture.time, capture.scan.legs()
    start = max(0.0, time.start_length - legs.max())
    bins = math.ceil((time.start_length - legs.min() - start) / time.bin_length) + time.bins
    if bins < 2:
        raise InputError(
            "The capture ends before light could go from the laser to the wall and on to the "
            "sensor. Check the positions of both, and the start time."
        )
    shifts = (legs + start - time.start_length) / time.bin_length
    moved = TimeAxis(time.bin_width, bins, start / LIGHT_SPEED)
    return capture.with_rows(advance(capture.rows, shifts, bins), moved)


def advance(rows: np.ndarray, shifts: np.ndarray, bins: int, circular: bool = False) -> np.ndarray:
    """float32 result[i, k] = rows[i, k + shifts[i]], shared between the two nearest bins.

    Past either end the rows are zero, or with `circular` they repeat.
    """
    require_memory(4 * len(rows) * bins, "Aligning the histograms", "Check the timing's units.")
    result = np.empty((len(rows), bins), np.float32)
    length = rows.shape[1]
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        whole, fraction = np.divmod(shifts[part, None], 1)
        index = whole.astype(np.int64) + np.arange(bins + 1)
        values = np.take_along_axis(rows[part], index % length, 1).astype(np.float32)
        if not circular:
            values *= (index >= 0) & (index < length)
        result[part] = values[:, :-1] + fraction.astype(np.float32) * np.diff(values)
    return result


def crop(capture: Capture, first: int, stop: int) -> Capture:
    """The bins from `first` up to `stop`, at their own times."""
    time = capture.time
    kept = dataclasses.replace(time, bins=stop - first, start=time.start + first * time.bin_width)
    return capture.with_rows(capture.rows[:, first:stop], kept)


def rebin(capture: Capture, factor: int) -> Capture:
    """Sum every `factor` bins. Bins left over at the end are dropped."""
    if factor == 1:
        return capture
    time, bins = capture.time, capture.time.bins // factor
    if bins < 2:
        raise InputError(f"rebin {factor} leaves fewer than 2 of the {time.bins} bins. Use less.")
    rows = sum(capture.rows[:, k : bins * factor : factor] for k in range(factor))
    return capture.with_rows(rows, dataclasses.replace(time, bin_width=time.bin_width * factor, bins=bins))
