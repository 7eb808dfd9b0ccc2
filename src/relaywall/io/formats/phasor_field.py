"""The phasor-field captures (Liu et al., 2019)."""

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.frame import normal_towards, scan_facing
from relaywall.io.sources import Sources

NAME = "Phasor field 2019"


def recognises(file: Container) -> bool:
    return file.has(*(f"dataset.{name}" for name in ("data", "deltat", "laserPos", "cameraPos")))


def read(file: Container, description: Description, sources: Sources) -> Capture:
    laser, sensor = (file.points(f"dataset.{end}Pos").reshape(-1, 3) for end in ("laser", "camera"))
    origins = [file.point(f"dataset.{end}Origin") for end in ("laser", "camera")]
    data, pairs = file.cube("dataset.data"), (len(laser), len(sensor))
    # MATLAB shows (laser, camera, t); copies made through h5py have the reverse.
    histograms = data if data.shape[:2] == pairs else data.T
    if histograms.shape[:2] != pairs:
        raise InputError(
            f"Its data of shape {data.shape} does not fit {pairs} laser and camera points."
        )
    corners = [
        file.point(prefix + name)
        for prefix in ("", "dataset.")
        for name in ("minimalpos", "maximalpos")
    ]
    in_the_room = [each for each in corners if each is not None] or [
        each for each in origins if each is not None
    ]
    if not in_the_room:
        raise InputError("It has neither laserOrigin nor cameraOrigin, which its times depend on.")
    normal = normal_towards(np.mean(in_the_room, 0), laser, sensor)
    scan = scan_facing(normal, laser[:, None], sensor[None], *origins)
    step, start = file.number("dataset.deltat"), file.number("dataset.t0")
    return Capture(histograms, scan, TimeAxis.from_paths(step, histograms.shape[2], start, True))
