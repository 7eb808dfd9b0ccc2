"""What the wall's own return says: each point's delay, the wall's shape, and the response."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from relaywall.analysis.calibration.estimate import Estimate
from relaywall.core.capture import Capture, sampled
from relaywall.core.errors import InputError
from relaywall.core.lattice import TOLERANCE
from relaywall.core.polynomials import polynomial_terms
from relaywall.core.response import Response
from relaywall.core.scan import Scan
from relaywall.core.units import LIGHT_SPEED, WIDTH_IN_DEVIATIONS
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.noise import SIGNIFICANT
from relaywall.preprocess.timing import find_wall_returns
from relaywall.preprocess.wall import advance
from relaywall.preprocess.wall_return import require_wall_at_time_zero

NAMES = ("point delays", "wall tilt about x", "wall tilt about y", "wall relief", "response width")
# Paths, as shares of the scan's size: no hidden object is so near, and the response's extent.
_NEAR_ZERO, _BEFORE, _AFTER = 1 / 8, 0.1, 0.4
_MOST_DEGREE, _SAMPLED = 6, 4096


@dataclass(frozen=True, eq=False)
class WallReturn:
    """`values` has the `NAMES`. The `correction` holds what is beyond doubt."""

    values: dict[str, Estimate]
    correction: Correction
    response: Response | None = None


def measure_wall(capture: Capture) -> WallReturn:
    """Of a grey capture as it was recorded."""
    if (times := _wall_times(capture)) is None:
        reason = "the wall's own return was not recorded whole"
        return WallReturn(dict.fromkeys(NAMES, Estimate(reason=reason)), Correction())
    scan, time = capture.scan, capture.time
    late = _lateness(capture, times)
    response, scatter = _response(capture, times)
    origin, known, legs = _scanner(scan, late, time.includes_legs)
    smooth, error = _smoothed(scan, late - legs)
    rough = late - legs - smooth
    delays = legs + smooth + rough * max(1 - scatter**2 / (rough.var() or 1), 0)
    values = dict.fromkeys(NAMES, Estimate(reason="the times are already aligned to the wall"))
    values[NAMES[0]] = Estimate(float(delays.std()) / LIGHT_SPEED, scatter / LIGHT_SPEED, "s")
    values[NAMES[4]] = Estimate(response.width, time.bin_width / 4, "s")
    points = None
    if origin is not None:
        points, shape = _shape(scan, origin, smooth - np.median(smooth), error)
        unknown = Estimate(reason="it takes the scanner's place, --laser-position")
        values |= dict(
            zip(NAMES[1:4], shape if known else (unknown, unknown, shape[2]), strict=True)
        )
        if np.abs(points - scan.pairs[0]).max() < max(
            2 * SIGNIFICANT * error, TOLERANCE * scan.size
        ):
            points = None
    # A pulse's own top is flat to about a quarter of its width.
    slack = max(time.bin_length, response.width * LIGHT_SPEED) / 4
    correction = Correction(
        delays=delays.reshape(scan.shape) / LIGHT_SPEED if np.abs(delays).mean() > slack else None,
        wall_points=None if points is None else points.reshape(*scan.shape, 3),
    )
    return WallReturn(values, correction, response)


def _wall_times(capture: Capture) -> np.ndarray | None:
    """Bins from the record's start to each point's strongest return, if that is the wall's."""
    scan, time = capture.scan, capture.time
    if not scan.is_confocal or len(capture.rows) < 16:
        return None
    try:
        times = find_wall_returns(capture.histograms, scan, [])
    except InputError:
        return None
    if ((times < 2) | (times > time.bins - 2)).mean() > 0.1:
        return None
    try:
        require_wall_at_time_zero(capture)
    except InputError:
        return times
    return times if np.median(np.abs(_lateness(capture, times))) < _NEAR_ZERO * scan.size else None


def _lateness(capture: Capture, times: np.ndarray) -> np.ndarray:
    """Metres of path by which each return comes after its stated time zero."""
    time, scan = capture.time, capture.scan
    return time.start_length + times * time.bin_length - (scan.legs() if time.includes_legs else 0)


def _response(capture: Capture, times: np.ndarray) -> tuple[Response, float]:
    """The mean of the aligned returns, and the metres by which one of their times scatters."""
    time, chosen = capture.time, sampled(len(times), _SAMPLED)
    reach = capture.scan.size / time.bin_length
    before = int(np.clip(_BEFORE * reach, 2, max(np.quantile(times, 0.1) - 0.5, 2)))
    rows = capture.sample(_SAMPLED)
    rows -= np.median(rows, -1, keepdims=True)
    aligned = advance(rows, times[chosen] - 0.5 - before, before + max(int(_AFTER * reach), 4))
    response = Response(aligned.mean(0), time.bin_width)
    # A parabola through a peak's top uses about a quarter of its photons.
    photons = max(response.counts.max() * response.width / time.bin_width / 4, 1)
    return response, response.width * LIGHT_SPEED / WIDTH_IN_DEVIATIONS / photons**0.5


def _scanner(
    scan: Scan, late: np.ndarray, includes_legs: bool
) -> tuple[np.ndarray | None, bool, np.ndarray]:
    """Where the beams start, whether that was stated, and the legs that `late` still holds."""
    points, none = scan.pairs[0], np.zeros_like(late)
    if scan.laser_origin is not None and scan.sensor_origin is not None:
        origin = (scan.laser_origin + scan.sensor_origin) / 2
        if includes_legs or (late - scan.legs()).std() < late.std():
            return origin, True, none if includes_legs else scan.legs()
    if np.ptp(np.quantile(late, (0.02, 0.98))) < _NEAR_ZERO * scan.size:
        return None, False, none

    def legs(origin: np.ndarray) -> np.ndarray:
        return 2 * np.linalg.norm(points - origin, axis=1)

    def misses(origin: np.ndarray) -> np.ndarray:
        return (late - legs(origin)) - np.median(late - legs(origin))

    start = points[late.argmin()] + [0, 0, scan.size]
    origin = least_squares(misses, start, loss="soft_l1", f_scale=scan.size / 100).x
    return origin, False, legs(origin)


def _smoothed(scan: Scan, values: np.ndarray) -> tuple[np.ndarray, float]:
    """A polynomial across the wall that ignores stray points, and the error of its values."""
    low, high = scan.bounds[:, :2]
    x, y = (2 * (scan.pairs[0][:, :2] - low) / np.maximum(high - low, 1e-9) - 1).T
    degree = min(_MOST_DEGREE, int(len(values) ** 0.5 / 3))
    terms, kept = polynomial_terms(x, y, degree), np.ones(len(x), bool)
    for _ in range(3):
        smooth = terms @ np.linalg.lstsq(terms[kept], values[kept])[0]
        deviation = 1.4826 * np.median(np.abs(values - smooth))
        kept = np.abs(values - smooth) <= 4 * deviation
    return smooth, float(deviation * (terms.shape[1] / kept.sum()) ** 0.5)


def _shape(
    scan: Scan, origin: np.ndarray, farther: np.ndarray, error: float
) -> tuple[np.ndarray, tuple[Estimate, Estimate, Estimate]]:
    """The points, moved along their beams and turned until their plane is z = 0; tilts; relief."""
    beams = scan.pairs[0] - origin
    points = scan.pairs[0] + beams * (farther / 2 / np.linalg.norm(beams, axis=1))[:, None]
    middle = points.mean(0)
    slopes = np.linalg.lstsq((points - middle)[:, :2], points[:, 2] - middle[2])[0]
    turn = Rotation.align_vectors([[0, 0, 1]], [[*-slopes, 1]])[0]
    level = turn.apply(points - middle) + middle * [1, 1, 0]
    doubt = float(np.degrees(error / 2 / points[:, :2].std(0).min()))
    about_x, about_y = np.degrees(np.arctan([slopes[1], -slopes[0]])).tolist()
    relief = Estimate(float(level[:, 2].std()), error / 2)
    return level, (Estimate(about_x, doubt, "degrees"), Estimate(about_y, doubt, "degrees"), relief)
