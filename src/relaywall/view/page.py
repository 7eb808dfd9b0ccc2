"""One web page that holds a result, its capture's light, and the script that shows them."""

import base64
import hashlib
import html
import json
import math
import zlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from matplotlib import colormaps

from relaywall.core.capture import Capture
from relaywall.core.options import Option
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature
from relaywall.preprocess.resample import crop, rebin
from relaywall.preprocess.wall import as_seen_from_wall
from relaywall.view.panels import VEIL, depth_colours, edges, inferred, shaded

_MOST_VOXELS = (256, 128, 128)
_MOST_CELLS, _MOST_TIMES = 64, 256
_NOTHING = "Nothing found: no light comes to a focus above the noise."
_UNITS = {
    "rebin": " in one time bin",
    "merge": " a side in one point",
    "average": " frames",
    "falloff": ", as a power of distance",
    "threshold": " of the brightest pixel",
    "bandwidth": " of the frequency",
}


def assembled(name: str, content: object, **texts: str) -> str:
    """A page of the assets, whose script is allowed by its hash. `texts` are escaped already."""
    layout, style, *scripts = (
        (files("relaywall.view") / "assets" / each).read_text("utf-8")
        for each in (f"{name}.html", "style.css", "drawing.js", f"{name}.js")
    )
    digest = base64.b64encode(
        hashlib.sha256((script := "".join(scripts)).encode()).digest()
    ).decode()
    data = json.dumps(content)  # numbers and base64 alone
    return Template(layout).substitute(
        texts, style=style, script=script, digest=digest, content=data
    )


def write_page(
    result: Reconstruction,
    capture: Capture | None,
    title: str,
    source: str,
    options: Mapping[str, Option],
    path: Path,
    origin: str | None = None,
) -> None:
    """`source` says which capture this is, and `options` give the settings their units."""
    _, scale = depth_colours(result.depth, result.z)
    content = {
        "extent": [edges(axis) for axis in (result.x, result.y, result.z)],
        "image": _packed(levels(result.image)),
        "colour": None if result.colour is None else _packed(levels(result.colour)),
        "depth": _packed(result.depth.astype("<f4")),
        "veil": _packed((255 * VEIL * inferred(result)).astype(np.uint8)),
        "shaded": None if result.normals is None else _packed(levels(shaded(result.normals))),
        "normals": None if result.normals is None else _packed(result.normals.astype("<f4")),
        "maps": {name: _packed(each.astype("<f4")) for name, each in result.maps().items()},
        "depthRange": [float(scale.vmin or 0), float(scale.vmax or 0)],
        "volume": _packed(levels(_pooled(result.voxels()))),
        "light": capture and _light(capture),
        "palettes": {
            name: _packed(colormaps[name](np.arange(256), bytes=True))
            for name in ("gray", "magma", "viridis_r")
        },
    }
    settings = {"method": result.method}
    settings |= {"resolution": f"{100 * result.resolution:.1f} cm"} if result.resolution else {}
    settings |= {
        k: _in_words(v, options.get(k), k) for k, v in result.settings.items() if v is not None
    }
    rows = (f"<tr><th>{html.escape(str(k))}<td>{html.escape(v)}" for k, v in settings.items())
    summary = f"{source}: {capture.summary()}" if capture else source
    page = assembled(
        "page",
        content,
        signature=signature("page", origin),
        title=html.escape(title),
        summary=html.escape(summary),
        verdict="" if result.found else _NOTHING,
        depth="Depth, pale where inferred" if inferred(result).any() else "Depth",
        volume="Volume"
        if result.volume is not None
        else "Surface in 3-D: this method makes no volume",
        settings="".join(rows),
        notes="".join(f"<li>{html.escape(str(note))}" for note in result.notes),
    )
    path.write_text(page, "utf-8", newline="\n")


def _in_words(value: Any, option: Option | None, name: str) -> str:
    if option and option.kind in ("length", "range"):
        return option.shown(value)
    return (f"{value:.4g}" if isinstance(value, float) else str(value)) + _UNITS.get(name, "")


def _packed(array: np.ndarray) -> dict[str, Any]:
    content = base64.b64encode(zlib.compress(array.tobytes(), 3)).decode()
    return {"shape": array.shape, "bytes": content}


def levels(values: np.ndarray) -> np.ndarray:
    return np.rint(255 * (values.clip(0) / (values.max(initial=0) or 1))).astype(np.uint8)


def _pooled(volume: np.ndarray) -> np.ndarray:
    """Small enough to turn smoothly. The brightest of each block stays, so thin parts do."""
    for axis, most in enumerate(_MOST_VOXELS):
        if volume.shape[axis] > most:
            volume = np.maximum.reduceat(volume, np.arange(most) * volume.shape[axis] // most, axis)
    return volume


def _light(capture: Capture) -> dict[str, Any]:
    """The mean light in cells of the wall, at the end of the pairs that moves the most."""
    capture = as_seen_from_wall(capture.grey())
    lit = np.flatnonzero(capture.rows.any(0))
    if len(lit) and lit[-1] > lit[0]:
        capture = crop(capture, lit[0], lit[-1] + 1)
    capture = rebin(capture, math.ceil(capture.time.bins / _MOST_TIMES))
    points = max(capture.scan.pairs, key=lambda ends: len(np.unique(ends, axis=0)))[:, :2]
    low, span = points.min(0), np.ptp(points, axis=0)
    lattice = capture.scan.lattice
    pitch = np.array(lattice.pitch[::-1] if lattice else [span.max() / (_MOST_CELLS - 1) or 1] * 2)
    pitch *= np.ceil((span / pitch + 0.5) / _MOST_CELLS)
    _, cells, counts = np.unique(
        np.floor((points - low) / pitch + 0.01), axis=0, return_inverse=True, return_counts=True
    )
    order, starts = np.argsort(cells, kind="stable"), np.cumsum(counts) - counts
    rows, places = (
        np.add.reduceat(each[order], starts) / counts[:, None] for each in (capture.rows, points)
    )
    return {
        "places": _packed(places.astype("<f4")),
        "cell": np.maximum(pitch, 0 if lattice else 0.7 * capture.scan.spacing).tolist(),
        # Each moment has a scale of its own, since the wall's return can dwarf the rest.
        "frames": _packed(np.stack([levels(each) for each in rows.T])),
        "peaks": _packed(rows.max(0).astype("<f4")),
        "means": _packed(rows.mean(0).astype("<f4")),
        "paths": capture.time.paths[[0, -1]].tolist(),
    }
