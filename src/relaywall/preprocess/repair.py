"""Finding scan points whose histograms cannot be right, and filling them from their neighbours."""

from dataclasses import dataclass

import numpy as np

from relaywall.core.capture import Capture
from relaywall.preprocess.neighbours import nearest_pairs
from relaywall.preprocess.noise import holds_counts
from relaywall.preprocess.pixels import pixel_gains

_NEIGHBOURS = 8
_HOT = 5
_IMPOSSIBLY_LOW = 8
EXPECTED_PHOTONS = 15  # a point that expects so many is dark by chance once in three million
FAINT = 0.05  # of the typical point's light
MOST_DEAD = 0.3  # of all points; more are a sparse scan, or a dark scene


@dataclass(frozen=True, eq=False)
class Faults:
    """Flat indices of scan points.

    `missing` are NaN. `dead` are all zero among lit neighbours. `hot` have several times their
    neighbours' light. `negative` dip far below zero, which noise around a subtracted background
    does not. All pairs of an array's hot or dead pixel count too.
    """

    missing: np.ndarray
    dead: np.ndarray
    hot: np.ndarray
    negative: np.ndarray

    def summary(self) -> str:
        """Such as "100 dead, 2 hot"; empty if there are none."""
        return ", ".join(f"{len(each):,} {name}" for name, each in vars(self).items() if len(each))


def _floor(capture: Capture) -> float:
    """The lowest value that is not a fault, far below the dips that most histograms have."""
    sample = capture.sample(256)
    usual = min(float(np.median(sample.min(-1))), 0)
    slack = 0 if holds_counts(capture) else 0.1 * abs(float(np.median(sample.max(-1))))
    return _IMPOSSIBLY_LOW * usual - slack


def find_faults(capture: Capture) -> Faults:
    """Compare each histogram with those of the nearest pairs of wall points."""
    rows = capture.rows
    lowest, highest = rows.min(-1), rows.max(-1)
    missing, nothing = np.isnan(lowest), np.empty(0, int)
    counts, negative = holds_counts(capture), lowest < _floor(capture)
    dark = (highest <= 0) & ((lowest == 0) | negative)
    lit = ~missing & ~dark
    if lit.sum() <= _NEIGHBOURS:
        return Faults(np.flatnonzero(missing), nothing, nothing, nothing)
    totals = np.maximum(rows, 0).sum(-1) if (lowest < 0).any() else rows.sum(-1)
    if capture.illumination is not None:
        totals = totals * capture.illumination.mean() / capture.illumination.ravel()
    # Few photons, or a scene that only some points can see, leave histograms empty by rights.
    typical, enough = np.median(totals[lit]), EXPECTED_PHOTONS * counts
    dead, hot = dark & (dark.mean() < MOST_DEAD), lit & (totals > max(_HOT / 2 * typical, enough))
    if len(suspects := np.flatnonzero(dead | hot)):
        near = nearest_pairs(capture.scan, suspects, lit, _NEIGHBOURS + 1)[1]
        around = np.sort(totals[near], -1)
        dead[suspects] &= around[:, _NEIGHBOURS // 2] > max(FAINT * typical, enough)
        hot[suspects] &= totals[suspects] > _HOT * around[:, -3] + enough
    masked = (pixel_gains(capture, totals) == 0) & ~missing
    is_dim = masked & (totals <= typical)
    dead, hot = (dead | is_dim) & ~hot, hot | (masked & ~is_dim)
    return Faults(*map(np.flatnonzero, (missing, dead, hot, negative)))


def repair(capture: Capture, faults: Faults) -> Capture:
    """Zero the negative bins, and give other faulty points their sound neighbours' mean.

    A hole would show as a ring in the volume. Far from any sound point there is only the
    background to go by, so there the histogram is the flat level of the neighbours.
    """
    rows = capture.rows.copy()
    dipping = rows[faults.negative]
    rows[faults.negative] = np.where(dipping < _floor(capture), 0, dipping)
    faulty = np.concatenate([faults.missing, faults.dead, faults.hot])
    sound = np.ones(len(rows), bool)
    sound[faulty] = False
    distances, near = nearest_pairs(capture.scan, faulty, sound, _NEIGHBOURS)
    for index, distance, neighbours in zip(faulty, distances, near, strict=True):
        close = distance <= 1.1 * distance[0]
        filled = rows[neighbours[close]].mean(0)
        adjacent = distance[0] <= 3 * capture.scan.spacing
        rows[index] = filled if adjacent else np.minimum(filled, np.median(filled))
    return capture.with_rows(rows)
