"""A result as pictures: the plain image and depth map, and the overview for a paper."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, imsave

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature
from relaywall.view.animation import write_animation

PNG_METADATA = {"Software": signature("result")}
_LEAST_PIXELS = 512


def write_image(result: Reconstruction, path: Path) -> None:
    """The front view, in linear grey or colour."""
    imsave(path, image_pixels(result), metadata=PNG_METADATA)


def image_pixels(result: Reconstruction, view: int | None = None) -> np.ndarray:
    """uint8 RGB of the front, or of one of the views. Those share one scale."""
    image = scale = result.image if result.colour is None else result.colour
    if view is not None and result.views:
        image, scale = result.views.images[view], result.views.images
    levels = np.rint(255 * np.atleast_3d(image) / (scale.max() or 1)).astype(np.uint8)
    return _enlarged(levels * np.ones(3, np.uint8), result)


def depth_pixels(result: Reconstruction, view: int | None = None) -> np.ndarray:
    """The same for depth, black where there is no surface."""
    depth = scale = result.depth
    if view is not None and result.views:
        depth, scale = result.views.depths[view], result.views.depths
    colours, norm = _depth_colours(scale, result.z)
    return _enlarged(colours(norm(depth), bytes=True)[..., :3], result)


def write_depth(result: Reconstruction, path: Path) -> None:
    """The depth map in the overview's colours, black where there is no surface."""
    imsave(path, depth_pixels(result), metadata=PNG_METADATA)


def write_mask(result: Reconstruction, path: Path) -> None:
    """White where there is a surface."""
    imsave(path, _enlarged(np.isfinite(result.depth), result), 0, 1, "gray", metadata=PNG_METADATA)


def view_writers(result: Reconstruction) -> dict[str, Callable[[Path], None]]:
    """An image and a depth map for each view, and a turntable that swings to and fro."""
    if not result.views:
        return {}
    views = range(len(result.views.angles))

    def write(pixels: Callable[..., np.ndarray], view: int, path: Path) -> None:
        imsave(path, pixels(result, view), metadata=PNG_METADATA)

    writers: dict[str, Callable[[Path], None]] = {
        f"view_{view:03}_{name}.png": partial(write, pixels, view)
        for view in views
        for name, pixels in (("image", image_pixels), ("depth", depth_pixels))
    }
    swing = [*views, *views[-2:0:-1]]
    frames = (np.hstack([image_pixels(result, each), depth_pixels(result, each)]) for each in swing)
    return writers | {"turntable.gif": partial(write_animation, frames, max(3 / len(swing), 0.03))}


def write_overview(result: Reconstruction, title: str, path: Path) -> None:
    """Front, top and side views and the depth map, with axes in metres."""
    x, y, z = (_edges(axis) for axis in (result.x, result.y, result.z))
    volume = result.voxels()
    figure = Figure((13.4, 3.7), dpi=200, layout="constrained")
    front, top, side, depth = figure.subplots(1, 4)
    grey = colormaps["gray"], Normalize(0, result.image.max() or 1)
    _panel(front, "Front, from the wall", _front(result), ("x", x), ("y", y), *grey)
    _panel(top, "Top", volume.max(1)[::-1], ("x", x), ("z", z[::-1]), *grey)
    _panel(side, "Side", volume.max(2).T, ("z", z), ("y", y), *grey)
    shown = _panel(
        depth, "Depth", result.depth, ("x", x), ("y", y), *_depth_colours(result.depth, result.z)
    )
    figure.colorbar(shown, depth.inset_axes((1.04, 0, 0.05, 1)), label="z (m)")
    # Equal boxes and true proportions: the depth axis grows past the volume to fill its box.
    for axes in (top, side):
        axes.set(box_aspect=(y[0] - y[1]) / (x[0] - x[1]), adjustable="datalim", facecolor="black")
    if not result.found:
        front.text(0.5, 0.5, "Nothing found", color="white", ha="center", transform=front.transAxes)
    figure.suptitle(f"{title} ({result.method})", parse_math=False)
    figure.savefig(path, metadata=PNG_METADATA)


def write_boxed(result: Reconstruction, box: np.ndarray | None, title: str, path: Path) -> None:
    """The front view with a box of lowest and highest (x, y)."""
    figure = Figure((4.6, 4.6), dpi=150, layout="constrained")
    axes, grey = figure.subplots(), (colormaps["gray"], Normalize(0, result.image.max() or 1))
    _panel(axes, "", _front(result), ("x", _edges(result.x)), ("y", _edges(result.y)), *grey)
    if box is not None:
        axes.plot(box[[0, 1, 1, 0, 0], 0], box[[0, 0, 1, 1, 0], 1], color="lime")
    axes.set_title(title, parse_math=False)
    figure.savefig(path, metadata=PNG_METADATA)


def _front(result: Reconstruction) -> np.ndarray:
    return result.image if result.colour is None else result.colour / (result.colour.max() or 1)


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


def _depth_colours(depths: np.ndarray, z: np.ndarray) -> tuple[Colormap, Normalize]:
    """The scale spans at least 10 cm, so that a flat object does not look like its noise."""
    near, far = np.nanpercentile(depths, (1, 99)) if np.isfinite(depths).any() else z[[0, -1]]
    margin = max(0.1 - (far - near), 0.1 * (far - near)) / 2
    return colormaps["viridis_r"].with_extremes(bad="black"), Normalize(near - margin, far + margin)


def _enlarged(picture: np.ndarray, result: Reconstruction) -> np.ndarray:
    """Whole blocks of pixels, in the scene's proportions, so that the file is fit to look at."""
    pitches = np.array([abs(axis[1] - axis[0]) for axis in (result.y, result.x)])
    longest = int(np.argmax(pitches * picture.shape[:2]))
    scale = math.ceil(_LEAST_PIXELS / picture.shape[longest]) / pitches[longest]
    tall, wide = np.maximum(np.rint(pitches * scale), 1).astype(int)
    return picture.repeat(tall, 0).repeat(wide, 1)
