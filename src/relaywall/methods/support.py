"""Checking a network's picture against light that it has not seen."""

import numpy as np
from scipy.ndimage import gaussian_filter

from relaywall.analysis.agreement import SplitPictures
from relaywall.analysis.picture import above_floor

# Of the light that is usual under the network's strokes, the share that a stroke must have.
_UNSUPPORTED, _SUPPORTED = 0.15, 0.45
_BACKGROUND = 0.5


def trust(learned: np.ndarray, drawn: SplitPictures, seen: SplitPictures) -> np.ndarray:
    """From 0 to 1 at each pixel: whether what is `drawn` from one half is `seen` in the other.

    A stroke that is made up has no light under it. One that follows noise has it in one half only.
    """
    reach = max(max(learned.shape) / 48, 1)

    def light(picture: np.ndarray) -> np.ndarray:
        lit = above_floor(picture)
        return lit - _BACKGROUND * gaussian_filter(lit, 5 * reach)

    crossed = drawn.first * light(seen.second) + drawn.second * light(seen.first)
    found, claimed = gaussian_filter(crossed, reach), gaussian_filter(learned**2, reach)
    whole = np.sqrt((learned**2).sum() * sum((light(each) ** 2).sum() for each in seen) * 2)
    # A picture that is wrong throughout must not set the standard for its own parts.
    usual = max(found.sum(), 0.5 * whole) / (claimed.sum() or 1)
    share = found / (usual * claimed + 1e-12)
    return ((share - _UNSUPPORTED) / (_SUPPORTED - _UNSUPPORTED)).clip(0, 1)
