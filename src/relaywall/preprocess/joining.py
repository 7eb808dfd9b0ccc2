"""Frames as one capture: summed, or side by side as a larger scan."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from relaywall.core.arrays import real_array
from relaywall.core.capture import Capture, require_capture
from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.scan import Scan
from relaywall.preprocess.empty_room import without_empty_room
from relaywall.preprocess.resample import with_bins
from relaywall.preprocess.wall import as_seen_from_wall


def as_frame(frame: Capture | Any, like: Capture) -> Capture:
    """A capture on the time bins of `like`, from another or from bare histograms."""
    if not isinstance(frame, Capture):
        return dataclasses.replace(like, histograms=frame)
    # Aligning a frame on its own wall return may leave it a bin longer or shorter.
    frame = with_bins(frame, like.time.bins)
    if frame.time != like.time or frame.is_colour != like.is_colour:
        raise InputError(
            "This frame's time bins differ from those planned for. Give a stream frames of "
            "one kind, or reconstruct them one by one."
        )
    if frame.scan is like.scan or not frame.scan.coincides_with(like.scan):
        return frame
    return dataclasses.replace(like, histograms=frame.histograms)


def joined(frames: Sequence[Capture]) -> Capture:
    """Frames with the same wall points are summed, and others make one scan."""
    last = frames[-1]
    if len(frames) == 1:
        return last
    if all(each.scan.coincides_with(last.scan) for each in frames):
        return dataclasses.replace(last, histograms=np.sum([k.histograms for k in frames], 0))
    frames = [as_seen_from_wall(each.grey()) for each in frames]  # each has legs of its own
    bins = min(each.time.bins for each in frames)
    rows = np.concatenate([each.rows[:, :bins] for each in frames])
    scan = Scan(*np.concatenate([each.scan.pairs for each in frames], 1))
    time = dataclasses.replace(frames[-1].time, bins=bins)
    return dataclasses.replace(frames[-1], histograms=rows, scan=scan, time=time)


def synthetic_aperture(
    frames: Iterable[Capture], positions: Any, *, background: Capture | None = None
) -> Capture:
    """One capture of an object that moved without turning, as if the wall points had moved instead.

    `positions` is (frame, 3): where any one point of it was, in metres, or NaN to leave a frame
    out. The object comes out at its mean position. What stood still is smeared, unless a capture
    of the empty room is given as `background`. Keyhole imaging (Metzler et al., 2021) is the case
    of one wall point.
    """
    places = real_array(positions, "The positions", np.float64)
    if places.ndim != 2 or places.shape[1] != 3 or not (known := np.isfinite(places).all(1)).any():
        raise InputError(
            f"The positions must be (frame, 3) in metres, some of them known, not {places.shape}."
        )
    moves, parts, count = places - places[known].mean(0), list[Capture](), 0
    for count, frame in enumerate(frames, 1):
        require_capture(frame, "synthetic_aperture")
        if count > len(places) or not known[count - 1]:
            continue
        if not parts:
            first, size = frame, 3 * known.sum() * frame.histograms.nbytes
            require_memory(size, "Joining these frames", "Use fewer frames, or --downsample.")
        frame = as_frame(frame, first).grey()
        frame = as_seen_from_wall(without_empty_room(frame, background)[0] if background else frame)
        scan = Scan(*(ends - moves[count - 1] for ends in frame.scan.pairs))
        parts.append(dataclasses.replace(frame, histograms=frame.rows.copy(), scan=scan))
    if count != len(places):
        raise InputError(
            f"There are {count:,} frames and {len(places):,} positions. Give one for each."
        )
    return joined(parts)
