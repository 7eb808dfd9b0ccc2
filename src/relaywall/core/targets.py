"""Where a tracker puts its targets in one frame."""

from dataclasses import dataclass

import numpy as np

CHI_SQUARED_95 = 7.815  # for three coordinates


@dataclass(frozen=True, eq=False)
class Targets:
    """One row a target, and none if nothing is there. Each keeps its number in `ids`.

    `positions` are (target, 3) in metres, with (target, 3, 3) `covariances`, and `velocities` are
    metres a frame. `significance` is a target's light in this frame, in deviations of the noise.
    Its echo has a full width of `pulse_widths` seconds, and fades as distance^-`falloffs`.
    """

    ids: np.ndarray
    positions: np.ndarray
    covariances: np.ndarray
    velocities: np.ndarray
    significance: np.ndarray
    pulse_widths: np.ndarray
    falloffs: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def errors(self) -> np.ndarray:
        """(target, 3): the standard deviation of each coordinate."""
        return np.sqrt(np.einsum("kcc->kc", self.covariances))

    def holds(self, point: np.ndarray) -> np.ndarray:
        """(target,): whether each one's 95 % region, an ellipsoid, holds a point."""
        offsets = (point - self.positions)[..., None]
        return (offsets * np.linalg.solve(self.covariances, offsets)).sum((1, 2)) < CHI_SQUARED_95

    def outline(self, target: int, corners: int = 24) -> np.ndarray:
        """(corner, 2): x and z around its 95 % region, as seen from above."""
        angles = np.linspace(0, 2 * np.pi, corners + 1)
        root = np.linalg.cholesky(CHI_SQUARED_95 * self.covariances[target][::2, ::2])
        return self.positions[target, ::2] + np.c_[np.cos(angles), np.sin(angles)] @ root.T
