"""A result as pictures: the plain image and depth map, and the overview for a paper."""

import math
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, imsave

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature

PNG_METADATA = {"Software": signature("result")}
_LEAST_PIXELS = 512


def write_image(result: Reconstruction, path: Path) -> None:
    """The front view in linear grey."""
    image = _enlarged(result.image, result)
    imsave(path, image, 0, image.max() or 1, "gray", metadata=PNG_METADATA)


def write_depth(result: Reconstruction, path: Path) -> None:
    """The depth map in the overview's colours, black where there is no surface."""
    colours, scale = _depth_colours(result)
    imsave(
        path,
        _enlarged(result.depth, result),
        scale.vmin,
        scale.vmax,
        colours,
        metadata=PNG_METADATA,
    )


def write_overview(result: Reconstruction, title: str, path: Path) -> None:
    """Front, top and side views and the depth map, with axes in metres."""
    x, y, z = (_edges(axis) for axis in (result.x, result.y, result.z))
    volume = result.image[None] if result.volume is None else result.volume
    figure = Figure((13.4, 3.7), dpi=200, layout="constrained")
    front, top, side, depth = figure.subplots(1, 4)
    grey = colormaps["gray"], Normalize(0, result.image.max() or 1)
    _panel(front, "Front, from the wall", result.image, ("x", x), ("y", y), *grey)
    _panel(top, "Top", volume.max(1)[::-1], ("x", x), ("z", z[::-1]), *grey)
    _panel(side, "Side", volume.max(2).T, ("z", z), ("y", y), *grey)
    shown = _panel(depth, "Depth", result.depth, ("x", x), ("y", y), *_depth_colours(result))
    figure.colorbar(shown, depth.inset_axes((1.04, 0, 0.05, 1)), label="z (m)")
    # Equal boxes and true proportions: the depth axis grows past the volume to fill its box.
    for axes in (top, side):
        axes.set(box_aspect=(y[0] - y[1]) / (x[0] - x[1]), adjustable="datalim", facecolor="black")
    if not result.found:
        front.text(0.5, 0.5, "Nothing found", color="white", ha="center", transform=front.transAxes)
    figure.suptitle(f"{title} ({result.method})", parse_math=False)
    figure.savefig(path, metadata=PNG_METADATA)


def _panel(
    axes: Axes,
    title: str,
    picture: np.ndarray,
    across: tuple[str, tuple[float, float]],
    down: tuple[str, tuple[float, float]],
    colours: Colormap,
    scale: Normalize,
) -> AxesImage:
    axes.set(title=title, xlabel=f"{across[0]} (m)", ylabel=f"{down[0]} (m)")
    extent = (*across[1], down[1][1], down[1][0])
    shown = axes.imshow(picture, colours, scale, extent=extent, interpolation="nearest")
    axes.autoscale()
    return shown


def _edges(axis: np.ndarray) -> tuple[float, float]:
    half = (axis[1] - axis[0]) / 2 if len(axis) > 1 else 1e-3
    return float(axis[0] - half), float(axis[-1] + half)


def _depth_colours(result: Reconstruction) -> tuple[Colormap, Normalize]:
    """The scale spans at least 10 cm, so that a flat object does not look like its noise."""
    near, far = np.nanpercentile(result.depth, (1, 99)) if result.found else result.z[[0, -1]]
    margin = max(0.1 - (far - near), 0.1 * (far - near)) / 2
    return colormaps["viridis_r"].with_extremes(bad="black"), Normalize(near - margin, far + margin)


def _enlarged(picture: np.ndarray, result: Reconstruction) -> np.ndarray:
    """Whole blocks of pixels, in the scene's proportions, so that the file is fit to look at."""
    pitches = np.array([abs(axis[1] - axis[0]) for axis in (result.y, result.x)])
    longest = int(np.argmax(pitches * picture.shape))
    scale = math.ceil(_LEAST_PIXELS / picture.shape[longest]) / pitches[longest]
    tall, wide = np.maximum(np.rint(pitches * scale), 1).astype(int)
    return picture.repeat(tall, 0).repeat(wide, 1)
