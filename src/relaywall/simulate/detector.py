"""What a photon counter makes of noise-free light."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from relaywall.core.capture import Capture

_WIDTH_IN_DEVIATIONS = 2.3548
_TAIL = 0.1  # metres of path in which the wall's return falls by e


@dataclass(frozen=True, kw_only=True)
class Detector:
    """Mean photons a scan point: from the scene, from `ambient` light and from the `wall` itself.

    `jitter` is the full width at half maximum of the timing error, in seconds.
    """

    photons: float
    ambient: float = 0.0
    wall: float = 0.0
    jitter: float = 70e-12

    def record(self, capture: Capture, seed: int) -> Capture:
        """Poisson counts of a capture that is timed from the wall."""
        time, rows = capture.time, capture.rows
        tail = np.exp(-np.abs(time.paths) / _TAIL) * (time.paths >= 0) * time.bin_length / _TAIL
        light = rows * (self.photons / (rows.sum(-1).mean() or 1)) + self.wall * tail
        if self.jitter:
            light = gaussian_filter1d(light, self.jitter / _WIDTH_IN_DEVIATIONS / time.bin_width)
        return capture.with_rows(
            np.random.default_rng(seed).poisson(light + self.ambient / time.bins)
        )
