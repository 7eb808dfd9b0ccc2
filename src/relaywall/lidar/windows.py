"""Windows of the hidden space, found from the light, and depth maps moved between them.

A window is that of a `Rig`. All of one frame's windows share a lattice of pixels, so a depth map
moves between them without resampling.
"""

import dataclasses

import numpy as np
from scipy.spatial import KDTree

from relaywall.datasets.cache import Arrays
from relaywall.lidar.unfolding import LEAST_BEAMS, Unfolded
from relaywall.simulate.lidar_rig import PIXELS, Rig

# Shares of the window's side.
INNER = 0.42  # from its middle: what a window holds well
_BEHIND = 0.07  # beams see an object's near side, and its middle lies farther on
_MOST_WINDOWS = 4


def find_windows(points: np.ndarray, rig: Rig) -> list[Rig]:
    """Few windows that hold the (n, 3) points between them, the fullest first."""
    windows: list[Rig] = []
    reach = INNER * rig.window_size
    while len(points) >= LEAST_BEAMS and len(windows) < _MOST_WINDOWS:
        members = points
        if np.ptp(points, axis=0).max() > 2 * reach:
            near = KDTree(points).query_ball_point(points, reach, p=np.inf)
            members = points[max(near, key=len)]
        if len(members) < LEAST_BEAMS:
            break
        low, high = members.min(0), members.max(0)
        view = (low + high) / 2 + [0, 0, rig.distance]
        wanted = (low + high) / 2 + _BEHIND * rig.window_size * view / np.linalg.norm(view)
        windows.append(moved_to(rig, wanted.clip(high - reach, low + reach)))
        points = points[~holds(windows[-1], points, INNER + 1 / PIXELS)]
    return windows


def moved_to(window: Rig, middle: np.ndarray) -> Rig:
    """The window nearest to `middle` on the same lattice."""
    own = window.window_middle[:2]
    x, y = own + np.rint((middle[:2] - own) / window.pixel) * window.pixel
    return dataclasses.replace(window, window_x=x, window_y=y, window_z=max(middle[2], 0.01))


def holds(window: Rig, points: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Which (..., 3) points lie within a share of its side from its middle."""
    return (np.abs(points - window.window_middle) <= share * window.window_size).all(-1)


def points_of(depth: np.ndarray, window: Rig) -> np.ndarray:
    """(y, x, 3) metres of a depth map's pixels."""
    return np.stack([*np.meshgrid(window.x, window.y), depth], -1)


def drawn(points: np.ndarray, window: Rig, *values: np.ndarray) -> list[np.ndarray]:
    """The depth map of (n, 3) points, and a map of each of their `values`; NaN where none falls.

    The point nearest to the wall wins its pixel.
    """
    places = np.rint(([window.x[0], window.y[0]] - points[:, :2]) / window.pixel).astype(int)
    inside = np.flatnonzero(((places >= 0) & (places < PIXELS)).all(1))
    inside = inside[np.argsort(points[inside, 2], kind="stable")]
    pixels, first = np.unique(places[inside] @ [1, PIXELS], return_index=True)
    maps = np.full((1 + len(values), PIXELS**2), np.nan, np.float32)
    maps[:, pixels] = np.stack([points[:, 2], *values])[:, inside[first]]
    return list(maps.reshape(-1, PIXELS, PIXELS))


def redrawn(depth: np.ndarray, window: Rig, other: Rig) -> np.ndarray:
    """A window's depth map in another window."""
    return drawn(points_of(depth, window)[np.isfinite(depth)], other)[0]


def turned_right(maps: np.ndarray, window: Rig) -> np.ndarray:
    """Maps as if the window were to the lidar's right, and back: networks know that side alone."""
    return maps[..., ::-1] if window.window_x < 0 else maps


def window_inputs(unfolded: Unfolded, window: Rig) -> Arrays:
    """The `beams` and the `geometry` that `networks.beam_volume` takes."""
    side = -1 if window.window_x < 0 else 1
    pose = dataclasses.replace(unfolded.rig, yaw=side * unfolded.rig.yaw)
    middle = window.window_middle * [side, 1, 1]
    beams = turned_right(np.stack([unfolded.past, unfolded.excess]), window)
    geometry = [*pose.axes.ravel(), *middle, window.window_size, pose.distance, unfolded.gloss]
    return {"beams": beams.astype(np.float16), "geometry": np.array(geometry, np.float32)}
