"""The light of small oriented patches, with gradients by everything that places them or the rig.

A patch sends albedo * f V1 V2 a1 a2 / (pi r1^2 r2^2), where r are its legs to the laser's and the
sensor's wall point, a their cosines at the wall, b those at the patch, and V their visibility.
The material's lobes add up to f:

    diffuse          b1 b2 / pi
    glossy           D / 4, with D the GGX distribution at the half vector
    retroreflective  sqrt(b1 b2) r1 r2 / (2 pi spot^2), for a confocal scan

The light is shared between the two nearest bins, so it moves smoothly with the path.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from relaywall.core.arrays import real_array
from relaywall.core.errors import InputError
from relaywall.core.material import RETRO_SPOT, Material
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels import patches as kernels
from relaywall.kernels.lanes import LANES
from relaywall.kernels.runtime import share_out, workspace
from relaywall.kernels.splat import CHUNK
from relaywall.operators.lattice import slab_count
from relaywall.operators.linear import LinearOperator

_PAIRS_A_TASK = 64
_SPARE_SLOTS = 3


class Shadows(NamedTuple):
    """How much of each patch some eyes on the wall have `seen`, (eye, patch), from 0 to 1.

    Each end of a pair blends four eyes: `corners` and `shares` are (pair, end, 4).
    """

    seen: Tensor
    corners: Tensor
    shares: Tensor


def patch_light(
    points: Tensor,
    normals: Tensor,
    albedo: Tensor,
    laser: Tensor,
    sensor: Tensor,
    time: TimeAxis,
    *,
    delay: Tensor | float = 0.0,
    material: str | Material = "diffuse",
    shadows: Shadows | None = None,
    tuned: bool = True,
) -> Tensor:
    """(pair, bin) histograms of patches, timed from the wall, in the units of `render`.

    `points` and unit `normals`, towards the wall, are (patch, 3), and `albedo` is times each
    patch's area. `laser` and `sensor` are (pair, 3) wall points. `delay` is metres of path by
    which all light, or each pair's, comes late. All six tensors can have gradients.
    """
    shapes = [
        each.shape if torch.is_tensor(each) else None
        for each in (points, normals, albedo, laser, sensor)
    ]
    count, pairs = (shape[0] if shape else 0 for shape in (shapes[0], shapes[3]))
    if shapes != [(count, 3), (count, 3), (count,), (pairs, 3), (pairs, 3)] or not (
        count and pairs
    ):
        raise InputError(
            "patch_light takes torch tensors: points and normals of (patch, 3), albedo of "
            f"(patch,), and laser and sensor of (pair, 3). It got the shapes {shapes}."
        )
    if time.includes_legs:
        raise InputError("patch_light counts time from the wall. Give the legs as a delay instead.")
    material = Material.named(material) if isinstance(material, str) else material
    # Lengths are in bins, from the scan's middle, which keeps float32 precise.
    centre, unit = sensor.detach().mean(0).to(points), time.bin_length
    patches = torch.cat(
        [(points - centre) / unit, normals.to(points), albedo[:, None].to(points)], 1
    ).T
    ends = (torch.stack([laser, sensor], 1).to(points) - centre) / unit
    origins = ((time.start_length - torch.as_tensor(delay).to(points)) / unit).expand(pairs)
    lobes = (
        material.diffuse / math.pi,
        material.glossy * material.roughness**2 / (4 * math.pi),
        material.retroreflective * unit**2 / (2 * math.pi * RETRO_SPOT**2),
        material.roughness**2,
    )
    shadows = shadows or Shadows(
        points.new_ones(1, count),
        points.new_zeros(pairs, 2, 4, dtype=torch.int32),
        points.new_full((pairs, 2, 4), 0.25),
    )
    if points.is_cpu and not all(each.isfinite().all() for each in (patches, ends, origins)):
        raise InputError("patch_light got a NaN or an infinite value.")
    in_kernels = tuned and points.is_cpu and points.dtype == torch.float32
    light = (_InKernels.apply if in_kernels else _in_torch)(
        patches, ends, origins, lobes, shadows, time.bins + _SPARE_SLOTS
    )
    return light[:, 1 : 1 + time.bins] / (math.pi * unit**4)


def _in_torch(
    patches: Tensor, ends: Tensor, origins: Tensor, lobes: Any, shadows: Shadows, slots: int
) -> Tensor:
    def some(part: slice) -> Tensor:
        rays = patches[:3] - ends[part, ..., None]
        lengths = rays.square().sum(2).sqrt()
        rays = rays / lengths[:, :, None]
        first, second = (-(rays * patches[3:6]).sum(2)).clamp_min(0).unbind(1)
        cosines, half = first * second, (first + second) ** 2 / rays.sum(1).square().sum(1)
        light = lobes[0] * cosines + lobes[1] * (cosines > 0) / (1 + half * (lobes[3] - 1)) ** 2
        light = light + lobes[2] * lengths.prod(1) * cosines / (cosines + kernels.GRAZING).sqrt()
        seen = (shadows.seen[shadows.corners[part].long()] * shadows.shares[part, ..., None]).sum(2)
        carried = seen * rays[:, :, 2] / lengths**2
        light = light * carried[:, 0] * carried[:, 1] * patches[6]
        place = (lengths.sum(1) - origins[part, None] + 0.5).clamp(0, slots - 2)
        below, late = place.detach().long(), light * (place - place.detach().floor())
        sums = light.new_zeros(len(light), slots).scatter_add(1, below, light - late)
        return sums.scatter_add(1, below + 1, late)

    step = slab_count(patches.shape[1], patches.device)
    parts = (slice(first, first + step) for first in range(0, len(ends), step))
    # Each part is computed again for its gradient, so memory does not grow with the pairs.
    return torch.cat([checkpoint(some, part, use_reentrant=False) for part in parts])


class _InKernels(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        patches: Tensor,
        ends: Tensor,
        origins: Tensor,
        lobes: Any,
        shadows: Shadows,
        slots: int,
    ) -> Tensor:
        context.count = count = patches.shape[1]
        filled = pad(patches.detach()[None], (0, -count % LANES), "replicate")[0].contiguous()
        filled[6, count:] = 0
        seen = pad(shadows.seen.float(), (0, -count % LANES)).contiguous()
        context.scene = scene = filled.numpy(), np.array(lobes, np.float32), seen.numpy()
        by_pair = ends.detach(), shadows.corners.int(), shadows.shares.float(), origins.detach()
        context.scan = scan = [each.contiguous().numpy() for each in by_pair]
        sums = np.zeros((len(ends), 2 * slots), np.float32)

        def work(items: Iterator[int]) -> None:
            chunk = workspace(2, 2 * CHUNK)
            for item in items:
                part = slice(item * _PAIRS_A_TASK, (item + 1) * _PAIRS_A_TASK)
                kernels.scatter(*scene, *(each[part] for each in scan), sums[part], chunk)

        share_out(work, math.ceil(len(ends) / _PAIRS_A_TASK), size=4 * count * len(ends))
        sums[:, 2::2] += sums[:, 1:-1:2]
        return torch.from_numpy(np.ascontiguousarray(sums[:, ::2]))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        steps = pad(gradient.diff(dim=1), (0, 1))
        table = torch.stack([gradient, steps], -1).numpy().view(np.int64)[..., 0]
        by_patches, chunks = np.zeros_like(context.scene[0]), math.ceil(context.count / CHUNK)
        of_rig = any(context.needs_input_grad[1:3])
        by_pairs = np.zeros((chunks, len(table) * of_rig, 7), np.float32)

        def work(items: Iterator[int]) -> None:
            chunk, sums = workspace(2, 2 * CHUNK), workspace(7, LANES)
            for item in items:
                wanted = item * CHUNK, by_patches, by_pairs[item]
                space = chunk, chunk.view(np.int64), sums
                kernels.gather(*context.scene, *context.scan, table, *wanted, *space)

        share_out(work, chunks, size=4 * context.count * len(table))
        rig = torch.from_numpy(by_pairs.sum(0))
        of_pairs = (rig[:, :6].view(-1, 2, 3), rig[:, 6]) if of_rig else (None, None)
        return torch.from_numpy(by_patches[:, : context.count]), *of_pairs, None, None, None


class PatchLight(LinearOperator):
    """`patch_light` as a linear map: each patch's albedo times area, to (pair, time) histograms."""

    is_complex = False

    def __init__(
        self,
        points: np.ndarray,
        normals: np.ndarray,
        scan: Scan,
        time: TimeAxis,
        material: str | Material = "diffuse",
    ) -> None:
        super().__init__()
        self.input_shape, self.output_shape = (len(points),), (len(scan.separation), time.bins)
        places = (real_array(k, "The patches", np.float64) for k in (points, normals, *scan.pairs))
        self._places = [torch.tensor(each) for each in places]
        self._time, self._material = time, material

    def _light(self, albedo: Tensor) -> Tensor:
        points, normals, laser, sensor = (each.to(albedo) for each in self._places)
        return patch_light(
            points,
            normals,
            albedo,
            laser,
            sensor,
            self._time,
            material=self._material,
            tuned=self.tuned,
        )

    def _forward(self, albedo: Tensor) -> Tensor:
        return torch.stack([self._light(each) for each in albedo])

    def _adjoint(self, histograms: Tensor) -> Tensor:
        with torch.inference_mode(False), torch.enable_grad():
            albedo = torch.zeros(self.input_shape, dtype=histograms.dtype, device=histograms.device)
            light = self._light(albedo.requires_grad_())
            parts = [
                torch.autograd.grad(light, albedo, k.clone(), retain_graph=True)[0]
                for k in histograms
            ]
        return torch.stack(parts)
