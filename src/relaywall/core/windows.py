"""A taper, without the half second that importing scipy.signal takes."""

import numpy as np


def tukey(count: int, tapered: float) -> np.ndarray:
    """Ones, of which a share falls towards zero, one sample past either end, as a cosine does.

    >>> tukey(7, 0.5).round(2).tolist()
    [0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 0.5]
    """
    from_end = np.minimum(np.arange(1, count + 1), np.arange(count, 0, -1)) / (count + 1)
    return np.sin(np.pi * np.minimum(from_end / tapered, 0.5)) ** 2
