"""Finding scan points whose histograms cannot be right, and filling them from their neighbours."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import Capture

_NEIGHBOURS = 8
_HOT = 5
_IMPOSSIBLY_LOW = 8
_EXPECTED_PHOTONS = 15


@dataclass(frozen=True, eq=False)
class Faults:
    """Flat indices of scan points.

    `missing` are NaN. `dead` are all zero among lit neighbours. `hot` have several times their
    neighbours' light. `negative` dip far below zero, which noise around a subtracted background
    does not.
    """

    missing: np.ndarray
    dead: np.ndarray
    hot: np.ndarray
    negative: np.ndarray

    def summary(self) -> str:
        """Such as "100 dead, 2 hot"; empty if there are none."""
        return ", ".join(f"{len(each):,} {name}" for name, each in vars(self).items() if len(each))


def holds_counts(capture: Capture) -> bool:
    """Whether the values are whole numbers of photons, judged on a spread of histograms."""
    sample = np.nan_to_num(capture.rows[:: max(1, len(capture.rows) // 256)])
    return bool((sample == np.rint(sample)).all())


def find_faults(capture: Capture) -> Faults:
    """Compare each histogram with those of the nearest pairs of wall points."""
    rows = capture.rows
    lowest, highest = rows.min(-1), rows.max(-1)
    missing, dark = np.isnan(lowest), (lowest == 0) & (highest == 0)
    lit = ~missing & ~dark
    nothing = np.empty(0, int)
    if lit.sum() <= _NEIGHBOURS:
        return Faults(np.flatnonzero(missing), nothing, nothing, nothing)
    negative = lit & (lowest < _IMPOSSIBLY_LOW * min(np.quantile(lowest[lit], 0.2), 0))
    negative &= lowest < -0.01 * np.median(highest[lit])
    totals = rows.sum(-1) if lowest[lit].min() >= 0 else np.maximum(rows, 0).sum(-1)
    if capture.illumination is not None:
        totals = totals * capture.illumination.mean() / capture.illumination.ravel()
    _, near = _nearest(capture, np.arange(len(rows)), lit)
    around = np.sort(totals[near], -1)
    usual, high = around[:, _NEIGHBOURS // 2], around[:, -3]
    # Few photons, or a scene that only some points can see, leave histograms empty by rights.
    counts = holds_counts(capture)
    dead = dark & (usual > max(0.05 * np.median(totals[lit]), _EXPECTED_PHOTONS * counts))
    dead &= dark.mean() < 0.3
    hot = lit & (totals > _HOT * high + _EXPECTED_PHOTONS * counts)
    hot &= totals > _HOT / 2 * np.median(totals[lit])
    return Faults(*map(np.flatnonzero, (missing, dead, hot, negative)))


def repair(capture: Capture, faults: Faults) -> Capture:
    """Give each faulty point the mean histogram of its sound neighbours.

    A hole would show as a ring in the volume. Far from any sound point there is only the
    background to go by, so there the histogram is the flat level of the neighbours.
    """
    faulty = np.unique(np.concatenate(list(vars(faults).values())))
    if not len(faulty):
        return capture
    rows = capture.rows.copy()
    sound = np.ones(len(rows), bool)
    sound[faulty] = False
    distances, near = _nearest(capture, faulty, sound)
    for index, distance, neighbours in zip(faulty, distances, near, strict=True):
        close = distance <= 1.1 * distance[0]
        filled = rows[neighbours[close]].mean(0)
        adjacent = distance[0] <= 3 * capture.scan.spacing
        rows[index] = filled if adjacent else np.minimum(filled, np.median(filled))
    return capture.with_rows(rows)


def _nearest(capture: Capture, wanted: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and indices of, the pairs nearest to each wanted pair, itself included."""
    from scipy.spatial import KDTree

    places, candidates = np.hstack(capture.scan.pairs), np.flatnonzero(among)
    ranks = range(1, min(_NEIGHBOURS + 1, len(candidates)) + 1)
    distances, found = KDTree(places[candidates]).query(places[wanted], ranks)
    return distances, candidates[found]
