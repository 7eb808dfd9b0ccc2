"""A fresh scene as a real rig would record it, as the slab network's maps and targets."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor
from torch.nn.functional import avg_pool2d

from relaywall.analysis.field import SLAB, Field, slab_grid
from relaywall.analysis.shells import used_paths
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.core.units import LIGHT_SPEED
from relaywall.datasets.hidden_scenes import HiddenScene, TrueLayers, draw_scene, true_layers
from relaywall.datasets.objects import Objects
from relaywall.datasets.rigs import PITCH, Rig, draw_rig
from relaywall.networks.slab_maps import SlabMaps, mirrored
from relaywall.networks.slabs import FINER, finer_axis
from relaywall.preprocess.resample import between_paths
from relaywall.simulate.detector import Detector
from relaywall.simulate.renderer import render
from relaywall.training.scenes import blurrier, mistimed, with_cleaning_flaws

_MOST_SLABS, _TRIES = 14, 20
_LONG_RANGE, _NOT_COUNTS, _CUT_SHORT, _RIPPLED = 0.25, 0.1, 0.2, 0.25
_STEEP, _FLAWED_STEEP = 0.15, 0.5
_IDEAL = 0.04  # the share of examples without noise, as renderers make them
# Photons in all, as powers of ten. Lone objects are as often starved as bright.
_LONE_PHOTONS, _ROOM_PHOTONS = (3.5, 7.3), (5.2, 7.2, 8.2)
_FLAWED_PHOTONS = 3.3, 9  # labs expose until the rig's flaws are all the noise that is left
_TOLD = 0.25  # the share of examples for which a falloff is given
_NOISE_DOUBT = 0.3  # in the logarithm of the variance: real counts are not quite Poisson
_MISMEASURED = 0.02  # the deviation of a flawed scan's width, and of its height
_SAMPLE_SPACING, _SAMPLES = 0.55 * PITCH, (4_000, 40_000)


class SlabExample(NamedTuple):
    """`SlabMaps`' `maps` and `facts`; and on the finer pixels, (layer, value, y, x) `truth`.

    The values are the depth in slabs or NaN, the picture from 0 to 1, and the normal's x and y.
    """

    maps: Tensor
    facts: Tensor
    truth: Tensor
    label: str

    def to(self, device: torch.device) -> "SlabExample":
        maps, facts, truth = (each.to(device) for each in self[:3])
        return SlabExample(maps, facts, truth, self.label)

    def cropped(self, top: int, left: int, side: int) -> "SlabExample":
        maps = self.maps[..., top : top + side, left : left + side]
        rows, columns = (slice(FINER * first, FINER * (first + side)) for first in (top, left))
        return self._replace(maps=maps, truth=self.truth[..., rows, columns])

    def mirrored(self, flips: tuple[bool, bool], is_turned: bool) -> "SlabExample":
        axes = [axis for axis, is_flipped in zip((-1, -2), flips, strict=True) if is_flipped]
        signs = self.truth.new_tensor([1, 1, *(-1 if each else 1 for each in flips)])
        truth = self.truth.flip(axes) * signs[:, None, None]
        truth = truth[:, [0, 1, 3, 2]].mT if is_turned else truth
        return self._replace(maps=mirrored(self.maps, flips, is_turned), truth=truth)


class SlabExposure(NamedTuple):
    """The cleaned `light` of a scene with any `counts`, and the slabs of the `grid` to picture.

    The network is told the `falloff`, if there is one. The picture's own is higher by `excess`.
    """

    light: Capture
    counts: Capture | None
    grid: Grid
    falloff: float | None
    excess: float
    truth: TrueLayers
    label: str

    def example(self) -> SlabExample:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            field = Field.of(self.light, self.counts, self.grid, torch.device("cpu"))
            made = SlabMaps.of(field, self.falloff)
        maps = made.maps.to(torch.bfloat16, memory_format=torch.channels_last)
        truth = targets(self.truth, made, self.excess)
        return SlabExample(maps, made.facts.clone(), truth, self.label)


def draw_exposures(
    objects: Objects, split: str, pixels: tuple[int, int], flawed: float, rng: np.random.Generator
) -> Iterator[SlabExposure]:
    """Two exposures of one scene, since its light costs more than their noise."""
    for _ in range(_TRIES):
        try:
            rig = draw_rig(pixels, rng)
            is_flawed = rng.random() < flawed
            # A blur of several pitches comes of a small scan, which is far from its scene.
            scene = draw_scene(objects, split, rig.wall_size, rng, is_far=is_flawed)
            stretch = np.exp(rng.normal(0, _MISMEASURED, 2) * is_flawed)
            truth = true_layers(scene, *np.outer(stretch, finer_axis(rig.axis)))
            grids = [_slabs(rig, truth, rng) for _ in range(2)]
            longest = max(used_paths(rig.scan, grid)[1] for grid in grids)
            light = _light(scene, rig, stretch, longest, rng)
        except InputError as error:  # a mesh that cannot be read, or that sends no light back
            problem = error
            continue
        return (_exposed(light, scene, rig, truth, grid, is_flawed, rng) for grid in grids)
    raise InputError(f"The recipe gave no usable scene in {_TRIES} tries. The last: {problem}")


def _slabs(rig: Rig, truth: TrueLayers, rng: np.random.Generator) -> Grid:
    """Lone objects get long ranges too, and some surfaces lie outside: the range tells nothing."""
    seen = truth.depth[np.isfinite(truth.depth)]
    seen = seen if seen.size else rng.uniform(0.3, 1.2, 2) * rig.wall_size
    near, far = np.quantile(seen, (0.005, min(rng.uniform(0.6, 2.5), 1)))
    before, behind = rng.uniform(2, 36 if rng.random() < _LONG_RANGE else 10, 2) * PITCH
    near = max(near - before, near * rng.uniform(0, 0.5))
    far = min(far + behind, near + _MOST_SLABS * SLAB * PITCH)
    return slab_grid(rig.scan, rig.axis, rig.axis, (near, far))


def _light(
    scene: HiddenScene, rig: Rig, stretch: np.ndarray, longest: float, rng: np.random.Generator
) -> Capture:
    """Three bounces, and a delayed, blurred copy of them for all later ones.

    The true scan is wider than its description by the (x, y) `stretch`.
    """
    length = PITCH * np.exp(rng.uniform(*np.log((0.42, 1.3 if rng.random() < 0.15 else 0.75))))
    time = TimeAxis.from_paths(length, int(longest / length) + 1, 0.0)
    area = sum(mesh.areas.sum() for mesh in scene.meshes)
    samples = int(np.clip(area / _SAMPLE_SPACING**2, *_SAMPLES))
    true = Scan(*(ends * (*stretch, 1) for ends in (rig.scan.laser, rig.scan.sensor)))
    light = render(scene.meshes, scan=true, time=time, samples=samples, shadow_grid=7, device="cpu")
    light = dataclasses.replace(light, scan=rig.scan)
    if not (scene.is_room or rng.random() < 0.2):
        return light
    spread = (light.rows + light.rows.mean(0)) / 2
    kept = np.float32(np.exp(-length / (rig.wall_size * rng.uniform(0.1, 0.5))))
    for _ in range(2):
        spread = lfilter(np.array([1 - kept]), np.array([1, -kept], np.float32), spread)
    return light.with_rows(light.rows + np.float32(rng.uniform(0, 0.4)) * spread)


def _exposed(
    light: Capture,
    scene: HiddenScene,
    rig: Rig,
    truth: TrueLayers,
    grid: Grid,
    is_flawed: bool,
    rng: np.random.Generator,
) -> SlabExposure:
    first, last = used_paths(rig.scan, grid)
    if rng.random() < _CUT_SHORT:
        last = min(last, rng.uniform(2.1, 2.8) * grid.z[-1] + rig.scan.separation.mean())
    light, steepness = between_paths(light, (first, last)), 0.0
    # Many materials send less light sideways than the renderer's do.
    if rng.random() < (_FLAWED_STEEP if is_flawed else _STEEP):
        steepness = rng.uniform(0, 3.5)
        fade = (light.time.paths / light.time.paths.mean()).clip(0.3) ** -steepness
        light = light.with_rows(light.rows * fade.astype(np.float32))
    cleaned, counts = _recorded(light, scene.is_room, is_flawed, rng)
    told = rng.uniform(1, 4.5) if rng.random() < _TOLD else None
    label = f"{'room' if scene.is_room else 'lone'}, {rig.kind}"
    excess = (scene.falloff if told is None else told) - scene.falloff - steepness
    return SlabExposure(cleaned, counts, grid, told, excess, truth, label)


def _recorded(
    light: Capture, is_room: bool, is_flawed: bool, rng: np.random.Generator
) -> tuple[Capture, Capture | None]:
    """The light as cleaning leaves it, and its counts."""
    if rng.random() < _IDEAL:
        return light, None
    lone = _FLAWED_PHOTONS if is_flawed else _LONE_PHOTONS
    power = rng.triangular(*_ROOM_PHOTONS) if is_room else rng.uniform(*lone)
    photons = 10**power / len(light.rows)
    jitter, tail = np.exp(rng.uniform(*np.log([(0.3, 1), (1.8, 5)]))) * PITCH / LIGHT_SPEED
    detector = Detector(jitter=jitter, tail=tail, tail_share=rng.uniform(0, 0.3))
    if is_flawed:
        detector = blurrier(detector, PITCH, rng)
        light = mistimed(light, rng, detector.jitter * LIGHT_SPEED)
    detector = dataclasses.replace(
        detector,
        photons=photons,
        ambient=photons * 10 ** rng.uniform(-2.5, 0.9),
        spot=detector.spot * bool(light.scan.lattice),
    )
    counts = detector.record(light.with_rows(light.rows.clip(0)), int(rng.integers(2**62)))
    cleaned = with_cleaning_flaws(counts, detector, rng)
    if rng.random() < _RIPPLED:  # an instrument's own pattern, which must not become a wall
        paths = light.time.paths[:, None] / PITCH
        waves = np.cos(2 * np.pi * (paths / 10 ** rng.uniform(0.5, 1.7, 6) + rng.random(6)))
        ripple = waves @ rng.normal(0, 0.03 * rng.random(), 6) * counts.rows.mean()
        cleaned = cleaned.with_rows(cleaned.rows + ripple.astype(np.float32))
    stated = counts.with_rows(counts.rows * np.float32(rng.lognormal(0, _NOISE_DOUBT)))
    return cleaned, None if rng.random() < _NOT_COUNTS else stated


def targets(truth: TrueLayers, made: SlabMaps, excess: float) -> Tensor:
    """The picture makes up for a falloff that is higher than the true one by `excess`."""
    depth = (truth.depth - made.near) / made.thickness
    is_outside = (depth < 0) | (depth >= len(made.maps))
    usual = np.nanmedian(truth.depth) if np.isfinite(truth.depth).any() else 1.0
    image = truth.image * np.nan_to_num(truth.depth / usual, nan=1) ** excess
    values = np.stack([depth, image, *np.moveaxis(truth.normals[..., :2], -1, 0)], 1)
    nothing = np.array([np.nan, 0, 0, 0], np.float32)[:, None, None]
    values = np.where(is_outside[:, None], nothing, values)
    # What lies behind a surface that is too near to be in view is the nearest in view.
    values = np.where(is_outside[0], np.stack([values[1], nothing + 0 * values[1, 1]]), values)
    wanted = torch.from_numpy(values.astype(np.float32))
    brightest = float(avg_pool2d(wanted[:1, 1], FINER).max()) or 1  # of the field's pixels
    wanted[:, 1] = (wanted[:, 1] / brightest).clamp_max(2)
    return wanted
