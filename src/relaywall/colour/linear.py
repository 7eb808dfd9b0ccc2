"""The regularised inverse of a known rig: least squares with a penalty on the screen's slopes."""

import numpy as np
from scipy import ndimage

from relaywall.core.errors import RigError
from relaywall.networks.screen_modes import screen_modes
from relaywall.simulate.screen import EMITTERS, GAMMA, SIDE, ScreenRig, transport

STRENGTHS = np.logspace(-7, 0, 15)
_MOST_UNEXPLAINED = 0.04


def linear_inverse(photographs: np.ndarray, rig: ScreenRig, strength: float) -> np.ndarray:
    """(picture, RGB, cell) light of the screen, from as many linear photographs."""
    modes = screen_modes(rig)
    amounts = photographs.reshape(-1, 3, SIDE**2) @ modes.on_wall
    return amounts / (modes.gains + strength) @ modes.on_screen.T


def shown(cells: np.ndarray, any_exposure: bool = False) -> np.ndarray:
    """(picture, RGB, 64, 64) as the screen shows it, from its cells' light."""
    light = cells.reshape(-1, 3, EMITTERS, EMITTERS)
    if any_exposure:
        light = light / np.quantile(light, 0.98, axis=(1, 2, 3), keepdims=True).clip(1e-30)
    zoom = 1, 1, SIDE / EMITTERS, SIDE / EMITTERS
    light = ndimage.zoom(light.clip(0, 1), zoom, order=1, mode="nearest", grid_mode=True)
    return light ** (1 / GAMMA)


def unexplained(photograph: np.ndarray, rig: ScreenRig) -> float:
    """The share of a photograph that no picture on the screen could cause."""
    values = photograph.reshape(3, -1)
    left = values - linear_inverse(photograph, rig, STRENGTHS[8])[0] @ transport(rig).T
    return float(np.linalg.norm(left) / (np.linalg.norm(values) or 1))


def require_explained(share: float, remedy: str) -> None:
    if share > _MOST_UNEXPLAINED:
        raise RigError(f"The rig cannot explain {share:.0%} of this photograph. {remedy}")
