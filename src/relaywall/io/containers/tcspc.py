"""Raw files of photon counters: PicoQuant .ptu and Becker & Hickl .sdt.

An image is one array `counts` of (channel, row, column, time). Any other file is a list of photons.
"""

import importlib
import logging
import math
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.io.containers.container import Container, Entry, Raster, Timing, reading
from relaywall.io.containers.photons import BYTES_A_PHOTON, MARKER_LINES, Photons

_RECORDS_AT_ONCE = 1 << 19
_IMAGE_TAGS = "Measurement_SubMode", "ImgHdr_PixY", "ImgHdr_LineStart"


def open_ptu(path: Path) -> Container:
    """A T3 recording. An image's whole frames are summed."""
    with _ptu_file(path) as file:
        if not file.is_t3:
            raise InputError(
                f"{path} is not a T3 recording, so it has no histograms. Record in T3."
            )
        if "ImgHdr_TStartTo" in file.tags and "ImgHdr_LineStart" not in file.tags:
            raise InputError(
                f"{path} has an old-style image header, which times its lines from a stage's "
                "trigger and not by markers. Export the histograms from the instrument's software."
            )
        period = float(file.tags["MeasDesc_GlobalResolution"])
        timing = Timing.of(file.tcspc_resolution, file.number_bins_max, period)
        timing = timing if timing.periodic else replace(timing, bins=file.number_bins)
        channels = ", ".join(map(str, file.active_channels))
        notes = (f"{file.number_photons:,} photons recorded, in channels {channels}",)
        container = Container(
            path, "PicoQuant .ptu", {}, timing, notes, chunks=partial(_ptu_chunks, path)
        )
        if not (all(tag in file.tags for tag in _IMAGE_TAGS) and file.is_image):
            return replace(container, photons=partial(_ptu_photons, path))
        stated, columns, scanned = file.lines_in_frame, file.pixels_in_line, _lines_by_frame(file)
        rows = max(stated, _usual_lines(scanned))
        frames, lines = _whole_frames(scanned, rows)
        shape = max(file.active_channels, default=0) + 1, rows, columns, timing.bins
        frame, line = (int(k).bit_length() for k in (file.frame_change_mask, file.line_start_mask))
        raster = Raster((rows, columns), frame, line, file.global_line_time, file.is_bidirectional)
        chunks = None if file.is_sinusoidal else container.chunks
    entry = Entry(shape, np.dtype("u4"), partial(_decode_ptu, path, shape, frames))
    doubt = (
        f"{path} has {rows} lines a frame, and its header says {stated}, so the picture's place is "
        f"in doubt. Take them all with --lattice {rows},{columns}; or a part, like the first "
        f"{stated} with --lattice {stated},{columns} --rows 0,{stated * columns}."
    )
    return replace(
        container,
        entries={"counts": entry},
        measured_lines=lines,
        chunks=chunks,
        raster=raster,
        doubt=doubt if rows > stated else None,
    )


def _ptu_file(path: Path) -> Any:
    file = _library("ptufile", path).PtuFile(path, trimdims="H")
    declared = file.tags["TTResult_NumberOfRecords"]
    if file.record_offset + 4 * declared > path.stat().st_size:
        file.close()
        raise ValueError(f"it declares {declared:,} records and ends before them")
    file.read_records(memmap=True)  # which all later calls then use
    file.tags.setdefault("Measurement_SubMode", 0)  # early headers have none
    return file


def _lines_by_frame(file: Any) -> list[int]:
    """How many lines each frame scanned to their end."""
    records, markers = file.read_records(), []
    for first in range(0, len(records), _RECORDS_AT_ONCE):
        marker = file.decode_records(records[first : first + _RECORDS_AT_ONCE])["marker"]
        markers += marker[marker > 0].tolist()
    lines, ended, open_line = list[int](), True, False
    for marker in markers:
        ended |= bool(marker & file.frame_change_mask)
        open_line &= not marker & (file.frame_change_mask | file.line_stop_mask)
        if marker & file.line_start_mask:
            lines += [0] * ended
            lines[-1], ended, open_line = lines[-1] + 1, False, True
    if open_line and any(marker & file.line_stop_mask for marker in markers):
        lines[-1] -= 1
    return lines


def _usual_lines(lines: list[int]) -> int:
    """Of the frames in mid-recording, which are whole; or else of the longest."""
    return statistics.mode(lines[1:-1]) if lines[1:-1] else max(lines, default=0)


def _whole_frames(lines: list[int], rows: int) -> tuple[list[int], int]:
    """The frames to sum, and the lines that they cover. A part of one would light unevenly."""
    covered = min(max(lines, default=0), rows)
    return [index for index, count in enumerate(lines) if count == covered] or [0], covered


def _decode_ptu(path: Path, shape: tuple[int, ...], frames: list[int]) -> np.ndarray:
    counts = np.zeros((*shape[1:3], shape[0], shape[3]), np.uint32)
    with _ptu_file(path) as file:
        file.tags["ImgHdr_PixY"] = shape[1]
        for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1):
            selection = slice(int(run[0]), int(run[-1]) + 1, -1), ..., slice(0, shape[0]), None
            counts += file.decode_image(selection, dtype="uint32", dtime=shape[-1])[0]
    return np.moveaxis(counts, 2, 0)


def _ptu_photons(path: Path) -> Photons:
    with _ptu_file(path) as file:
        require_memory(BYTES_A_PHOTON * file.number_records, f"Reading {path}", "Record less.")
    return Photons.joined(list(_ptu_chunks(path)))


def _ptu_chunks(path: Path) -> Iterator[Photons]:
    """The clock's overflows add up through the file, so each chunk starts on a known record."""
    with reading(path), _ptu_file(path) as file:
        records, known, at = file.read_records(), np.empty(0, np.uint32), 0
        for first in range(0, max(len(records), 1), _RECORDS_AT_ONCE):
            own = np.concatenate([known, records[first : first + _RECORDS_AT_ONCE]])
            events = file.decode_records(own)
            ticks = events["time"].astype(np.int64)
            ticks += at - ticks[0] if at else 0
            is_photon, is_new = events["channel"] >= 0, np.arange(len(own)) >= len(known)
            last = np.flatnonzero(is_photon | (events["marker"] > 0)).max(initial=-1)
            known, at = (own[last:], int(ticks[last])) if last >= 0 else (own, 0)
            marked = np.flatnonzero((events["marker"] > 0) & is_new)
            lines = events["marker"][marked]
            markers = {
                line + 1: ticks[marked[lines >> line & 1 > 0]] for line in range(MARKER_LINES)
            }
            bins, detectors, ticks = (
                each[is_photon & is_new] for each in (events["dtime"], events["channel"], ticks)
            )
            yield Photons(bins, detectors, ticks, file.global_resolution, markers)


def open_sdt(path: Path) -> Container:
    """A Becker & Hickl scan. Its data blocks and routing channels count as channels, in order."""
    require_memory(2 * path.stat().st_size, f"Reading {path}", "Save fewer cycles in one file.")
    with _library("sdtfile", path).SdtFile(path) as file:
        scans = [pair for pair in zip(file.data, file.times, strict=True) if pair[0].ndim >= 3]
    if not scans:
        raise InputError(
            f"{path} holds no scanned image of histograms. Record in a scan or image mode."
        )
    shape, times = scans[0][0].shape[-3:], scans[0][1]
    blocks = [block.reshape(-1, *shape) for block, _ in scans if block.shape[-3:] == shape]
    whole = sum(map(len, blocks)), *shape
    note = f"{math.fsum(block.sum(dtype=float) for block in blocks):,.0f} photons recorded"
    entry = Entry(whole, blocks[0].dtype, partial(np.concatenate, blocks))
    timing = Timing.of(float(times[1] - times[0]), shape[-1])
    return Container(path, "Becker & Hickl .sdt", {"counts": entry}, timing, (note,))


def _library(name: str, path: Path) -> ModuleType:
    # Their warnings about header quirks would otherwise land among the command's own lines.
    if not (logger := logging.getLogger(name)).handlers:
        logger.addHandler(logging.NullHandler())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        raise InputError(
            f"{path} needs the tcspc extra. Add it with: pip install ptufile sdtfile"
        ) from None
