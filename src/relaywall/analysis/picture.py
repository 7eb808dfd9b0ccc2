"""A front view: a brightness and a depth for each pixel."""

from dataclasses import dataclass, replace

import numpy as np

from relaywall.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Picture:
    """A (y, x) `image` at a `depth`, which is NaN where there is none, on the pixels of `grid`."""

    image: np.ndarray
    depth: np.ndarray
    grid: Grid

    def above_background(self) -> "Picture":
        return replace(self, image=above_background(self.image))


def above_floor(image: np.ndarray) -> np.ndarray:
    """A magnitude shows noise as an even background, which this takes off. Its peak counts as 1."""
    return (image - np.quantile(image, 0.3)).astype(float) / (image.max() or 1)


def above_background(image: np.ndarray) -> np.ndarray:
    """A picture of magnitudes without the even glow of its noise, from 0 to 1."""
    lit = above_floor(image).clip(0)
    return (lit / (lit.max() or 1)).astype(np.float32)
