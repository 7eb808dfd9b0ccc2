"""Which surface samples each wall point sees.

A depth map from every point would cost more than the rest of a render, so a large scan takes
them from a coarse grid of eyes, and blends the four around each point.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.core.scan import Scan
from relaywall.kernels import raster
from relaywall.kernels.runtime import share_out

MAP_SIZE = 192
_PIXELS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Eyes:
    """`points` (eye, 3), and the `corners` and `shares`, (pair, end, 4), that blend them."""

    points: np.ndarray
    corners: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, scan: Scan, side: int) -> "Eyes":
        """At most `side` squared eyes for the laser's points, and as many for the sensor's."""
        laser = blended_eyes(scan.laser, scan.shape, side)
        sensor, points, skip = laser, laser[0], 0
        if not scan.is_confocal:
            sensor = blended_eyes(scan.sensor, scan.shape, side)
            points, skip = np.concatenate([laser[0], sensor[0]]), len(laser[0])
        corners = np.stack([laser[1], sensor[1] + skip], 1).astype(np.int32)
        return cls(points, corners, np.stack([laser[2], sensor[2]], 1).astype(np.float32))


def blended_eyes(ends: np.ndarray, shape: tuple[int, ...], side: int) -> tuple[np.ndarray, ...]:
    """Eyes for (..., 3) wall points, and each point's four corners and shares."""
    points = ends.reshape(-1, 3)
    if not np.ptp(points, axis=0).any():
        ends = points = points[:1]
    if len(points) <= side**2:
        eyes, corners = points, np.arange(len(points)).repeat(4).reshape(-1, 4)
        shares = np.full(corners.shape, 0.25)
    else:
        low, extent = points.min(0)[:2], np.maximum(np.ptp(points, axis=0)[:2], 1e-9)
        places = (points[:, :2] - low) / extent * (side - 1)
        cells = np.minimum(places.astype(int), side - 2)
        x, y = (places - cells).T
        corners = (cells @ [1, side])[:, None] + [0, 1, side, side + 1]
        shares = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], 1)
        weights, heights = (
            np.bincount(corners.ravel(), (shares * each).ravel(), side**2)
            for each in (1, points[:, 2:])
        )
        grid = np.meshgrid(*np.linspace(low, low + extent, side).T)
        heights = np.where(weights > 1e-9, heights / np.maximum(weights, 1e-9), points[:, 2].mean())
        eyes = np.stack([grid[0].ravel(), grid[1].ravel(), heights], 1)
    pair = np.broadcast_to(np.arange(len(points)).reshape(ends.shape[:-1]), shape).ravel()
    return eyes, corners[pair], shares[pair]


def is_flat(vertices: np.ndarray) -> bool:
    """Whether a scene lies in one plane, and so cannot shade itself."""
    centred = vertices - vertices[0]
    spreads = np.linalg.eigvalsh(np.einsum("ni,nj->ij", centred, centred))
    return bool(spreads[0] <= 1e-13 * spreads[2])


def seen_in_kernels(
    vertices: np.ndarray, faces: np.ndarray, samples: np.ndarray, eyes: np.ndarray
) -> np.ndarray:
    """uint8 (eye, sample), from float32 geometry."""
    seen = np.empty((len(eyes), samples.shape[1]), np.uint8)

    def look(items: Iterator[int]) -> None:
        screen, frame = np.empty_like(vertices), np.empty(4, np.float32)
        nearness, no_owners = np.empty((MAP_SIZE, MAP_SIZE), np.float32), np.empty((0, 0), np.int32)
        for index in items:
            nearness.fill(0)
            raster.project(vertices, eyes[index], MAP_SIZE, screen, frame)
            raster.rasterise(screen, faces, nearness, no_owners)
            raster.find_unhidden(samples, eyes[index], frame, nearness, seen[index])

    share_out(look, len(eyes))
    return seen


def seen_in_torch(vertices: Tensor, faces: Tensor, samples: Tensor, eyes: Tensor) -> Tensor:
    """The twin of `seen_in_kernels`, for many eyes at once."""
    step = max(1, _PIXELS_AT_ONCE // max(len(faces), samples.shape[1], MAP_SIZE**2))
    return torch.cat([_seen_from(vertices, faces, samples, some) for some in eyes.split(step)])


def _seen_from(vertices: Tensor, faces: Tensor, samples: Tensor, eyes: Tensor) -> Tensor:
    rays = vertices - eyes[:, None]
    slopes = rays[..., :2] / rays[..., 2:]
    low = slopes.amin(1, True).clamp_min(-raster.WIDEST_SLOPE)
    step = (slopes.amax(1, True).clamp_max(raster.WIDEST_SLOPE) - low).clamp_min(1e-6) / MAP_SIZE
    first = low + step / 2
    maps = _rasterise(torch.cat([(slopes - first) / step, 1 / rays[..., 2:]], -1)[:, faces])
    rays, normals = samples[:3].T - eyes[:, None], samples[3:6].T
    pixels = ((rays[..., :2] / rays[..., 2:] - first) / step).round()
    towards = ((first + pixels * step) * normals[:, :2]).sum(-1) + normals[:, 2]
    own = torch.fmax(1 / rays[..., 2], towards / (rays * normals).sum(-1))
    inside = ((pixels >= 0) & (pixels < MAP_SIZE)).all(-1)
    nearest = maps.gather(1, (pixels[..., 1] * MAP_SIZE + pixels[..., 0]).long() * inside)
    return ~inside | (own >= nearest * (1 - raster.TOLERANCE))


def _rasterise(triangles: Tensor) -> Tensor:
    """(eye, face, corner, 3) on the screen to (eye, pixel) nearness, by trying each face's box."""
    eyes, faces = triangles.shape[:2]
    maps, triangles = triangles.new_zeros(eyes * MAP_SIZE**2), triangles.flatten(0, 1).double()
    low = triangles[..., :2].amin(1).ceil().clamp(0, MAP_SIZE)
    sizes = (
        (triangles[..., :2].amax(1).floor().clamp_max(MAP_SIZE - 1) - low + 1).clamp_min(0).long()
    )
    counts = sizes.prod(1)
    ends = counts.cumsum(0)
    for start in range(0, total := int(ends[-1]), _PIXELS_AT_ONCE):
        tries = torch.arange(start, min(start + _PIXELS_AT_ONCE, total), device=ends.device)
        owner = torch.searchsorted(ends, tries, right=True)
        within, width = tries - ends[owner] + counts[owner], sizes[owner, 0]
        pixel = low[owner] + torch.stack([within % width, within // width], 1)
        a, b, c = triangles[owner].unbind(1)
        b, c, offset = b - a, c - a, pixel - a[:, :2]
        area = b[:, 0] * c[:, 1] - b[:, 1] * c[:, 0]
        at_b = (offset[:, 0] * c[:, 1] - offset[:, 1] * c[:, 0]) / area
        at_c = (b[:, 0] * offset[:, 1] - b[:, 1] * offset[:, 0]) / area
        covered = (area.abs() >= 1e-9) & (
            torch.minimum(at_b, at_c).minimum(1 - at_b - at_c) >= -1e-7
        )
        nearness = torch.where(covered, a[:, 2] + at_b * b[:, 2] + at_c * c[:, 2], 0)
        place = (owner // faces * MAP_SIZE + pixel[:, 1].long()) * MAP_SIZE + pixel[:, 0].long()
        maps.scatter_reduce_(0, place, nearness.to(maps), "amax")
    return maps.view(eyes, -1)
