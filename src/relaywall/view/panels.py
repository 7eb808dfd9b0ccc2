"""The parts that figures are made of: maps with axes in metres, and their colours."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.image import AxesImage

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature

PNG_METADATA = {"Software": signature("result")}
VEIL = 0.65  # the share of white in the colour of an inferred depth
Side = tuple[str, np.ndarray]


def draw(
    axes: Axes,
    title: str,
    picture: np.ndarray,
    across: Side,
    down: Side,
    colours: Colormap,
    scale: Normalize,
) -> AxesImage:
    """`across` and `down` are each a name, and the metres of the columns or the rows."""
    axes.set(xlabel=f"{across[0]} (m)", ylabel=f"{down[0]} (m)")
    axes.set_title(title, parse_math=False, y=1)  # or its place is searched for
    extent = (*edges(across[1]), *edges(down[1])[::-1])
    shown = axes.imshow(picture, colours, scale, extent=extent, interpolation="nearest")
    axes.autoscale()
    return shown


def draw_map(
    axes: Axes,
    title: str,
    values: np.ndarray,
    result: Reconstruction,
    colours: Colormap,
    scale: Normalize,
) -> AxesImage:
    """A value for each pixel of a result."""
    return draw(axes, title, values, ("x", result.x), ("y", result.y), colours, scale)


def draw_front(axes: Axes, title: str, result: Reconstruction) -> None:
    front = result.image if result.colour is None else result.colour / (result.colour.max() or 1)
    draw_map(axes, title, front, result, *greys(result))
    if not result.found:
        axes.text(0.5, 0.5, "Nothing found", color="white", ha="center", transform=axes.transAxes)


def shaded(normals: np.ndarray) -> np.ndarray:
    """A white surface under a lamp above the viewer's left, from 0 to 1; black where none is."""
    return np.nan_to_num(0.1 + 0.9 * (normals @ (0.42, 0.5, -0.757)).clip(0))


def inferred(result: Reconstruction) -> np.ndarray:
    """The pixels of a surface that a network drew without light of their own."""
    return np.isfinite(result.depth) & (result.measured is not None and result.measured < 0.5)


def greys(result: Reconstruction) -> tuple[Colormap, Normalize]:
    return colormaps["gray"], Normalize(0, result.image.max() or 1)


def depth_colours(depths: np.ndarray, z: np.ndarray) -> tuple[Colormap, Normalize]:
    """The scale spans a tenth of the distance, so that a flat object is not all noise."""
    near, far = np.nanpercentile(depths, (1, 99)) if np.isfinite(depths).any() else z[[0, -1]]
    margin = max(0.1 * abs(far) - (far - near), 0.1 * (far - near)) / 2
    return colormaps["viridis_r"].with_extremes(bad="black"), Normalize(near - margin, far + margin)


def edges(axis: np.ndarray) -> tuple[float, float]:
    half = (axis[1] - axis[0]) / 2 if len(axis) > 1 else 1e-3
    return float(axis[0] - half), float(axis[-1] + half)
