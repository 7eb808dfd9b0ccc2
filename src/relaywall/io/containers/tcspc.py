"""Raw files of photon counters, as one array `counts` of (channel, row, column, time)."""

import importlib
import logging
import math
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.io.containers.container import Container, Entry


def open_ptu(path: Path) -> Container:
    """A PicoQuant T3 scan. All of its frames are summed."""
    ptufile = _library("ptufile", path)
    with ptufile.PtuFile(path) as file:
        declared = file.tags["TTResult_NumberOfRecords"]
        if file.record_offset + 4 * declared > path.stat().st_size:
            raise ValueError(f"it declares {declared:,} records and ends before them")
        if not (file.is_t3 and file.is_image):
            raise InputError(
                f"{path} is not a T3 recording with scan markers, so its photons belong to no "
                "wall point. Record in T3 imaging mode."
            )
        _, rows, columns, _, bins = file.shape
        shape = max(file.active_channels) + 1, rows, columns, bins
        channels = ", ".join(map(str, file.active_channels))
        note = f"{file.number_photons:,} photons recorded, in channels {channels}"
        entry = Entry(shape, np.dtype("u4"), partial(_decode_ptu, path, shape))
        return Container(path, "PicoQuant .ptu", {"counts": entry}, file.tcspc_resolution, (note,))


def _decode_ptu(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    with _library("ptufile", path).PtuFile(path) as file:
        counts = np.moveaxis(file.decode_image(dtype="uint32", frame=-1)[0], 2, 0)
    # Unused channels are trimmed from the front, but users go by the instrument's numbers.
    unused = shape[0] - len(counts)
    return np.pad(counts, [(unused, 0), (0, 0), (0, 0), (0, 0)]) if unused else counts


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
    return Container(
        path, "Becker & Hickl .sdt", {"counts": entry}, float(times[1] - times[0]), (note,)
    )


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
