"""A frame as the few histograms that a tracker works on, and a point target's light in them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.preprocess.resample import rebin
from relaywall.preprocess.wall import as_seen_from_wall
from relaywall.tracking.clutter import Gains

_MOST_ZONES, _MOST_BINS = 64, 192
# What is fitted of a target in one frame. Widths are the logarithms of metres of path.
PLACE, WIDTHS, FALLOFF, FITTED = slice(0, 3), slice(3, 5), 5, 6


@dataclass(frozen=True, eq=False)
class Zones:
    """(zone, 3) wall points of the laser and the sensor, their `gains`, and the bins' `paths`."""

    laser: np.ndarray
    sensor: np.ndarray
    paths: np.ndarray
    gains: np.ndarray

    @property
    def bin_length(self) -> float:
        return float(self.paths[1] - self.paths[0])

    def echoes(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(target, zone, bin) light of (target, `FITTED`) values, and its slopes along each.

        A pulse is Gaussian, with one width before its peak and one after. Its height falls as
        distance^-falloff, and is 1 on average. Heights are left out of the slopes along the place,
        since zones differ in sensitivity by more than a place would change them.
        """
        ways = [targets[:, None, PLACE] - ends for ends in (self.laser, self.sensor)]
        out, back = (np.sqrt(np.einsum("knc,knc->kn", way, way)) for way in ways)
        distance = np.log(out * back) / 2
        distance -= distance.mean(1, keepdims=True)
        heights = self.gains * np.exp(-targets[:, FALLOFF, None] * distance)
        late = self.paths - (out + back)[..., None]
        is_after, widths = late > 0, np.exp(targets[:, WIDTHS, None, None])
        width = np.where(is_after, widths[:, 1], widths[:, 0])
        late /= width
        light = heights[..., None] * np.exp(-0.5 * np.minimum(late * late, 60))
        towards = (ways[0] / out[..., None] + ways[1] / back[..., None]).transpose(0, 2, 1)
        slopes = np.empty((len(targets), FITTED, *light.shape[1:]))
        slopes[:, PLACE] = (light * late / width)[:, None] * towards[..., None]
        slopes[:, 4] = (wider := light * late * late) * is_after
        slopes[:, 3], slopes[:, FALLOFF] = wider - slopes[:, 4], -light * distance[..., None]
        return light, slopes


class Zoning:
    """Sums neighbouring pairs and bins of a scan's frames, where there are many."""

    def __init__(self, scan: Scan) -> None:
        places = np.hstack(scan.pairs)
        groups = [np.arange(len(places))]
        while len(places) > _MOST_ZONES > len(groups):
            groups = [half for each in groups for half in _halves(each, places)]
        self.count, starts = len(places), np.cumsum([0, *map(len, groups)])
        self._sums, self.gains = None, Gains(len(groups) if len(groups) > 1 else self.count)
        if len(groups) > 1:
            self._sums = csr_array((np.ones(len(places), "f4"), np.concatenate(groups), starts))
            self._sizes = np.diff(starts)[:, None]

    def __call__(self, frame: Capture) -> tuple[Zones, np.ndarray]:
        """Its zones, and their (zone, bin) light from time zero at the wall."""
        frame = as_seen_from_wall(frame.grey())
        frame = rebin(frame, math.ceil(frame.time.bins / _MOST_BINS))
        parts = [*frame.scan.pairs, frame.rows]
        if self._sums is not None:
            parts = [self._sums @ each / self._sizes for each in parts]
        return Zones(parts[0], parts[1], frame.time.paths, self.gains.values), parts[2].astype(
            float
        )


def _halves(members: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    own = places[members]
    return np.array_split(members[own[:, own.var(0).argmax()].argsort(kind="stable")], 2)
