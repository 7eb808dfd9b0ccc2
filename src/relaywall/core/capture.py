"""Histograms together with the geometry that gives them meaning."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from relaywall.core.arrays import real_array
from relaywall.core.errors import InputError
from relaywall.core.response import Response
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis

MOST_MISSING = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Capture:
    """Time-resolved light: `histograms` is float32, (*scan.shape, time.bins).

    A colour capture has an axis of red, green and blue before those. A histogram that is NaN
    throughout marks a point that was not measured. `illumination`, where known, is the factor by
    which each histogram is brighter for how its point was lit. `pulse_width` (seconds) and
    `spot_radius` (metres) describe the instrument, where known. So does a measured `response`,
    which may be given as one histogram on the capture's bins.
    """

    histograms: np.ndarray
    scan: Scan
    time: TimeAxis
    illumination: np.ndarray | None = None
    pulse_width: float | None = None
    spot_radius: float | None = None
    response: Response | None = None

    def __post_init__(self) -> None:
        histograms = real_array(self.histograms, "Histograms", np.float32)
        object.__setattr__(self, "histograms", histograms)
        expected = *self.scan.shape, self.time.bins
        if histograms.shape not in (expected, (3, *expected)):
            raise InputError(
                f"The histograms have shape {histograms.shape}, but the scan and the time axis "
                f"call for {expected}. Give one histogram a pair of points, with time last."
            )
        _check_finite(self.rows)
        if self.time.includes_legs:
            self.scan.legs()
        if self.pulse_width is not None and not 0 <= self.pulse_width <= 1e-7:
            raise InputError(
                f"A pulse width of {self.pulse_width:g} s is implausible. Check the unit."
            )
        if self.spot_radius is not None and not 0 <= self.spot_radius <= 2:
            raise InputError(
                f"A spot radius of {self.spot_radius:g} m is implausible. Check the unit."
            )
        if self.response is not None and not isinstance(self.response, Response):
            object.__setattr__(self, "response", Response(self.response, self.time.bin_width))
        if self.illumination is not None:
            illumination = real_array(self.illumination, "The illumination", np.float64)
            usable = np.isfinite(illumination).all() and (illumination > 0).all()
            if illumination.shape != self.scan.shape or not usable:
                raise InputError("The illumination must be one positive number a histogram.")
            object.__setattr__(self, "illumination", illumination)

    @classmethod
    def confocal(
        cls,
        histograms: Any,
        *,
        bin_width: float,
        wall_size: float | tuple[float, float],
        start: float = 0.0,
    ) -> "Capture":
        """A confocal lattice from (row, column, time) histograms, as seen from the wall.

        `bin_width` and `start` are seconds. `wall_size` is the metres between the outermost
        points: one length, or (width, height).

        >>> Capture.confocal(np.ones((4, 6, 100)), bin_width=32e-12, wall_size=(1.0, 0.6))
        Capture(4 x 6 lattice, confocal, 1 m wide and 0.6 m high; 100 bins of 32 ps)
        """
        histograms = real_array(histograms, "Histograms", np.float32)
        if histograms.ndim != 3:
            raise InputError(
                f"A confocal lattice needs (row, column, time) histograms, not {histograms.shape}. "
                "For a list of points use Capture.from_points."
            )
        rows, columns, bins = histograms.shape
        time = TimeAxis(bin_width, bins, start)
        return cls(histograms, Scan.confocal(rows, columns, wall_size), time)

    @classmethod
    def from_points(
        cls, histograms: Any, laser: Any, sensor: Any, *, bin_width: float, start: float = 0.0
    ) -> "Capture":
        """Any scan, from (n, time) histograms and (n, 3) wall points in metres, or a single one."""
        histograms = np.atleast_1d(real_array(histograms, "Histograms", np.float32))
        return cls(
            histograms, Scan(laser, sensor), TimeAxis(bin_width, histograms.shape[-1], start)
        )

    @property
    def rows(self) -> np.ndarray:
        """The histograms as (n, time), in the order of `scan.pairs`, channel after channel."""
        return self.histograms.reshape(-1, self.time.bins)

    @property
    def is_colour(self) -> bool:
        return self.histograms.ndim > len(self.scan.shape) + 1

    def grey(self) -> "Capture":
        """The sum of a colour capture's channels, which keeps counts as counts."""
        return replace(self, histograms=self.histograms.sum(0)) if self.is_colour else self

    def measured_rows(self) -> np.ndarray:
        """`rows`, with the points that were not measured dark."""
        return _dark_if_missing(self.rows)

    def sample(self, most: int) -> np.ndarray:
        """The `sampled` rows, with the points that were not measured dark."""
        return _dark_if_missing(self.rows[sampled(len(self.rows), most)])

    def with_rows(self, rows: Any, time: TimeAxis | None = None) -> "Capture":
        """The same scan with other (n, time) histograms, and perhaps another time axis."""
        return replace(
            self, histograms=rows.reshape(*self.histograms.shape[:-1], -1), time=time or self.time
        )

    def summary(self) -> str:
        """The scan and the time axis, in words."""
        bins = f"{self.time.bins} bins of {self.time.bin_width * 1e12:.4g} ps"
        return f"{self.scan.summary()}; {bins}{'; colour' * self.is_colour}"

    def _repr_png_(self) -> bytes:
        from relaywall.view.notebook import png

        return png(self)

    def __repr__(self) -> str:
        return f"Capture({self.summary()})"


@lru_cache(maxsize=16)
def sampled(count: int, most: int) -> np.ndarray:
    """At most so many of `count` indices. A stride would keep to a few columns of a lattice."""
    chosen = np.sort(np.random.default_rng(0).permutation(count)[:most])
    chosen.flags.writeable = False
    return chosen


def require_capture(capture: object, function: str) -> None:
    if not isinstance(capture, Capture):
        raise InputError(
            f"{function} takes a Capture, not {type(capture).__name__}. Make one with "
            "relaywall.load, Capture.confocal or Capture.from_points."
        )


def require_light(capture: Capture) -> None:
    """Even an empty room has dark counts, so zeros are a fault of the file and no measurement."""
    if not (capture.sample(16).any() or capture.measured_rows().any()):
        raise InputError(
            "Every value in the histograms is zero, so nothing was measured. Check that the right "
            "array, channel and bins are read, and that the detector was on."
        )


def _dark_if_missing(rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(rows) if np.isnan(rows[:, 0]).any() else rows


def _check_finite(rows: np.ndarray) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        suspect = np.flatnonzero(~np.isfinite(rows.sum(-1)))
    for index in suspect:
        if not np.isnan(rows[index]).all():
            raise InputError(
                f"Histogram {index} holds NaN or infinite counts ({len(suspect):,} of "
                f"{len(rows):,} do). Replace those values, or set a whole histogram to NaN to "
                "mark its point as missing."
            )
    if len(suspect) > MOST_MISSING * len(rows):
        raise InputError(
            f"{len(suspect):,} of {len(rows):,} histograms are NaN, and at most "
            f"{MOST_MISSING:.0%} can be filled in. Give only the measured ones, "
            "as a list of points."
        )
