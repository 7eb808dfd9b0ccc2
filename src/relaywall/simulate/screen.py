"""A hidden screen that lights a wall, and the camera that watches the wall."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.options import Options, option

SIDE = 64
EMITTERS = 32
GAMMA = 2.2
WHITE = 0.9  # of the camera's full scale, under a white screen
# Of the side of the chair of Saunders, Murray-Bruce and Goyal (2019), which is 75 mm.
_LEG, _LEG_DEPTH, _SEAT = 15 / 75, 5 / 75, 4 / 75


@dataclass(frozen=True, kw_only=True)
class ScreenRig(Options):
    """The screen is parallel to the wall. The camera's picture is rectified to its `view` of it."""

    screen_x: tuple[float, float] = option("range", "The screen's extent in x.", (0.05, 0.45))
    screen_y: tuple[float, float] = option("range", "The screen's extent in y.", (-0.2, 0.2))
    screen_distance: float = option(
        "length", "From the screen to the wall.", 0.3, limits=(0.01, 100)
    )
    directivity: float = option(
        "number", "The power of the vertical cosine by which it dims.", 0.0, limits=(0, 100)
    )
    view_x: tuple[float, float] = option(
        "range", "The part of the wall in the picture, in x.", (-0.12, 0.28)
    )
    view_y: tuple[float, float] = option("range", "The same in y.", (-0.2, 0.2))
    camera_x: float = option("length", "The camera's x.", -0.25)
    camera_y: float = option("length", "The camera's y.", 0.0)
    camera_distance: float = option(
        "length", "From the camera to the wall.", 0.6, limits=(0.01, 100)
    )
    diffuse: float = option("number", "The wall's matt reflectance.", 0.4, limits=(0, 1))
    glossy: float = option("number", "The wall's glossy reflectance.", 0.4, limits=(0, 1))
    roughness: float = option("number", "The gloss's width, GGX's alpha.", 0.1, limits=(0.02, 1))
    occluder: str = option(
        "choice", "none, square or chair.", "none", choices=("none", "square", "chair")
    )
    occluder_x: float = option("length", "The least x of the square, or of the chair's seat.", 0.12)
    occluder_y: float = option("length", "Its least y.", -0.04)
    occluder_distance: float = option(
        "length", "From the square, or the chair's back, to the wall.", 0.18, limits=(0.001, 100)
    )
    occluder_size: float = option("length", "Its side.", 0.08, limits=(0.001, 100))
    electrons: float = option(
        "number", "The camera's full scale, which sets its shot noise.", 20000.0, limits=(1, 1e12)
    )
    read_noise: float = option("number", "Its read noise, in electrons.", 5.0, limits=(0, 1e6))

    def wall_points(self) -> np.ndarray:
        """(row, column, 3). The camera faces the wall, so x grows with the column."""
        return _cells(self.view_x, self.view_y[::-1], 0, SIDE)

    def camera_depths(self) -> np.ndarray:
        """Metres from the camera to each pixel's point, as its lidar reads them."""
        camera = [self.camera_x, self.camera_y, self.camera_distance]
        return np.linalg.norm(self.wall_points() - camera, axis=-1).astype(np.float32)

    def boxes(self) -> np.ndarray:
        """(box, 2, 3): the lowest and highest corners of the occluder's parts."""
        square: list[list[float]] = [[0, 0, 0], [1, 1, 0]]
        legs = [
            [[x, -100, z], [x + _LEG, 0, z + _LEG_DEPTH]]
            for x in (0, 1 - _LEG)
            for z in (0, 1 - _LEG_DEPTH)
        ]
        seat, crossbar = [[0, -_SEAT, 0], [1, 0, 1]], [[0, -1, 1], [1, _LEG - 1, 1]]
        chair: list[Any] = [square, seat, crossbar, *legs]
        parts = np.reshape(chair[: {"none": 0, "square": 1}.get(self.occluder)], (-1, 2, 3))
        return parts * self.occluder_size + [
            self.occluder_x,
            self.occluder_y,
            self.occluder_distance,
        ]


def _cells(x: tuple[float, ...], y: tuple[float, ...], z: float, count: int) -> np.ndarray:
    shares = (np.arange(count) + 0.5) / count
    across, down = np.meshgrid(*(first + shares * (last - first) for first, last in (x, y)))
    return np.stack([across, down, np.full_like(across, z)], -1)


def _unit(vector: Sequence[Any]) -> list[np.ndarray]:
    length = np.sqrt(sum(np.square(part) for part in vector))
    return [part / length for part in vector]


def _rays(rig: ScreenRig) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The x, y and z of each wall point, and of the ways from them to the cells.

    They broadcast to (wall row, wall column, screen row, screen column).
    """
    wall = rig.wall_points().astype(np.float32)
    cells = _cells(rig.screen_x[::-1], rig.screen_y[::-1], 0, EMITTERS).astype(np.float32)
    starts: tuple[Any, ...] = wall[:1, :, 0, None, None], wall[:, :1, 1, None, None], np.float32(0)
    rays = cells[:1, :, 0] - starts[0], cells[:, :1, 1] - starts[1], np.float32(rig.screen_distance)
    return starts, rays


def unshadowed(rig: ScreenRig) -> np.ndarray:
    """(camera pixel, screen cell): the light that each cell would add without an occluder."""
    starts, rays = _rays(rig)
    camera = rig.camera_x, rig.camera_y, rig.camera_distance
    toward, back = (
        _unit(rays),
        _unit([end - start for end, start in zip(camera, starts, strict=True)]),
    )
    half, rough = [np.square(a + b) for a, b in zip(toward, back, strict=True)], rig.roughness**2
    lobe = rough * np.square(sum(half) / (half[0] + half[1] + rough * half[2]))
    for cosine in (toward[2], back[2]):
        lobe /= cosine + np.sqrt(cosine**2 * (1 - rough) + rough)
    upright = rays[2] / np.hypot(rays[1], rays[2])
    light = (
        (rig.diffuse + rig.glossy * lobe)
        * np.square(np.square(toward[2]))
        * upright**rig.directivity
    )
    return light.reshape(SIDE**2, -1)


def in_light(rig: ScreenRig, shifts: Any = ((0, 0),)) -> np.ndarray:
    """(camera pixel, screen cell): 1 where the occluder leaves the way free, and else 0.

    With several (x, y) `shifts` of the occluder, it is the mean over them.
    """
    starts, rays = _rays(rig)
    free = np.zeros((SIDE * EMITTERS,) * 2, np.uint8)  # rows of both, by columns of both
    for shift in shifts:
        blocked = np.zeros(free.shape, bool)
        for box in (rig.boxes() + np.append(shift, 0)).astype(np.float32):
            with np.errstate(divide="ignore", invalid="ignore"):
                sides = zip(box.T, starts, rays, strict=True)
                x, y, z = (
                    np.sort([np.ravel((k - a) / b) for k in ends], 0) for ends, a, b in sides
                )
            # The shares of a way that lie within the box in x, and in y, must overlap.
            (x_in, x_out), (y_in, y_out) = (
                (np.maximum(first, z[0].clip(0)), np.minimum(last, z[1].clip(max=1)))
                for first, last in (x, y)
            )
            x_in[x_in > x_out], rows = np.inf, np.flatnonzero(y_in <= y_out)
            blocked[rows] |= (x_in <= y_out[rows, None]) & (y_in[rows, None] <= x_out)
        free += ~blocked
    ordered = free.reshape(SIDE, EMITTERS, SIDE, EMITTERS).swapaxes(1, 2)
    return ordered.reshape(SIDE**2, -1) * np.float32(1 / len(shifts))


@functools.lru_cache(maxsize=2)
def transport(rig: ScreenRig) -> np.ndarray:
    """(camera pixel, screen cell): the light that each cell adds. A white screen gives `WHITE`."""
    light = unshadowed(rig) * in_light(rig)
    if not light.any():
        raise InputError(
            "No light reaches the camera. Check the wall's reflectance and the occluder."
        )
    return (light * (WHITE / light.sum(1).max())).astype(np.float32)


def emitted(pictures: np.ndarray) -> np.ndarray:
    """(picture, RGB, 64, 64) from 0 to 1, as shown, to the linear light of the screen's cells."""
    light, step = pictures**GAMMA, SIDE // EMITTERS
    cells = sum(light[..., i::step, j::step] for i, j in np.ndindex(step, step))
    return np.reshape(cells, (*pictures.shape[:2], -1)) / step**2


def photograph(pictures: np.ndarray, rig: ScreenRig, rng: np.random.Generator) -> np.ndarray:
    """Linear (picture, RGB, 64, 64) photographs of the wall, in shares of the full scale."""
    cells = emitted(pictures.astype(np.float32))
    light = (cells.reshape(-1, cells.shape[-1]) @ transport(rig).T).reshape(pictures.shape)
    deviation = np.sqrt(
        light * np.float32(rig.electrons) + np.float32(rig.read_noise**2)
    ) / np.float32(rig.electrons)
    return (light + deviation * rng.standard_normal(light.shape, np.float32)).clip(0, 1)
