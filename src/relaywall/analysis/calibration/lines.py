"""Serpentine order and backlash, from how each line of a lattice matches its two neighbours.

No focusing is needed, and the lines' noise is independent, so noise cannot make a match.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from relaywall.core.capture import Capture, sampled
from relaywall.core.peaks import parabolic_offset
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.resample import at_pairs, for_wavelength

_LEAST_LINES, _MOST_TESTED = 12, 24
_FALSE_ALARM = 3e-4
_DEVIATIONS = 4.0  # of a sum whose terms would have random signs: once in 30,000
# Pitches, for bins of three. Slanting light is up to two later a line, and in finer bins that
# alone sets neighbours at odds.
_UNALIASED = 24
_CLEAR = 0.04  # of the match: a smaller gain changes no picture


@dataclass(frozen=True)
class LineOrder:
    """Whether every second line runs backwards, and the odd lines' `lag` in points, with its error.

    `shift` is the lag as far as it is beyond doubt and worth mending.
    """

    reversed: bool
    lag: float
    error: float
    shift: int


def line_orders(light: Capture, wavelength: float) -> list[LineOrder]:
    """Of the rows and of the columns; empty unless the scan is a large enough lattice."""
    lattice = light.scan.lattice
    if not lattice or min(lattice.order.shape) < _LEAST_LINES:
        return []
    return [_line_order(light, lines, wavelength) for lines in (lattice.order, lattice.order.T)]


def line_correction(light: Capture, orders: list[LineOrder]) -> Correction:
    """The line that was stored first is taken to run forwards, since the light cannot tell."""
    for axis, order in enumerate(orders):
        if order.reversed:
            assert light.scan.lattice
            first = np.argwhere(light.scan.lattice.order == 0)[0, axis]
            return Correction(reverse=f"{('odd', 'even')[first % 2]} {('rows', 'columns')[axis]}")
    shifts = tuple(order.shift for order in orders)
    return Correction(backlash=shifts if any(shifts) else None)


def _line_order(light: Capture, lines: np.ndarray, wavelength: float) -> LineOrder:
    odd = np.arange(1, len(lines) - 1, 2)
    chosen = odd[sampled(len(odd), _MOST_TESTED)]
    used, places = np.unique(chosen + np.arange(-1, 2)[:, None], return_inverse=True)
    tested = at_pairs(light, lines[used].ravel())

    def edges(wavelength: float) -> tuple[np.ndarray, np.ndarray]:
        """Each chosen line's (point, time) change from bin to bin, and its two neighbours'.

        That has the detail, and none of the glow that all points share.
        """
        rows = for_wavelength(tested, wavelength).rows
        steps = np.diff(rows / (np.abs(rows).max() or 1)).reshape(len(used), lines.shape[1], -1)
        before, middle, after = steps[places.reshape(3, -1)]
        return middle, before + after

    (middle, around), reach = edges(2 * wavelength), max(lines.shape[1] // 8, 2)
    products = around @ middle.transpose(0, 2, 1)
    own, theirs = (np.einsum("lpt,lpt->lp", each, each) for each in (middle, around))
    forwards, backwards = (
        _matches(products[..., ::way], own[:, ::way], theirs, reach) for way in (1, -1)
    )
    best, best_backwards = (int(each.mean(0).argmax()) for each in (forwards, backwards))
    # A backlash alone sets the odd parts at odds too, but then a forward match is the best.
    backward = bool(backwards.mean(0).max() > forwards.mean(0).max())
    unaliased = max(2 * wavelength, _UNALIASED * light.scan.spacing)
    backward = backward and _is_reversed(*edges(unaliased), best_backwards - reach)
    # Light that slants both ways matches at a lag and at its opposite alike.
    shifted = all(_beats(forwards[:, best], forwards[:, k]) for k in (reach, 2 * reach - best))
    at = int(np.clip(best, 1, 2 * reach - 1))
    others = forwards[:, at - 1 : at + 2].sum(0) - forwards[:, at - 1 : at + 2]
    lags = at - reach + parabolic_offset(*others.T)
    error = float(lags.std() * (len(lags) - 1) ** 0.5)  # the jackknife's
    return LineOrder(backward, float(lags.mean()), error, (best - reach) * shifted)


def _matches(products: np.ndarray, own: np.ndarray, theirs: np.ndarray, reach: int) -> np.ndarray:
    """(line, lag): correlations from (line, neighbours' point, own point) products and powers."""
    matches, count = [], own.shape[1]
    for lag in range(-reach, reach + 1):
        here, there = (slice(max(0, k), count + min(0, k)) for k in (-lag, lag))
        scale = np.sqrt(own[:, there].sum(1) * theirs[:, here].sum(1))
        matches.append(products.trace(lag, 1, 2) / np.maximum(scale, 1e-30))
    return np.stack(matches, 1)


def _is_reversed(middle: np.ndarray, around: np.ndarray, lag: int) -> bool:
    """Whether neighbouring lines agree in their even parts, and disagree in their odd ones.

    The parts are taken about the middle that the `lag` leaves. A centred object's light is mostly
    even, and so matches nearly as well either way round.
    """
    products = around @ middle.transpose(0, 2, 1)
    points = np.arange(max(-lag, 0), products.shape[1] - max(lag, 0))
    left, right = points[: len(points) // 2], points[::-1][: len(points) // 2]
    straight = products[:, left, left] + products[:, right, right]
    crossed = products[:, left, right] + products[:, right, left]
    even, odd = (
        terms.sum() / (np.linalg.norm(terms) or 1)
        for terms in (straight + crossed, straight - crossed)
    )
    return bool(min(even, -odd) > _DEVIATIONS)


def _beats(matches: np.ndarray, others: np.ndarray) -> bool:
    """Student's paired test over the lines."""
    gains = matches - others
    needed = -stdtrit(len(gains) - 1, _FALSE_ALARM) * gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > max(needed, _CLEAR * matches.mean()))
