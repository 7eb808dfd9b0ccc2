"""The wall in a lidar frame: its plane, the beams that read past it, and the networks' input."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relaywall.core.errors import RigError
from relaywall.core.lidar_frame import RANGE_OVER_DEPTH, RAYS, SHAPE, LidarFrame
from relaywall.simulate.lidar_rig import Rig

# Metres of range.
_ON_WALL, _PAST_WALL = 0.012, 0.04
_TRIALS = 24
_LEAST_SHARE = 0.4
_EVERY = 7
DARK_INFRARED = "The infrared map is dark where the wall is. Record the infrared stream too."


@dataclass(frozen=True, eq=False)
class Wall:
    """The lidar's pose as in `Rig`, and by how many metres each beam reads `past` the plane."""

    distance: float
    yaw: float
    pitch: float
    past: np.ndarray

    @classmethod
    def fit(cls, frame: LidarFrame) -> "Wall":
        """Inverse depth is linear across a plane. The best of some triples starts the fit."""
        valid = frame.depth > 0
        some = np.flatnonzero(valid)[::_EVERY]
        terms, depths = RAYS.reshape(-1, 3)[some], frame.depth.ravel()[some].astype(float)
        if valid.mean() < _LEAST_SHARE:
            raise RigError(
                f"Only {valid.mean():.0%} of the lidar's field has a depth, which is too little "
                "to find the wall."
            )
        triples = np.random.default_rng(0).integers(len(depths), size=(_TRIALS, 3))
        planes = (np.linalg.pinv(terms[triples]) @ (1 / depths[triples, None]))[..., 0]
        misses = np.abs(planes @ terms.T * depths - 1) * depths
        plane = planes[(misses < _ON_WALL).sum(1).argmax()]
        for _ in range(3):
            near = np.abs(terms @ plane * depths - 1) * depths < _ON_WALL
            weighted = terms[near] * depths[near, None]
            plane = np.linalg.lstsq(weighted.T @ weighted, weighted.sum(0))[0]
        if (share := near.mean() * valid.mean()) < _LEAST_SHARE or plane[2] <= 0:
            raise RigError(
                f"No plane fills the lidar's field: the largest covers {share:.0%}. "
                "Point it at a flat wall."
            )
        distance = float(1 / np.linalg.norm(plane))
        yaw, pitch = np.degrees([np.arcsin(-plane[0] * distance), np.arctan2(plane[1], plane[2])])
        past = (
            np.where(valid, frame.depth, np.nan) - 1 / (RAYS @ plane).clip(1e-3)
        ) * RANGE_OVER_DEPTH
        return cls(distance, float(yaw), float(pitch), past)

    @property
    def bare(self) -> np.ndarray:
        """The beams that report the wall itself."""
        return np.abs(self.past) < _PAST_WALL

    @cached_property
    def hidden(self) -> np.ndarray:
        """The beams that read well past it, with at least two neighbours that do too."""
        past = np.pad(self.past > _PAST_WALL, 1).astype(int)
        around = sum(past[i : i + SHAPE[0], j : j + SHAPE[1]] for i, j in np.ndindex(3, 3))
        return (self.past > _PAST_WALL) & (around >= 3)

    def summary(self) -> str:
        return pose_summary(self)


def pose_summary(pose: Wall | Rig) -> str:
    side, way = "left" if pose.yaw < 0 else "right", "down" if pose.pitch < -0.05 else "up"
    turn = f"{abs(pose.yaw):.1f}° {side} and {abs(pose.pitch):.1f}° {way}"
    return f"{pose.distance:.3f} m from the wall, turned {turn}"


def brightness(frame: LidarFrame, wall: Wall, bare: np.ndarray) -> np.ndarray:
    """The logarithm of each beam's intensity over the bare wall's, with the gain taken out.

    It is NaN where there is no reading, or where the wall is so bright that it may saturate.
    """
    usable = np.isfinite(wall.past) & (bare < 6 * np.median(bare)) & (bare > 0)
    telling = usable & wall.bare & (bare > np.median(bare) / 2)
    gain = frame.intensity[telling].sum() / bare[telling].sum() if telling.any() else 0
    if not gain > 0:
        raise RigError(DARK_INFRARED)
    floor = 0.05 * np.median(bare)
    return np.where(
        usable, np.log((frame.intensity.clip(0) / gain + floor) / (bare.clip(0) + floor)), np.nan
    )


def network_input(frame: LidarFrame, wall: Wall, rig: Rig, bare: np.ndarray) -> np.ndarray:
    """The paper's four channels: right depth, right intensity, left depth, left intensity.

    Each is measured against the bare wall, so a beam without a reading can count as zero. The left
    depth is against the rig's own wall, which tells the network of a slight change of pose.
    """
    light, hidden = brightness(frame, wall, bare), wall.hidden
    light = np.where(hidden | wall.bare, light, 0).clip(-1, 4)
    moved = (frame.depth - rig.wall_depths()) * RANGE_OVER_DEPTH * 50
    right, left = (
        np.where(hidden, wall.past * 5, 0).clip(0, 5),
        np.where(wall.bare, moved, 0).clip(-1, 1),
    )
    half = SHAPE[1] // 2
    maps = right[:, half:], light[:, half:], left[:, :half], light[:, :half]
    return np.nan_to_num(np.stack(maps)).astype(np.float32)
