"""The depth maps of a run of frames, written as they come."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError, RigError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.outputs import append, new_hdf5
from relaywall.lidar.method import LidarMethod
from relaywall.simulate.lidar_rig import PIXELS

VERSION = 2
_PATIENCE = 30  # frames, for the sensor to settle


@dataclass
class FrameLog:
    """Counts frames as `write` takes them. `last` is the latest result that was not refused."""

    method: LidarMethod
    frames: Iterable[LidarFrame]
    show: Callable[[int, Reconstruction | RigError], None] = lambda number, outcome: None
    count: int = 0
    refused: int = 0
    seconds: float = 0.0
    last: Reconstruction | None = None

    def write(self, path: Path) -> None:
        """A frame of another rig has no depth and is marked. If all are, that is the error."""
        started = time.perf_counter()
        refusal: RigError | None = None
        with new_hdf5(path, "result") as file:
            file.attrs["format_version"] = VERSION
            file["x"], file["y"] = self.method.rig.x, self.method.rig.y
            for frame in self.frames:
                try:
                    outcome: Reconstruction | RigError = self.method(frame)
                except RigError as error:
                    outcome = refusal = error
                blank, rig = np.full((PIXELS, PIXELS), np.nan), self.method.rig
                depth, measured, axes = blank, blank, (rig.x, rig.y)
                if isinstance(outcome, Reconstruction):
                    assert outcome.measured is not None
                    self.last, depth, measured = outcome, outcome.depth, outcome.measured
                    axes = outcome.x, outcome.y
                self.count, self.refused = self.count + 1, self.refused + (outcome is refusal)
                append(file, "depth", depth.astype(np.float32))
                append(file, "mask", np.isfinite(depth))
                append(file, "measured", measured == 1)
                append(file, "frame_x", axes[0])
                append(file, "frame_y", axes[1])
                append(file, "refused", outcome is refusal)
                if self.last is None and self.count >= _PATIENCE:
                    break
                self.show(self.count, outcome)
        if self.last is None:
            raise refusal or InputError("The recording holds no frame.")
        self.seconds = time.perf_counter() - started
