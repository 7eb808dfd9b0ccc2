"""A screen's picture from one photograph of a rig that is known only roughly.

The occluder's place and a smooth background are fitted to the photograph. The screen is then the
non-negative one of least total variation, as in Saunders, Murray-Bruce and Goyal (Nature, 2019).
Stray light and the model's own errors are smooth, so the fit is to the photograph's slopes.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander2d
from scipy import linalg, optimize

from relaywall.colour.linear import shown
from relaywall.networks.screen_modes import LEVEL, ScreenModes, slope_penalty
from relaywall.simulate.screen import EMITTERS, SIDE, ScreenRig, in_light, unshadowed

STRENGTHS = np.logspace(-8, -3, 11)
_GLOW_DEGREE = 3
# How well a place is measured, in sizes of the occluder; and half the number of independent errors
# in a photograph, which are about as wide as the patches below.
_TAPE, _FREEDOM = 0.03, 32
_FOLDS, _PATCH = 3, 8  # whole patches are held out, since single pixels follow their neighbours
_ITERATIONS = 150
_PLACE = ("occluder_x", "occluder_y", "occluder_distance", "occluder_size")
# Shares of a cell, in x and y, over which a shadow's edge is averaged.
_OFFSETS = (np.stack([np.arange(13), 5 * np.arange(13) % 13], 1) - 6) / 13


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
        strength = float(STRENGTHS[errors.argmin()])
    cells = _solved(problem, np.ones(2 * SIDE**2, bool), np.array([strength]))[0]
    left, glows = values - light @ cells[0].T, linalg.orth(_glows())
    unexplained = np.linalg.norm(left - glows @ (glows.T @ left)) / (np.linalg.norm(values) or 1)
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
    orders = np.add.outer(*[np.arange(_GLOW_DEGREE + 1)] * 2).ravel()
    return legvander2d(x, y, [_GLOW_DEGREE] * 2)[:, orders <= _GLOW_DEGREE]


def _soft_shadows(rig: ScreenRig) -> np.ndarray:
    """The share of each cell that a pixel sees. Points alone would draw stripes in the slopes."""
    cell = np.ptp([rig.screen_x, rig.screen_y], axis=1) / EMITTERS
    shifts = np.multiply(_OFFSETS, cell) * rig.occluder_distance / rig.screen_distance
    rigs = (
        dataclasses.replace(rig, occluder_x=rig.occluder_x + x, occluder_y=rig.occluder_y + y)
        for x, y in shifts
    )
    return np.mean([in_light(each) for each in rigs], 0, np.float32)


def _with_fitted_occluder(values: np.ndarray, light: np.ndarray, rig: ScreenRig) -> ScreenRig:
    """The place whose shadow leaves the least of the photograph, for a coarse, smooth screen."""
    kept, cells = (np.indices((SIDE, SIDE)) % 2 == 0).all(0).ravel(), EMITTERS // 2
    light, glows, penalty = (
        light[kept],
        linalg.orth(_slopes(_glows(SIDE // 2))),
        slope_penalty(cells),
    )
    values = (values := _slopes(values[kept])) - glows @ (glows.T @ values)

    def cost(shifts: np.ndarray) -> float:
        fine = (light * in_light(_moved(rig, shifts), 2)).reshape(-1, EMITTERS, EMITTERS)
        coarse = sum(fine[:, i::2, j::2] for i, j in np.ndindex(2, 2))
        matrix = _slopes(np.reshape(coarse, (len(fine), -1))).astype(float)
        matrix -= glows @ (glows.T @ matrix)
        gram, amounts = matrix.T @ matrix, matrix.T @ values
        gram += (1e-2 * np.trace(gram) / len(gram) + 1e-30) * penalty
        explained = (amounts * linalg.solve(gram, amounts, assume_a="pos")).sum()
        # Some moves only slide the picture, and of those the stated place is the best guess.
        left = max(np.square(values).sum() - explained, 1e-30)
        return float(np.log(left) + np.log1p(np.square(shifts / _TAPE).sum()) / _FREEDOM)

    nearest = min(rig.occluder_distance / rig.occluder_size / 2, 0.5)
    bounds = [(-0.5, 0.5), (-0.5, 0.5), (-nearest, 0.5), (-0.2, 0.2)]
    simplex = np.vstack([np.zeros(4), 0.08 * np.eye(4)])
    options = {"initial_simplex": simplex, "xatol": 0.004, "fatol": 0.004, "maxfev": 200}
    found = optimize.minimize(
        cost, simplex[0], method="Nelder-Mead", bounds=bounds, options=options
    )
    return _moved(rig, found.x)


def _moved(rig: ScreenRig, shifts: np.ndarray) -> ScreenRig:
    """With the occluder's `_PLACE` changed by shares of its size."""
    changes = zip(_PLACE, shifts * rig.occluder_size, strict=True)
    return dataclasses.replace(rig, **{key: getattr(rig, key) + each for key, each in changes})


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
