"""A screen rig's regularised inverse, in the modes that diagonalise it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from relaywall.simulate.screen import EMITTERS, ScreenRig, transport

LEVEL = 0.1


@dataclass(frozen=True, eq=False)
class ScreenModes:
    """With a penalty of `strength` on the screen's slopes, the least-squares screen is

        (photograph @ on_wall) / (gains + strength) @ on_screen.T,

    where `on_screen` is (cell, mode) and `on_wall` (pixel, mode). The strongest mode is last.
    """

    gains: np.ndarray
    on_screen: np.ndarray
    on_wall: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "ScreenModes":
        """Of a (pixel, cell) matrix."""
        gains, modes = linalg.eigh(matrix.T @ matrix, slope_penalty(EMITTERS))
        return cls(gains.clip(0), modes, matrix @ modes)


def slope_penalty(side: int) -> np.ndarray:
    """The quadratic form of a square screen's slopes, and of `LEVEL` times its light."""
    slope, same = np.diff(np.eye(side), axis=0), np.eye(side)
    penalty = np.kron(slope.T @ slope, same) + np.kron(same, slope.T @ slope)
    return penalty + LEVEL**2 * np.eye(side**2)


@functools.lru_cache(maxsize=2)
def screen_modes(rig: ScreenRig) -> ScreenModes:
    return ScreenModes.of(transport(rig).astype(float))
