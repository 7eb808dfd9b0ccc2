"""What a user says about a file: the keys of a description file, which are also flags."""

import dataclasses
import numbers
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.core.options import Options, option, require_known
from relaywall.core.toml_files import read_toml
from relaywall.core.units import parse_length, parse_time
from relaywall.io.containers import BinaryLayout
from relaywall.preprocess.correction import LINES

Points = str | tuple[str | float, ...]
VERSION = 1
SHIPPED = Path(__file__).with_name("descriptions")
AXES = ("time", "row", "column", "x", "y", "point", "laser", "sensor", "frame")


@dataclass(frozen=True)
class Bins:
    """A time counted in bins, whose width may not be known yet."""

    count: float


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if hasattr(value, "__iter__") else [value]


def _text(value: Any) -> str:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise InputError(f"{value!r} is not a name. Write it in quotes.")
    return str(value).strip()


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, _items(value)))


def _whole(value: Any, least: int = 0) -> int:
    if not re.fullmatch(r"\d{1,12}", str(value).strip()) or int(value) < least:
        raise InputError(f"{value!r} is not a whole number from {least} up.")
    return int(value)


def _length(value: Any) -> float:
    return float(value) if isinstance(value, numbers.Real) else parse_length(value)


def _time(value: Any) -> float:
    return float(value) if isinstance(value, numbers.Real) else parse_time(value)


def _time_or_bins(value: Any) -> float | Bins:
    if isinstance(value, Bins):
        return value
    bins = re.fullmatch(r"([+-]?\d+\.?\d*)?\s*bins?", str(value).strip().lower())
    return Bins(float(bins[1] or 1)) if bins else _time(value)


def _several(read: Callable[[Any], Any], *counts: int) -> Callable[[Any], tuple[Any, ...]]:
    def parse(value: Any) -> tuple[Any, ...]:
        values = tuple(map(read, _items(value)))
        if len(values) not in counts:
            raise InputError(f"it takes {' or '.join(map(str, counts))} values, not {len(values)}.")
        return values

    return parse


def _signed(value: Any, known: tuple[str, ...]) -> str:
    word = _text(value).lower().replace("\u2212", "-").removeprefix("+")
    if word.removeprefix("-") not in known:
        raise InputError(f"'{value}' is not an axis. {suggest(word, known)}")
    return word


def _coordinate(value: Any) -> str:
    return _signed(value, ("x", "y", "z"))


def _axes(value: Any) -> tuple[str, ...]:
    return tuple(_signed(item, AXES) for item in _items(value))


def _points(value: Any) -> Points:
    def coordinate(each: Any) -> str | float:
        return (
            _text(each) if isinstance(each, str) and each.strip()[:1].isalpha() else _length(each)
        )

    whole = isinstance(value, str | Path) and "," not in str(value)
    return _text(value) if whole else _several(coordinate, 3)(value)


def names_arrays(points: Points | None) -> bool:
    return any(isinstance(each, str) for each in points or ())


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(_whole(each, 1) for each in _items(value))


def _dtype(value: Any) -> str:
    """NumPy's name of a type of real numbers, also from MATLAB's."""
    name = str(np.dtype(value) if isinstance(value, type) else value).strip().lower()
    if not re.fullmatch(
        r"u?int(8|16|32|64)|float(16|32|64)|single|double|[<>|]?([iu]1|[iuf][248])", name
    ):
        raise InputError(f"'{value}' is no type of number. Write it like uint16, float32 or >u2.")
    return np.dtype(name).str


def _time_zero(value: Any) -> str | float | Bins:
    word, words = str(value).strip().lower(), ("wall", "devices", "peak")
    if word.isalpha() and word not in words:
        raise InputError(f"'{value}' is not a time or a known word. {suggest(word, words)}")
    return word if word in words else _time_or_bins(value)


def _lines(value: Any) -> str:
    if (words := " ".join(re.split(r"[\s_-]+", _text(value).lower()))) not in LINES:
        raise InputError(f"'{value}' names no lines. {suggest(words, LINES)}")
    return words


def _points_along(value: Any) -> int:
    if not re.fullmatch(r"[+-]?\d{1,4}", text := str(value).strip().replace("\u2212", "-")):
        raise InputError(f"{value!r} is not a whole number of points.")
    return int(text)


def _key(read: Callable[[Any], Any], help: str, *, has_unit: bool = False) -> Any:
    return option("own", help, read=read, has_unit=has_unit)


_measure = partial(_key, has_unit=True)


@dataclass(frozen=True, kw_only=True)
class Description(Options):
    """The layout of a capture, in metres and seconds. None means not said.

    An array is named `NAME` within `file`, or `FILE:NAME`.
    """

    file: str | None = _key(_text, "The data file, from the description's folder.")
    histograms: str | None = _key(_text, "The array of histograms: NAME, or FILE:NAME.")
    axes: tuple[str, ...] | None = _key(
        _axes,
        f"What each axis of it is, like row,column,time; a minus flips. From {', '.join(AXES)}.",
    )
    bin_width: float | None = _measure(
        _time, "Width of a time bin, like 32ps, or its path, like 9.6mm."
    )
    wall_size: tuple[float, ...] | None = _measure(
        _several(_length, 1, 2),
        "Distance between the outermost scan points: 82cm, or width,height.",
    )
    laser: Points | None = _measure(
        _points,
        "Laser points on the wall: an array; one point, like 10cm,0m,0m; or an array for each "
        "coordinate, like X,Y,0m.",
    )
    sensor: Points | None = _measure(_points, "Sensor points on the wall, likewise.")
    point_axes: tuple[str, ...] | None = _key(
        _several(_coordinate, 3), "Which coordinate each column of the point arrays is, like z,x,y."
    )
    point_scale: tuple[float, ...] | None = _measure(
        _several(_length, 1, 3), "The unit of the point arrays: 1m, or one for each column."
    )
    facing: str | None = _key(
        _coordinate, "The way from the wall into the scene, like --facing=-z."
    )
    rows: tuple[int, ...] | None = _key(
        _several(_whole, 2), "The part of a point axis to use: first,stop, counted from 0."
    )
    lattice: tuple[int, ...] | None = _key(
        _several(partial(_whole, least=1), 2), "The rows,columns that a point axis runs through."
    )
    serpentine: bool | None = option("switch", "Every second line was scanned backwards.")
    column_major: bool | None = option(
        "switch", "What is flattened runs down the columns first, as in MATLAB."
    )
    shape: tuple[int, ...] | None = _key(_shape, "The shape of a raw binary file, like 64,64,512.")
    dtype: str | None = _key(_dtype, "Its type of number, like uint16, or >u2 for big-endian.")
    header_bytes: int | None = _key(_whole, "The bytes before its first number.")
    photon_list: tuple[str, ...] | None = _key(
        _names, "Arrays whose columns give each photon's point and time, or row, column and time."
    )
    photon_time_unit: float | Bins | None = _measure(
        _time_or_bins, "The unit of those times: bins, or like 1ps."
    )
    first_index: int | None = _key(_whole, "The number of the first point in that list: 0 or 1.")
    dwell: float | None = _measure(
        _time, "For time tags without scan markers: the time at each point, like 10ms."
    )
    frame_marker: int | None = _key(
        _whole, "For time tags: the marker that starts each frame of a sequence, like 1."
    )
    first_point: int | None = _key(
        _whole, "For time tags without a frame marker: the point at which they begin, from 0."
    )
    scan_lag: float | None = _measure(
        _time, "With dwell: by how much the mirrors follow the clock late, like 120us."
    )
    time_zero: str | float | Bins | None = _measure(
        _time_zero,
        "Where the wall is in time: wall (times are aligned), a time like 2ns or 13bins, devices "
        "(times include the legs), or peak (each histogram's strongest return).",
    )
    time_table: tuple[str, ...] | None = _key(
        _names, "Arrays of each point's time zero; their mean is used."
    )
    time_table_unit: float | Bins | None = _measure(_time_or_bins, "Their unit: bins, or like 1ps.")
    calibration: tuple[str, ...] | None = _key(
        _names, "Scans laid out like the histograms, whose mean wall return is time zero."
    )
    start: float | None = _measure(_time, "The time of the first bin, like 2ns; adds to time zero.")
    laser_position: tuple[float, ...] | None = _measure(
        _several(_length, 3), "Where the laser stands, like 1m,0m,50cm."
    )
    sensor_position: tuple[float, ...] | None = _measure(
        _several(_length, 3), "Where the sensor stands, likewise."
    )
    periodic: bool | None = option(
        "switch", "Histograms cover a whole laser period, so they wrap around."
    )
    bins: int | None = _key(
        partial(_whole, least=2), "Keep only this many time bins, from time zero on."
    )
    frame: int | None = _key(_whole, "The frame of a sequence, counted from 0.")
    channel: tuple[int, ...] | None = _key(
        lambda value: tuple(map(_whole, _items(value))), "Detector channels to sum, like 0 or 0,1."
    )
    downsample: int | None = _key(
        partial(_whole, least=1), "Sum N x N points of a lattice into one."
    )
    pulse_width: float | None = _measure(_time, "The instrument's pulse width, like 70ps.")
    spot_radius: float | None = _measure(_length, "The radius of its spot on the wall, like 1cm.")
    response: str | None = _key(
        _text, "Its measured response (IRF): FILE or FILE:NAME, one histogram on the same bins."
    )
    reverse: str | None = _key(
        _lines, f"Lines of the lattice to turn round, counted from 0: {', '.join(LINES)}."
    )
    backlash: tuple[int, ...] | None = _key(
        _several(_points_along, 1, 2), "Points by which odd rows lag, and odd columns, like 2,0."
    )
    delay: float | None = _measure(_time, "By how much time zero is later still, like 300ps.")
    delays: str | None = _key(_text, "An array of such seconds, one a histogram.")
    wall_points: str | None = _key(_text, "An array of a confocal scan's true points, in metres.")
    resize: tuple[float, ...] | None = _measure(
        _several(_length, 1, 2), "The true wall size of any scan, like 82cm, or width,height."
    )
    fixed_point: tuple[float, ...] | None = _measure(
        _several(_length, 3), "Where one end truly stayed on the wall, like 10cm,0m,0m."
    )
    confocal: bool | None = option("switch", "Both ends moved together, whatever the file says.")

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Description":
        """From Python's keyword arguments, where numbers are metres and seconds."""
        require_known(keys, cls.options())
        return cls(**keys)

    @classmethod
    def read(cls, path: Path) -> "Description":
        """Read a TOML description."""
        values = read_toml(path, VERSION)
        for key in values.keys() & {"response", "delays", "wall_points"}:
            reference = str(values[key])
            # A rig's own files lie beside its description, wherever the captures are.
            if any((path.parent / k).is_file() for k in (reference, reference.rpartition(":")[0])):
                values[key] = str(path.parent.absolute() / reference)
        try:
            return cls.parse(values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @property
    def states_time_zero(self) -> bool:
        return bool(self.given().keys() & {"time_zero", "time_table", "calibration", "start"})

    @property
    def lists_points(self) -> bool:
        """Whether arrays give the laser's or the sensor's points."""
        return names_arrays(self.laser) or names_arrays(self.sensor)

    def binary_layout(self) -> BinaryLayout | None:
        if self.shape and self.dtype:
            header, by_column = self.header_bytes or 0, bool(self.column_major)
            return BinaryLayout(self.shape, np.dtype(self.dtype), header, by_column)
        if self.shape or self.dtype or self.header_bytes:
            raise InputError("A raw binary file needs both shape and dtype. Give both, or neither.")
        return None

    def updated(self, other: "Description") -> "Description":
        """This description, with what `other` says in place of its own."""
        timing = ("time_zero", "time_table", "calibration")
        cleared = dict.fromkeys(timing) if other.given().keys() & timing else {}
        return dataclasses.replace(self, **cleared | other.given())


def find_description(name: str | Path) -> Path:
    """A description file by its path, or one that ships with relaywall by its name."""
    if Path(name).is_file():
        return Path(name)
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if str(name) not in shipped:
        raise InputError(f"There is no description '{name}'. {suggest(str(name), shipped)}")
    return shipped[str(name)]
