"""Smooth functions across a wall."""

import numpy as np
from numpy.polynomial.legendre import legvander2d


def polynomial_terms(x: np.ndarray, y: np.ndarray, degree: int) -> np.ndarray:
    """(point, term): Legendre's polynomials up to a total degree, for x and y from -1 to 1."""
    orders = np.add.outer(*[np.arange(degree + 1)] * 2).ravel()
    return legvander2d(x, y, [degree] * 2)[:, orders <= degree]


def cubic_spline(offsets: np.ndarray) -> np.ndarray:
    """The weights of the cubic B-spline, at offsets in samples.

    >>> (6 * cubic_spline(np.arange(-2, 3))).tolist()
    [0.0, 1.0, 4.0, 1.0, 0.0]
    """
    outer, inner = (np.maximum(reach - np.abs(offsets), 0) for reach in (2, 1))
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def spline_response(cycles: np.ndarray) -> np.ndarray:
    """What that spline leaves of a frequency, in cycles a sample."""
    return np.sinc(cycles) ** 4
