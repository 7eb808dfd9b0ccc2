"""Flat letters as scatterers."""

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath


def letter_points(
    text: str, centre: tuple[float, float, float], height: float, pitch: float
) -> np.ndarray:
    """(n, 3) points, `pitch` apart, that fill text which reads rightly from the wall."""
    outline = TextPath(
        (0, 0), text, size=100, prop=FontProperties(family="DejaVu Sans", weight="bold")
    )
    box = outline.get_extents()
    step = pitch * box.height / height
    grid = np.stack(
        np.meshgrid(np.arange(box.x0, box.x1, step), np.arange(box.y0, box.y1, step)), -1
    )
    places = grid.reshape(-1, 2) + step / 2
    # Even-odd filling, since contains_points would fill the holes of letters like R.
    inside = np.logical_xor.reduce(
        [Path(ring).contains_points(places) for ring in outline.to_polygons()]
    )
    right, up = ((places[inside] - box.corners().mean(0)) * height / box.height).T
    return np.stack([-right, up, np.zeros_like(up)], 1) + centre
