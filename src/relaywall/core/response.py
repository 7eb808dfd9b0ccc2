"""A measured instrument response function (IRF)."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.arrays import real_array
from relaywall.core.errors import InputError
from relaywall.core.peaks import parabolic_offset

_MOST_BINS = 2**17


@dataclass(frozen=True, eq=False)
class Response:
    """The `counts` that one sharp echo gives, in bins of `bin_width` seconds. Its peak is no delay.

    Their floor, where most of the bins lie on one, is background.
    """

    counts: np.ndarray
    bin_width: float

    def __post_init__(self) -> None:
        counts = real_array(self.counts, "The response", np.float64).squeeze()
        if counts.ndim != 1 or not 3 <= len(counts) <= _MOST_BINS or not np.isfinite(counts).all():
            raise InputError(
                f"A measured response must be one histogram of 3 to {_MOST_BINS:,} finite counts, "
                f"not an array of shape {counts.shape}."
            )
        if counts.max() <= max(2 * counts.min(), 0):
            raise InputError("The measured response has no peak. Check that it is the right array.")
        object.__setattr__(self, "counts", counts)

    @property
    def pulse(self) -> np.ndarray:
        """The counts without background, with a peak of 1."""
        low, middle = np.quantile(self.counts, (0.16, 0.5))
        on_floor = np.abs(self.counts - middle) <= 3 * (middle - low)
        floor = middle if on_floor.mean() > 0.7 and middle < self.counts.max() / 10 else 0
        return (self.counts - floor) / (self.counts.max() - floor)

    @property
    def peak(self) -> float:
        """Its place, in bins."""
        top = int(self.counts.argmax())
        around = np.pad(self.pulse, 1)[top : top + 3].clip(1e-3)
        return top + float(parabolic_offset(*np.log(around)))

    @property
    def width(self) -> float:
        """The main peak's full width at half maximum, in seconds."""
        padded, top = np.pad(self.pulse, 1), int(self.counts.argmax()) + 1
        sides = [(side, int(np.argmax(side < 0.5))) for side in (padded[top::-1], padded[top:])]
        bins = sum(np.interp(0.5, side[[k, k - 1]], [k, k - 1]) for side, k in sides)
        return float(bins * self.bin_width)
