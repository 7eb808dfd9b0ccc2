"""The Zaragoza synthetic data set (Galindo et al., 2019), in each of its ranks."""

import math

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.frame import normal_towards, scan_facing
from relaywall.io.sources import Sources

NAME = "Zaragoza"


def recognises(file: Container) -> bool:
    return file.has("data", "deltaT", "cameraGridPositions", "laserGridPositions")


def read(file: Container, description: Description, sources: Sources) -> Capture:
    laser, sensor = (_grid(file, f"{end}GridPositions") for end in ("laser", "camera"))
    shape, bins = file.entry("data").shape, int(file.number("t"))
    exhaustive = len(shape) > 5
    counts = (len(sensor), len(laser)) if exhaustive else (len(sensor),)
    wall_axes = 2 * len(counts)

    def fits(axes: tuple[int, ...]) -> bool:
        """Whether the axes are ([colour,] t, bounce, sensor, sensor[, laser, laser])."""
        wall = axes[-wall_axes:]
        sizes = tuple(math.prod(wall[k : k + 2]) for k in range(0, wall_axes, 2))
        return 4 <= len(axes) <= 7 and axes[-wall_axes - 2] == bins and sizes == counts

    if not (fits(shape) or fits(shape[::-1])) or not (exhaustive or len(laser) in (1, len(sensor))):
        raise InputError(
            f"Its data of shape {shape} does not fit {bins} bins, {len(sensor)} sensor points "
            f"and {len(laser)} laser points."
        )
    data = file.array("data") if fits(shape) else file.array("data").T
    data = data if data.ndim % 2 else data[None]
    histograms = np.moveaxis(data.sum((0, 2), dtype=np.float32).reshape(bins, *counts), 0, -1)
    origins = file.point("laserPosition"), file.point("cameraPosition")
    scene = next(
        (each for each in (file.point("hiddenVolumePosition"), *origins) if each is not None), None
    )
    if scene is None:
        raise InputError(
            "It has neither laserPosition nor cameraPosition, which its times depend on."
        )
    normal = normal_towards(scene, laser, sensor)
    scan = scan_facing(normal, laser, sensor[:, None] if exhaustive else sensor, *origins)
    time = TimeAxis.from_paths(file.number("deltaT"), bins, file.number("t0"), True)
    return Capture(histograms, scan, time)


def _grid(file: Container, name: str) -> np.ndarray:
    """(n, 3) points. A grid with its coordinates last is reversed, like the data beside it."""
    points = file.points(name)
    return (points if file.entry(name).shape[0] == 3 else points.swapaxes(0, -2)).reshape(-1, 3)
