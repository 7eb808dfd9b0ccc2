"""The slab network on a capture: one field, one pass, and one guard against invention."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations

import numpy as np
import torch
from torch.nn.functional import interpolate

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
from relaywall.networks.pictures import Pictures
from relaywall.networks.slab_maps import SlabMaps
from relaywall.networks.slab_views import Patches, sighted
from relaywall.networks.slabs import FINER, Drawing, SlabNetwork, finer_axis
from relaywall.networks.visibility import Directions
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import downsample, rebin

_SQUARE = 1.15  # the network knows only square pixels
_JUMP = 4.0  # drawn pixels of depth between neighbours, past which they are two surfaces
_MEASURED = 3.0  # deviations, which a voxel of noise reaches once in 8,000
_LEAST_LISTED = 16  # drawn pixels: a smaller part is a fragment of another
_GLOW = 4.0  # drawn pixels around a surface, within which the light is its own
_UNLIKELY = 0.02  # a chance that adds nothing visible to another view


@dataclass(frozen=True, eq=False)
class SlabScene:
    """The network's `drawing` on the pixels of `grid`, without what has no light of its own.

    `depths` are (layer, y, x), or NaN, and `parts` number the surfaces that they belong to. A
    colour capture has (RGB, y, x) `hues` up to 1.
    """

    maps: SlabMaps
    drawing: Drawing
    grid: Grid
    depths: np.ndarray
    parts: np.ndarray
    surfaces: tuple[SeenSurface, ...]
    hues: np.ndarray | None

    @classmethod
    def of(
        cls, network: SlabNetwork, problem: Problem, merge: int, finer: int, falloff: float | None
    ) -> "SlabScene":
        """`merge` points of a lattice become one, or one becomes `finer` places, each way."""
        view, cleaned = problem.grid, problem.analysis.cleaned

        def merged(capture: Capture) -> Capture:
            return downsample(capture, merge) if merge > 1 else capture

        light = merged(rebin(cleaned.capture, problem.rebin))
        counts = problem.raw.counts and merged(problem.raw.counts)
        voxels = slab_grid(light.scan, *_field_axes(light, view, finer), (view.z[0], view.z[-1]))
        field_of = partial(Field.of, grid=voxels, device=problem.device)
        with torch.inference_mode():
            maps = SlabMaps.of(field_of(light, counts), falloff)
            drawing = network.to(problem.device).draw(maps)
        own, hues = Grid(finer_axis(voxels.x), finer_axis(voxels.y), view.z), None
        if cleaned.given.is_colour:
            channels = merged(rebin(cleaned.in_colour(), problem.rebin))
            stand_in = channels.grey()  # all channels must be weighted alike
            fields = (field_of(stand_in.with_rows(rows), stand_in) for rows in channels.histograms)
            hues = np.stack([own.resampled(k, voxels) for k in _hues(fields, maps, drawing)])
            hues /= hues.max(0).clip(1e-30)
        depths, parts, surfaces = _supported(drawing, own)
        # Where a surface was refused, its chance and its light go too.
        is_refused = (drawing.chance > 0.5) & np.isnan(depths)
        image = drawing.image * ~(is_refused.any(0) & np.isnan(depths).all(0))
        drawing = drawing._replace(image=image, chance=drawing.chance * ~is_refused)
        return cls(maps, drawing, own, depths, parts, surfaces, hues)

    @property
    def field_pitch(self) -> float:
        return FINER * self.grid.pitch

    def blended(self, blend: float, falloff: float | None) -> "SlabScene":
        """With `blend` of the network's image, and for the rest the field's own brightness.

        That is weighted by the root of the blurred image, which takes away its noise and glow.
        """
        from scipy.ndimage import gaussian_filter

        image = self.drawing.image.clip(max=1)
        brightness = interpolate(
            self.maps.front_brightness(falloff)[None, None], scale_factor=FINER, mode="bilinear"
        )
        own = brightness[0, 0].cpu().numpy() * np.sqrt(gaussian_filter(image, _GLOW))
        own *= np.linalg.norm(image) / (np.linalg.norm(own) or 1)
        return replace(self, drawing=self.drawing._replace(image=blend * image + (1 - blend) * own))

    def front_view(self, view: Grid) -> Solution:
        drawing, depths, jump = self.drawing, self.depths, _JUMP * self.grid.pitch
        is_first = np.isfinite(depths[0])

        def nearest(layers: np.ndarray) -> np.ndarray:
            return np.where(is_first.reshape(is_first.shape + (1,) * (layers.ndim - 3)), *layers)

        front = resampling(nearest(depths), self.grid, view, jump)
        depth = front(nearest(depths))
        # The drawn normals are smoother, and those of the depths truer on planes.
        normals = front(nearest(drawing.normals)) + normals_of(depth, view.x, view.y)
        image = view.resampled(drawing.image, self.grid).clip(max=1)
        hidden = np.where(is_first, depths[1], np.nan)
        behind = resampling(hidden, self.grid, view, jump)
        hidden_light = np.fmin(behind(drawing.albedo[1]), image)
        layers = sliced(depth, image, view.z), sliced(behind(hidden), hidden_light, view.z)
        chance = np.nan_to_num(front(nearest(drawing.chance)))
        extra = {
            "normals": normals / np.linalg.norm(normals, axis=-1, keepdims=True),
            "measured": (front(nearest(drawing.significance)) > _MEASURED).astype(np.float32),
            "surfaces": self.surfaces,
        }
        if (evened := self._evened(nearest(self.parts))) is not None:
            extra["evened"] = view.resampled(evened, self.grid)
        if self.hues is not None:
            hues = np.stack([view.resampled(each, self.grid) for each in self.hues], -1)
            extra["colour"] = image[..., None] * hues
        return Solution(np.maximum(*layers).clip(0), image, depth, chance=chance, extra=extra)

    def _evened(self, parts: np.ndarray) -> np.ndarray | None:
        """The image with each of these parts at a peak of 1, if any lies wholly behind another."""
        from scipy.ndimage import maximum

        if not any(one.high[2] < other.low[2] for one, other in permutations(self.surfaces, 2)):
            return None
        peaks = maximum(self.drawing.image, parts, np.arange(parts.max() + 1))
        return (parts > 0) * self.drawing.image / np.maximum(peaks, 1e-6, dtype="f4")[parts]

    def views(self, view: Grid, directions: Directions) -> Pictures:
        """From each direction, on the pixels of the `view`."""
        jump, pictures = _JUMP * self.grid.pitch, []
        look = partial(sighted, self._patches, self.grid, pivot=directions.pivot, jump=jump)
        for image, depth, cover in map(look, directions.rotations):
            depth = resampling(depth, self.grid, view, jump)(depth)
            cover = view.resampled(cover, self.grid) * np.isfinite(depth)
            channels = [view.resampled(each, self.grid) for each in image]
            pictures.append((channels, [np.nan_to_num(depth)], [cover]))
        stacks = (np.array(each, np.float32) for each in zip(*pictures, strict=True))
        images, depths, covers = map(torch.from_numpy, stacks)
        return Pictures(images, depths, covers.logit(1e-6))

    @cached_property
    def _patches(self) -> Patches:
        drawing, (x, y) = self.drawing, np.meshgrid(self.grid.x, self.grid.y)
        near, far = drawing.chance[0], drawing.chance[1]
        # Where there is one surface, both layers may draw it.
        is_apart = np.diff(drawing.depth, axis=0)[0] > _JUMP * self.grid.pitch
        near = np.where(is_apart, near, np.maximum(near, far))
        far = far * is_apart
        behind = far * drawing.albedo[1].clip(0) * -drawing.normals[1, ..., 2]
        light = np.stack([(drawing.image - (1 - near) * behind).clip(0), behind])
        light = light[..., None] * (1 if self.hues is None else np.moveaxis(self.hues, 0, -1))
        places = np.stack(np.broadcast_arrays(x, y, drawing.depth), -1)
        chance = np.stack([near, far])
        is_kept = chance > _UNLIKELY
        return Patches(*(each[is_kept] for each in (places, drawing.normals, chance, light)))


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
    drawing: Drawing, own: Grid
) -> tuple[np.ndarray, np.ndarray, tuple[SeenSurface, ...]]:
    """Of the likely surfaces with significant light: (layer, y, x) depths and numbers; a list."""
    from scipy.ndimage import maximum, value_indices

    is_likely = (drawing.chance > 0.5) & (drawing.depth >= own.z[0]) & (drawing.depth <= own.z[-1])
    depths = np.where(is_likely, drawing.depth, np.nan)
    parts = connected_parts(depths, _JUMP * own.pitch)
    peaks = np.append(0, maximum(drawing.significance, parts, np.arange(1, parts.max() + 1)))
    parts[peaks[parts] < SIGNIFICANT] = 0
    surfaces = []
    for number, (layer, row, column) in value_indices(parts, ignore_value=0).items():
        if len(row) >= _LEAST_LISTED:
            points = np.stack([own.x[column], own.y[row], depths[layer, row, column]], 1)
            middle = np.linalg.norm(points - np.median(points, 0), axis=1).argmin()
            place, low, high = (
                tuple(k.tolist()) for k in (points[middle], points.min(0), points.max(0))
            )
            surfaces.append(SeenSurface(place, low, high, float(peaks[number])))
    surfaces.sort(key=lambda surface: surface.place[2])
    return np.where(parts > 0, depths, np.nan), parts, tuple(surfaces)
