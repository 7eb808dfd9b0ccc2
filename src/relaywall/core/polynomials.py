"""Smooth functions across a wall."""

import numpy as np
from numpy.polynomial.legendre import legvander2d


def polynomial_terms(x: np.ndarray, y: np.ndarray, degree: int) -> np.ndarray:
    """(point, term): Legendre's polynomials up to a total degree, for x and y from -1 to 1."""
    orders = np.add.outer(*[np.arange(degree + 1)] * 2).ravel()
    return legvander2d(x, y, [degree] * 2)[:, orders <= degree]
