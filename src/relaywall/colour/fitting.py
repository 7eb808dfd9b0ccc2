"""A screen's picture from one photograph of a rig that is known only roughly.

The occluder's place and a smooth background are fitted to the photograph. The screen is then the
non-negative one of least total variation, as in Saunders, Murray-Bruce and Goyal (Nature, 2019).
Stray light and the model's own errors are smooth, so the fit is to the photograph's slopes.
"""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from relaywall.colour.linear import shown
from relaywall.core.polynomials import polynomial_terms
from relaywall.networks.screen_modes import LEVEL, ScreenModes, slope_penalty
from relaywall.simulate.screen import EMITTERS, SIDE, ScreenRig, in_light, unshadowed

STRENGTHS = np.logspace(-8, -3, 11)
_GLOW_DEGREE = 3
# How well a place is measured, in sizes of the occluder; and half the number of independent errors
# in a photograph, which are about as wide as the patches below.
_TAPE, _FREEDOM = 0.03, 32
_FOLDS, _PATCH = 3, 8  # whole patches are held out, since single pixels follow their neighbours
_ITERATIONS, _ROUNDS, _MOST_STEPS = 150, (1, 0.4), 4
_PLACE = ("occluder_x", "occluder_y", "occluder_distance", "occluder_size")
_STEPS = np.array([0.06, 0.06, 0.2, 0.03])  # of its size, to search by
_GENERATOR = np.array([1, 18, 24, 10])  # a lattice that is even for both counts
_SEARCH_SAMPLES, _SAMPLES = 13, 61  # of a cell and a pixel, over which a shadow's edge is averaged


@dataclass(frozen=True, eq=False)
class FittedScreen:
    """The (RGB, 64, 64) `picture`, the `rig` with its occluder as fitted, and the `strength` used.

    `unexplained` is the share of the photograph that neither the screen nor the glow gives.
    """

    picture: np.ndarray
    rig: ScreenRig
    strength: float
    unexplained: float

    def summary(self) -> str:
        place = ", ".join(f"{key[9:]} {100 * getattr(self.rig, key):.1f} cm" for key in _PLACE)
        occluder = f"occluder fitted: {place}; " * (self.rig.occluder != "none")
        return f"{occluder}smoothing {self.strength:.2g}; {self.unexplained:.1%} is unexplained"


def fit_screen(
    photograph: np.ndarray, rig: ScreenRig, strength: float | None = None
) -> FittedScreen:
    """Of a linear (RGB, 64, 64) photograph at any exposure. By default `strength` is chosen."""
    values = photograph.reshape(3, -1).T / (np.abs(photograph).mean(dtype=float) or 1)
    light = unshadowed(rig)
    light = light / (light.sum(1).mean() or 1)
    if rig.occluder != "none":
        rig = _with_fitted_occluder(values, light, rig)
        light = light * _soft_shadows(rig)
    problem = [_slopes(each) for each in (light.astype(float), values, _glows())]
    if strength is None:
        rows, columns = np.indices((2, SIDE, SIDE))[1:].reshape(2, -1) // _PATCH
        errors = np.zeros(len(STRENGTHS))
        for held_out in ((rows + columns) % _FOLDS == fold for fold in range(_FOLDS)):
            errors += np.square(_solved(problem, ~held_out, STRENGTHS)[1][..., held_out]).sum(
                (1, 2)
            )
        # Of strengths that predict alike, the smoothest invents least.
        strength = float(STRENGTHS[errors <= errors.min() * (1 + 1 / _FREEDOM)].max())
    cells = _solved(problem, np.ones(2 * SIDE**2, bool), np.array([strength]))[0]
    # Smoothing dims the screen, which is no fault of the rig, so each colour gets a free gain.
    terms = (np.c_[light @ each, _glows()] for each in cells[0])
    left = [
        own - each @ np.linalg.lstsq(each, own)[0]
        for each, own in zip(terms, values.T, strict=True)
    ]
    unexplained = np.linalg.norm(left) / (np.linalg.norm(values) or 1)
    return FittedScreen(shown(cells, any_exposure=True)[0], rig, strength, float(unexplained))


def _slopes(maps: np.ndarray) -> np.ndarray:
    """(2 x pixel, n) steps down and across, of (pixel, n) square maps.

    They are 0 along the rim, which cropping and rectifying a photograph spoil.
    """
    square = maps.reshape(*[round(len(maps) ** 0.5)] * 2, -1)
    steps = [np.diff(square, axis=axis, append=square.take([-1], axis)) for axis in (0, 1)]
    rim = len(square) // 20
    inside = np.pad(np.ones((len(square) - 2 * rim,) * 2, np.float32), rim)[..., None]
    return np.reshape(steps * inside, (2 * len(maps), -1))


def _glows(side: int = SIDE) -> np.ndarray:
    """(pixel, term): light on the wall that does not come from the screen."""
    y, x = np.indices((side, side)).reshape(2, -1) * 2 / (side - 1) - 1
    return polynomial_terms(x, y, _GLOW_DEGREE)


def _soft_shadows(rig: ScreenRig, samples: int = _SAMPLES) -> np.ndarray:
    """The share of each cell that each pixel sees. Points alone draw stripes in the slopes."""
    share = rig.occluder_distance / rig.screen_distance
    cell = np.ptp([rig.screen_x, rig.screen_y], axis=1) / EMITTERS * share
    pixel = np.ptp([rig.view_x, rig.view_y], axis=1) / SIDE * (1 - share)
    evenly = (np.arange(samples)[:, None] * _GENERATOR + 0.5) % samples / samples - 0.5
    return in_light(rig, evenly[:, :2] * cell + evenly[:, 2:] * pixel)


def _with_fitted_occluder(values: np.ndarray, light: np.ndarray, rig: ScreenRig) -> ScreenRig:
    """The place whose shadow leaves the least of the photograph, whatever smooth screen shows."""
    glows, penalty = (
        linalg.orth(_slopes(_glows(SIDE // 2))).astype(np.float32),
        slope_penalty(EMITTERS),
    )

    def seen(maps: np.ndarray) -> np.ndarray:
        square = maps.reshape(SIDE, SIDE, -1)
        binned = np.sum([square[i::2, j::2] for i, j in np.ndindex(2, 2)], 0)
        slopes = _slopes(binned.reshape(-1, maps.shape[-1]))
        return slopes - glows @ (glows.T @ slopes)

    values = seen(values)

    @functools.cache
    def cost(*steps: float) -> float:
        moved = _moved(rig, _STEPS * steps)
        matrix = seen(light * _soft_shadows(moved, _SEARCH_SAMPLES))
        gram, amounts = (matrix.T @ matrix).astype(float), matrix.T @ values
        gram += (1e-2 * np.trace(gram) / len(gram) + 1e-30) * penalty
        explained = (amounts * linalg.cho_solve(linalg.cho_factor(gram), amounts)).sum()
        # Some moves only slide the picture, and of those the stated place is the best guess.
        prior = np.log1p(np.square(_STEPS * steps / _TAPE).sum()) / _FREEDOM
        return float(np.log(max(np.square(values).sum() - explained, 1e-30)) + prior)

    best = np.zeros(len(_STEPS))
    for step in (length * axis for length in _ROUNDS for axis in np.eye(len(_STEPS))[::-1]):
        for _ in range(_MOST_STEPS):
            costs = np.array([cost(*(best + k * step).round(6)) for k in (-1, 0, 1)])
            best = best + (costs.argmin() - 1) * step
            if costs.argmin() == 1:
                break
    return _moved(rig, best * _STEPS)


def _moved(rig: ScreenRig, shifts: np.ndarray) -> ScreenRig:
    """With the occluder's `_PLACE` changed by shares of its size.

    It goes to and from the wall along the rays from the screen's middle, so that its shadow stays.
    """
    x, y, farther, larger = shifts * rig.occluder_size
    distance = np.clip(rig.occluder_distance + farther, rig.occluder_distance / 2, None)
    scale = max(
        (rig.screen_distance - distance) / (rig.screen_distance - rig.occluder_distance or 1), 0.5
    )
    middle = np.mean([rig.screen_x, rig.screen_y], 1)
    x, y = middle + scale * ([rig.occluder_x + x, rig.occluder_y + y] - middle - larger / 2)
    place = x, y, distance, scale * (rig.occluder_size + larger)
    return dataclasses.replace(rig, **dict(zip(_PLACE, place, strict=True)))


def _solved(
    problem: Sequence[np.ndarray], used: np.ndarray, strengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(strength, RGB, cell) screens from the `used` rows, and what they leave in every row.

    ADMM, with the slopes and the cells split off. Its linear step is diagonal in the rig's modes.
    """
    matrix, values, glows = problem
    fit_glow = np.linalg.pinv(glows[used])
    matrix, values = (each - glows @ (fit_glow @ each[used]) for each in (matrix, values))
    modes = ScreenModes.of(matrix[used])
    rho = 4 * strengths[:, None, None] * used.mean()  # so each slope shrinks by a quarter
    # Beyond the screen it is black, so its rim is an edge too.
    rim = (
        np.pad(np.zeros((EMITTERS - 2,) * 2), 1, constant_values=3**-0.5).ravel() @ modes.on_screen
    )
    basis, amounts, pull = (
        each.astype(np.float32)
        for each in (
            modes.on_screen,
            (values[used].T @ modes.on_wall - rho / 4 * rim) / (modes.gains + rho),
            rho / (modes.gains + rho),
        )
    )
    shape, flat = (len(strengths), 3, EMITTERS, EMITTERS), (-1, EMITTERS**2)
    parts, duals, zero = *np.zeros((2, 3, *shape), np.float32), np.float32(0)
    for _ in range(_ITERATIONS):
        down, across, level = parts - duals
        wanted = LEVEL * level - np.diff(down, axis=2, prepend=zero) - np.diff(across, prepend=zero)
        mixed = amounts + pull * (wanted.reshape(flat) @ basis).reshape(amounts.shape)
        cells = (mixed.reshape(flat) @ basis.T).reshape(shape)
        slopes = [np.diff(cells, axis=k, append=cells.take([-1], k)) for k in (2, 3)]
        moved = 1.6 * np.stack([*slopes, LEVEL * cells]) - 0.6 * parts + duals
        # The three colours share their edges.
        length = np.sqrt(np.square(moved[:2]).sum((0, 2), keepdims=True)) + 1e-12
        parts = np.concatenate([moved[:2] * (1 - 0.25 / length).clip(0), moved[2:].clip(0)])
        duals = moved - parts
    screens = cells.clip(0).reshape(amounts.shape)
    return screens, values.T - screens @ matrix.T
