"""`learned` with the slab network: one field, one pass, and one guard against invention."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from relaywall.analysis.field import Field, slab_grid
from relaywall.analysis.view import PIXELS
from relaywall.core.capture import Capture
from relaywall.core.depth_maps import (
    connected_parts,
    nearest_slices,
    normals_of,
    resampling,
    sliced,
)
from relaywall.core.grid import Grid
from relaywall.core.reconstruction import SeenSurface
from relaywall.core.scan import Scan
from relaywall.methods.base import Problem, Solution
from relaywall.networks.slab_maps import SlabMaps
from relaywall.networks.slabs import FINER, Drawing, SlabNetwork, finer_axis
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import downsample, rebin

_SQUARE = 1.15  # the network knows only square pixels
_JUMP = 2.0  # pitches between neighbours, past which they are two surfaces
_MEASURED = 3.0  # deviations, which a voxel of noise reaches once in 8,000
_LEAST_LISTED = 4.0  # square pitches: a smaller part is a fragment of another


def slab_solution(
    network: SlabNetwork, problem: Problem, merge: int, finer: int, falloff: float
) -> Solution:
    grid, cleaned = problem.grid, problem.analysis.cleaned

    def merged(capture: Capture) -> Capture:
        return downsample(capture, merge) if merge > 1 else capture

    light, counts = merged(problem.capture), problem.raw.counts and merged(problem.raw.counts)
    voxels = slab_grid(light.scan, *_field_axes(light, grid, finer), (grid.z[0], grid.z[-1]))
    field_of = partial(Field.of, grid=voxels, device=problem.device)
    with torch.inference_mode():
        maps = SlabMaps.of(field_of(light, counts), falloff)
        drawing = network.draw(maps)
    volume, image, depth, extra = _front_view(drawing, voxels, grid)
    if cleaned.given.is_colour:
        channels = merged(rebin(cleaned.in_colour(), problem.rebin))
        stand_in = channels.grey()  # all channels must be weighted alike
        fields = (field_of(stand_in.with_rows(rows), stand_in) for rows in channels.histograms)
        hues = np.stack([grid.resampled(k, voxels) for k in _hues(fields, maps, drawing)], -1)
        hues /= hues.max(-1, keepdims=True).clip(1e-30)
        extra["colour"] = image[..., None] * hues
    return Solution(volume, image, depth, extra=extra)


def _front_view(
    drawing: Drawing, voxels: Grid, grid: Grid
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
    """Volume, image, depth and the rest of a result, from the network's pixels onto the view's."""
    own = Grid(finer_axis(voxels.x), finer_axis(voxels.y), grid.z)
    jump = _JUMP * voxels.pitch
    depths, surfaces = _supported(drawing, own, jump)
    is_first = np.isfinite(depths[0])

    def nearest(layers: np.ndarray) -> np.ndarray:
        return np.where(is_first.reshape(is_first.shape + (1,) * (layers.ndim - 3)), *layers)

    front = resampling(nearest(depths), own, grid, jump)
    depth = front(nearest(depths))
    # The drawn normals are smoother, and those of the depths truer on planes.
    normals = front(nearest(drawing.normals)) + normals_of(depth, grid.x, grid.y)
    # Where a surface was refused, its light goes too.
    is_refused = (drawing.chance > 0.5).any(0) & np.isnan(depths).all(0)
    image = grid.resampled(drawing.image * ~is_refused, own)
    hidden = np.where(is_first, depths[1], np.nan)
    behind = resampling(hidden, own, grid, jump)
    hidden_light = np.fmin(behind(drawing.albedo[1]), image)
    volume = np.maximum(sliced(depth, image, grid.z), sliced(behind(hidden), hidden_light, grid.z))
    extra = {
        "normals": normals / np.linalg.norm(normals, axis=-1, keepdims=True),
        "measured": (front(nearest(drawing.significance)) > _MEASURED).astype(np.float32),
        "surfaces": surfaces,
    }
    return volume.clip(0), image, depth, extra


def _hues(fields: Iterable[Field], maps: SlabMaps, drawing: Drawing) -> Iterator[np.ndarray]:
    """Each channel's (y, x) light on the likelier surface. The network sees only their sum."""
    from scipy.ndimage import gaussian_filter

    is_behind = (drawing.chance[0] < 0.5) & (drawing.chance[1] > drawing.chance[0])
    depth = np.where(is_behind, drawing.depth[1], drawing.depth[0])[::FINER, ::FINER]
    for field in fields:
        slices = nearest_slices(depth, field.grid.z)
        parts = field.mixed(maps.shares).cpu().numpy()
        sizes = np.hypot(*np.take_along_axis(parts, slices[None, None], 1)[:, 0])
        yield gaussian_filter(sizes * field.scale, 1)


def _field_axes(light: Capture, view: Grid, finer: int) -> tuple[np.ndarray, np.ndarray]:
    """Square pixels over the view, on the scan's own lattice if it has one."""
    lattice = light.scan.lattice
    if lattice and max(lattice.pitch) < _SQUARE * min(lattice.pitch):
        pitches, origins = np.divide(lattice.pitch[::-1], finer), (lattice.x[0], lattice.y[0])
    else:
        pitches, origins = np.full(2, _free_pitch(light.scan, view)), (view.x[0], view.y[0])
    x, y = (
        _covering(axis, origin, pitch)
        for axis, origin, pitch in zip((view.x, view.y), origins, pitches, strict=True)
    )
    return x, y


def _free_pitch(scan: Scan, view: Grid) -> float:
    """The view's, or for a finer view what the scan's points or the usual pixels allow."""
    return max(view.pitch, min(scan.spacing, scan.size / (PIXELS - 1)))


def _covering(axis: np.ndarray, origin: float, pitch: float) -> np.ndarray:
    """A falling axis through `origin`, whose pixels hold all of another's."""
    first, last = np.rint((origin - axis[[0, -1]]) / pitch + (1e-3, -1e-3))
    return origin - pitch * np.arange(first, max(last, first + 1) + 1)


def _supported(
    drawing: Drawing, own: Grid, jump: float
) -> tuple[np.ndarray, tuple[SeenSurface, ...]]:
    """The (layer, y, x) depths of the likely surfaces that have significant light of their own."""
    from scipy.ndimage import maximum, value_indices

    is_likely = (drawing.chance > 0.5) & (drawing.depth >= own.z[0]) & (drawing.depth <= own.z[-1])
    depths = np.where(is_likely, drawing.depth, np.nan)
    parts = connected_parts(depths, jump)
    peaks = np.append(0, maximum(drawing.significance, parts, np.arange(1, parts.max() + 1)))
    parts[peaks[parts] < SIGNIFICANT] = 0
    least, surfaces = _LEAST_LISTED * (jump / _JUMP / own.pitch) ** 2, []
    for number, (layer, row, column) in value_indices(parts, ignore_value=0).items():
        if len(row) >= least:
            points = np.stack([own.x[column], own.y[row], depths[layer, row, column]], 1)
            middle = np.linalg.norm(points - np.median(points, 0), axis=1).argmin()
            place, low, high = (
                tuple(k.tolist()) for k in (points[middle], points.min(0), points.max(0))
            )
            surfaces.append(SeenSurface(place, low, high, float(peaks[number])))
    return np.where(parts > 0, depths, np.nan), tuple(sorted(surfaces, key=lambda k: k.place[2]))
