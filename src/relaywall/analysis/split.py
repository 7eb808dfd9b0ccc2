"""The one split of a capture's light, into parts that see one scene through independent noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relaywall.analysis.view import fine_lattice
from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.preprocess.deconvolution import deconvolved


@dataclass(frozen=True, eq=False)
class RawCounts:
    """The `values` behind a cleaned capture's bins, before anything was subtracted from them."""

    values: Capture
    photons: bool

    @property
    def counts(self) -> Capture | None:
        return self.values if self.photons else None

    def changed(self, change: Callable[[Capture], Capture]) -> "RawCounts":
        return RawCounts(change(self.values), self.photons)


@dataclass(frozen=True, eq=False)
class Split:
    """A cleaned `capture`, and the `noise` by which a `share` of its light differs from it.

    The share, scaled to the whole exposure, is capture + noise. If it is a share of the scan
    points, `points` says which; else it is a share of the photons.
    """

    capture: Capture
    noise: Capture
    share: float
    points: np.ndarray | None

    @classmethod
    def of(cls, capture: Capture, counts: Capture | None, share: float = 0.5) -> "Split":
        """`counts` are the photons in each bin before any cleaning, if the values are photons.

        The gaps in a sparse scan are noise too, which only a split of its points reveals.
        """
        if counts is None or not fine_lattice(capture.scan):
            points = share_of_points(capture.scan, share)
            gains = (points / share - 1).astype(np.float32)[:, None]
            return cls(capture, capture.with_rows(capture.rows * gains), share, points)
        rng, noise = np.random.default_rng(0), np.zeros(counts.rows.size, np.float32)
        photons = counts.rows.ravel()[lit := np.flatnonzero(counts.rows.ravel() > 0)]
        # Counts that were shifted by part of a bin are whole only on average.
        photons = np.floor(photons + np.float32(0.999) * rng.random(len(lit), np.float32))
        noise[lit] = _thinned(photons, share, rng) / share - photons
        # The light went through the response's filter, and so did its noise.
        filtered = deconvolved(counts.with_rows(noise))
        return cls(capture, capture.with_rows(filtered.rows), share, None)

    @property
    def part(self) -> np.ndarray:
        """(n, time) rows of the share, scaled to the whole exposure."""
        return self.capture.rows + self.noise.rows

    @property
    def rest(self) -> np.ndarray:
        """Those of the other light, likewise."""
        return self.capture.rows - self.noise.rows * np.float32(self.share / (1 - self.share))

    def changed(self, change: Callable[[Capture], Capture]) -> "Split":
        """After a linear change, such as merging bins or points."""
        capture = change(self.capture)
        points = self.points if capture.scan is self.capture.scan else None
        return Split(capture, change(self.noise), self.share, points)


def _thinned(photons: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A binomial draw. Half of a few photons is a count of random bits, which is far quicker."""
    if share != 0.5:
        return rng.binomial(photons.astype(np.int64), share)
    bits = np.minimum(photons, 16).astype(np.uint32)
    masks = ((np.uint32(1) << bits) - 1).astype(np.uint16)
    kept = np.bitwise_count(masks & rng.integers(2**16, size=len(bits), dtype="u2")).astype("f4")
    many = np.flatnonzero(photons > 16)
    kept[many] = rng.binomial(photons[many].astype(np.int64), share)
    return kept


def share_of_points(scan: Scan, share: float) -> np.ndarray:
    """Whether each pair of points is in a share that covers the wall as evenly as the rest does."""
    chosen, period = np.zeros(len(scan.separation), bool), round(1 / share)
    if scan.lattice:  # a chequerboard for a half, and a knight's moves for a fifth
        rows, columns = np.indices(scan.lattice.order.shape)
        chosen[scan.lattice.order] = (rows + period // 2 * columns) % period == 0
        return chosen
    from scipy.spatial import KDTree

    # A k-d tree's order keeps neighbours together.
    order, places = KDTree(np.hstack(scan.pairs), leafsize=2).indices, np.arange(len(chosen))
    picks = np.random.default_rng(0).integers(period, size=len(chosen) // period + 1)
    chosen[order] = places % period == picks[places // period]
    return chosen
