"""The pixels of a detector array: which pairs are theirs, and how sensitive each is."""

from functools import lru_cache

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.preprocess.noise import SIGNIFICANT, holds_counts

_LEAST_LASER_POINTS, _NEIGHBOURS = 16, 5
_DEAD, _HOT = 0.1, 3.0  # times the light of the pixels around


@lru_cache(maxsize=2)
def array_indices(scan: Scan) -> np.ndarray | None:
    """(2, n): each pair's laser point and pixel as stored, if every pixel saw every laser point."""
    if scan.is_confocal or scan.fixed_point is not None:
        return None
    ends = []
    for points in (scan.laser, scan.sensor):
        _, firsts, which = np.unique(points.reshape(-1, 3), True, True, axis=0)
        stored = firsts.argsort().argsort()[which.ravel()].reshape(points.shape[:-1])
        ends.append(np.broadcast_to(stored, scan.shape).ravel())
    lasers, pixels = (each.max() + 1 for each in ends)
    is_array = lasers >= _LEAST_LASER_POINTS and lasers * pixels == len(ends[0])
    return np.stack(ends) if is_array else None


def pixel_gains(capture: Capture, totals: np.ndarray) -> np.ndarray:
    """(n,): the sensitivity of each pair's pixel, from the pairs' light; 0 if it is hot or dead.

    Neighbouring pixels see nearly the same light, so a sum over all laser points tells it.
    """
    indices = array_indices(capture.scan)
    if indices is None or (count := indices[1].max() + 1) < 3:
        return np.ones(len(totals))
    from scipy.spatial import KDTree

    pixels, light = indices[1], np.bincount(indices[1], np.nan_to_num(totals))
    places = capture.scan.pairs[1][np.unique(pixels, return_index=True)[1]]
    usual = np.median(light[KDTree(places).query(places, min(_NEIGHBOURS, count))[1]], 1)
    is_sure = np.abs(light - usual) > SIGNIFICANT * np.abs(usual) ** 0.5 * holds_counts(capture)
    gains = np.divide(light, usual, np.ones(count), where=is_sure & (usual > 0))
    return np.where((gains > _DEAD) & (gains < _HOT), gains, 0)[pixels]
