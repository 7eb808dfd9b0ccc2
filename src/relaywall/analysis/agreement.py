"""What two pictures of one scene, with independent noise, say about each other."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from relaywall.core.grid import Grid
from relaywall.core.windows import tukey

# Halves that correlate by a third make a whole whose signal equals its noise.
_LEAST_CORRELATION = 1 / 3
_LEAST_AMPLITUDE = 0.003
_DARK = 0.1
_BLURS = (0.0, 0.5, 0.75, 1.0, 1.5, 2.0)


class SplitPictures(NamedTuple):
    """The (y, x) pictures of a capture's two halves, on the pixels of `grid`."""

    first: np.ndarray
    second: np.ndarray
    grid: Grid

    def agreement(self) -> float:
        """The correlation of their detail: 1 without noise, and 0 for noise alone."""
        return correlation(fine_part(self.first), fine_part(self.second))

    def best_blur(self) -> float:
        """The deviation, in pixels, for the whole's picture.

        It is that at which either half predicts the other best, less for the whole's lower noise.
        """

        def error(blur: float) -> float:
            pairs = (self.first, self.second), (self.second, self.first)
            return sum(float(np.square(gaussian_filter(a, blur) - b).sum()) for a, b in pairs)

        return min(_BLURS, key=error) / 2**0.5

    def resolution(self) -> float:
        """The least distance, in metres, at which two dots are told apart.

        It is twice the shortest period that the halves share, by their Fourier ring correlation:
        a dip between two dots needs that period's harmonic, and not just a trace of it.
        """
        shape = self.first.shape
        window = np.outer(*(tukey(size, 0.3) for size in shape))
        a, b = (np.fft.fft2(above_floor(each) * window) for each in self[:2])
        ky, kx = map(np.fft.fftfreq, shape, self.grid.pitches)
        side = max(np.multiply(shape, self.grid.pitches))
        rings = np.rint(np.hypot(ky[:, None], kx) * side).astype(int).ravel()
        shared, own = (
            gaussian_filter(np.bincount(rings, each.ravel()) / np.bincount(rings).clip(1), 0.6)
            for each in ((a * b.conj()).real, (np.abs(a) ** 2 + np.abs(b) ** 2) / 2)
        )
        # Without noise the halves agree even where there is next to nothing to agree on.
        lost = (shared <= _LEAST_CORRELATION * own) | (shared < _LEAST_AMPLITUDE**2 * shared.max())
        first_lost = int(np.argmax(np.append(lost[2:], True))) + 2
        return 2 * float(max(side / (first_lost - 0.5), 2 * max(self.grid.pitches)))

    def confidence(self) -> np.ndarray:
        """Near 1 where both show the same light, and near 0 where they differ or are dark."""
        a, b = map(above_floor, self[:2])
        reach = max(len(a) / 64, 1)
        products = a * b * (a + b > 0), (a * a + b * b) / 2
        shared, own = (gaussian_filter(each, reach) for each in products)
        return (shared / (own + _DARK**2 * own.max() + 1e-30)).clip(0, 1).astype(np.float32)


def fine_part(image: np.ndarray) -> np.ndarray:
    """What lies between a sixty-fourth and a sixteenth of the frame."""
    side = max(image.shape)
    return gaussian_filter(image - gaussian_filter(image, side / 16), side / 64)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 if either is blank."""
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) if min(a.std(), b.std()) > 0 else 0.0


def above_floor(image: np.ndarray) -> np.ndarray:
    """A magnitude shows noise as an even background, on which any two halves would agree."""
    return (image - np.quantile(image, 0.3)).astype(float) / (image.max() or 1)
