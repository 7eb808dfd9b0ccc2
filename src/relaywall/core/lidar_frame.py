"""A lidar's depth and intensity maps, and the beams that they belong to."""

import math
from dataclasses import dataclass

import numpy as np

from relaywall.core.errors import InputError

SHAPE = (64, 80)
# Tangents of each column's angle to the right of the axis, and of each row's below it.
RIGHT = math.tan(math.radians(35)) * (np.arange(SHAPE[1]) - 39.5) / 40
DOWN = math.tan(math.radians(27.5)) * (np.arange(SHAPE[0]) - 31.5) / 32
RAYS = np.stack(np.broadcast_arrays(RIGHT, DOWN[:, None], 1), -1)
RANGE_OVER_DEPTH = np.linalg.norm(RAYS, axis=-1)


@dataclass(frozen=True, eq=False)
class LidarFrame:
    """80 x 64 beams over 70 x 55 degrees, as the lidar sees them.

    `depth` is metres along its axis, NaN where there is no reading. `intensity` has any unit.
    """

    depth: np.ndarray
    intensity: np.ndarray

    def __post_init__(self) -> None:
        if self.depth.shape != SHAPE or self.intensity.shape != SHAPE:
            raise InputError(
                f"A lidar frame has {SHAPE} beams, not {self.depth.shape} and "
                f"{self.intensity.shape}. Make one with LidarFrame.resampled."
            )

    @classmethod
    def resampled(
        cls,
        depth: np.ndarray,
        intensity: np.ndarray,
        intrinsics: tuple[float, ...] | None = None,
        unit: float = 1.0,
    ) -> "LidarFrame":
        """From maps of any size, in which zero and NaN are no reading.

        `intrinsics` are fx, fy, cx and cy; without them the maps span the L515's field. `unit` is
        the metres of one step of depth. Each beam takes the median depth of nine pixels, since a
        mean of a wall's and an object's would be neither.
        """
        if depth.ndim != 2 or depth.shape != intensity.shape:
            raise InputError(
                f"The depth map is {depth.shape} and the infrared one {intensity.shape}. "
                "Export both at one resolution, and do not align them to the colour camera."
            )
        if intrinsics and not (len(intrinsics) == 4 and all(0 < each < 1e6 for each in intrinsics)):
            raise InputError(
                f"The intrinsics must be fx, fy, cx and cy in pixels, not {intrinsics}."
            )
        rows, columns = depth.shape
        whole = (
            columns / (SHAPE[1] * (RIGHT[1] - RIGHT[0])),
            rows / (SHAPE[0] * (DOWN[1] - DOWN[0])),
        )
        fx, fy, cx, cy = intrinsics or (*whole, (columns - 1) / 2, (rows - 1) / 2)
        thirds = np.array([-1, 0, 1]) / 3
        row = np.rint((DOWN[:, None] + thirds * (DOWN[1] - DOWN[0])) * fy + cy).astype(int)[
            :, None, :, None
        ]
        column = np.rint((RIGHT[:, None] + thirds * (RIGHT[1] - RIGHT[0])) * fx + cx).astype(int)[
            None, :, None, :
        ]
        inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        depths, lights = (
            np.where(
                inside, each[row.clip(0, rows - 1), column.clip(0, columns - 1)], np.nan
            ).reshape(*SHAPE, 9)
            for each in (depth, intensity)
        )
        valid = (depths > 0) & np.isfinite(depths) & np.isfinite(lights)
        counts = valid.sum(-1, keepdims=True)
        order = np.argsort(np.where(valid, depths, np.inf), -1)
        middle = np.take_along_axis(order, (counts - 1) // 2, -1)
        metres, light = (
            np.where(counts > 0, np.take_along_axis(each, middle, -1), np.nan)[..., 0]
            for each in (depths, lights)
        )
        return cls((metres * unit).astype(np.float32), np.nan_to_num(light).astype(np.float32))
