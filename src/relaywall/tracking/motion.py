"""One target's state, under several models of how freely it moves (Blom and Bar-Shalom, 1988).

Lengths are sizes of the scan and times are frames, so nothing need be known of the frame rate.
"""

import numpy as np

from relaywall.tracking.search import FALLOFF
from relaywall.tracking.zones import FITTED

# After the values that a frame tells come the velocity and the acceleration.
VELOCITY, _ACCELERATION = slice(FITTED, FITTED + 3), slice(FITTED + 3, FITTED + 6)
_JERKS = np.array([2e-5, 1.5e-4, 6e-4, 2.5e-3])
_SWITCH = 0.005  # the chance of changing to each other model, in a frame
_PERSISTENCE = 0.995, 0.96  # of velocity and of acceleration
_DRIFTS = 0.004, 0.004, 0.02  # of the pulse's widths and of the falloff
_AT_BIRTH = 0.25, 0.5, 1.5, 0.05, 0.002  # place, widths, falloff, velocity, acceleration


class Motion:
    """`means` and `covariances` for each model, and their `chances`."""

    def __init__(self, place: np.ndarray, width: float, size: float) -> None:
        mean = np.r_[place, np.log([width, width]), FALLOFF, np.zeros(6)]
        units = np.repeat([size, 1, size], [3, 3, 6])
        doubts = np.repeat(_AT_BIRTH, [3, 2, 1, 3, 3]) * units
        self.means = np.tile(mean, (len(_JERKS), 1))
        self.covariances = np.tile(np.diag(doubts**2), (len(_JERKS), 1, 1))
        self.chances = np.full(len(_JERKS), 1 / len(_JERKS))
        self._step = np.diag(np.r_[np.ones(FITTED), np.repeat(_PERSISTENCE, 3)])
        self._step[:3, VELOCITY] = self._step[VELOCITY, _ACCELERATION] = np.eye(3)
        kicks = (np.r_[np.full(3, jerk), _DRIFTS, np.full(6, jerk)] * units for jerk in _JERKS)
        self._noise = np.stack([np.diag(each**2) for each in kicks])

    def estimate(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the covariance over all models."""
        means, covariances = self._mixed(self.chances[None])
        return means[0], covariances[0]

    def predict(self) -> None:
        flows = (_SWITCH + np.eye(len(_JERKS)) * (1 - len(_JERKS) * _SWITCH)) * self.chances
        self.chances = flows.sum(1)
        means, covariances = self._mixed(flows / self.chances[:, None])
        self.means = means @ self._step.T
        self.covariances = self._step @ covariances @ self._step.T + self._noise

    def update(self, around: np.ndarray, information: np.ndarray, gradient: np.ndarray) -> None:
        """By a frame's log-likelihood, as a parabola `around` some values."""
        offsets, known = self.means[:, :FITTED] - around, self.covariances[:, :, :FITTED]
        pulls = gradient - offsets @ information
        growth = np.eye(FITTED) + information @ known[:, :FITTED]
        gains = known @ np.linalg.inv(growth)
        steps = np.einsum("msf,mf->ms", gains, pulls)
        fits = ((gradient + pulls) * offsets + pulls * steps[:, :FITTED]).sum(1) / 2
        fits -= np.linalg.slogdet(growth)[1] / 2
        self.means = self.means + steps
        covariances = self.covariances - gains @ information @ known.mT
        self.covariances = (covariances + covariances.mT) / 2
        self.chances = self.chances * np.exp(fits - fits.max())
        self.chances /= self.chances.sum()

    def _mixed(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = shares @ self.means
        apart = self.means - means[:, None]
        spread = (apart * shares[..., None]).mT @ apart
        return means, (shares @ self.covariances.reshape(len(_JERKS), -1)).reshape(
            spread.shape
        ) + spread
