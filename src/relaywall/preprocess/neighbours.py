"""Which histograms were measured near which, in any kind of scan."""

import numpy as np

from relaywall.core.scan import Scan


def nearest_pairs(
    scan: Scan, wanted: np.ndarray, among: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and indices of, the pairs of a mask that are nearest to each wanted pair.

    A wanted pair within the mask is its own nearest.
    """
    from scipy.spatial import KDTree

    places, candidates = np.hstack(scan.pairs), np.flatnonzero(among)
    ranks = list(range(1, min(count, len(candidates)) + 1))
    distances, found = KDTree(places[candidates]).query(places[wanted], ranks)
    return distances, candidates[found]
