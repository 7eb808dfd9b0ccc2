"""What a scanning lidar reports of a glossy wall with an object near it.

A beam meets the wall at distance d and angle t, and its direct return is f cos(t) / d^2, with f
the wall's BRDF. A surface sample p adds

    leg(beam, p) * albedo * area / pi * (the sum of leg(b, p) * solid angle over beams b in the
    receiver's cone),   where leg = f * cos at the wall * cos at p * visibility / length^2.

The ways back through one cone differ by far less than a pulse, so they share their mean path.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.lidar_frame import DOWN, RANGE_OVER_DEPTH, RAYS, RIGHT, SHAPE, LidarFrame
from relaywall.core.peaks import parabolic_offset
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.mesh import Mesh, bounds, joined
from relaywall.simulate.sampling import sample_surfaces

DEPTH_STEP = 0.00025
SAMPLES = 640
_EYES = 4
_BINS_A_PULSE = 4
_NEGLIGIBLE = 1e-5  # of the direct return, for one sample


@dataclass(frozen=True, eq=False)
class Returns:
    """For each beam: its `direct` return, and the three-bounce light's `peak`, the `extra` path at
    which that lies, and its `total`.
    """

    direct: np.ndarray
    peak: np.ndarray
    extra: np.ndarray
    total: np.ndarray

    @property
    def hidden(self) -> np.ndarray:
        """The beams that report the object."""
        return self.peak > self.direct


def trace(meshes: Sequence[Mesh], rig: Rig, samples: int = SAMPLES) -> Returns:
    """The noise-free returns of meshes, which must be out of the lidar's view."""
    depths = rig.wall_depths()
    ranges = np.nan_to_num(depths * RANGE_OVER_DEPTH, nan=1e3)
    back = -rig.rays() / RANGE_OVER_DEPTH[..., None]
    cosine, rough = back[..., 2].clip(1e-3), rig.roughness**2
    masking = cosine + np.sqrt(cosine**2 * (1 - rough) + rough)
    lobe = rough / (np.pi * (1 - cosine**2 * (1 - rough)) ** 2)
    direct = (rig.diffuse / np.pi + rig.glossy * lobe / masking**2) * cosine / ranges**2
    if not meshes:
        return Returns(direct, *np.zeros((3, *SHAPE)))
    _require_hidden(meshes, rig)
    points = -back[..., :2] * ranges[..., None]
    angles, scales, firsts, spans = _cones(rig.receiver)
    columns = *np.moveaxis(points, -1, 0), back[..., 0], back[..., 1], cosine, ranges, masking
    beams = (
        np.stack([*columns, angles, scales, _NEGLIGIBLE * direct], -1)
        .reshape(-1, 10)
        .astype(np.float32)
    )
    histograms = _histograms(meshes, rig, beams, firsts, spans, samples)
    total = histograms.sum(1)
    lit = total > 0.02 * direct.ravel()
    bins = np.arange(histograms.shape[1])
    pulse = 0.5 ** np.minimum((2 * (bins[:, None] - bins) / _BINS_A_PULSE) ** 2, 60)
    waves = histograms[lit] @ pulse.astype(np.float32)
    top = waves.argmax(1)
    around = np.take_along_axis(waves, (top[:, None] + [-1, 0, 1]).clip(0, bins[-1]), 1)
    before, at, after = np.log(around.astype(float) + 1e-300).T
    offset = parabolic_offset(before, at, after)
    peak, extra = np.zeros((2, len(beams)))
    peak[lit], extra[lit] = (
        np.exp(at + offset * (after - before) / 4),
        (top + offset) * rig.pulse / _BINS_A_PULSE,
    )
    return Returns(direct, *(each.reshape(SHAPE) for each in (peak, extra, total)))


def record(returns: Returns, rig: Rig, rng: np.random.Generator) -> LidarFrame:
    """Each beam's stronger return, with noise, in steps of 0.25 mm and 8 bits."""

    def counted(light: np.ndarray) -> np.ndarray:
        counts = rig.gain * light
        return counts + np.sqrt(0.05 * counts + (0.02 * counts) ** 2) * rng.normal(size=SHAPE)

    direct, peak = counted(returns.direct), counted(returns.peak)
    counts = np.maximum(direct, peak)
    deviation = rig.range_noise * np.sqrt(20 / counts.clip(0.5, 80))
    farther = (peak > direct) * returns.extra / 2 + deviation * rng.normal(size=SHAPE)
    depth = np.rint((rig.wall_depths() + farther / RANGE_OVER_DEPTH) / DEPTH_STEP) * DEPTH_STEP
    depth[(counts < 0.5) | (rng.random(SHAPE) < rig.dropouts)] = np.nan
    if rig.adds_light:
        counts = counted(returns.direct + returns.total)
    return LidarFrame(depth.astype(np.float32), np.rint(counts).clip(0, 255).astype(np.float32))


def _require_hidden(meshes: Sequence[Mesh], rig: Rig) -> None:
    vertices, _ = joined(meshes)
    if (size := np.ptp(vertices, axis=0).max()) > 20 * rig.distance or vertices[:, 2].min() <= 1e-3:
        raise InputError(
            f"The object is {size:.3g} m across and starts at z = {vertices[:, 2].min():.3g} m. It "
            "must be in front of the wall, and in metres. Place it with --size and --at."
        )
    right, down, ahead = rig.axes @ (vertices - [0, 0, rig.distance]).T
    if ((np.abs(right) < RIGHT[-1] * ahead) & (np.abs(down) < DOWN[-1] * ahead)).any():
        raise InputError(
            "The lidar would see the object directly, so it is not hidden. Move it farther from "
            "the wall or to the right, or turn the lidar less."
        )


def _returned(samples: np.ndarray, lobes: np.ndarray, rig: Rig) -> np.ndarray:
    """Each sample's area times its BRDF, for light that goes back the way it came.

    That way is taken from the lidar's mirror image, since the wall's lobe is the narrower.
    """
    ways = samples[:3] + np.array([0, 0, rig.distance])[:, None]
    squared = (ways * samples[3:6]).sum(0) ** 2 / np.square(ways).sum(0)
    glossy = samples[7] / (1 - squared * (1 - samples[7])) ** 2 / (4 * squared.clip(0.01))
    return (lobes[0] + lobes[1] * glossy + lobes[2]) / np.pi


def _histograms(
    meshes: Sequence[Mesh],
    rig: Rig,
    beams: np.ndarray,
    firsts: np.ndarray,
    spans: np.ndarray,
    count: int,
) -> np.ndarray:
    from relaywall.kernels.lanes import LANES
    from relaywall.kernels.lidar_paths import gather_paths
    from relaywall.kernels.runtime import workspace
    from relaywall.simulate.shadows import blended_eyes, seen_in_kernels

    vertices, faces = joined(meshes)
    samples, lobes = sample_surfaces(meshes, count, False)
    # Shadows are exact around where the wall mirrors the object, which is where its light is.
    mirrored = vertices[:, :2] * rig.distance / (rig.distance + vertices[:, 2:])
    spread = 2 * rig.roughness * rig.distance + 0.01
    near = np.pad(
        beams[:, :2].clip(mirrored.min(0) - spread, mirrored.max(0) + spread), [(0, 0), (0, 1)]
    )
    eyes, corners, shares = blended_eyes(near, (len(near),), _EYES)
    table = np.vstack([samples[:6], _returned(samples, lobes[0], rig)]).astype(np.float32, "C")
    seen = seen_in_kernels(vertices.astype(np.float32), faces, table, eyes.astype(np.float32, "C"))
    shown = np.flatnonzero(seen.any(0))
    spare = [(0, 0), (0, -len(shown) % LANES)]
    table, seen = np.pad(table[:, shown], spare, "edge"), np.pad(seen[:, shown], spare)
    longest = 4 * np.linalg.norm(bounds(meshes), axis=1).max() + 3 * rig.pulse
    histograms = np.zeros(
        (len(beams), min(int(longest * _BINS_A_PULSE / rig.pulse) // 2 + 8, 4096)), np.float32
    )
    constants = np.array(
        [rig.diffuse, rig.glossy, rig.roughness**2, _BINS_A_PULSE / rig.pulse], np.float32
    )
    blend = corners.astype(np.int32, "C"), shares.astype(np.float32, "C")
    work = workspace(len(beams) + 1, 4, LANES)
    arrays = np.ascontiguousarray(table), np.ascontiguousarray(seen, np.float32)
    gather_paths(*arrays, beams, *blend, firsts, spans, constants, work, histograms)
    return histograms


@functools.lru_cache(maxsize=2)
def _cones(half_angle: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each beam's solid angle, its cone's over that of the beams in it, and those beams.

    They are runs of flat indices: beam k has the (start, stop) `spans` from firsts[k] on.
    """
    rays = RAYS / RANGE_OVER_DEPTH[..., None]
    angles = (RIGHT[1] - RIGHT[0]) * (DOWN[1] - DOWN[0]) / RANGE_OVER_DEPTH**3
    least, covered, edges = np.cos(np.radians(half_angle)), [], []
    for row, some in enumerate(rays):
        inside = some @ rays.reshape(-1, 3).T >= least
        covered.append(inside @ angles.ravel())
        beam, place = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
        edges.append(np.stack([beam + row * SHAPE[1], place], 1))
    beams, places = np.concatenate(edges).T
    firsts = np.searchsorted(beams[::2], np.arange(angles.size + 1)).astype(np.int32)
    return (
        angles,
        2 * np.pi * (1 - least) / np.array(covered),
        firsts,
        places.reshape(-1, 2).astype(np.int32),
    )
