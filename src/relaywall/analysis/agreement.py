"""What two pictures of one scene, with independent noise, say about each other."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

_BLURS = (0.0, 0.5, 0.75, 1.0, 1.5, 2.0)


class SplitPictures(NamedTuple):
    """The (y, x) pictures of a capture's two halves."""

    first: np.ndarray
    second: np.ndarray

    def best_blur(self) -> float:
        """The deviation, in pixels, for the whole's picture.

        It is that at which either half predicts the other best, less for the whole's lower noise.
        """

        def error(blur: float) -> float:
            pairs = (self.first, self.second), (self.second, self.first)
            return sum(float(np.square(gaussian_filter(a, blur) - b).sum()) for a, b in pairs)

        return min(_BLURS, key=error) / 2**0.5


def fine_part(image: np.ndarray) -> np.ndarray:
    """What lies between a sixty-fourth and a sixteenth of the frame."""
    side = max(image.shape)
    return gaussian_filter(image - gaussian_filter(image, side / 16), side / 64)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 if either is blank."""
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if min(a.std(), b.std()) > 0 else 0.0
