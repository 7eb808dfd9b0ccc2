"""Cutting an endless list of photons into the frames of a scan, as they come."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.io.containers.photons import Photons
from relaywall.io.scan_markers import NEARLY


def tagged_frames(
    chunks: Iterable[Photons],
    marker: int | None,
    seconds: float | None,
    note: Callable[[str], object],
    is_whole: Callable[[Photons, int], bool] = lambda *_: True,
) -> Iterator[Photons]:
    """The whole frames, each with ticks from its own start. Only one is ever held.

    A frame starts at each `marker`, or else when the `seconds` that one takes have passed. If
    those are unknown, `is_whole` judges a frame by its other markers and its length in ticks.
    """
    if marker is None and seconds is None:
        raise InputError("Time tags need frame_marker or dwell, to tell where a frame starts.")
    parts: list[Photons] = []
    start, reached, count, has_begun = 0, -1, 0, marker is None or seconds is None

    def ended(stop: int) -> Iterator[Photons]:
        nonlocal count
        frame = Photons.joined(parts)
        frame = replace(frame, markers={k: v for k, v in frame.markers.items() if k != marker})
        lasted = seconds is None or (stop - start) * frame.tick >= NEARLY * seconds
        if has_begun and lasted and stop > start and is_whole(frame, stop - start):
            count += 1
            yield frame
        elif has_begun and len(frame.ticks):
            note(f"a part of a frame, after {count:,} whole ones, is left out")

    for chunk in chunks:
        reached = max(reached, chunk.last_tick)
        for cut in _cuts(chunk, marker, seconds, start):
            # A last line's end may share its tick with the next frame's start.
            closing = chunk.between(start, cut + 1, start).markers
            parts.append(replace(chunk.between(start, cut, start), markers=closing))
            yield from ended(cut)
            parts, start, has_begun = [], cut, True
        parts.append(chunk.between(start if has_begun else math.inf, math.inf, start))
        held = sum(len(each.ticks) for each in parts) if len(parts) % 16 == 0 else 0
        require_memory(80 * held, "This frame of photons", "Check frame_marker and dwell.")
    if parts:
        yield from ended(reached + 1)


def _cuts(chunk: Photons, marker: int | None, seconds: float | None, start: int) -> Iterable[int]:
    if marker is not None:
        return np.sort(chunk.markers.get(marker, np.empty(0, int))).tolist()
    assert seconds
    if not 1e-15 <= chunk.tick <= seconds:
        raise InputError(f"A frame must take at least a tick of the clock, {chunk.tick:g} s.")
    length = seconds / chunk.tick  # counted from the very start, so that rounding does not add up
    numbers = range(round(start / length) + 1, int(chunk.last_tick / length) + 1)
    return (round(number * length) for number in numbers)
