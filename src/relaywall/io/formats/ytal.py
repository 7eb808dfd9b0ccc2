"""y-tal's HDF5 captures, old and new. Its `scene_info` is YAML with objects, and is never read."""

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.frame import scan_facing
from relaywall.io.sources import Sources

NAME = "y-tal"


def recognises(file: Container) -> bool:
    return file.has("H", "delta_t", "laser_grid_xyz", "sensor_grid_xyz")


def read(file: Container, description: Description, sources: Sources) -> Capture:
    layout = file.number("H_format") if file.has("H_format") else 0
    if layout >= 10:
        raise InputError(
            "It holds a few frequencies, not histograms. Render it in the time domain."
        )
    laser, sensor = (file.points(f"{end}_grid_xyz") for end in ("laser", "sensor"))
    shape = file.entry("H").shape[1:]
    counts, total = (laser.size // 3, sensor.size // 3), int(np.prod(shape))
    if (layout in (2, 4) or len(shape) == 4) and len(shape) in (2, 4):
        half = len(shape) // 2
        shapes = shape[:half] + (1,) * half, (1,) * half + shape[half:]
    else:
        shapes = (shape if counts[0] == total else (), shape if counts[1] == total else ())
    if counts != tuple(np.prod(each) for each in shapes) or not shape:
        raise InputError(f"Its {counts} laser and sensor points do not fit H, which has {shape}.")
    normals = (
        file.points("sensor_grid_normals")
        if file.has("sensor_grid_normals")
        else np.array([0, 0, 1])
    )
    scan = scan_facing(
        normals.reshape(-1, 3).mean(0),
        laser.reshape(*shapes[0], 3),
        sensor.reshape(*shapes[1], 3),
        file.point("laser_xyz"),
        file.point("sensor_xyz"),
    )
    histograms = np.moveaxis(file.array("H"), 0, -1)
    time = TimeAxis.from_paths(
        file.number("delta_t"),
        histograms.shape[-1],
        file.number("t_start") if file.has("t_start") else 0.0,
        bool(file.number("t_accounts_first_and_last_bounces")),
    )
    return Capture(histograms, scan, time, laser_falloff(scan))


def laser_falloff(scan: Scan) -> np.ndarray | None:
    """The factor cos / d^2 from the laser to each wall point, which y-tal always leaves in H."""
    if scan.laser_origin is None:
        return None
    beams = scan.laser_origin - scan.laser
    if not beams[..., 2].min() > 1e-3:
        return None
    return np.broadcast_to(beams[..., 2] / np.linalg.norm(beams, axis=-1) ** 3, scan.shape)
