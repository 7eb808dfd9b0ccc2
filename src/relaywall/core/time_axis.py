"""When each bin of a histogram was open."""

import math
from dataclasses import dataclass

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.units import LIGHT_SPEED

BIN_WIDTHS = (1e-13, 1e-8)
LATEST_START = 1e-3


@dataclass(frozen=True)
class TimeAxis:
    """Bin k covers [k, k + 1) bin widths after `start`, in seconds.

    Time zero is the wall, unless `includes_legs`: then times also cover the way from the
    laser to the wall and from the wall to the sensor.
    """

    bin_width: float
    bins: int
    start: float = 0.0
    includes_legs: bool = False

    def __post_init__(self) -> None:
        if not BIN_WIDTHS[0] <= self.bin_width <= BIN_WIDTHS[1]:
            raise InputError(
                f"A bin width of {self.bin_width:g} s is implausible: it must lie between 0.1 ps "
                "and 10 ns. Check the unit (32ps as a flag, 32e-12 in Python)."
            )
        if not (math.isfinite(self.start) and abs(self.start) <= LATEST_START):
            raise InputError(
                f"A start time of {self.start:g} s is implausible: it must lie within 1 ms of "
                "time zero. Check the unit (2ns as a flag, 2e-9 in Python)."
            )
        if self.bins < 2:
            raise InputError(
                f"Histograms need at least 2 time bins, not {self.bins}. Time is the last axis."
            )

    @classmethod
    def from_paths(
        cls, bin_length: float, bins: int, start_length: float = 0.0, includes_legs: bool = False
    ) -> "TimeAxis":
        """An axis given in metres of optical path."""
        return cls(bin_length / LIGHT_SPEED, bins, start_length / LIGHT_SPEED, includes_legs)

    @property
    def bin_length(self) -> float:
        """Metres of optical path in a bin."""
        return self.bin_width * LIGHT_SPEED

    @property
    def start_length(self) -> float:
        """Metres of optical path at the start of the first bin."""
        return self.start * LIGHT_SPEED

    @property
    def paths(self) -> np.ndarray:
        """Metres of optical path at the centre of each bin."""
        return self.start_length + (np.arange(self.bins) + 0.5) * self.bin_length
