"""What `info` prints for a file of no known layout: a description to fill in."""

import json
import math
from functools import partial

from relaywall.core.errors import RelaywallError
from relaywall.io.array_choice import by_size
from relaywall.io.axes import axes_in_a_tiff
from relaywall.io.containers import Container, text
from relaywall.io.sources import UndescribedError
from relaywall.io.wall_points import is_points

_MOST_LISTED, _FEW_VALUES = 40, 6
_quoted = partial(json.dumps, ensure_ascii=False)


def offered_description(error: UndescribedError) -> list[str]:
    """Every line is valid TOML, so that they can be sent straight to a file."""
    file = error.container
    lines = [
        f"# {file.path} ({file.kind}) has no known layout, or comes without its geometry. "
        "Its arrays:",
        *(f"#   {line}" for line in _listing(file)),
        *(f"# {note}" for note in (*file.notes, *error.hints)),
        "# Save what follows as capture.toml beside the file, and replace each ?.",
        "# Then run: relaywall reconstruct capture.toml",
        f"file = {_quoted(file.path.absolute().name)}",
    ]
    if file.photons:
        return [*lines, *_timing(file), 'lattice = ["?", "?"]  # rows, columns', *_wall(None)]
    name = "array" if file.kind.endswith(text.KIND) else by_size(file)[0]  # a table's light alone
    entry = file.entry(name)
    shape = entry.shape[1:] if file.timing else entry.squeezed().shape
    axes, points = _guessed_axes(file, name, shape)
    axes = list(axes_in_a_tiff(entry.axes) or axes)
    lines += [
        f"histograms = {_quoted(name)}",
        f'axes = {_quoted(axes)}  # check the order for {shape}; a minus flips, like "-row"',
        *_timing(file),
    ]
    if file.timing and entry.shape[0] > 1:
        lines += ['channel = "?"  # a number, or a list of them']
    if not points and "point" in axes:
        side = math.isqrt(count := shape[axes.index("point")])
        lattice = [side, side] if side**2 == count else ["?", "?"]
        lines += [f"lattice = {_quoted(lattice)}  # rows, columns; see also column_major"]
    return lines + _wall(points)


def _listing(file: Container) -> list[str]:
    """The largest arrays, and then the small ones with their values."""
    names = sorted(file.entries, key=lambda name: -file.entries[name].size)
    lines = dict(zip(names, file.listing(), strict=True))
    small = [name for name in names if 0 < file.entries[name].size <= _FEW_VALUES]
    shown = [lines[name] for name in names if name not in small][:_MOST_LISTED]
    for name in small[:_MOST_LISTED]:
        try:
            values = ", ".join(f"{each:.6g}" for each in file.floats(name).ravel())
            shown.append(f"{lines[name]} = {values}")
        except RelaywallError:
            shown.append(lines[name])
    return shown


def _guessed_axes(
    file: Container, name: str, shape: tuple[int, ...]
) -> tuple[list[str], list[str] | None]:
    """Axes, and the arrays of points whose count tells them. Else time is the longest axis."""
    shapes = {key: each.squeezed().shape for key, each in file.entries.items() if key != name}
    counts = {key: math.prod(each) // 3 for key, each in shapes.items() if is_points(each)}
    longest_first = sorted(range(len(shape)), key=lambda axis: (shape[axis], axis), reverse=True)
    for frames in (0, 1)[: 1 + (len(shape) > 2)]:
        for time in (axis for axis in longest_first if axis >= frames):
            count = math.prod(shape[frames:]) // shape[time]
            if points := [key for key, each in counts.items() if each == count]:
                wall = ["frame"] * frames + ["point"] * (len(shape) - 1 - frames)
                return [*wall[:time], "time", *wall[time:]], points
    wall = (
        ["frame", "row", "column"][4 - len(shape) :]
        if 2 < len(shape) < 5
        else ["point"] * (len(shape) - 1)
    )
    time = len(wall) if file.timing or not shape else longest_first[0]
    return [*wall[:time], "time", *wall[time:]], None


def _timing(file: Container) -> list[str]:
    if file.timing:
        width = f"# Bins are {file.timing.bin_width * 1e12:.6g} ps."
        return [width, 'time_zero = "?"  # "peak", or a time like "2ns"']
    return ['bin_width = "?ps"', 'time_zero = "wall"  # or "peak", "devices", or a time like "2ns"']


def _wall(points: list[str] | None) -> list[str]:
    if not points:
        size = 'wall_size = "?cm"  # between the outermost points; or in its place:'
        return [
            size,
            '# laser = "?"  # an array of points',
            '# sensor = "?"',
            '# point_scale = "?m"',
        ]
    name, among = (points[0], "") if len(points) == 1 else ("?", f"  # one of {', '.join(points)}")
    confocal = among or "  # the same points, if the scan is confocal"
    return [
        f"laser = {_quoted(name)}{among}",
        f"sensor = {_quoted(name)}{confocal}",
        'point_scale = "?m"',
    ]
