"""relaywall's own capture file. `io/writers.py` writes it, as HDF5 or MAT."""

import dataclasses
import zlib

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, require_version
from relaywall.core.response import Response
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.sources import Sources

NAME = "relaywall capture"
VERSION = 2  # adds the response, and is written only with one
CAPTURE, SEQUENCE = "relaywall_capture_version", "relaywall_sequence_version"
CHECKSUM = "checksum"


def recognises(file: Container) -> bool:
    return file.has(CAPTURE) or file.has(SEQUENCE)


def read(file: Container, description: Description, sources: Sources) -> Capture:
    require_version(file.number(SEQUENCE if file.has(SEQUENCE) else CAPTURE), VERSION, file.path)
    origins = file.point("laser_origin"), file.point("sensor_origin")
    scan = Scan(file.floats("laser"), file.floats("sensor"), *origins)
    if file.has(SEQUENCE):
        histograms = np.atleast_1d(sources.frame(file, "histograms", 0, description.frame))
    else:
        histograms = np.atleast_1d(file.array("histograms"))
    legs = bool(file.number("includes_legs"))
    time = TimeAxis(file.number("bin_width"), histograms.shape[-1], file.number("start"), legs)
    illumination = file.floats("illumination") if file.has("illumination") else None
    if illumination is not None and len(scan.shape) == 1:  # MAT files have no 1-D arrays
        illumination = illumination.ravel()
    width, radius = (
        file.number(name) if file.has(name) else None for name in ("pulse_width", "spot_radius")
    )
    capture = Capture(histograms, scan, time, illumination, width, radius)
    if file.has("response"):
        response = Response(file.floats("response"), file.number("response_bin_width"))
        capture = dataclasses.replace(capture, response=response)
    if file.has(CHECKSUM):
        stored = file.array(CHECKSUM).ravel()
        if arrays(capture)[CHECKSUM] not in stored[description.frame or 0 :][:1]:
            raise InputError(
                "It is damaged: its content does not match its checksum. Copy it again; or, if it "
                f"was edited on purpose, delete '{CHECKSUM}' from it."
            )
    return capture


def arrays(capture: Capture) -> dict[str, np.ndarray]:
    """What the file holds, by name."""
    values = {
        CAPTURE: VERSION if capture.response else 1,
        "histograms": capture.histograms,
        "laser": capture.scan.laser,
        "sensor": capture.scan.sensor,
        "laser_origin": capture.scan.laser_origin,
        "sensor_origin": capture.scan.sensor_origin,
        "bin_width": capture.time.bin_width,
        "start": capture.time.start,
        "includes_legs": np.uint8(capture.time.includes_legs),
        "illumination": capture.illumination,
        "pulse_width": capture.pulse_width,
        "spot_radius": capture.spot_radius,
        "response": capture.response and capture.response.counts,
        "response_bin_width": capture.response and capture.response.bin_width,
    }
    held = {name: np.asarray(value) for name, value in values.items() if value is not None}
    return held | {CHECKSUM: np.asarray(_checksum(held), np.uint32)}


def _checksum(held: dict[str, np.ndarray]) -> int:
    """CRC-32 of each name and its values, which a format's padding of shapes does not change."""
    crc = zlib.crc32(np.array(held["histograms"].shape, "<i8").data)
    for name, values in held.items():
        content = np.ascontiguousarray(values, "<f4" if name == "histograms" else "<f8")
        crc = zlib.crc32(content.data, zlib.crc32(name.encode(), crc))
    return crc
