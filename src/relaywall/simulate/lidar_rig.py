"""A lidar before a glossy wall, and the window in which objects hide."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.lidar_frame import RAYS
from relaywall.core.options import Options, option

PIXELS = 64


@dataclass(frozen=True, kw_only=True)
class Rig(Options):
    """The origin is the point of the wall nearest to the lidar, whose right is +x."""

    distance: float = option("length", "From the lidar to the wall.", 0.3, limits=(0.02, 10))
    yaw: float = option("number", "Degrees by which it turns right.", 35.0, limits=(-80, 80))
    pitch: float = option("number", "Degrees by which it looks up.", 0.0, limits=(-80, 80))
    diffuse: float = option("number", "The wall's matt reflectance.", 0.01, limits=(0, 1))
    glossy: float = option("number", "The wall's glossy reflectance.", 0.85, limits=(0, 1))
    roughness: float = option("number", "The gloss's width, GGX's alpha.", 0.04, limits=(0.02, 1))
    receiver: float = option(
        "number", "The receiver's half angle in degrees.", 5.0, limits=(0.01, 30)
    )
    pulse: float = option(
        "length", "The pulse's full width, as optical path.", 0.06, limits=(0.005, 1)
    )
    range_noise: float = option(
        "length", "Deviation of a range at 20 counts.", 0.002, limits=(0, 1)
    )
    gain: float = option(
        "number", "Infrared counts for a return of 1 per square metre.", 500.0, limits=(1e-3, 1e9)
    )
    dropouts: float = option(
        "number", "The share of beams without a reading.", 0.005, limits=(0, 1)
    )
    adds_light: bool = option(
        "switch", "The infrared map sums all returns, not the strongest.", False
    )
    window_x: float = option("length", "The middle of the hidden window, along the wall.", 0.57)
    window_y: float = option("length", "The height of that middle.", 0.0)
    window_z: float = option("length", "Its distance from the wall.", 0.24, limits=(0.01, 10))
    window_size: float = option("length", "The side of the window.", 0.28, limits=(0.02, 10))

    @property
    def x(self) -> np.ndarray:
        """Of each column of a depth map of the window, as seen from the wall."""
        return self.window_x + self._offsets

    @property
    def y(self) -> np.ndarray:
        return self.window_y + self._offsets

    @property
    def window_middle(self) -> np.ndarray:
        return np.array([self.window_x, self.window_y, self.window_z])

    @property
    def pixel(self) -> float:
        """Metres between the depth map's pixels."""
        return self.window_size / (PIXELS - 1)

    @property
    def _offsets(self) -> np.ndarray:
        return np.linspace(0.5, -0.5, PIXELS) * self.window_size

    @property
    def axes(self) -> np.ndarray:
        """The lidar's right, down and forward, as rows."""
        yaw, pitch = np.radians([self.yaw, self.pitch])
        right = np.array([np.cos(yaw), 0, np.sin(yaw)])
        forward = np.array(
            [np.sin(yaw) * np.cos(pitch), np.sin(pitch), -np.cos(yaw) * np.cos(pitch)]
        )
        return np.stack([right, np.cross(forward, right), forward])

    def rays(self) -> np.ndarray:
        """(row, column, 3) directions, each one metre deep."""
        return RAYS @ self.axes

    def wall_depths(self) -> np.ndarray:
        """What each beam reads of the bare wall; NaN where it all but misses."""
        falls = -self.rays()[..., 2]
        return self.distance / np.where(falls > 0.05, falls, np.nan)
