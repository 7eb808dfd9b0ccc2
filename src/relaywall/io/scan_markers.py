"""Each photon's wall point, from the scanner's markers or the time at each point.

A recording may begin and end anywhere, so only whole frames count: a part would light unevenly.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from relaywall.core.errors import InputError
from relaywall.io.containers.photons import Photons
from relaywall.io.description import Description

NEARLY = 0.98  # of a frame's time: the last photon comes a little before its end
_PAUSE = 1.5  # times the usual step between points: the rest of it is the way back
_SLOWEST_RETURN = 20  # times as long as a line
Note = Callable[[str], object]


@dataclass(frozen=True)
class Visits:
    """The ticks at which the scanner began and left each line of `points`, or each lone point."""

    starts: np.ndarray
    stops: np.ndarray
    points: int = 1

    def of(self, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The visit during which each tick falls, or -1, and the point within it."""
        visit = np.searchsorted(self.starts, ticks, "right") - 1
        share = (ticks - self.starts[visit]) / (self.stops - self.starts).clip(1)[visit]
        return np.where(share < 1, visit, -1), (share * self.points).astype(np.int64)

    def frames(self, marks: np.ndarray) -> list[range]:
        """The visits from one of a frame's `marks` to the next, which may come a little late."""
        cuts = np.searchsorted((self.starts + self.stops) / 2, marks).tolist()
        ends = sorted({0, *cuts, len(self.starts)})
        return list(itertools.starmap(range, itertools.pairwise(ends)))


def points_by_dwell(
    photons: Photons, count: int, description: Description, note: Note
) -> np.ndarray:
    """Frames begin at a marker that comes no more often than they do, or else from tick 0 on."""
    assert description.dwell
    if not 1e-15 <= photons.tick <= description.dwell:
        raise InputError(f"dwell must be at least a tick of the file's clock, {photons.tick:g} s.")
    dwell, lag = (each / photons.tick for each in (description.dwell, description.scan_lag or 0))
    ticks, least = photons.ticks - lag, NEARLY * count * dwell
    for name, marks in _by_number(photons.markers).items():
        lengths = np.diff(marks, append=photons.last_tick + 1)
        if (lengths[:-1] >= least).all() and (lengths >= least).any():
            note(f"marker {name} taken as the start of a frame")
            if len(marks) == 1:
                ticks = ticks - marks[0]
                break
            starts = marks[lengths >= least]
            frame = np.searchsorted(starts, ticks, "right") - 1
            points = np.floor((ticks - starts[frame]) / dwell).astype(np.int64)
            return np.where((frame >= 0) & (points < count), points, -1)
    visits = np.floor(ticks / dwell).astype(np.int64)
    made = int(visits.max(initial=0)) + 1
    return np.where((visits >= 0) & (visits < max(made - made % count, count)), visits % count, -1)


def points_by_markers(
    photons: Photons, shape: tuple[int, ...], description: Description, note: Note
) -> np.ndarray:
    """One marker starts each point, or two start and end each line. Another may mark frames."""
    markers, count = _by_number(photons.markers), math.prod(shape)
    first, *others = markers
    starts = markers[first]
    is_paired = bool(others) and len(markers[others[0]]) >= max(len(starts) - 1, 2)
    if is_paired and len(shape) == 2 and _alternate(starts, markers[others[0]]):
        length = shape[not description.column_major]
        marks = _frame_marks(markers, others[1:], len(starts) * length / count, note)
        visits = _lines(photons, first, others[0], length, count // length, note)
    elif 4 * len(starts) > count and len(starts) > 1:  # fewer would be a line's or a frame's
        note(f"marker {first} taken as the start of each point")
        marks = _frame_marks(markers, others, len(starts) / count, note)
        steps = np.diff(starts, append=np.inf)
        usual = np.median(steps[:-1])
        visits = Visits(starts, starts + np.where(steps > _PAUSE * usual, usual, steps))
    else:
        listed = ", ".join(f"{len(each):,} of marker {name}" for name, each in markers.items())
        raise InputError(
            f"The scan's markers ({listed}) fit neither the points nor the lines of a scan of "
            f"{shape}. Correct the lattice, or give the time at each point with --dwell."
        )
    size = count // visits.points
    if not len(marks) or description.first_point is not None:
        earliest = min(markers[name][0] for name in (first, *others[:1]))
        marks = _marks_by_count(visits, size, earliest, description)
    places = _places(visits, marks, size, note)
    visit, within = visits.of(photons.ticks)
    is_placed = (visit >= 0) & (places[visit] >= 0)
    return np.where(is_placed, places[visit] * visits.points + within, -1)


def _marks_by_count(
    visits: Visits, size: int, earliest: int, description: Description
) -> np.ndarray:
    """Where frames of `size` visits begin, in a recording that has no frame marker."""
    first, made = description.first_point, len(visits.starts)
    if first is None:
        was_idle = visits.starts[0] > np.diff(visits.starts[: size + 1]).max(initial=0)
        is_whole = made < size or not made % size
        began_in_a_line = visits.points > 1 and earliest < visits.starts[0]
        if began_in_a_line or not (was_idle or is_whole):
            raise InputError(
                "The recording may begin in mid-frame, and has no frame marker to tell. Give the "
                "point at which its first whole line begins with --first-point, which is 0 if it "
                "began with the scan."
            )
    if (first := first or 0) % visits.points or first >= size * visits.points:
        raise InputError(
            f"first_point must be the first of one of {size:,} lines of {visits.points}."
        )
    return visits.starts[-(first // visits.points) % size :: size]


def _by_number(markers: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
    """Those that occur, in order, from the commonest down."""
    found = {name: np.sort(ticks) for name, ticks in markers.items() if len(ticks)}
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[1][0])))


def _frame_marks(
    markers: Mapping[int, np.ndarray], spare: list[int], frames: float, note: Note
) -> np.ndarray:
    """The ticks of a marker that comes about once a frame, if one does."""
    for name in (each for each in spare if len(markers[each]) <= 2 * frames + 2):
        note(f"marker {name} taken to part the frames")
        return markers[name]
    return np.empty(0)


def _alternate(one: np.ndarray, other: np.ndarray) -> bool:
    """A line's end may share its tick with the next one's start, but a line takes some time."""
    steps = [np.diff(np.searchsorted(other, one, side)) for side in ("left", "right")]
    return not np.array_equal(one, other) and any(np.median(each) == 1 for each in steps)


def _lines(photons: Photons, one: int, other: int, length: int, lines: int, note: Note) -> Visits:
    """The first marker may be an end. Then more photons come before each than after it."""

    def between(start: int, stop: int) -> Visits:
        starts, stops = np.sort(photons.markers[start]), np.sort(photons.markers[stop])
        following = np.searchsorted(stops, starts, "right")
        has_ended = following < len(stops)
        return Visits(starts[has_ended], stops[following[has_ended]], length)

    early, late = sorted((one, other), key=lambda name: photons.markers[name].min())
    begun, count = photons.markers[early].min(), len(photons.markers[early])
    within, outside = (
        (between(*pair).of(photons.ticks)[0] >= 0).sum() for pair in ((early, late), (late, early))
    )
    was_idle = begun > np.median(np.diff(np.sort(photons.markers[early])))
    is_whole = count == len(photons.markers[late]) and not count % lines
    # A scanner's way back may be the longer one, so a recording that looks whole is believed.
    looks_whole = was_idle or (is_whole and _SLOWEST_RETURN * within >= outside)
    start, stop = (early, late) if looks_whole or within >= outside else (late, early)
    note(f"markers {start} and {stop} taken as the start and end of each line")
    visits = between(start, stop)
    # A line whose end was lost would otherwise run on to the next one's.
    usual = np.median(visits.stops - visits.starts)
    is_overrun = np.append(visits.stops[:-1] > visits.starts[1:], False)
    return replace(visits, stops=np.where(is_overrun, visits.starts + usual, visits.stops))


def _places(visits: Visits, marks: np.ndarray, size: int, note: Note) -> np.ndarray:
    """Each visit's place in a frame of `size` visits, or -1 if its frame is not whole."""
    frames, places = visits.frames(marks), np.full(len(visits.starts), -1)
    what = "points" if visits.points == 1 else "lines"
    for frame in frames:
        # A lone marker may start a whole run of frames.
        is_run = len(marks) == 1 and len(frame) >= 2 * size
        if len(frame) > size and not is_run:
            raise InputError(
                f"A frame has {len(frame):,} {what} between its markers, and the scan is said to "
                f"have {size:,}. Correct --lattice."
            )
        whole = frame[: len(frame) // size * size]
        places[whole] = np.arange(len(whole)) % size
    if (places < 0).all():  # the only frame stopped early, or began late, or both
        head, tail = frames[0], frames[-1]
        has_head = not len(marks) or marks[0] > (visits.starts[0] + visits.stops[0]) / 2
        if len(frames) > 2:
            raise InputError(
                f"A frame has {len(frames[1]):,} {what} between its markers, and the scan is said "
                f"to have {size:,}. Correct --lattice."
            )
        begun = tail if len(frames) > 1 or not has_head else range(0)
        places[begun] = np.arange(len(begun))
        ending = head[max(len(head) + len(begun) - size, 0) :] if has_head else range(0)
        places[ending] = np.arange(size - len(ending), size)
        if has_head and len(begun) + len(ending) < size:
            raise InputError(
                f"The recording begins in mid-frame, and holds {len(places):,} of the scan's "
                f"{size:,} {what}. Record a whole frame, or correct --lattice."
            )
    if left_out := int((places < 0).sum()):
        note(f"{left_out:,} {what} of frames that are not whole are left out")
    return places
