"""The slab network on a capture: one field, one pass, and one guard against invention."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations

import numpy as np
import torch

from relaywall.analysis.field import SLAB, Field, slab_grid
from relaywall.analysis.gains import aperture_gains
from relaywall.analysis.scene import THRESHOLD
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
from relaywall.operators.linear import require_device_memory
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.resample import downsample, rebin

_BYTES_A_VOXEL = 160  # of the field, with its maps and the network's features
_SQUARE = 1.15  # the network knows only square pixels
_JUMP = 4.0  # drawn pixels of depth between neighbours, past which they are two surfaces
_MEASURED = 3.0  # deviations, which a voxel of noise reaches once in 8,000
_LEAST_LISTED = 16  # drawn pixels: a smaller part is a fragment of another
_GLOW = 4.0  # drawn pixels around a surface, within which the light is its own
_LIKELY = 0.4  # an F-score is best from a chance of half its value (Lipton et al., 2014)
_SURE = 0.8  # a chance, below which a dim part is taken for the streak of a narrow aperture
_POSSIBLE = 0.1  # a chance: the network is seldom surer of what a nearer object hides
_BRIGHTEST = 1.5  # times the network's white, at which a glint is cut off
_UNLIKELY = 0.02  # a chance that adds nothing visible to another view


@dataclass(frozen=True, eq=False)
class SlabScene:
    """The network's `drawing` on the pixels of `grid`, without what has no light of its own.

    `depths` are (layer, y, x), or NaN, and `objects` number what they belong to. The field's
    brightness makes up for a `falloff`. A colour capture has (RGB, y, x) `hues` up to 1.
    """

    drawing: Drawing
    grid: Grid
    depths: np.ndarray
    objects: np.ndarray
    falloff: float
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
        require_device_memory(_BYTES_A_VOXEL * math.prod(voxels.shape), problem.device, "This view")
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
        objects = _objects(drawing, own)
        depths = _lit_depths(drawing, objects, own)
        # Where a surface was refused, its chance and its light go too.
        is_refused = (drawing.chance > _LIKELY) & np.isnan(depths)
        image = drawing.image * ~(is_refused.any(0) & np.isnan(depths).all(0))
        drawing = drawing._replace(image=image, chance=drawing.chance * ~is_refused)
        return cls(drawing, own, depths, objects * np.isfinite(depths), maps.falloff, hues)

    @cached_property
    def surfaces(self) -> tuple[SeenSurface, ...]:
        """One for each object, nearest first."""
        from scipy.ndimage import value_indices

        peaks, listed = _peaks(self.drawing.significance, self.objects), []
        for number, (layer, row, column) in value_indices(self.objects, ignore_value=0).items():
            if len(row) < _LEAST_LISTED:
                continue
            x, y, z = self.grid.x[column], self.grid.y[row], self.depths[layer, row, column]
            points = np.stack([x, y, z], 1)
            middle = np.linalg.norm(points - np.median(points, 0), axis=1).argmin()
            corners = points[middle], points.min(0), points.max(0)
            place, low, high = (tuple(point.tolist()) for point in corners)
            listed.append(SeenSurface(place, low, high, float(peaks[number])))
        return tuple(sorted(listed, key=lambda surface: surface.place[2]))

    @property
    def field_pitch(self) -> float:
        return FINER * self.grid.pitch

    def blended(self, blend: float, scan: Scan, falloff: float | None) -> "SlabScene":
        """With `blend` of the network's image, and for the rest the field's own brightness.

        That is weighted by the root of the blurred image, which takes away its noise and glow.
        """
        from scipy.ndimage import gaussian_filter

        drawing, image = self.drawing, self.drawing.image.clip(max=1)
        is_apart = self.depths[1] - drawing.depth[0] > SLAB * self.field_pitch
        is_behind = is_apart & np.isnan(self.depths[0])
        depth, own = (np.where(is_behind, *k[::-1]) for k in (drawing.depth, drawing.brightness))
        if falloff is not None:
            own *= (depth - scan.wall_depth).clip(self.field_pitch) ** (falloff - self.falloff)
        usual = np.average(depth, weights=image + 1e-30)
        down, across = aperture_gains(scan, replace(self.grid, z=np.array([usual])))
        own *= down.T * across * np.sqrt(gaussian_filter(image, _GLOW))
        # A mean of logarithms, since a floor beside the scan can outshine all else.
        ratios = np.log((image + 1e-9) / (own + 1e-9))
        own *= np.exp(np.average(ratios, weights=image**2 + 1e-30))
        image = blend * image + (1 - blend) * own.clip(max=_BRIGHTEST)
        return replace(self, drawing=drawing._replace(image=image / max(image.max(), 1)))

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
        # Light that belongs to no sure surface lies at the likeliest depth.
        rows, columns = nearest_slices(-view.y, -self.grid.y), nearest_slices(-view.x, -self.grid.x)
        likeliest = np.where(np.isnan(depth), drawing.depth[0][np.ix_(rows, columns)], depth)
        layers = sliced(likeliest, image, view.z), sliced(behind(hidden), hidden_light, view.z)
        chance = np.nan_to_num(front(nearest(drawing.chance)))
        extra = {
            "normals": normals / np.linalg.norm(normals, axis=-1, keepdims=True),
            "measured": (front(nearest(drawing.significance)) > _MEASURED).astype(np.float32),
            "surfaces": self.surfaces,
        }
        if (evened := self._evened(nearest(self.objects))) is not None:
            extra["evened"] = view.resampled(evened, self.grid)
        if self.hues is not None:
            hues = np.stack([view.resampled(each, self.grid) for each in self.hues], -1)
            extra["colour"] = image[..., None] * hues
        return Solution(np.maximum(*layers).clip(0), image, depth, chance=chance, extra=extra)

    def _evened(self, objects: np.ndarray) -> np.ndarray | None:
        """The image with each object's usual light at 1, if any lies wholly behind another."""
        if not any(one.high[2] < other.low[2] for one, other in permutations(self.surfaces, 2)):
            return None
        image = self.drawing.image * (objects > 0)
        sums, squares = (np.bincount(objects.ravel(), image.ravel() ** power) for power in (1, 2))
        return np.minimum(image * (sums / squares.clip(1e-30))[objects], 1, dtype=np.float32)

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


def _objects(drawing: Drawing, own: Grid) -> np.ndarray:
    """(layer, y, x) numbers from 1. Pieces are one object if a possible surface joins them."""
    possible = np.where(drawing.chance > _POSSIBLE, drawing.depth, np.nan)
    return connected_parts(possible, _JUMP * own.pitch)


def _lit_depths(drawing: Drawing, objects: np.ndarray, own: Grid) -> np.ndarray:
    """(layer, y, x): the depths of the likely surfaces that have significant light of their own."""
    is_in_view = (drawing.depth >= own.z[0]) & (drawing.depth <= own.z[-1])
    depths = np.where(is_in_view & (drawing.chance > _LIKELY), drawing.depth, np.nan)
    parts = connected_parts(depths, _JUMP * own.pitch)
    is_significant = _peaks(drawing.significance, parts)[parts] >= SIGNIFICANT
    image = np.broadcast_to(drawing.image, parts.shape)
    is_tail = (image < THRESHOLD * _peaks(image, objects)[objects]) & (drawing.chance < _SURE)
    return np.where(is_significant & ~is_tail, depths, np.nan)


def _peaks(values: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The greatest value in each numbered part, and 0 for part 0."""
    peaks = np.zeros(parts.max() + 1, values.dtype)
    np.maximum.at(peaks, parts[parts > 0], values[parts > 0])
    return peaks
