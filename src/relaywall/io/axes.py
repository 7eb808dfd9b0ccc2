"""What the axes of an array are, where a description is silent and the data leaves no doubt."""

import math

import numpy as np

from relaywall.io.containers import Container, tiff
from relaywall.io.description import Description
from relaywall.io.layout import CLEARLY_SMOOTHER, on_lattice, roughness
from relaywall.io.sources import Sources, UndescribedError
from relaywall.io.wall_points import listed_shape


def usual_axes(
    file: Container, name: str, description: Description, sources: Sources
) -> tuple[str, ...]:
    shape, time = file.entry(name).squeezed().shape, None
    wall = ["row", "column"] if len(shape) == 3 and not description.lists_points else ["point"] * 2
    if stated := axes_in_a_tiff(file.entry(name).axes, description.lists_points):
        return stated
    if file.timing:
        time = len(shape) - 1
    elif len(shape) == 3:
        time = _time_axis_of_three(file, name)
    elif len(shape) == 2 and (description.lists_points or description.lattice):
        time = _time_axis_of_two(file, name, description, sources)
    if time is not None:
        return *wall[:time], "time", *wall[time : len(shape) - 1]
    remedy = "Name them, like --axes time,row,column or --axes point,time."
    if len(shape) == 2 and not (description.lists_points or description.lattice):
        remedy = (
            "Give --lattice ROWS,COLUMNS for a histogram a line, or --photon-list "
            f"{name} for a photon a line."
        )
    raise UndescribedError(
        f"'{name}' in {file.path} has shape {file.entry(name).shape}, which does not tell its "
        f"axes. {remedy}",
        file,
    )


def axes_in_a_tiff(letters: str, are_points: bool = False) -> tuple[str, ...] | None:
    """H is a lifetime histogram's bins. T is time, or beside H the frames."""
    names = {"Y": "row", "X": "column", "H": "time", "T": "frame" if "H" in letters else "time"}
    names |= dict.fromkeys("XY" * are_points, "point")
    is_whole = {*"XY"} < {*letters} <= names.keys()
    return tuple(names[each] for each in letters) if is_whole else None


def _time_axis_of_three(file: Container, name: str) -> int | None:
    first, second, third = shape = file.entry(name).squeezed().shape
    is_stack = file.entry(name).axes == "ZYX"  # ImageJ's slices: bins, or else rows
    if third > max(first, second) and not is_stack:
        return 2
    if first > max(second, third) and tiff.KIND in file.kind:  # its pages are pictures of the wall
        return 0
    if first != second and not is_stack:
        return None
    values = file.floats(name, np.float32).reshape(shape)
    time = _smoothest([np.nansum(values, axis, float) for axis in range(3)])
    if first == third or is_stack:
        return time
    return 2 if time in (None, 2) else None


def _time_axis_of_two(
    file: Container, name: str, description: Description, sources: Sources
) -> int | None:
    shape = file.entry(name).squeezed().shape
    if file.files or description.rows:
        return 1
    count = math.prod(description.lattice or listed_shape(description, sources))
    if shape != (count, count):
        return int(shape[1] != count)
    if not description.lattice:
        return None
    values = file.floats(name, np.float32).reshape(shape)
    return _smoothest([on_lattice(np.nansum(values, axis, float), description) for axis in (0, 1)])


def _smoothest(sums: list[np.ndarray]) -> int | None:
    """Summed over time, the light varies slowly across the wall. Other sums keep its wavefronts."""
    scores = [roughness(each) for each in sums]
    best, second = np.argsort(scores)[:2]
    return int(best) if CLEARLY_SMOOTHER * scores[best] < scores[second] else None
