"""A list of photons, as a time tagger records it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from relaywall.core.errors import InputError

BYTES_A_PHOTON = 80  # at the peak of reading
MARKER_LINES = 4


@dataclass(frozen=True, eq=False)
class Photons:
    """Each photon's time bin after its laser pulse, its detector, and its tick on the scan's clock.

    The three are (n,) whole numbers. A `tick` is so many seconds, and `markers` holds the ticks of
    each of the scanner's signals, by its number.
    """

    bins: np.ndarray
    detectors: np.ndarray
    ticks: np.ndarray
    tick: float
    markers: Mapping[int, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("bins", "detectors", "ticks"):
            values = np.asarray(getattr(self, name))
            if values.shape != (np.size(self.bins),) or (
                values.size and values.dtype.kind not in "iu"
            ):
                raise InputError(
                    "Photons takes three lists of whole numbers, of one length: bins, detectors "
                    f"and ticks. Its {name} are {values.dtype}, of shape {values.shape}."
                )
            object.__setattr__(self, name, values.astype(np.int64, copy=False))
        markers = {name: np.asarray(each, np.int64).ravel() for name, each in self.markers.items()}
        object.__setattr__(self, "markers", markers)

    @property
    def last_tick(self) -> int:
        """That of its last event, or -1."""
        return max(int(each.max(initial=-1)) for each in (self.ticks, *self.markers.values()))

    def between(self, start: float, stop: float, zero: int = 0) -> "Photons":
        """A copy of the events from one tick up to another, with ticks counted from `zero`."""
        kept = (self.ticks >= start) & (self.ticks < stop)
        markers = {
            k: each[(each >= start) & (each < stop)] - zero for k, each in self.markers.items()
        }
        return Photons(
            self.bins[kept], self.detectors[kept], self.ticks[kept] - zero, self.tick, markers
        )

    @classmethod
    def joined(cls, parts: Sequence["Photons"]) -> "Photons":
        bins, detectors, ticks = (
            np.concatenate([getattr(each, name) for each in parts])
            for name in ("bins", "detectors", "ticks")
        )
        names = {name for each in parts for name in each.markers}
        markers = {
            k: np.concatenate([each.markers[k] for each in parts if k in each.markers])
            for k in names
        }
        return cls(bins, detectors, ticks, parts[0].tick, markers)
