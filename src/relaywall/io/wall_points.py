"""The wall points of a described capture: a lattice, or arrays of points."""

import math
from collections.abc import Sequence

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.scan import Scan, lattice_points
from relaywall.io.containers import Container
from relaywall.io.containers.labels import role_of
from relaywall.io.description import Description, Points, names_arrays
from relaywall.io.frame import scan_facing
from relaywall.io.layout import require_row_major
from relaywall.io.sources import Sources

_ON_THE_LATTICE = {"row": "row", "y": "row", "column": "column", "x": "column"}


def build_scan(shape: tuple[int, ...], description: Description, sources: Sources) -> Scan:
    """The wall points of histograms whose wall axes have `shape`, in the stored order."""
    assert description.axes is not None
    axes = [axis for axis in description.axes if axis.removeprefix("-") not in ("time", "frame")]
    lattice = _lattice(shape, axes, description) if description.wall_size else None
    if lattice is None and any(axis.startswith("-") for axis in axes):
        raise InputError(
            "Only a lattice's axes can be flipped. Use point_axes to flip listed points."
        )
    if lattice is not None and names_arrays(description.laser) and names_arrays(description.sensor):
        raise InputError("wall_size and the arrays of points both give the scan. Keep one of them.")
    laser, sensor = (
        _wall_points(end, lattice, shape, axes, description, sources) for end in ("laser", "sensor")
    )
    devices = description.laser_position, description.sensor_position
    origins = [None if each is None else np.array(each) for each in devices]
    if description.facing and lattice is not None:
        raise InputError("facing is for listed points; a lattice always faces +z. Leave it out.")
    if description.facing:
        return scan_facing(_direction(description.facing), laser, sensor, *origins)
    scan = Scan(laser, sensor, *origins)
    if abs(height := scan.bounds[:, 2].mean()) > np.ptp(scan.bounds[:, 2]) + 0.02 * scan.size:
        raise InputError(
            f"The wall points lie at z = {height:.3g} m, not 0, so the scene could be on either "
            'side. Say which with facing = "+z" or "-z".'
        )
    return scan


def listed_shape(
    description: Description, sources: Sources, which: Sequence[str] = ("laser", "sensor")
) -> tuple[int, ...]:
    """The shape of the larger array of points, without its coordinates."""
    ends = (each for end in which if names_arrays(each := getattr(description, end)))
    shapes = (_stored(each, None, description, sources).squeeze().shape[:-1] for each in ends)
    return max(shapes, key=math.prod, default=(1,))


def is_points(shape: tuple[int, ...]) -> bool:
    return 3 in shape[:1] + shape[-1:]


def _lattice(shape: tuple[int, ...], axes: list[str], description: Description) -> np.ndarray:
    assert description.wall_size is not None
    axes = ["row", "column"] if description.lattice and axes == ["point"] else axes
    roles = [_ON_THE_LATTICE.get(axis.removeprefix("-"), "") for axis in axes]
    if sorted(roles) != ["column", "row"]:
        raise InputError(
            "wall_size needs axes that name a row or y and a column or x, or a point axis "
            "with lattice = [rows, columns]."
        )
    size = description.wall_size[0], description.wall_size[-1]
    points = lattice_points(shape[roles.index("row")], shape[roles.index("column")], size)
    points = points if roles[0] == "row" else points.swapaxes(0, 1)
    # x and y grow with the index, where columns and rows fall.
    return np.flip(points, _places(axes, "x", "y", "-row", "-column"))


def _wall_points(
    end: str,
    lattice: np.ndarray | None,
    shape: tuple[int, ...],
    axes: list[str],
    description: Description,
    sources: Sources,
) -> np.ndarray:
    given = getattr(description, end)
    if given is None:
        if lattice is None:
            raise InputError(
                f"The {end} points are not given. Give wall_size for a lattice, or both laser and "
                "sensor; for a confocal scan they name the same array."
            )
        return lattice
    if not names_arrays(given):
        return np.array(given)
    directions = np.array([_direction(axis) for axis in description.point_axes or "xyz"])
    if not np.abs(directions).any(0).all():
        raise InputError("point_axes must name each of x, y and z once.")
    if (other := "sensor" if end == "laser" else "laser") in axes and len(axes) == len(shape):
        shape = tuple(1 if axis == other else size for axis, size in zip(axes, shape, strict=True))
    points = _stored(given, math.prod(shape), description, sources)
    if description.rows and points.size > 3 * math.prod(shape):
        order = "F" if description.column_major else "C"
        points = points.reshape(-1, 3, order=order)[slice(*description.rows)]  # type: ignore[call-overload]
    if points.size == 3:
        return points.ravel() @ directions
    return matched(points, shape, "wall points", description, sources) @ directions


def _stored(
    given: Points, count: int | None, description: Description, sources: Sources
) -> np.ndarray:
    """(..., 3) in metres. An array with `count` points for each frame gives this frame's."""
    if description.point_scale is None:
        raise InputError(
            'The unit of the wall points is not given. Add point_scale = "1m" or the like.'
        )
    scale = np.resize(description.point_scale, 3)
    if not isinstance(given, str):
        return _from_coordinates(given, scale, sources)
    container, name = sources.resolve(given, is_points)
    _require_headed_order(container, description)
    stored, axes = container.entry(name), description.axes or ()
    if count and {"frame", "-frame"} & set(axes) and stored.size > 3 * count:
        frames = sources.frame_count
        # Frames come first or last in it, as they do in the histograms.
        places = (0, -1) if axes[0].endswith("frame") else (-1, 0)
        for place in places if stored.size == 3 * count * frames else ():
            if stored.shape[place] == frames:
                axis = place % len(stored.shape)
                points = sources.frame(container, name, axis, description.frame, "-frame" in axes)
                return (points if points.shape[-1] == 3 else np.moveaxis(points, 0, -1)) * scale
    return container.points(name) * scale


def _require_headed_order(table: Container, description: Description) -> None:
    roles = [role_of(heading) or "" for heading in table.headings]
    if sorted(roles) == [*"xyz"] != roles and not description.point_axes:
        raise InputError(
            f"The columns of {table.path} are headed {', '.join(roles)}, and would be taken as x, "
            f"y, z. Add --point-axes {','.join(roles)}."
        )


def _from_coordinates(
    given: Sequence[str | float], scale: np.ndarray, sources: Sources
) -> np.ndarray:
    columns: list[np.ndarray] = []
    for each, unit in zip(given, scale, strict=True):
        if isinstance(each, str):
            container, name = sources.resolve(each, bool)
            columns.append(container.floats(name).squeeze() * unit)
        else:
            columns.append(np.array(each))
    if len(shapes := {each.shape for each in columns} - {()}) > 1:
        raise InputError(f"The arrays of x, y and z must have one shape, not {sorted(shapes)}.")
    return np.stack(np.broadcast_arrays(*columns), -1)


def matched(
    values: np.ndarray,
    shape: tuple[int, ...],
    what: str,
    description: Description,
    sources: Sources,
) -> np.ndarray:
    """(..., k) values, one set a histogram, as (*shape, k)."""
    stored, wanted = ([size for size in each if size > 1] for each in (values.shape[:-1], shape))
    values = values.reshape(*stored, -1)
    if math.prod(stored) == math.prod(wanted):
        if stored == wanted[::-1] != wanted and len(wanted) == 2:
            sources.note(f"the {what} are stored transposed, {tuple(stored)}, and were turned back")
            return values.swapaxes(0, 1).reshape(*shape, -1)
        finer, coarser = sorted((stored, wanted), key=len, reverse=True)
        if set(np.cumprod(coarser)) <= set(np.cumprod(finer)):
            if stored != wanted and description.column_major is None:
                if len(stored) == 1 and len(wanted) == 2:
                    require_row_major(values - values.mean(0), tuple(wanted), what)
                if not description.lattice:
                    sources.note(
                        f"the {what} are matched row by row; for MATLAB's order, see --column-major"
                    )
            return values.reshape(*shape, -1, order="F" if description.column_major else "C")
    raise InputError(
        f"There are {math.prod(stored):,} {what}, of shape {tuple(stored)}, but the histograms "
        f"call for {shape}."
    )


def _direction(axis: str) -> np.ndarray:
    return np.eye(3)["xyz".index(axis[-1])] * (-1 if axis.startswith("-") else 1)


def _places(axes: Sequence[str], *names: str) -> tuple[int, ...]:
    return tuple(place for place, axis in enumerate(axes) if axis in names)
