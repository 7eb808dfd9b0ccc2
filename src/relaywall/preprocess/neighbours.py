"""Which histograms were measured near which, in any kind of scan."""

from functools import lru_cache
from typing import Any

import numpy as np

from relaywall.core.scan import Scan


def nearest_pairs(
    scan: Scan, wanted: np.ndarray, among: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and indices of, the pairs of a mask that are nearest to each wanted pair.

    A wanted pair within the mask is its own nearest.
    """
    candidates = np.flatnonzero(among)
    ranks = list(range(1, min(count, len(candidates)) + 1))
    distances, found = _tree(scan, among.tobytes()).query(np.hstack(scan.pairs)[wanted], ranks)
    return distances, candidates[found]


@lru_cache(maxsize=1)  # a stream asks the same of every frame
def _tree(scan: Scan, among: bytes) -> Any:
    from scipy.spatial import KDTree

    return KDTree(np.hstack(scan.pairs)[np.frombuffer(among, bool)])
