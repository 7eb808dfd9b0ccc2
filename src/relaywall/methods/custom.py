"""A user's own function as a method."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relaywall.analysis.scene import THRESHOLD, Scene, threshold_for
from relaywall.analysis.view import bin_depths, bins_within
from relaywall.core.arrays import real_array
from relaywall.core.capture import Capture
from relaywall.core.errors import UnsupportedScanError
from relaywall.core.grid import Grid
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.base import Problem, Solution, checked
from relaywall.methods.free_grid import FreeGrid
from relaywall.preprocess.resample import at_pairs


@dataclass(frozen=True, kw_only=True)
class Function(FreeGrid):
    """`function(capture, grid)` returns a (z, y, x) volume on the grid, or a `Reconstruction`.

    A function of the capture alone returns a slice for each time bin, on a lattice's points.
    """

    function: Callable[..., Any] = field(repr=False)

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        return super().choices(scene, capture) | {"threshold": None}

    def defaults(self, capture: Capture) -> dict[str, Any]:
        """The threshold waits until it is known whether the function draws its own mask."""
        return super().defaults(capture) | {"threshold": None}

    def solve(self, problem: Problem) -> Solution:
        capture, grid, scene = _arranged(problem.capture), problem.grid, problem.analysis.scene
        takes_grid = _required_arguments(self.function) > 1
        made = self.function(capture, grid) if takes_grid else self.function(capture)
        if isinstance(made, Reconstruction):
            return _as_drawn(made, grid)
        volume = made if takes_grid else self._on_the_grid(made, capture, grid)
        threshold = threshold_for(scene.snr) if scene else THRESHOLD
        return dataclasses.replace(checked(volume, self, grid), chosen={"threshold": threshold})

    def _on_the_grid(self, made: Any, capture: Capture, grid: Grid) -> np.ndarray:
        if (lattice := capture.scan.lattice) is None:
            raise UnsupportedScanError(
                f"This scan is no lattice, so {self.label} must take (capture, grid), and fill "
                "the grid's voxels."
            )
        own = Grid(lattice.x, lattice.y, bin_depths(capture))
        volume = real_array(made, f"The volume of {self.label}", np.float32)
        if volume.shape != own.shape:
            return volume
        wanted = bins_within(capture, (grid.z[0], grid.z[-1]))
        return grid.resampled(volume[wanted], dataclasses.replace(own, z=own.z[wanted]), outside=0)


def _as_drawn(made: Reconstruction, grid: Grid) -> Solution:
    """Its own picture, depths and maps. On other pixels, each takes the nearest of its own."""
    own = Grid(*(np.asarray(axis, float) for axis in (made.x, made.y, made.z)))
    (rows, has_row), (columns, has_column) = _nearest(own.y, grid.y), _nearest(own.x, grid.x)

    def on_pixels(name: str, outside: float = 0) -> np.ndarray:
        values = real_array(getattr(made, name), f"The {name} of {made.method}", np.float32)
        values = values[rows[:, None], columns]
        values[~has_row], values[:, ~has_column] = outside, outside
        return values

    volume = None
    if made.volume is not None:
        volume = grid.resampled(real_array(made.volume, "The volume", np.float32), own, outside=0)
    maps = made.arrays().keys() & {"colour", "evened", "measured", "normals"}
    extra = {name: on_pixels(name) for name in maps}
    image, depth = on_pixels("image"), on_pixels("depth", np.nan)
    return Solution(volume, image, depth, chosen={"threshold": 0}, notes=made.notes, extra=extra)


def _nearest(own: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted place, the nearest of its own, and whether that is within a pixel."""
    distances = np.abs(wanted[:, None] - own)
    return distances.argmin(1), distances.min(1) <= np.ptp(own) / max(len(own) - 1, 1)


def _required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    positional = (k for k in parameters if k.kind in (k.POSITIONAL_ONLY, k.POSITIONAL_OR_KEYWORD))
    return sum(each.default is each.empty or each.name == "grid" for each in positional)


def _arranged(capture: Capture) -> Capture:
    """A copy for the function to keep or change, with a lattice as (row, column, time)."""
    if (lattice := capture.scan.lattice) is None:
        return capture.with_rows(capture.rows.copy())
    return at_pairs(capture, lattice.order)
