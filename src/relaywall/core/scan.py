"""Where the wall was lit and where it was watched."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relaywall.core.arrays import real_array
from relaywall.core.errors import InputError
from relaywall.core.lattice import TOLERANCE, Lattice, find_lattice
from relaywall.core.memory import require_memory

WALL_SIZES = (0.02, 20.0)


@dataclass(frozen=True, eq=False)
class Scan:
    """Laser and sensor points on the wall, (..., 3) in metres, that broadcast together.

    Equal points make a confocal scan, one point a fixed laser or sensor, and axes of their
    own an exhaustive scan. The origins are the positions of the devices, where known.
    """

    laser: np.ndarray
    sensor: np.ndarray
    laser_origin: np.ndarray | None = None
    sensor_origin: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("laser", "sensor"):
            object.__setattr__(self, name, _points(getattr(self, name), f"The {name} points"))
            if (origin := getattr(self, f"{name}_origin")) is not None:
                origin = _points(origin, f"The {name}'s position")
                if origin.size != 3:
                    raise InputError(f"The {name}'s position must be one point, (x, y, z).")
                object.__setattr__(self, f"{name}_origin", origin.ravel())
        try:
            np.broadcast_shapes(self.laser.shape, self.sensor.shape)
        except ValueError:
            raise InputError(
                f"Laser points {self.laser.shape} and sensor points {self.sensor.shape} do not "
                "pair up. Give equally many of each, or a single one of either."
            ) from None
        require_memory(200 * math.prod(self.shape), "This many pairs of points", "Use fewer.")
        extent = self.bounds[1] - self.bounds[0]
        _check_wall_size(float(extent.max()))
        if (
            extent[2] > 2 * extent[:2].min() + TOLERANCE * self.size
            and extent[2] > extent[:2].max() / 4
        ):
            raise InputError(
                f"The scan spans {extent[0]:.2f} m in x, {extent[1]:.2f} m in y and "
                f"{extent[2]:.2f} m in z, so the wall does not face +z. Give points as (x, y, z) "
                "with the wall at z = 0 and the hidden scene at z > 0."
            )

    @classmethod
    def confocal(cls, rows: int, columns: int, wall_size: float | tuple[float, float]) -> "Scan":
        """A lattice centred on the origin; `wall_size` is one length, or (width, height)."""
        return cls(*[lattice_points(rows, columns, wall_size)] * 2)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the histograms without their time axis."""
        return np.broadcast_shapes(self.laser.shape, self.sensor.shape)[:-1]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner of all wall points, (2, 3)."""
        points = np.concatenate([self.laser.reshape(-1, 3), self.sensor.reshape(-1, 3)])
        return np.stack([points.min(0), points.max(0)])

    @cached_property
    def size(self) -> float:
        """Metres along the scan's longest side: the unit of every length in a decision."""
        return float(np.ptp(self.bounds, axis=0).max())

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The laser and the sensor point of each histogram, both (n, 3)."""
        laser, sensor = np.broadcast_arrays(self.laser, self.sensor)
        return laser.reshape(-1, 3).copy(), sensor.reshape(-1, 3).copy()

    @cached_property
    def wall_depth(self) -> float:
        """The mean z of the wall points: zero for a flat wall in the usual frame."""
        return 0.0 if self.lattice else float(np.mean([points[:, 2] for points in self.pairs]))

    @cached_property
    def lattice(self) -> Lattice | None:
        """The regular grid that the scan covers, if it is one."""
        return find_lattice(*self.pairs)

    @cached_property
    def is_confocal(self) -> bool:
        return bool(np.abs(self.laser - self.sensor).max() <= TOLERANCE * self.size)

    @cached_property
    def fixed_point(self) -> np.ndarray | None:
        """The point where the laser or the sensor stays throughout, if one does."""
        for points in (self.laser.reshape(-1, 3), self.sensor.reshape(-1, 3)):
            if np.abs(points - points[0]).max() <= TOLERANCE * self.size:
                return points.mean(0)
        return None

    @cached_property
    def moving_end(self) -> int:
        """Which of `pairs` covers more of the wall: 0, the laser, unless the sensor does."""
        return int(np.argmax([np.ptp(points, axis=0).max() for points in self.pairs]))

    @cached_property
    def spacing(self) -> float:
        """Typical metres between neighbours, on whichever of the two sides is denser."""
        if self.lattice:
            return max(self.lattice.pitch)
        spacings = []
        for points in (self.laser, self.sensor):
            distinct = self.size * np.unique((points.reshape(-1, 3) / self.size).round(4), axis=0)
            width, height = np.ptp(distinct[:, :2], axis=0)
            if (count := len(distinct)) > 1:
                spacings.append(max((width * height / count) ** 0.5, max(width, height) / count))
        return float(min(spacings, default=self.separation.max()))

    @cached_property
    def separation(self) -> np.ndarray:
        """Metres between the laser and the sensor point of each histogram, (n,)."""
        return np.linalg.norm(self.pairs[0] - self.pairs[1], axis=-1)

    def coincides_with(self, other: "Scan") -> bool:
        """Whether both have the same pairs of points, in the same order."""
        if other is self or other.shape != self.shape:
            return other is self
        return bool(np.abs(np.subtract(self.pairs, other.pairs)).max() <= TOLERANCE * self.size)

    def legs(self) -> np.ndarray:
        """Metres from the laser to the wall plus from the wall to the sensor, (n,)."""
        if self.laser_origin is None or self.sensor_origin is None:
            raise InputError(
                "The times include the legs to the devices, but the positions of the laser and "
                "the sensor are unknown. Give both."
            )
        ends = zip(self.pairs, (self.laser_origin, self.sensor_origin), strict=True)
        return np.sum([np.linalg.norm(points - origin, axis=-1) for points, origin in ends], axis=0)

    def summary(self) -> str:
        """The kind and size of the scan, in words."""
        width, height, _ = self.bounds[1] - self.bounds[0]
        kind = "confocal" if self.is_confocal else "non-confocal"
        if self.fixed_point is not None:
            x, y, _ = self.fixed_point
            kind = f"one end fixed at ({x:.3f}, {y:.3f}) m"
        layout = f"{len(self.separation):,} pairs of points"
        if self.lattice:
            layout = f"{len(self.lattice.y)} x {len(self.lattice.x)} lattice"
        return f"{layout}, {kind}, {width:.3g} m wide and {height:.3g} m high"


def lattice_points(rows: int, columns: int, wall_size: float | tuple[float, float]) -> np.ndarray:
    """(row, column, 3) points as seen from the wall: y falls by row and x by column."""
    sizes = real_array(wall_size, "The wall size", np.float64).ravel()
    if sizes.size not in (1, 2):
        raise InputError("The wall size must be one length, or a width and a height.")
    if min(rows, columns) < 2:
        raise InputError(
            f"A lattice needs at least 2 rows and 2 columns, not {rows} x {columns}. "
            "Check the order of the axes, or give the scan as a list of points."
        )
    for size in sizes:
        _check_wall_size(float(size))
    x, y = np.linspace(0.5, -0.5, columns) * sizes[0], np.linspace(0.5, -0.5, rows) * sizes[-1]
    return np.stack([*np.meshgrid(x, y), np.zeros((rows, columns))], -1)


def _check_wall_size(size: float) -> None:
    if not WALL_SIZES[0] <= size <= WALL_SIZES[1]:
        raise InputError(
            f"A scan {size:g} m across is implausible: it must span 2 cm to 20 m. "
            "Check the unit (82cm as a flag, 0.82 in Python)."
        )


def _points(values: Any, name: str) -> np.ndarray:
    points = real_array(values, name, np.float64)
    if points.shape[-1:] != (3,) or not points.size:
        raise InputError(f"{name} must have shape (..., 3), not {points.shape}.")
    if not (np.abs(points) < 1e7).all():
        raise InputError(f"{name} hold NaN, infinite or absurd values. Give coordinates in metres.")
    return points
