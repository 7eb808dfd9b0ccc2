"""A depth and an infrared map as they were stored, and the pairing of the two streams."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.lidar_frame import LidarFrame

DEPTH, INFRARED = "depth", "infrared"
SAME_TIME = 0.016  # seconds: half a frame
UNIT_HINT = "Give --depth-unit: 0.25mm for an L515's own values, 1mm for a D400's or from ROS."
_WAITING = 30


@dataclass(frozen=True, eq=False)
class Maps:
    """`unit` is the metres in a step of depth. `intrinsics` are fx, fy, cx and cy, if known."""

    depth: np.ndarray
    infrared: np.ndarray
    unit: float
    intrinsics: tuple[float, ...] | None = None

    def frame(self) -> LidarFrame:
        return LidarFrame.resampled(self.depth, self.infrared, self.intrinsics, self.unit)


def agreed_unit(stated: float | None, given: float | None, source: object) -> float | None:
    """The file's own unit, or else the user's. They must not differ."""
    if stated and given and not np.isclose(stated, given, rtol=1e-3, atol=0):
        raise InputError(
            f"{source} has a depth unit of {1e3 * stated:g} mm. Leave out --depth-unit."
        )
    if (unit := stated or given) is not None and not 1e-6 <= unit <= 1:
        raise InputError(f"A depth unit of {unit:g} m is implausible. {UNIT_HINT}")
    return unit


def paired(images: Iterable[tuple[str, float, Any]]) -> Iterator[tuple[Any, Any]]:
    """Depth and infrared of one moment, from (stream, seconds, image) in any interleaving."""
    waiting: dict[str, deque[tuple[float, Any]]] = {
        name: deque(maxlen=_WAITING) for name in (DEPTH, INFRARED)
    }
    for stream, seconds, image in images:
        others = waiting[INFRARED if stream == DEPTH else DEPTH]
        while others and others[0][0] < seconds - SAME_TIME:
            others.popleft()
        if others and others[0][0] <= seconds + SAME_TIME:
            other = others.popleft()[1]
            yield (image, other) if stream == DEPTH else (other, image)
        else:
            waiting[stream].append((seconds, image))
