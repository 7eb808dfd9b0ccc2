"""A screen rig's regularised inverse, in the modes that diagonalise it."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from relaywall.simulate.screen import EMITTERS, ScreenRig, transport


@dataclass(frozen=True, eq=False)
class ScreenModes:
    """With a penalty of `strength` on the screen's slopes, the least-squares screen is

        (photograph @ on_wall) / (gains + strength) @ on_screen.T,

    where `on_screen` is (cell, mode) and `on_wall` (pixel, mode). The strongest mode is last.
    """

    gains: np.ndarray
    on_screen: np.ndarray
    on_wall: np.ndarray


@functools.lru_cache(maxsize=2)
def screen_modes(rig: ScreenRig) -> ScreenModes:
    matrix = transport(rig).astype(float)
    slope, same = np.diff(np.eye(EMITTERS), axis=0), np.eye(EMITTERS)
    penalty = np.kron(slope.T @ slope, same) + np.kron(same, slope.T @ slope)
    gains, modes = linalg.eigh(matrix.T @ matrix, penalty + 0.01 * np.eye(EMITTERS**2))
    return ScreenModes(gains.clip(0), modes, matrix @ modes)
