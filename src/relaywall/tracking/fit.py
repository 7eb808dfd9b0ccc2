"""Fitting all targets to one frame together, so that two do not settle on the same light."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from relaywall.tracking.zones import FITTED, Zones

BRIGHTNESS = FITTED
_STEPS, _SETTLED = 6, 0.3
_FLOOR = 0.25  # of the mean light: no bin is taken as surer than one with so much


@dataclass(frozen=True, eq=False)
class Frame:
    """(zone, bin) `light`, the `clutter` in it, and which bins were `open`."""

    zones: Zones
    light: np.ndarray
    clutter: np.ndarray
    open: np.ndarray

    def levelled(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(..., zone, bin) values less their mean in each zone, since daylight may change."""
        totals = np.einsum("...nt,nt->...n", values, weights) / (weights.sum(1) + 1e-300)
        return values - totals[..., None]

    def noise(self, echoes: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """What clutter and echoes leave, and 1 / its variance, which grows with the light.

        The factor comes from what is left, so the values need not be photons.
        """
        rest = self.levelled(self.light - self.clutter - echoes, self.open)
        count, expected = max(self.open.sum(), 1), self.light - rest
        floor = _FLOOR * np.abs(self.light * self.open).sum() / count + 1e-30
        weights = self.open / np.maximum(expected, floor)
        rest = self.levelled(rest, weights)
        factor = (weights * rest**2).sum() / max(count - len(rest), 1)
        return rest, weights / (factor + 1e-6 * floor)


@dataclass(frozen=True, eq=False)
class Fit:
    """(target, 7) `values`, with the brightness last, and the (target, zone, bin) `echoes`.

    The frame's log-likelihood has the `gradient` and the `information` there, over all values.
    `rest` and `weights` are `Frame.noise`. `scatter` is by how much the zones' votes on each
    target's place differ, over what noise explains.
    """

    values: np.ndarray
    echoes: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    priors: np.ndarray
    pulls: np.ndarray
    rest: np.ndarray
    weights: np.ndarray
    scatter: np.ndarray

    def about(self, target: int, kept: slice) -> tuple[np.ndarray, np.ndarray]:
        """The information and the gradient for some of a target's values, whatever the rest are."""
        chosen = np.zeros(self.values.shape, bool)
        chosen[target, kept] = True
        own, others = chosen.ravel(), ~chosen.ravel()
        across = self.information[own][:, others]
        through = np.linalg.solve((self.information + self.priors)[others][:, others], across.T).T
        information = self.information[own][:, own] - through @ across.T
        return information, self.gradient[own] - through @ (self.gradient + self.pulls)[others]

    def significance(self, target: int) -> float:
        """Its brightness in this frame alone, in deviations of the noise."""
        information, gradient = self.about(target, slice(BRIGHTNESS, None))
        sureness = max(float(information[0, 0]), 1e-300) ** 0.5
        return float(self.values[target, BRIGHTNESS] * sureness + gradient[0] / sureness)


def fit(frame: Frame, means: np.ndarray, covariances: list[np.ndarray]) -> Fit:
    """Gauss-Newton steps, from what is expected of each target: (target, 7) values and doubts."""
    values, priors = means.copy(), block_diag(*map(np.linalg.inv, covariances))
    for step in range(_STEPS):
        shapes, slopes = frame.zones.echoes(values[:, :FITTED])
        brightness = values[:, BRIGHTNESS, None, None]
        rest, weights = frame.noise((echoes := shapes * brightness).sum(0))
        slopes = np.concatenate([slopes * brightness[:, None], shapes[:, None]], 1)
        slopes = frame.levelled(slopes, weights)
        weighted = (slopes * weights).reshape(values.size, -1)
        information, gradient = (
            weighted @ slopes.reshape(values.size, -1).T,
            weighted @ rest.ravel(),
        )
        pulls = priors @ (means - values).ravel()
        change = np.linalg.solve(information + priors, gradient + pulls)
        if step == _STEPS - 1 or change @ (gradient + pulls) < _SETTLED:
            break
        values += _within_reach(change.reshape(values.shape), values)
    along = weighted.reshape(slopes.shape)[:, :3]
    votes = np.einsum("kcnt,nt->kcn", along, rest)
    expected = np.einsum("kcnt,kcnt->k", along, slopes[:, :3]) + 1e-300
    scatter = ((votes - votes.mean(-1, keepdims=True)) ** 2).sum((1, 2)) / expected
    return Fit(values, echoes, gradient, information, priors, pulls, rest, weights, scatter)


def _within_reach(change: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A parabola holds only while pulses move by about their width."""
    limits = np.c_[np.exp(values[:, 3:5].mean(1)), np.full((len(values), 2), 0.4)]
    sizes = np.c_[np.linalg.norm(change[:, :3], axis=1), np.abs(change[:, 3:5])]
    return change / np.maximum((sizes / limits).max(1, keepdims=True), 1)
