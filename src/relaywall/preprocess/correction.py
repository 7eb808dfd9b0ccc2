"""Corrections to a capture's geometry, as calibration finds them and descriptions keep them."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.scan import Scan
from relaywall.preprocess.wall import advance, remove_legs

LINES = ("odd rows", "even rows", "odd columns", "even columns")


@dataclass(frozen=True, eq=False, kw_only=True)
class Correction:
    """Applied in this order. Lengths are metres and times seconds; None changes nothing.

    `reverse` names the lines of a lattice, counted from 0, that were scanned backwards. `backlash`
    is by how many points the light of the odd rows, and of the odd columns, lies farther along
    them than that of the even ones. Each histogram's time zero is later than stated by `delay`,
    and by its own of the `delays`. `wall_points` replace those of a confocal scan. `resize` is the
    width and height between the outermost points. One end stayed at `fixed_point`, unless the scan
    is `confocal`.
    """

    reverse: str | None = None
    backlash: tuple[int, ...] | None = None
    delay: float | None = None
    delays: np.ndarray | None = None
    wall_points: np.ndarray | None = None
    resize: tuple[float, ...] | None = None
    fixed_point: tuple[float, ...] | None = None
    confocal: bool | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __bool__(self) -> bool:
        return bool(self.given())

    def then(self, other: "Correction") -> "Correction":
        """Both, where `other` was found with this one applied."""
        own, more = self.given(), other.given()
        for name in own.keys() & more.keys() & {"delay", "delays"}:
            more[name] = own[name] + more[name]
        if self.backlash and other.backlash:
            more["backlash"] = tuple(np.add(self.backlash, other.backlash).tolist())
        if self.reverse and self.reverse == other.reverse:
            more["reverse"] = None
        return Correction(**own | more)

    def notes(self, stated: Capture) -> list[str]:
        """What it changes of a capture, in words."""
        changes = []
        if self.reverse:
            changes.append(
                f"serpentine order, so the {self.reverse} were turned round. If the scan's first "
                "line ran backwards, the picture is a mirror image"
            )
        for lines, lag in zip(("rows", "columns"), self.backlash or (), strict=False):
            changes += [f"a backlash of {lag} points between {lines}"] * bool(lag)
        if self.delay:
            changes.append(f"time zero is {1e12 * self.delay:+.0f} ps from the stated one")
        if self.delays is not None:
            low, high = 1e12 * self.delays.min(), 1e12 * self.delays.max()
            changes.append(f"each histogram has its own delay, from {low:.0f} to {high:.0f} ps")
        if self.wall_points is not None:
            changes.append("the wall points follow the wall's tilt and relief")
        if self.resize:
            sizes = *np.resize(self.resize, 2), *np.ptp(scanned_bounds(stated.scan), axis=0)
            changes.append(
                "the wall is {:.3g} by {:.3g} m, not {:.3g} by {:.3g} m, if the bin width and time "
                "zero are right".format(*sizes)
            )
        if self.fixed_point:
            changes.append("one end is fixed at ({:.3f}, {:.3f}) m".format(*self.fixed_point))
        changes += ["the scan is confocal"] * bool(self.confocal)
        return [f"geometry mended: {each}" for each in changes]

    def __call__(self, capture: Capture) -> Capture:
        if self.reverse or self.backlash:
            capture = self._with_lines_in_order(capture)
        if self.delay:
            capture = delayed(capture, np.array(self.delay))
        if self.delays is not None:
            capture = delayed(capture, _one_each(self.delays, capture.scan.shape, "delays"))
        if self.wall_points is not None:
            if not capture.scan.is_confocal:
                raise InputError("wall_points is for a confocal scan. Leave it out.")
            capture = remove_legs(capture) if capture.time.includes_legs else capture
            points = _one_each(self.wall_points, (*capture.scan.shape, 3), "wall_points")
            capture = _with_ends(capture, points, points)
        if self.resize:
            capture = resized(capture, self.resize)
        if self.fixed_point or self.confocal:
            capture = self._with_other_end(capture)
        return capture

    def _with_lines_in_order(self, capture: Capture) -> Capture:
        if not capture.scan.lattice:
            raise InputError(
                f"reverse and backlash need a lattice, and this scan is not one: "
                f"{capture.scan.summary()}."
            )
        order = capture.scan.lattice.order
        source = order.copy()
        if self.reverse:
            lines = source if self.reverse.endswith("rows") else source.T
            first = int(self.reverse.startswith("odd"))
            lines[first::2] = lines[first::2, ::-1].copy()
        # The light cannot tell which lines are the true ones, so the one stored first stays.
        firsts = np.argwhere(order == 0)[0] % 2
        for lines, first, lag in zip((source, source.T), firsts, self.backlash or (), strict=False):
            shift = -lag if first else lag
            places = (np.arange(lines.shape[1]) + shift).clip(0, lines.shape[1] - 1)
            lines[1 - first :: 2] = lines[1 - first :: 2][:, places]
        taken = np.empty(order.size, int)
        taken[order] = source
        return capture.with_rows(capture.rows.reshape(-1, order.size, capture.time.bins)[:, taken])

    def _with_other_end(self, capture: Capture) -> Capture:
        scan = capture.scan
        if (self.fixed_point and self.confocal) or not (
            scan.is_confocal or scan.fixed_point is not None
        ):
            raise InputError(
                "Give one of fixed_point and confocal, and only for a scan in which the two ends "
                "move together or one stays."
            )
        ends = [scan.laser, scan.sensor]
        stays = 1 - scan.moving_end
        ends[stays] = np.array(self.fixed_point) if self.fixed_point else ends[1 - stays]
        return _with_ends(capture, *ends)


def _with_ends(capture: Capture, laser: np.ndarray, sensor: np.ndarray) -> Capture:
    scan = dataclasses.replace(capture.scan, laser=laser, sensor=sensor)
    return dataclasses.replace(capture, scan=scan)


def _one_each(values: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    if np.squeeze(values).shape != tuple(size for size in shape if size > 1):
        raise InputError(f"{name} has shape {np.shape(values)}, and this scan calls for {shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    return np.reshape(values, shape)


def delayed(capture: Capture, delays: np.ndarray) -> Capture:
    """With time zero later by one delay in seconds, or by one a histogram. No light is cut off."""
    time, latest = capture.time, float(np.max(delays))
    spread = np.ptp(delays) / time.bin_width
    if spread > time.bins:
        raise InputError(
            f"The delays span {np.ptp(delays):.3g} s, more than the whole record. Give seconds."
        )
    moved = dataclasses.replace(time, start=time.start - latest, bins=time.bins + math.ceil(spread))
    if not spread:
        return dataclasses.replace(capture, time=moved)
    shifts = np.resize((np.ravel(delays) - latest) / time.bin_width, len(capture.rows))
    return capture.with_rows(advance(capture.measured_rows(), shifts, moved.bins), moved)


def scanned_bounds(scan: Scan) -> np.ndarray:
    """The least and the most (x, y) of the points that move."""
    if scan.fixed_point is None:
        return scan.bounds[:, :2]
    moving = scan.pairs[scan.moving_end][:, :2]
    return np.stack([moving.min(0), moving.max(0)])


def resized(capture: Capture, size: tuple[float, ...]) -> Capture:
    """With the scan stretched about its middle. A fixed point keeps its place within it."""
    bounds = scanned_bounds(scan := capture.scan)
    extent = np.ptp(bounds, axis=0)
    if not extent.all() or (len(size) == 1 and not math.isclose(*extent, rel_tol=0.1)):
        raise InputError(
            f"The scan is {extent[0]:.3g} m wide and {extent[1]:.3g} m high, so one size "
            "cannot correct it. Give its width and its height, or leave it out."
        )
    scale = np.append(np.array(size) / (extent if len(size) == 2 else np.full(2, extent.max())), 1)
    if np.allclose(scale, 1, 1e-6):
        return capture
    middle = np.append(bounds.mean(0), 0)
    return _with_ends(capture, *(middle + (k - middle) * scale for k in (scan.laser, scan.sensor)))
