"""A result as a figure for a paper."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature
from relaywall.view.panels import (
    PNG_METADATA,
    VEIL,
    depth_colours,
    draw,
    draw_front,
    draw_map,
    edges,
    greys,
    inferred,
    shaded,
)

_PANEL, _AXIS, _BAR = 2.5, 0.85, 0.8  # inches: a picture, its left axis and a colour bar
_LABELS = 1.0  # inches above and below a picture
_MOST_IN_A_ROW = 5


def write_overview(
    result: Reconstruction, title: str, path: Path | BinaryIO, dpi: int = 200
) -> None:
    """Front, top, side and any shaded view, the depth and other maps, with axes in metres."""
    extras, volume = result.maps(), result.voxels()
    if not (is_inferred := inferred(result)).any():
        extras.pop("measured", None)
    shape = np.ptp(edges(result.y)) / np.ptp(edges(result.x))
    figure = _with_panels(3 + (result.normals is not None), 1 + len(extras), shape, dpi)
    front, top, side, *others = figure.axes
    draw_front(front, "Front, from the wall", result)
    draw(top, "Top", volume.max(1)[::-1], ("x", result.x), ("z", result.z[::-1]), *greys(result))
    draw(side, "Side", volume.max(2).T, ("z", result.z), ("y", result.y), *greys(result))
    if result.normals is not None:
        lit = shaded(result.normals)
        draw_map(others.pop(0), "Shaded", lit, result, colormaps["gray"], Normalize(0, 1))
    maps = [
        ("Depth", "z (m)", result.depth, depth_colours(result.depth, result.z)),
        *(
            (
                name.capitalize(),
                "",
                each,
                (colormaps["cividis"], Normalize(0, max(np.nanmax(each), 1))),
            )
            for name, each in extras.items()
        ),
    ]
    for axes, (name, unit, values, colours) in zip(others, maps, strict=False):
        shown = draw_map(axes, name, values, result, *colours)
        figure.colorbar(shown, axes.inset_axes((1.04, 0, 0.05, 1)), label=unit)
    if is_inferred.any():
        veil = is_inferred[..., None] * np.array([1, 1, 1, VEIL])
        draw_map(others[0], "Depth, pale where inferred", veil, result, *greys(result))
    # Equal boxes and true proportions: the depth axis grows past the volume to fill its box.
    for axes in (top, side):
        axes.set(box_aspect=shape, adjustable="datalim", facecolor="black")
    resolved = f", resolution {100 * result.resolution:.1f} cm" if result.resolution else ""
    top_edge = 1 - 0.1 / figure.get_figheight()
    figure.suptitle(f"{title} ({result.method}{resolved})", y=top_edge, parse_math=False)
    figure.savefig(path, format="png", metadata=PNG_METADATA, pil_kwargs={"compress_level": 2})


def _with_panels(views: int, maps: int, shape: float, dpi: int) -> Figure:
    """Placed by hand, in inches: a layout engine would draw it all three times."""
    rows = [[_PANEL + _AXIS] * views, [_PANEL + _AXIS + _BAR] * maps]
    rows = [rows[0] + rows[1]] if views + maps <= _MOST_IN_A_ROW else rows
    tall = _PANEL * min(shape, 1)
    width, height = max(map(sum, rows)) + 0.1, len(rows) * (tall + _LABELS) + 0.3
    figure = Figure((width, height), dpi=dpi)
    for number, row in enumerate(rows):
        bottom = 0.55 + (len(rows) - 1 - number) * (tall + _LABELS)
        for left in np.cumsum([_AXIS, *row[:-1]]):
            figure.add_axes((left / width, bottom / height, _PANEL / width, tall / height))
    return figure


def write_boxed(
    result: Reconstruction, boxes: Sequence[np.ndarray], title: str, origin: str, path: Path
) -> None:
    """The front view with boxes of lowest and highest (x, y), numbered if there are several."""
    figure = Figure((4.6, 4.6), dpi=150, layout="constrained")
    draw_front(axes := figure.subplots(), title, result)
    for number, box in enumerate(boxes, 1):
        axes.plot(box[[0, 1, 1, 0, 0], 0], box[[0, 0, 1, 1, 0], 1], color="lime")
        if len(boxes) > 1:
            axes.annotate(
                str(number), box[1], (3, -3), textcoords="offset points", va="top", c="lime"
            )
    figure.savefig(path, metadata={"Software": signature("result", origin)})
