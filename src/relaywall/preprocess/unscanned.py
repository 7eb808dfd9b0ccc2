"""A sparse scan that was stored on its full lattice, with zeros at the points never visited."""

import dataclasses

import numpy as np

from relaywall.core.capture import Capture
from relaywall.preprocess.noise import holds_counts
from relaywall.preprocess.repair import EXPECTED_PHOTONS, FAINT, MOST_DEAD
from relaywall.preprocess.resample import at_pairs

_DIMMEST = 0.05  # the share of the lit points that may be dim
_LAST_PART = 0.9  # of the record


def scanned_points(capture: Capture) -> np.ndarray | None:
    """The flat indices of the points with light, if the many without any cannot be dark by rights.

    Light that fades into darkness passes through dim points, and light that comes too late for the
    record passes through late ones. With neither among the lit points, the zeros are no light.
    """
    if capture.sample(256).any(-1).mean() > 1 - MOST_DEAD / 2:
        return None
    grey = capture.grey()
    rows = grey.measured_rows()
    lit = np.flatnonzero(rows.any(-1))
    if not 1 < len(lit) <= (1 - MOST_DEAD) * len(rows):
        return None
    totals, firsts = np.abs(rows[lit]).sum(-1), (rows[lit] != 0).argmax(-1)
    least = EXPECTED_PHOTONS if holds_counts(grey) else FAINT * np.median(totals)
    is_marginal = (totals < least) | (firsts > _LAST_PART * grey.time.bins)
    return lit if is_marginal.mean() < _DIMMEST else None


def at_points(capture: Capture, points: np.ndarray) -> Capture:
    """`at_pairs`, in colour too."""
    part = at_pairs(capture.grey(), points)
    if not capture.is_colour:
        return part
    channels = capture.histograms.reshape(3, -1, capture.time.bins)
    return dataclasses.replace(part, histograms=channels[:, points])


def sparse_note(stored: Capture, scanned: Capture) -> str:
    counts = len(scanned.scan.separation), len(stored.scan.separation)
    return "sparse scan: {:,} of {:,} points have light, and the rest were not scanned".format(
        *counts
    )
