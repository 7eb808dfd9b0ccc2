"""Carnegie Mellon's captures (Ahn et al., 2019)."""

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.frame import scan_facing
from relaywall.io.sources import Sources

NAME = "CMU"


def recognises(file: Container) -> bool:
    return file.has(*(f"NLOSDATA.{name}" for name in ("transient", "l", "s", "delta")))


def read(file: Container, description: Description, sources: Sources) -> Capture:
    laser, sensor = (file.points(f"NLOSDATA.{name}").reshape(-1, 3) for name in "ls")
    histograms = file.array("NLOSDATA.transient")
    rows = histograms.reshape(-1, histograms.shape[-1])
    if not {len(laser), len(sensor)} <= {1, len(rows)}:
        raise InputError(
            f"Its {len(laser)} laser and {len(sensor)} sensor points do not pair up with "
            "histograms "
            f"of shape {histograms.shape}. Describe its axes, with --histograms NLOSDATA.transient."
        )
    shape = histograms.shape[:-1]
    laser, sensor = (
        ends.reshape(*shape, 3) if len(ends) > 1 else ends[0] for ends in (laser, sensor)
    )
    # The object is at the origin, and the wall at z = target_dist.
    scan = scan_facing(np.array([0, 0, -sensor[..., 2].mean()]), laser, sensor)
    return Capture(
        histograms, scan, TimeAxis.from_paths(file.number("NLOSDATA.delta"), rows.shape[1])
    )
