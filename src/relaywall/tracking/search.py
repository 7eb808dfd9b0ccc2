"""Looking for a target anywhere before the wall, by a matched filter."""

import numpy as np
from scipy.sparse import csr_array

from relaywall.tracking.zones import Zones

FALLOFF = 4.0  # a matt point's, and a flat retroreflector's that faces the wall
_WIDTHS = 2.3 ** np.arange(3)  # of the narrowest pulse
_DIRECTIONS, _MOST_RANGES, _SAMPLES_A_WIDTH = 14, 96, 2


class Search:
    """Places at even ranges and direction cosines, since few points tell range far better."""

    def __init__(self, zones: Zones, size: float) -> None:
        farthest = zones.paths[-1]
        narrowest = max(0.85 * zones.bin_length, size / _DIRECTIONS, farthest / _MOST_RANGES)
        self.widths = narrowest * _WIDTHS
        cosines = np.stack(np.meshgrid(*[np.linspace(-1, 1, _DIRECTIONS + 2)[1:-1]] * 2), -1)
        cosines = cosines[(cosines**2).sum(-1) < 0.93]
        directions = np.c_[cosines, np.sqrt(1 - (cosines**2).sum(1))]
        ranges = np.arange(size / 4, max(farthest / 2, size / 2), 0.7 * narrowest)
        self._offsets = (ranges[:, None, None] * directions).reshape(-1, 3).astype("f4")
        self._step = narrowest / _SAMPLES_A_WIDTH
        samples = np.arange(0, farthest + 2 * self._step, self._step)
        late = (zones.paths[:, None, None] - samples[:, None]) / self.widths
        self._pulses = np.exp(-0.5 * np.minimum(late**2, 60)).reshape(len(late), -1)
        self._pulses[:, -len(_WIDTHS) :] = 0  # for paths past the record
        self._squares = self._pulses**2
        self.aim(zones)

    def aim(self, zones: Zones) -> None:
        """At the space before these wall points."""
        self._centre = np.mean([zones.laser, zones.sensor], (0, 1))
        ends = (
            (zones.laser,)
            if np.array_equal(zones.laser, zones.sensor)
            else (zones.laser, zones.sensor)
        )
        legs, ranges = [], np.einsum("vc,vc->v", self._offsets, self._offsets)[:, None]
        for points in ((each - self._centre).astype("f4") for each in ends):
            squares = self._offsets @ (-2 * points.T) + (points**2).sum(1) + ranges
            legs.append(np.sqrt(np.abs(squares)) + np.float32(self._step / 8))
        count, samples = len(zones.laser), self._pulses.shape[1] // len(_WIDTHS)
        at = ((legs[0] + legs[-1]) * np.float32(1 / self._step) + np.float32(0.25)).astype(np.int32)
        columns = np.minimum(at, samples - 1) + samples * np.arange(count, dtype=np.int32)
        heights = np.square(ranges / (legs[0] * legs[-1]))  # by FALLOFF
        layout = columns.ravel(), np.arange(0, columns.size + 1, count, dtype=np.int32)
        shape = len(columns), count * samples
        self._heights, self._powers = (
            csr_array((k.ravel(), *layout), shape) for k in (heights, heights**2)
        )

    def best(self, light: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The place, the pulse's width and the deviations of the likeliest target.

        `light` is (zone, bin), without its weighted mean in each zone. `weights` are 1 / variance.
        """
        shared = (weights @ self._pulses) ** 2 / (weights.sum(1, keepdims=True) + 1e-300)
        tables = (light * weights) @ self._pulses, (weights @ self._squares - shared).clip(0)
        scale = tables[1].max() ** 0.5 or 1
        matches = self._heights @ (tables[0] / scale).astype("f4").reshape(-1, len(_WIDTHS))
        powers = self._powers @ (tables[1] / scale**2).astype("f4").reshape(-1, len(_WIDTHS))
        # A place whose light would mostly miss the open bins could fit any spike at their ends.
        deviations = matches / np.sqrt(powers + np.float32(0.3))
        place, width = divmod(int(deviations.argmax()), len(_WIDTHS))
        return self._centre + self._offsets[place], self.widths[width], float(deviations.max())
