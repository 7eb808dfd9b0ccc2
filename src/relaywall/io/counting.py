"""From what a photon counter recorded to one array of histograms."""

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.io.containers import Container
from relaywall.io.containers.container import Entry, Timing
from relaywall.io.containers.labels import role_of
from relaywall.io.containers.photons import Photons
from relaywall.io.description import Bins, Description
from relaywall.io.layout import on_lattice
from relaywall.io.scan_markers import points_by_dwell, points_by_markers
from relaywall.io.sources import Sources
from relaywall.io.time_tags import tagged_frames
from relaywall.io.wall_points import listed_shape

COUNTS = "counts"
_PLACES_IN_A_LIST = {"index": 0, "row": 0, "y": 0, "column": 1, "x": 1, "time": 2}


def summed_channels(file: Container, channels: tuple[int, ...] | None) -> Container:
    """An instrument's image without its axis of detector channels."""

    def fetch() -> np.ndarray:
        counts = file.array(COUNTS)
        totals = {index: int(each.sum(dtype=float)) for index, each in enumerate(counts)}
        first, *others = (counts[each] for each in _chosen_channels(totals, channels))
        return sum(others, first.astype(np.float32))

    return file.with_entry(COUNTS, Entry(file.entry(COUNTS).shape[1:], np.dtype("f4"), fetch))


def _chosen_channels(totals: dict[int, int], channels: tuple[int, ...] | None) -> list[int]:
    totals = {index: total for index, total in totals.items() if total}
    if not totals:
        raise InputError("No photon lies on the scan. Check the detector and the scan's markers.")
    if (channels is None and len(totals) != 1) or not set(channels or ()) <= totals.keys():
        listed = ", ".join(f"{index} ({total:,} photons)" for index, total in totals.items())
        raise InputError(f"Choose a detector channel with --channel. The scan has: {listed}.")
    return sorted(set(channels or totals))


def counted(file: Container, description: Description, sources: Sources) -> Container:
    """A list of photons as (point, time) histograms in the order of the scan, or an array's."""
    shape, pixels = _scan_shape(file, description, sources)
    if description.photon_list:
        points, bins, timing = _from_arrays(shape, description, sources)
    else:
        assert file.photons and file.timing
        photons, timing = file.photons(), file.timing
        points, bins = (
            tagged_points(photons, shape, pixels, description, sources.note),
            photons.bins,
        )
    counts = histograms_of(points, bins, math.prod(shape) * pixels, timing.bins)
    if pixels > 1 and description.axes:
        stored = [("laser", "sensor", "time").index(axis) for axis in description.axes]
        counts = counts.reshape(-1, pixels, timing.bins).transpose(stored)
    return dataclasses.replace(file, entries={COUNTS: Entry.held(counts)}, timing=timing)


def counted_frame(file: Container, description: Description, sources: Sources) -> Container:
    """`counted`, for the description's frame of a file that can be read in chunks."""
    raster, marker = file.raster, description.frame_marker
    if raster:
        description = dataclasses.replace(description, lattice=raster.shape, column_major=None)
        marker = raster.frame_marker if marker is None else marker
    shape, dwell = _scan_shape(file, description, sources)[0], description.dwell

    def is_whole(frame: Photons, length: int) -> bool:
        if not raster:
            return has_its_markers(shape, description, frame, length)
        starts = frame.markers[raster.line_marker]
        return len(starts) >= shape[0] and starts[shape[0] - 1] + raster.line_ticks <= length + 1

    def frames() -> Iterator[Photons]:
        assert file.chunks
        seconds = dwell and dwell * math.prod(shape)
        return tagged_frames(file.chunks(), marker, seconds, sources.note, is_whole)

    photons = sources.cut_frame(file, frames, description.frame)
    if raster:  # a line's end may share its tick with the next frame's start
        starts = photons.markers[raster.line_marker][: shape[0]]
        photons = dataclasses.replace(photons, markers={1: starts, 2: starts + raster.line_ticks})
    description = dataclasses.replace(description, first_point=0)
    made = counted(dataclasses.replace(file, photons=lambda: photons), description, sources)
    if not raster:
        return made
    image = on_lattice(
        made.array(COUNTS), Description(lattice=shape, serpentine=raster.is_serpentine)
    )
    return made.with_entry(COUNTS, Entry.held(image))


def has_its_markers(
    shape: tuple[int, ...], description: Description, frame: Photons, _: int
) -> bool:
    """Whether a frame has those of all its points or lines, if markers tell its points."""
    counts = [len(each) for each in frame.markers.values() if len(each)]
    if description.dwell or not counts:
        return bool(description.dwell or len(frame.ticks))
    lines = shape[bool(description.column_major)] if len(shape) == 2 else math.inf
    return max(counts) >= math.prod(shape) or (len(counts) > 1 and min(counts) >= lines)


def histograms_of(points: np.ndarray, bins: np.ndarray, count: int, length: int) -> np.ndarray:
    """(count, length) counts of the photons that have a point and a bin in range."""
    kept = (points >= 0) & (bins >= 0) & (bins < length)
    require_memory(
        16 * count * length,
        f"Counting photons into {count:,} histograms of {length:,} bins",
        "Check the unit of the times, which must count from each photon's laser pulse.",
    )
    places = points[kept].astype(np.int64) * length + bins[kept]
    return np.bincount(places, minlength=count * length).astype(np.float32).reshape(count, -1)


def _scan_shape(
    file: Container, description: Description, sources: Sources
) -> tuple[tuple[int, ...], int]:
    """The shape of the points that are visited in turn, and how many pixels watch each."""
    if not (description.lattice or description.lists_points):
        raise InputError(
            f"{file.path} is a list of photons, which does not tell the scan's size. Give "
            "--lattice ROWS,COLUMNS, or arrays of laser and sensor points."
        )
    if (
        sorted(description.axes or ()) == ["laser", "sensor", "time"]
        and not description.photon_list
    ):
        lasers, pixels = (listed_shape(description, sources, [end]) for end in ("laser", "sensor"))
        return lasers, math.prod(pixels)
    return description.lattice or listed_shape(description, sources), 1


def _from_arrays(
    shape: tuple[int, ...], description: Description, sources: Sources
) -> tuple[np.ndarray, np.ndarray, Timing]:
    """Columns of point and time, or of row, column and time."""
    columns: list[np.ndarray] = []
    for reference in description.photon_list or ():
        file, name = sources.resolve(reference, lambda shape: 0 < len(shape) < 3)
        _require_headed_order(file, name)
        table = np.atleast_2d(file.floats(name).squeeze())
        columns += list(table.T if table.shape[0] > table.shape[1] else table)
    *indices, times = columns
    fit = len(indices) in {1, len(shape)} and all(each.shape == times.shape for each in columns)
    if not (
        fit
        and times.ndim == 1
        and times.size
        and all(np.abs(each).max() < 1e15 for each in columns)
    ):
        raise InputError(
            "photon_list must give finite columns of one length: point and time, or row, column "
            f"and time. It gives {len(columns)}, the first of shape {columns[0].shape}."
        )
    unit, bin_width = description.photon_time_unit, description.bin_width
    assert bin_width is not None
    if unit is None:
        raise InputError(
            "The photons' times have no unit. Add --photon-time-unit bins or like 1ps."
        )
    Timing.of(bin_width, 2)
    # A time that is a whole number of bins must not fall short of it by rounding.
    scale = unit.count if isinstance(unit, Bins) else unit / bin_width
    bins = np.floor((times * scale + 1e-6).clip(-1, 1e15)).astype(np.int64)
    sizes = shape if len(indices) > 1 else (math.prod(shape),)
    first = _first_index(indices, sizes, description.first_index)
    sources.note(f"{len(times):,} photons listed, with points counted from {first}")
    order = "F" if description.column_major else "C"
    points = np.ravel_multi_index(
        [each.astype(int) - first for each in indices], sizes, order=order
    )  # type: ignore[call-overload]
    return points, bins, Timing.of(bin_width, max(int(bins.max()) + 1, 2))


def _require_headed_order(table: Container, name: str) -> None:
    places = [_PLACES_IN_A_LIST.get(role_of(heading) or "", -1) for heading in table.headings]
    if name == "array" and min(places, default=-1) >= 0 and places != sorted(places):
        ordered = [table.headings[column].name for column in np.argsort(places)]
        raise InputError(
            f"The columns of {table.path} are not in the order of row, column and time. Name "
            f"them: --photon-list {','.join(ordered)}."
        )


def _first_index(indices: list[np.ndarray], sizes: tuple[int, ...], given: int | None) -> int:
    low, high = (
        min(each.min() for each in indices),
        max(a.max() - n for a, n in zip(indices, sizes, strict=True)),
    )
    whole = all((each == np.rint(each)).all() for each in indices)
    possible = [
        first for first in (0, 1) if whole and high < first <= low and given in (None, first)
    ]
    if len(possible) > 1:
        raise InputError("The photons' points may count from 0 or from 1. Give --first-index.")
    if not possible:
        spans = " and ".join(f"{each.min():g} to {each.max():g}" for each in indices)
        raise InputError(
            f"The photons' points run from {spans}, and are not the whole numbers of a scan of "
            f"{sizes}. Check the lattice, and that time is the last column."
        )
    return possible[0]


def tagged_points(
    photons: Photons,
    shape: tuple[int, ...],
    pixels: int,
    description: Description,
    note: Callable[[str], object],
) -> np.ndarray:
    """The point of each photon, or -1, by the dwell time, the scanner's markers or the detector.

    With several `pixels` it is the flat index of (point, pixel), and each detector is a pixel.
    """
    count, (ids, totals) = math.prod(shape), np.unique(photons.detectors, return_counts=True)
    if description.dwell:
        points = points_by_dwell(photons, count, description, note)
    elif any(map(len, photons.markers.values())):
        points = points_by_markers(photons, shape, description, note)
    elif pixels == 1 < len(ids) and (len(ids) == count or (ids[0] >= 0 and ids[-1] == count - 1)):
        note("each detector taken as a wall point, in the order of their numbers")
        return photons.detectors if len(ids) < count else np.searchsorted(ids, photons.detectors)
    else:
        raise InputError(
            f"The photons belong to no wall point: the file has no scan markers, and {len(ids)} "
            f"detectors for {count:,} points. Give the time at each point with --dwell."
        )
    if pixels > 1:
        pixel = _pixels_of(photons.detectors, ids, pixels, description.channel)
        return np.where((points >= 0) & (pixel >= 0), points * pixels + pixel, -1)
    if not len(ids):
        return points
    channels = _chosen_channels(
        dict(zip(ids.tolist(), totals.tolist(), strict=True)), description.channel
    )
    return np.where(np.isin(photons.detectors, channels), points, -1)


def _pixels_of(
    detectors: np.ndarray, ids: np.ndarray, count: int, channels: tuple[int, ...] | None
) -> np.ndarray:
    """Each photon's place among the `channels`, or -1. By default a detector's number is that."""
    if len(channels or range(count)) != count or not (channels or set(ids) <= set(range(count))):
        raise InputError(
            f"There are {count} sensor points, and detectors numbered {ids.min(initial=0)} to "
            f"{ids.max(initial=0)}. List the detector of each point with --channel."
        )
    places = {channel: place for place, channel in enumerate(channels or range(count))}
    return np.array([places.get(each, -1) for each in ids], int)[np.searchsorted(ids, detectors)]
