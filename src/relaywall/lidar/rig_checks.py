"""Whether a frame comes from a rig that a method knows."""

import numpy as np

from relaywall.core.errors import RigError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.io.realsense.maps import UNIT_HINT
from relaywall.lidar.varied_scenes import DISTANCES, MOST_PITCH, YAWS
from relaywall.lidar.wall import Wall, brightness, pose_summary
from relaywall.simulate.lidar_rig import Rig

# A little more than training covers.
_METRES, _DEGREES = 0.01, 1.5
_UNLIKE = 0.15  # the logarithm of an intensity over the known wall's
_MOST_HIDDEN = 0.25
_LEAST_GLOSS = 0.02  # of the wall's return at 30 degrees; training's walls have 0.06 and more
# Among 0.25 mm, 1 mm, 1 cm and 1 m.
_UNIT_RATIOS, _UNIT_TOLERANCE = (4, 10, 40, 100, 1000, 4000), 0.1
_ADAPT = "Restore the rig, or train for this one with 'relaywall lidar adapt'."


def require_depth_unit(frame: LidarFrame, rig: Rig) -> None:
    """Raise if the rig's own wall is there, with every depth off by the ratio of two units."""
    ratios = (frame.depth / rig.wall_depths())[::4, ::4]
    for factor in (each**sign for each in _UNIT_RATIOS for sign in (1, -1)):
        if (np.abs(ratios / factor - 1) < _UNIT_TOLERANCE).mean() > 0.5:
            size = f"{max(factor, 1 / factor):g} times too {'large' if factor > 1 else 'small'}"
            raise RigError(
                f"Every depth is about {size} for this rig, so the depth unit is likely wrong. "
                f"{UNIT_HINT}"
            )


def _is_posed_as(wall: Wall, rig: Rig) -> bool:
    turned = max(abs(wall.yaw - rig.yaw), abs(wall.pitch - rig.pitch))
    return abs(wall.distance - rig.distance) <= _METRES and turned <= _DEGREES


def require_pose(wall: Wall, rig: Rig, problem: str, remedy: str) -> None:
    if not _is_posed_as(wall, rig):
        raise RigError(
            f"{problem}: the lidar is {wall.summary()}, not {pose_summary(rig)}. {remedy}"
        )


def require_known_pose(wall: Wall, rig: Rig) -> None:
    """Any pose within training's range, or the weights' own."""
    near = DISTANCES[0] - _METRES <= wall.distance <= DISTANCES[1] + _METRES
    turned = YAWS[0] - _DEGREES <= abs(wall.yaw) <= YAWS[1] + _DEGREES
    if not (
        (near and turned and abs(wall.pitch) <= MOST_PITCH + _DEGREES) or _is_posed_as(wall, rig)
    ):
        raise RigError(
            f"The lidar is {wall.summary()}. The weights know {DISTANCES[0]} to {DISTANCES[1]} m, "
            f"{YAWS[0]:.0f}° to {YAWS[1]:.0f}° to either side, and up to {MOST_PITCH:.0f}° up or "
            "down. Move it, use --method unfolding, or train for this rig with 'relaywall lidar "
            f"adapt'.{'' if near else ' If that distance is wrong, so is --depth-unit.'}"
        )


def require_mirror(wall: Wall, gloss: float) -> None:
    """Behind a matt wall, or through a doorway, a long reading is no mirror image."""
    if gloss < _LEAST_GLOSS:
        raise RigError(
            "The wall shows no gloss, and off a matt one no beam can carry hidden light. Cover it "
            "with a sheet like brushed metal."
        )
    if wall.hidden.mean() > _MOST_HIDDEN:
        raise RigError(
            f"{wall.hidden.sum()} beams read past the wall, more than a hidden object can cause. "
            "Let the wall fill the lidar's view."
        )


def require_one_rig(frame: LidarFrame, wall: Wall, rig: Rig, bare: np.ndarray) -> None:
    """For the paper's own networks: the pose, and the sheen `bare`, that they trained on."""
    require_pose(wall, rig, "This is not the rig that the weights know", _ADAPT)
    light = brightness(frame, wall, bare)[wall.bare & (bare > np.median(bare) / 2)]
    if np.nanmedian(np.abs(light)) > _UNLIKE:
        raise RigError(f"The wall does not shine like the one that the weights know. {_ADAPT}")
