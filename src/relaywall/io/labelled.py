"""Holding a description against the places and times that a table, or the names of files, state."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.lattice import TOLERANCE
from relaywall.core.units import LENGTHS, LIGHT_SPEED, TIMES
from relaywall.io.containers import Container
from relaywall.io.containers.labels import PLACES, Label
from relaywall.io.containers.table import rises_evenly
from relaywall.io.description import Description
from relaywall.io.layout import on_lattice
from relaywall.io.sources import Sources

# Seconds in each unit that a column of times may have. A length is one of path.
SECONDS = TIMES | {unit: metres / LIGHT_SPEED for unit, metres in LENGTHS.items()}
_USUAL_UNITS = "ps", "ns", "us", "s", "m"
ROUNDING = 0.02
_LATTICE_AXIS = {"row": 0, "y": 0, "column": 1, "x": 1}


def with_labels(
    file: Container, name: str, description: Description, sources: Sources
) -> Description:
    """The description, with the order of points that the labels give. It may contradict none."""
    if name != "array" and not file.files:
        return description
    if file.doubt:
        raise InputError(file.doubt)
    assert description.axes
    shape, axes = file.entry(name).squeezed().shape, [k.lstrip("-") for k in description.axes]
    time = max(axes.index("time") - len(axes), -len(shape)) if "time" in axes else None
    labels = [each for each in file.labels if len(each.values) > 1 and each.role != "aside"]
    for label in (each for each in labels if each.axis == time):
        _require_times(label, description, file)
    of_points = [each for each in labels if each.axis != time]
    if description.rows:
        part = slice(*description.rows)
        of_points = [dataclasses.replace(each, values=each.values[part]) for each in of_points]
    places = [each for each in of_points if each.role in PLACES]
    if len(places) == 1 and rises_evenly(places[0].values):  # a mere count, like "row" or "line"
        places = []
    if places and description.lattice and description.wall_size:
        return _in_their_order(places, description, file, sources)
    for label in (each for each in of_points if each.role == "index"):
        if not (np.diff(label.values) > 0).all():
            raise InputError(f"{file.path}: {label.name} is out of order. Sort the table by it.")
    return description


def step_of(values: np.ndarray) -> float:
    return float(values[-1] - values[0]) / (len(values) - 1)


def fits_usual_unit(step: float, bin_width: float) -> bool:
    """Whether times of no stated unit could be on bins of this width."""
    return any(math.isclose(step * SECONDS[k], bin_width, rel_tol=ROUNDING) for k in _USUAL_UNITS)


def _require_times(label: Label, description: Description, file: Container) -> None:
    assert description.axes and description.bin_width
    times = label.values[:: -1 if "-time" in description.axes and step_of(label.values) < 0 else 1]
    if not rises_evenly(times):
        raise InputError(
            f"{file.path}: {label.name} runs along the time axis, and does not rise in even "
            "steps. Give every bin, in order; or correct --axes."
        )
    step, bin_width = step_of(times), description.bin_width
    stated = step * SECONDS[label.unit] if label.unit else None
    is_bins = math.isclose(step, 1) and not stated
    fits = math.isclose(stated, bin_width, rel_tol=ROUNDING) if stated else is_bins
    if not (fits or (not stated and fits_usual_unit(step, bin_width))):
        raise InputError(
            f"{file.path}: {label.name} steps by {step:.4g}{f' {label.unit}' * bool(stated)}, and "
            f"--bin-width is {1e12 * bin_width:.4g} ps. Correct one of them."
        )
    begins_at_zero = -1 < times[0] / step < 1.5  # bins may count from 1, or by their ends
    if not (description.states_time_zero or begins_at_zero):
        first = f"{1e12 * bin_width * times[0] / step:.6g}ps"
        raise InputError(
            f"{file.path}: {label.name} begins at {first}, not at zero. Add --start={first} if it "
            "counts from the wall, or else say where the wall is with --time-zero."
        )


def _in_their_order(
    places: Sequence[Label], description: Description, file: Container, sources: Sources
) -> Description:
    assert description.lattice and description.axes
    if len(places[0].values) != math.prod(description.lattice):
        return description  # reading the histograms names both counts
    flat = TOLERANCE * max(np.ptp(each.values) for each in places)
    for height in (each for each in places if each.role == "z" and np.ptp(each.values) > flat):
        raise _not_the_lattice([height], description, file)
    places = [each for each in places if each.role != "z" and np.ptp(each.values)]
    wall = [axis.lstrip("-") for axis in description.axes if axis.lstrip("-") in _LATTICE_AXIS]
    is_turned = bool(wall) and _LATTICE_AXIS[wall[0]] == 1
    orders = (
        (False, True) if given is None else (given,)
        for given in (description.column_major, description.serpentine)
    )
    for column_major, serpentine in itertools.product(*orders):
        trial = dataclasses.replace(description, column_major=column_major, serpentine=serpentine)
        grids = (on_lattice(each.values, trial) for each in places)
        lines = list(map(_line_of, places, (each.T if is_turned else each for each in grids)))
        if all(line is not None for line in lines):
            break
    else:
        raise _not_the_lattice(places, description, file)
    named = {
        _LATTICE_AXIS[label.role]: (label, line)
        for label, line in zip(places, lines, strict=True)
        if label.role in _LATTICE_AXIS and line is not None
    }
    if not named:  # unnamed coordinates tell a serpentine scan, but not rows from columns
        by_column = description.column_major if not column_major else True
        return dataclasses.replace(trial, column_major=by_column)
    for label, line in named.values():
        _require_extent(label, line, description, file)
    if wall:
        return trial
    wall = [_axis_name(*named[k]) if k in named else ("row", "column")[k] for k in (0, 1)]
    order = ", ".join([*wall, *["column-major"] * column_major, *["serpentine"] * serpentine])
    sources.note(f"by {' and '.join(each.name for each, _ in named.values())}, axes are {order}")
    axes = [name for axis in description.axes for name in (wall if axis == "point" else [axis])]
    return dataclasses.replace(trial, axes=tuple(axes))


def _line_of(label: Label, grid: np.ndarray) -> np.ndarray | None:
    """The values along a lattice's axis, if they step evenly there and stay along the other."""
    axes = [_LATTICE_AXIS[label.role]] if label.role in _LATTICE_AXIS else [0, 1]
    for axis in (each for each in axes if grid.shape[each] > 1):
        line = grid.mean(1 - axis)
        even = np.expand_dims(np.linspace(line[0], line[-1], len(line)), 1 - axis)
        if (np.abs(grid - even) < abs(step_of(line)) / 4).all():
            return line
    return None


def _axis_name(label: Label, line: np.ndarray) -> str:
    """Lengths are in the project's frame. Numbers of pixels count from the picture's top left."""
    name = ("row", "column")[_LATTICE_AXIS[label.role]]
    counts_pixels = not label.unit and line.min() in (0, 1) and abs(step_of(line)) == 1
    if label.role == name or counts_pixels:
        return name if step_of(line) > 0 else f"-{name}"
    return label.role if step_of(line) > 0 else name


def _require_extent(
    label: Label, line: np.ndarray, description: Description, file: Container
) -> None:
    assert description.wall_size
    if label.unit not in LENGTHS:
        return
    extent = np.ptp(line) * LENGTHS[label.unit]
    given = description.wall_size[0 if _LATTICE_AXIS[label.role] else -1]
    if not math.isclose(extent, given, rel_tol=ROUNDING):
        raise InputError(
            f"{file.path}: {label.name} spans {extent:.3g} m, and --wall-size is {given:.3g} m "
            "that way. Correct one of them."
        )


def _not_the_lattice(
    places: Sequence[Label], description: Description, file: Container
) -> InputError:
    points = "x,y,z" if file.has("z") else "x,y,0m"
    listed = f" Or take them as listed: --laser {points} --sensor {points}, with --point-scale."
    return InputError(
        f"{file.path}: by {' and '.join(each.name for each in places)}, the points are not a flat, "
        f"even lattice of {description.lattice} in the order described. Correct --lattice, and "
        f"leave out --axes, --column-major and --serpentine.{listed * file.has('x', 'y')}"
    )
