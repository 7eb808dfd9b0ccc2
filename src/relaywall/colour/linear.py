"""The regularised inverse of a known rig: least squares with a penalty on the screen's slopes."""

import numpy as np
from scipy import linalg, ndimage

from relaywall.core.errors import RigError
from relaywall.simulate.screen import EMITTERS, GAMMA, SIDE, ScreenRig, transport

STRENGTHS = np.logspace(-7, 0, 15)
_MOST_UNEXPLAINED = 0.04


class LinearInverse:
    """With `background`, a smooth glow on the wall is fitted too, and left out of the picture.

    One decomposition serves every strength.
    """

    def __init__(self, rig: ScreenRig, background: bool = False) -> None:
        y, x = np.indices((SIDE, SIDE)).reshape(2, -1) / SIDE
        glows = np.stack([x**0, x, y, x * x, x * y, y * y], 1)
        self._glows = linalg.orth(glows)[:, : 6 * background]
        self._matrix = self._without_glow(transport(rig).T.astype(float)).T
        slope, same = np.diff(np.eye(EMITTERS), axis=0), np.eye(EMITTERS)
        penalty = (
            np.kron(slope.T @ slope, same)
            + np.kron(same, slope.T @ slope)
            + 0.01 * np.eye(EMITTERS**2)
        )
        self._gains, self._modes = linalg.eigh(self._matrix.T @ self._matrix, penalty)

    def __call__(
        self, photographs: np.ndarray, strength: float, any_exposure: bool = False
    ) -> np.ndarray:
        """(picture, RGB, 64, 64) as shown, from as many linear photographs."""
        light = self._cells(photographs, strength).reshape(-1, 3, EMITTERS, EMITTERS)
        if any_exposure:
            light /= np.quantile(light, 0.98, axis=(1, 2, 3), keepdims=True).clip(1e-30)
        zoom = 1, 1, SIDE / EMITTERS, SIDE / EMITTERS
        return ndimage.zoom(light.clip(0, 1), zoom, order=1, mode="nearest", grid_mode=True) ** (
            1 / GAMMA
        )

    def require_explained(
        self, photograph: np.ndarray, remedy: str = "Check the rig and the crop."
    ) -> None:
        """Raise if much of a photograph is light that no picture on the screen could cause."""
        values, cells = photograph.reshape(3, -1), self._cells(photograph, STRENGTHS[8])
        left = self._without_glow(values) - cells @ self._matrix.T
        if (share := np.linalg.norm(left) / (np.linalg.norm(values) or 1)) > _MOST_UNEXPLAINED:
            raise RigError(f"The rig cannot explain {share:.0%} of this photograph. {remedy}")

    def strength_for(self, photograph: np.ndarray) -> float:
        """The weakest penalty at which the screen is nowhere much darker than black."""
        for strength in STRENGTHS:
            cells = self._cells(photograph, strength)
            if np.square(cells.clip(max=0)).sum() < 0.02 * np.square(cells).sum():
                return float(strength)
        return float(STRENGTHS[-1])

    def _cells(self, photographs: np.ndarray, strength: float) -> np.ndarray:
        amounts = photographs.reshape(-1, SIDE**2) @ self._matrix @ self._modes
        return amounts / (self._gains.clip(0) + strength) @ self._modes.T

    def _without_glow(self, pictures: np.ndarray) -> np.ndarray:
        return pictures - pictures @ self._glows @ self._glows.T
