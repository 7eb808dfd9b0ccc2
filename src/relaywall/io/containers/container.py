"""The listing of a file, from which readers take arrays by name."""

import logging
import logging.handlers
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from relaywall.core.arrays import real_array
from relaywall.core.errors import InputError, RelaywallError, suggest
from relaywall.core.memory import require_memory
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers.labels import Label
from relaywall.io.containers.photons import Photons
from relaywall.io.containers.planes import Storage, planes
from relaywall.io.containers.table import Heading


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into one error that names the file."""
    try:
        yield
    except RelaywallError:
        raise
    except PermissionError:
        raise InputError(f"{path} may not be read. Check its permissions.") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"{path} is truncated or damaged ({cause}). Copy or download it again."
        ) from error


@contextmanager
def refusing_logged_errors(library: str) -> Iterator[None]:
    """Raise on what a library only logs, before it goes on with a part of the file."""
    logger, handler = logging.getLogger(library), logging.handlers.BufferingHandler(10**9)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    for record in handler.buffer:
        if record.levelno >= logging.ERROR:
            raise ValueError(record.getMessage())


@dataclass(frozen=True)
class Entry:
    """An array that has been seen but not read. A TIFF may state the `axes` longer than 1."""

    shape: tuple[int, ...]
    dtype: np.dtype
    fetch: Callable[[], np.ndarray]
    storage: Storage | None = None
    axes: str = ""

    @classmethod
    def held(cls, array: np.ndarray) -> "Entry":
        return cls(array.shape, array.dtype, lambda: array)

    @classmethod
    def stored(cls, shape: tuple[int, ...], dtype: np.dtype, storage: Storage) -> "Entry":
        return cls(shape, dtype, partial(storage.whole, shape, dtype), storage)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def squeezed(self) -> "Entry":
        """Without its axes of length 1."""
        shape = tuple(size for size in self.shape if size != 1)
        return replace(self, shape=shape, fetch=lambda: self.fetch().reshape(shape))


@dataclass(frozen=True)
class Timing:
    """What a photon counter's header says, in seconds. `periodic` bins cover a laser `period`."""

    bin_width: float
    bins: int
    period: float | None = None
    periodic: bool = False

    @classmethod
    def of(cls, bin_width: float, most_bins: int, period: float | None = None) -> "Timing":
        TimeAxis(bin_width, most_bins)
        # Headers round the bin width to single precision.
        in_period = math.ceil(round(period / bin_width, 2)) if period else 0
        if 2 <= in_period <= most_bins:
            return cls(bin_width, in_period, period, True)
        return cls(bin_width, most_bins, period if in_period > most_bins else None)


@dataclass(frozen=True)
class Raster:
    """An image's rows and columns, its markers, a line's ticks, and if odd lines ran backwards."""

    shape: tuple[int, int]
    frame_marker: int
    line_marker: int
    line_ticks: int
    is_serpentine: bool


@dataclass(frozen=True)
class Container:
    """A file's numeric arrays. Fields of structs and groups are named `outer.inner`.

    MAT arrays have their axes as MATLAB shows them, in either version. A photon counter's file
    has its `timing`, and either `photons` or an image, of which `measured_lines` were scanned.
    `chunks` reads its photons a few at a time, where that can be done, and an image has a `raster`.
    A folder has its `files`, and perhaps a `gap` in their numbers. Those numbers, and a table's
    other columns, are `labels` of the light. A table's array has its `headings`. A `doubt` says
    why the main array cannot be taken as it stands.
    """

    path: Path
    kind: str
    entries: dict[str, Entry]
    timing: Timing | None = None
    notes: tuple[str, ...] = ()
    photons: Callable[[], Photons] | None = None
    measured_lines: int | None = None
    files: tuple[Path, ...] = ()
    chunks: Callable[[], Iterator[Photons]] | None = None
    raster: "Raster | None" = None
    gap: str | None = None
    labels: tuple[Label, ...] = ()
    headings: tuple[Heading, ...] = ()
    doubt: str | None = None

    def with_entry(self, name: str, entry: Entry) -> "Container":
        return replace(self, entries=self.entries | {name: entry})

    def has(self, *names: str) -> bool:
        return all(name in self.entries and self.entries[name].size for name in names)

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            raise InputError(f"{self.path} has no array '{name}'. {suggest(name, self.entries)}")
        return self.entries[name]

    def array(self, name: str) -> np.ndarray:
        """An array as stored, refused at once if it and a float32 copy would not fit."""
        entry = self._real_entry(name)
        require_memory(
            entry.size * (entry.dtype.itemsize + 4),
            f"'{name}' in {self.path}, of shape {entry.shape},",
            "If that shape is right, save a smaller part of it; if not, the file is damaged.",
        )
        with reading(self.path):
            return entry.fetch()

    def frames(self, name: str, axis: int, wanted: range) -> Iterator[np.ndarray]:
        """An array at each wanted index of an axis, without ever holding all of it."""
        entry = self._real_entry(name)
        storage = entry.storage or Storage(lambda: [self.array(name).tobytes()])
        with reading(self.path):
            yield from planes(storage, entry.shape, entry.dtype, axis, wanted)

    def _real_entry(self, name: str) -> Entry:
        if (entry := self.entry(name)).dtype.kind not in "biuf":
            raise InputError(f"'{name}' in {self.path} must be real numbers, not {entry.dtype}.")
        return entry

    def floats(self, name: str, dtype: type[np.floating] = np.float64) -> np.ndarray:
        return real_array(self.array(name), f"'{name}'", dtype)

    def number(self, name: str) -> float:
        if self.entry(name).size != 1 or not math.isfinite(value := self.floats(name).item()):
            raise InputError(f"'{name}' in {self.path} must be one finite number.")
        return value

    def point(self, name: str) -> np.ndarray | None:
        """A position, (3,), or None if the file leaves it out or has it as NaN."""
        if not self.has(name) or np.isnan(self.floats(name)).all():
            return None
        if self.entries[name].size != 3 or not np.isfinite(point := self.floats(name)).all():
            raise InputError(f"'{name}' in {self.path} must be one point of 3 finite coordinates.")
        return point.ravel()

    def points(self, name: str) -> np.ndarray:
        """Points as (..., 3), from an array that has its 3 coordinates last or first."""
        shape = self.entry(name).shape
        ends = (sizes := [size for size in shape if size != 1])[:1] + sizes[-1:]
        if 3 not in ends or not np.isfinite(points := self.floats(name)).all():
            raise InputError(
                f"'{name}' in {self.path} must be finite points of shape (..., 3) or (3, ...); "
                f"it has shape {shape}."
            )
        return points if shape[-1] == 3 else np.moveaxis(points, _coordinate_axis(shape), -1)

    def cube(self, name: str) -> np.ndarray:
        """An array that must have three axes."""
        shape, short = self.entry(name).shape, self.entry(name).squeezed().shape
        if 3 not in (len(shape), len(short)):
            raise InputError(f"'{name}' in {self.path} must have 3 axes, not shape {shape}.")
        return self.array(name).reshape(shape if len(shape) == 3 else short)

    def listing(self) -> list[str]:
        """A line for each array, the largest first."""
        ranked = sorted(self.entries.items(), key=lambda item: -item[1].size)
        return [f"{name} {entry.shape} {entry.dtype.name}" for name, entry in ranked]


def _coordinate_axis(shape: tuple[int, ...]) -> int:
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return axes[-1] if shape[axes[-1]] == 3 else axes[0]
