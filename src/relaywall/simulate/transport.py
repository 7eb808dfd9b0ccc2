"""Wall, surface, wall: the light that each sample sends to each pair of wall points.

With r the legs, and a and b their cosines at the wall and at the surface, a sample of area A sends
(1 / pi) V1 V2 a1 a2 / (r1 r2)^2 * A f b1 b2, where f b1 b2 is the sum of three lobes:

    diffuse          albedo b1 b2 / pi
    glossy           albedo D / 4, with D the GGX distribution at the half vector
    retroreflective  albedo sqrt(b1 b2) r1 r2 g, with g a Gaussian spot around the laser's point

Both legs must be on one side of the surface, whichever that is. A sample's light is spread over
the paths that its patch spans, up to one bin, so bins are boxes without a staircase of noise.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from relaywall.core.material import RETRO_SPOT
from relaywall.core.memory import require_memory
from relaywall.core.progress import track
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels.lanes import padded
from relaywall.kernels.runtime import share_out, workspace
from relaywall.kernels.splat import CHUNK, splat
from relaywall.simulate.mesh import Mesh, joined
from relaywall.simulate.sampling import sample_surfaces
from relaywall.simulate.shadows import Eyes, is_flat, seen_in_kernels, seen_in_torch

_PAIRS_A_TASK = 128


def transport(
    meshes: Sequence[Mesh],
    scan: Scan,
    time: TimeAxis,
    count: int,
    shadow_grid: int,
    colour: bool,
    device: torch.device | None,
) -> np.ndarray:
    """(channel, pair, bin) light, by the kernels if `device` is None and else by torch."""
    eyes, pair_count = Eyes.of(scan, shadow_grid), len(scan.separation)
    needed = 12 * (3 if colour else 1) * pair_count * time.bins + count * (
        6 * len(eyes.points) + 600
    )
    require_memory(needed, "This render", "Use fewer scan points, time bins or samples.")
    samples, lobes = sample_surfaces(meshes, count, colour)
    # From here lengths are in bins, from the scan's middle, which keeps float32 precise.
    centre, unit = scan.bounds.mean(0), time.bin_length

    def local(points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((points - centre) / unit, np.float32)

    samples[:3], samples[6] = local(samples[:3].T).T, samples[6] / unit
    samples = np.ascontiguousarray(samples, np.float32)
    lobes[:, 0] /= math.pi
    lobes[:, 1] *= samples[7] / (4 * math.pi)
    lobes = (lobes if lobes[:, 1:].any() else lobes[:, :1]) / (math.pi * unit**4)
    vertices, faces = joined(meshes)
    geometry = local(vertices), faces, samples, local(eyes.points)
    if is_flat(vertices):
        seen = np.ones((len(eyes.points), samples.shape[1]), np.uint8)
    elif device is None:
        seen = seen_in_kernels(*geometry)
    else:
        seen = (
            seen_in_torch(*(torch.from_numpy(each).to(device) for each in geometry)).cpu().numpy()
        )
    origins = (time.start_length - (scan.legs() if time.includes_legs else 0)) / unit
    spots = (
        np.exp(-0.5 * (scan.separation / RETRO_SPOT) ** 2) * unit**2 / (2 * math.pi * RETRO_SPOT**2)
    )
    pairs = np.stack(np.broadcast_arrays(origins, spots), 1).astype(np.float32)
    surfaces = _visible(samples, lobes, seen)
    scan_arrays = local(np.stack(scan.pairs, 1)), eyes.corners, eyes.shares, pairs
    histograms = np.zeros((len(lobes), pair_count, time.bins), np.float32)
    if device is None:
        _splat_in_kernels(surfaces, scan_arrays, histograms)
    else:
        _splat_in_torch(surfaces, scan_arrays, histograms, device)
    return histograms


def _visible(samples: np.ndarray, lobes: np.ndarray, seen: np.ndarray) -> list[np.ndarray]:
    """The samples that any eye sees, as float32, filled up to whole lanes with dark ones."""
    kept = np.flatnonzero(seen.any(0))
    chosen = np.resize(kept, padded(len(kept)))
    arrays = [workspace(*each.shape[:-1], len(chosen)) for each in (samples, lobes, seen)]
    for array, source in zip(arrays, (samples, lobes, seen), strict=True):
        array[...] = source.take(chosen, -1)
    arrays[1][..., len(kept) :] = 0
    return arrays


def _splat_in_kernels(
    surfaces: Sequence[np.ndarray], scan: Sequence[np.ndarray], histograms: np.ndarray
) -> None:
    channels, pairs, bins = histograms.shape

    def work(items: Iterator[int]) -> None:
        space = workspace(1 + channels, 2 * CHUNK), workspace(channels, 2 * bins + 6)
        for item in items:
            part = slice(item * _PAIRS_A_TASK, (item + 1) * _PAIRS_A_TASK)
            splat(*surfaces, *(each[part] for each in scan), histograms[:, part], *space)

    share_out(work, math.ceil(pairs / _PAIRS_A_TASK), "Rendering")


def _splat_in_torch(
    surfaces: Sequence[np.ndarray],
    scan: Sequence[np.ndarray],
    histograms: np.ndarray,
    device: torch.device,
) -> None:
    samples, lobes, seen, ends, corners, shares, pairs = (
        torch.from_numpy(each).to(device) for each in (*surfaces, *scan)
    )
    channels, count, bins = histograms.shape
    step = max(1, (2**18 if device.type == "cpu" else 2**23) // max(samples.shape[1], 1))
    for start in track(range(0, count, step), "Rendering"):
        part = slice(start, start + step)
        visible = (seen[corners[part].long()] * shares[part, ..., None]).sum(2)
        light, last, width = _light(samples, lobes, visible, ends[part], pairs[part])
        late = ((last - last.floor()) / width).clamp_max(1)
        slots = (last.floor() + 2).clamp(1, bins + 3).long().expand_as(light)
        sums = light.new_zeros(channels, len(last), bins + 4)
        sums.scatter_add_(2, slots, light * late).scatter_add_(2, slots - 1, light * (1 - late))
        histograms[:, part] = sums[..., 2:-2].cpu().numpy()


def _light(
    samples: Tensor, lobes: Tensor, visible: Tensor, ends: Tensor, pairs: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each sample's (channel, pair, sample) light, and the end and the width of its paths."""
    rays = samples[:3] - ends[..., None]
    lengths = rays.square().sum(2).sqrt()
    rays = rays / lengths[:, :, None]
    at_surface = (rays * samples[3:6]).sum(2)
    whole, along = rays.sum(1).square().sum(1), at_surface.sum(1)
    width = ((whole - along**2).clamp_min(0).sqrt() * samples[6]).clamp(1e-3, 1)
    cosines = at_surface.prod(1).clamp_min(0)
    light = lobes[:, 0, None] * cosines
    if lobes.shape[1] > 1:
        light += lobes[:, 1, None] * (cosines > 0) / (1 + along**2 / whole * (samples[7] - 1)) ** 2
        light += lobes[:, 2, None] * (cosines.sqrt() * lengths.prod(1) * pairs[:, 1:])
    carried = (visible * rays[:, :, 2] / lengths**2).prod(1)
    return light * carried, lengths.sum(1) + width / 2 - pairs[:, :1], width
