"""The directional light-cone transform."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.analysis.scene import Scene
from relaywall.core.capture import Capture
from relaywall.core.depth_maps import normals_of
from relaywall.core.grid import Grid
from relaywall.methods.base import Problem, Solution
from relaywall.methods.lct import LCT

_RIDGE = 1.5  # slices: the deviation of a surface's own peak


@dataclass(frozen=True, kw_only=True)
class DLCT(LCT):
    """The directional light-cone transform (Young et al., CVPR 2020): albedo with normals.

    The light is the sum of three convolutions, one for each component of albedo times normal.
    The volume is the component towards the wall.
    """

    name = "dlct"

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        return super().choices(scene, capture) | {"smoothing": scene.wavelength / 14}

    def defaults(self, capture: Capture) -> dict[str, Any]:
        """A normal is told by fine detail, so less of it is given up than by `lct`."""
        return super().defaults(capture) | {"snr": 8.0}

    def transform(self, like: Capture, grid: Grid, axis: int = 2) -> Any:
        return self.cone(like, grid, facing=(axis, float(grid.z.mean())))

    def solve(self, problem: Problem) -> Solution:
        capture, grid = self.trimmed(problem.capture, problem.grid), problem.grid
        cones = problem.plans(
            (self, capture.time, "cones"),
            lambda: [self.transform(capture, grid, k) for k in range(3)],
        )
        light = self.smoothed(capture, grid, capture.rows, problem.device)
        *sideways, volume = (each(light).cpu().numpy() for each in cones)
        plain = Solution(volume.copy())
        image, depth, layers = plain.picture(problem, 0)
        normals = _normals([*sideways, volume], depth, grid)
        return Solution(
            plain.volume,
            image,
            depth,
            layers=layers,
            extra={"normals": normals},
        )


def _normals(components: list[np.ndarray], depth: np.ndarray, grid: Grid) -> np.ndarray:
    """From each component's peak over the glow around it, which has no direction.

    They are then averaged with the depth map's own, where no jump sets those apart.
    """
    from scipy.ndimage import gaussian_filter

    at = np.rint(np.interp(np.nan_to_num(depth), grid.z, np.arange(len(grid.z)))).astype(int)
    offsets = np.arange(-6, 7)
    ridge = (1 - (offsets / _RIDGE) ** 2) * np.exp(-0.5 * (offsets / _RIDGE) ** 2)
    around = (at + offsets[:, None, None]).clip(0, len(grid.z) - 1)
    peaks = np.stack(
        [np.tensordot(ridge, np.take_along_axis(k, around, 0), 1) for k in components], -1
    )
    peaks[..., 2] *= grid.z.mean() / grid.z[at].clip(grid.pitch)
    peaks = gaussian_filter(peaks, (0.5, 0.5, 0))
    peaks[..., 2] = -peaks[..., 2].clip(1e-30)
    own = peaks / np.linalg.norm(peaks, axis=-1, keepdims=True)
    sloped = normals_of(depth, grid.x, grid.y)
    both = own + 1.5 * sloped * (own * sloped).sum(-1, keepdims=True).clip(0) ** 4
    return (both / np.linalg.norm(both, axis=-1, keepdims=True)).astype(np.float32)
