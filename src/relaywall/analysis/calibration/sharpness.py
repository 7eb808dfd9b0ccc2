"""How sharp the brightest surface would be under another geometry.

Sharpness is minus the entropy of the phasor field's power, so a gain of g means that the light
takes up exp(-g) of the voxels that it did. Unlike a high power of the field, it does not let one
bright voxel outweigh a whole picture.
"""

import contextlib
import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import BANDWIDTH
from relaywall.analysis.view import fine_lattice
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.core.units import LIGHT_SPEED
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.operators.scan_waves import ScanWaves
from relaywall.preprocess.correction import delayed, scanned_bounds
from relaywall.preprocess.resample import at_pairs, between_paths, downsample, for_wavelength

_SIDES, _PAIRS, _PIXELS = (16, 64), 1024, 32
_SLICES, _SLICES_A_WAVELENGTH = 12, 3.2
_CHANCE_LOSS = 0.1  # of the light in view


@dataclass(frozen=True)
class Trial:
    """A geometry, as it differs from the stated one.

    `x` and `y` are the logarithms of the factors on the wall's width and height. `delay` is the
    path, in metres, by which time zero is later. `fixed` is where one end stays, unless the scan is
    `confocal`. `legs` is 1 to take them off the times, and -1 to put them back.
    """

    x: float = 0.0
    y: float = 0.0
    delay: float = 0.0
    fixed: tuple[float, float] | None = None
    confocal: bool = False
    legs: int = 0


STATED = Trial()


class _Image(NamedTuple):
    """(z, y, x) `shares` of the `power` in view, the `light` behind that, and their entropy."""

    shares: np.ndarray
    power: float
    light: float
    entropy: float


class Sharpness:
    """Of an analysis with a scene, on a capture no finer than its wavelength needs.

    It takes in a few wavelengths of depth, and as many metres more `behind` them as are asked for.
    """

    def __init__(self, analysis: Analysis, behind: float = 0.0) -> None:
        scene, scan = analysis.scene, analysis.capture.scan
        assert scene
        self._analysis, self._known = analysis, dict[tuple[Trial, int | None], _Image]()
        self._places = dict[tuple[int, int], np.ndarray]()
        surface = scene.brightest
        self.place = np.array(surface.place)
        self.middle = np.append(scanned_bounds(scan).mean(0), 0)
        # A lattice with a dark rim reaches half a wall farther, and keeps its FFT.
        within = np.abs(self.place - self.middle)[:2] < np.ptp(scanned_bounds(scan), axis=0)
        self._on_lattice, self._merge = fine_lattice(scan) and within.all(), 1
        self.is_beside = bool(scene.frame)
        self._has_rim = self._on_lattice and self.is_beside
        self.wavelength = scene.wavelength
        if self.is_beside:  # a wrong size smears such light in depth, and the slices must hold it
            self.wavelength = max(self.wavelength, (surface.far - surface.near) / 5)
        if scan.lattice:
            # With one end fixed, the light varies half as fast across the wall.
            pitch = scan.spacing * (2.8 if scan.is_confocal else 1.4)
            sides, (least, most) = scan.lattice.order.shape, _SIDES
            needed = math.ceil(
                max(sides)
                / (most if scan.is_confocal and self._on_lattice and not self._has_rim else 32)
            )
            self._merge = max(
                1, min(max(int(self.wavelength / pitch), needed), min(sides) // least)
            )
            self.wavelength = max(self.wavelength, 0.7 * pitch * self._merge)
        self.had_legs = analysis.cleaned.recorded.time.includes_legs
        self._behind, self._slices = behind, _SLICES
        if scan.fixed_point is not None:  # a misplaced one tilts the scene, which must stay whole
            depth = 2 * max(surface.far - surface.depth, surface.depth - surface.near)
            self._slices = int(
                np.clip(_SLICES_A_WAVELENGTH * depth / self.wavelength + 4, _SLICES, 3 * _SLICES)
            )
        self.capture = self._reduced(analysis.capture)
        self._scale = float(np.abs(self.capture.rows).max()) or 1.0

    def __call__(self, trial: Trial, half: int | None = None) -> float:
        """Of all the light, or of half 0 or 1."""
        _, _, light, entropy = self._image(trial, half)
        if not light:
            return -math.inf
        kept = math.log(light / (self._image(STATED, half).light or light))
        if trial.fixed and self.capture.scan.fixed_point is not None:
            # Fresnel's factor is too rough here to show what a tilt takes out of the slices.
            raw = self._image(trial, half).power / (self._image(STATED, half).power or 1)
            return min(math.log(raw), kept, 0) - entropy
        if trial.legs:
            return kept - entropy  # they turn the scene, into the slices or out of them
        # On a smaller wall light slides out of view, and what is left would pass for a small spot.
        return 2 * min(kept + _CHANCE_LOSS, 0) * (trial.x + trial.y <= 0) - entropy

    def entropy(self, trial: Trial) -> float:
        """Of whatever light is in view, however much has left it; 0 for an impossible rig."""
        return self._image(trial).entropy

    @cached_property
    def of_next_surface(self) -> "Sharpness | None":
        """That of the brightest sharp surface outside this one's slices, if there is one."""
        scene, reach = self._analysis.scene, _SLICES / _SLICES_A_WAVELENGTH * self.wavelength
        assert scene
        others = tuple(
            k for k in scene.surfaces if k.is_sharp and abs(k.depth - self.place[2]) > reach
        )
        rest = dataclasses.replace(
            self._analysis, scene=dataclasses.replace(scene, surfaces=others)
        )
        return Sharpness(rest) if others else None

    @property
    def lit_share(self) -> float:
        """The share of the scan that the light comes from."""
        sums = self.capture.rows.sum(-1, dtype=float).clip(0) / self._scale
        return float(sums.mean() ** 2 / (np.square(sums).mean() or 1))

    def _image(self, trial: Trial, half: int | None = None) -> _Image:
        if (trial, half) not in self._known:
            self._known[trial, half] = _Image(np.zeros((1, 1, 1)), 0, 0, 0)
            with contextlib.suppress(InputError):  # the trial is no possible rig
                capture = self._under(trial, self.capture if half is None else self._halves[half])
                power = self._imaged(capture, grid := self._grid(capture, trial))
                shares, scan = power / (power.sum() or 1), capture.scan
                # Fresnel's approximation gives the factor that makes it alike in every geometry.
                spread = (grid.z.mean() - scan.wall_depth) * (1 + (scan.fixed_point is not None))
                light = float(power.sum()) * (math.exp(trial.x + trial.y) / spread) ** 2
                entropy = -float((shares * np.log(shares + 1e-30)).sum())
                self._known[trial, half] = _Image(shares, float(power.sum()), light, entropy)
        return self._known[trial, half]

    def breadth(self, trial: Trial) -> float:
        """How many resolution cells the picture spans, along the way in which it spans fewest."""
        capture = self._under(trial, self.capture)
        grid, picture = self._grid(capture, trial), self._image(trial).shares.sum(0)
        weights = (picture - 2 * np.median(picture)).clip(0).ravel() ** 1.5
        aperture = np.ptp(scanned_bounds(capture.scan), axis=0).max() / 2
        sine = aperture / math.hypot(aperture, grid.z.mean())
        cell = self.wavelength / (2 * sine) / (1 if capture.scan.fixed_point is not None else 2)
        cell, (x, y) = max(cell, grid.pitch), np.meshgrid(grid.x, grid.y)
        spans = []
        for angle in np.arange(8) * np.pi / 8:
            along = (x * np.cos(angle) + y * np.sin(angle)).ravel() / cell
            profile = np.bincount((along - along.min()).astype(int), weights)
            spans.append(profile.sum() ** 2 / (np.square(profile).sum() or 1))
        return float(min(spans))

    def is_flat(self, trial: Trial) -> bool:
        """Whether the bright part of the picture lies within a sixth of a wavelength of a plane."""
        shares = self._image(trial).shares
        bright = shares.max(0) > shares.max() / 5
        terms = np.c_[np.argwhere(bright), np.ones(bright.sum())]
        slices = shares.argmax(0)[bright]
        misses = slices - terms @ np.linalg.lstsq(terms, slices)[0]
        # Whole slices add a twelfth of a slice to the variance.
        return bool(misses.var() - 1 / 12 < (_SLICES_A_WAVELENGTH / 6) ** 2)

    @cached_property
    def _halves(self) -> list[Capture]:
        split = self._analysis.split.changed(self._reduced)
        return [split.capture.with_rows(rows) for rows in (split.part, split.rest)]

    def _reduced(self, capture: Capture) -> Capture:
        if not capture.scan.lattice:
            capture = at_pairs(capture, sampled(len(capture.rows), _PAIRS))
        # Every trial keeps the time at which the surface's light first arrives.
        first = _first_arrival(capture.scan, self.place)
        margin = (self._slices / _SLICES_A_WAVELENGTH + 2) * self.wavelength
        paths = (
            first - margin,
            2 * math.hypot(first / 2, capture.scan.size) + margin + 2 * self._behind,
        )
        capture = for_wavelength(between_paths(capture, paths), 1.5 * self.wavelength)
        return downsample(capture, self._merge) if self._merge > 1 else capture

    def _under(self, trial: Trial, capture: Capture) -> Capture:
        scan, factors = capture.scan, np.exp([trial.x, trial.y, 0])
        if trial.legs:
            capture = delayed(capture, trial.legs * scan.legs() / LIGHT_SPEED)
        ends = [self.middle + (each - self.middle) * factors for each in scan.pairs]
        if trial.fixed or trial.confocal:
            moving = ends[scan.moving_end]
            ends = [moving, np.array([*trial.fixed, 0]) if trial.fixed else moving]
        time = dataclasses.replace(
            capture.time, start=capture.time.start - trial.delay / LIGHT_SPEED
        )
        return Capture(capture.rows, Scan(*ends), time)

    def _grid(self, capture: Capture, trial: Trial) -> Grid:
        """Voxels that follow the surface, which a change of geometry moves."""
        scan, factors = capture.scan, np.exp([trial.x, trial.y, 0])
        place = self.middle + (self.place - self.middle) / factors
        if self._on_lattice and not self._has_rim:
            place[:2] = place[:2].clip(*scanned_bounds(scan))
        arrival = _first_arrival(self.capture.scan, self.place) - trial.delay
        arrival -= trial.legs * self.capture.scan.legs().mean() if trial.legs else 0
        for _ in range(3):
            place[2] = max(place[2] + (arrival - _first_arrival(scan, place)) / 2, 0)
        # Legs turn the scene, and light from beside the scan swings with the wall's size. Only a
        # search finds it again.
        if (key := (trial.legs, round(4 * trial.x) * self.is_beside)) != (0, 0):
            if key not in self._places:
                wide = self._around(place, scan, factors, 4 * _SLICES, 1.5)
                power = self._imaged(capture, wide)
                z, y, x = np.unravel_index(power.argmax(), power.shape)
                self._places[key] = np.array([wide.x[x], wide.y[y], wide.z[z]])
            place = self._places[key]
        return self._around(place, scan, factors, self._slices, 1)

    def _around(
        self, place: np.ndarray, scan: Scan, factors: np.ndarray, slices: int, coarser: float
    ) -> Grid:
        step = self.wavelength * coarser / _SLICES_A_WAVELENGTH
        near = max(place[2] - step * (slices - 1) / 2, scan.bounds[1, 2] + self.wavelength / 2)
        z = near + step * np.arange(slices + int(self._behind / step))
        if self._on_lattice and scan.lattice:
            x, y = (self._with_rim(axis) for axis in (scan.lattice.x, scan.lattice.y))
            return Grid(x, y, z)
        pitch = self.wavelength * coarser * max(0.4, 0.4 * self.place[2] / self.capture.scan.size)
        offsets = (np.arange(_PIXELS)[::-1] - (_PIXELS - 1) / 2) * pitch
        return Grid(place[0] + offsets * factors[0], place[1] + offsets * factors[1], z)

    def _with_rim(self, axis: np.ndarray) -> np.ndarray:
        return np.pad(axis, len(axis) // 2 * self._has_rim, "reflect", reflect_type="odd")

    def _imaged(self, capture: Capture, grid: Grid) -> np.ndarray:
        if self._has_rim and (lattice := capture.scan.lattice):
            rims = [(side // 2,) * 2 for side in lattice.order.shape]
            points = np.stack([*np.meshgrid(grid.x, grid.y), np.zeros(grid.shape[1:])], -1)
            scan = Scan(points, points if lattice.fixed_point is None else lattice.fixed_point)
            capture = Capture(
                np.pad(lattice.arrange(capture.rows), [*rims, (0, 0)]), scan, capture.time
            )
        # Trials are compared, so none may take another operator than the rest.
        kind = ScanWaves if self._on_lattice else Backprojection
        waves = kind(capture.scan, capture.time, grid, Band(self.wavelength, BANDWIDTH))
        field = waves.magnitude(on_device(capture.rows, self._analysis.device)).cpu().numpy()
        return np.square(field / self._scale)


def _first_arrival(scan: Scan, point: np.ndarray) -> float:
    """The shortest path from the laser by way of a point to the sensor."""
    ways = (ends - point for ends in scan.pairs)
    return float(np.min(sum(np.sqrt(np.einsum("nk,nk->n", way, way)) for way in ways)))
