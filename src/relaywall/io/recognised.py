"""Reading a file of a known layout, with the corrections that a user gives."""

import math
from types import ModuleType

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.io.corrections import KEYS
from relaywall.io.description import Description
from relaywall.io.sources import SequenceError, Sources
from relaywall.io.time_zero import timed
from relaywall.preprocess.correction import resized, scanned_bounds

_FOR_ANY_FORMAT = {
    "file",
    "bins",
    "downsample",
    "pulse_width",
    "spot_radius",
    "wall_size",
    "response",
    *KEYS,
}
_TIMING = {"time_zero", "start", "periodic", "time_table", "time_table_unit"}


def read_recognised(layout: ModuleType, description: Description, sources: Sources) -> Capture:
    file = sources.main()
    try:
        with np.errstate(all="ignore"):  # the core types refuse whatever absurd values result
            capture = layout.read(file, description, sources)
    except InputError as error:
        if str(file.path) in str(error) or isinstance(error, SequenceError):
            raise
        raise InputError(f"{file.path} ({layout.NAME}): {error}") from None
    agrees = {
        "bin_width": math.isclose(description.bin_width or 0, capture.time.bin_width, rel_tol=0.01),
        "frame": sources.framed or description.frame == 0,
    }
    given, taken = description.given(), _FOR_ANY_FORMAT | _TIMING
    if unused := [key for key in given if not agrees.get(key, key in taken)]:
        raise InputError(
            f"{file.path} is in the {layout.NAME} layout, which sets its own geometry "
            f"({capture.summary()}). Leave out {', '.join(unused)}; or name the array with "
            "--histograms, and describe it in full."
        )
    if description.wall_size:
        stated, capture = capture, resized(capture, description.wall_size)
        if capture is not stated:
            extent = "{:.3g} by {:.3g} m".format(*np.ptp(scanned_bounds(stated.scan), axis=0))
            sources.note(f"wall size corrected from the layout's {extent}")
    return timed(capture, description, sources) if given.keys() & _TIMING else capture
