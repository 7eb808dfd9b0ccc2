"""`relaywall calibrate`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.cli.console import say
from relaywall.cli.flags import ReadingFlags, reading_keys, typed
from relaywall.cli.reading import origin_of_capture, read_and_say, with_empty_room
from relaywall.core.errors import InputError
from relaywall.core.signature import signature
from relaywall.core.toml_files import read_toml
from relaywall.core.units import parse_length
from relaywall.io import corrections
from relaywall.io.description import VERSION
from relaywall.io.loading import Loaded, read
from relaywall.io.outputs import Writer, require_writable
from relaywall.io.result_folder import write_results

if TYPE_CHECKING:
    from relaywall.pipeline.calibration import Calibration

DESCRIPTION, ARRAYS, FIGURE = "rig.toml", "rig.npz", "calibration.png"


def calibrate(
    file: Path,
    /,
    *,
    out: Path = Path("out/calibration"),
    background: Path | None = None,
    gate: str | None = None,
    device: str = "auto",
    reading: ReadingFlags = None,
) -> None:
    """Measure the rig from a capture's light, and write a description for its other captures.

    Parameters
    ----------
    file
        A capture file, or a .toml description. A flat target with some detail tells the most.
    out
        The folder for rig.toml, the arrays that it names, and a figure of before and after.
    background
        A capture of the empty room, to subtract.
    gate
        Drop light from nearer than this, like 30cm.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.pipeline import steps
    from relaywall.view.calibration import write_calibration

    require_writable(out, [FIGURE, ARRAYS, DESCRIPTION], "result")
    loaded, options = read_and_say(file, flags := typed(reading)), dict[str, Any](device=device)
    options |= with_empty_room({"background": background and str(background)}, flags)
    options["gate"] = gate and parse_length(gate)
    found = calibration_of(file, flags, loaded, **options)
    for line in str(found).splitlines():
        say(f"  {line}")
    is_sparse = found.capture.scan.shape != loaded.capture.scan.shape
    if is_sparse and found.correction.given().keys() - {"delay"}:
        raise InputError(
            f"These corrections are of the scanned points, and {DESCRIPTION} would apply them to "
            "the unscanned ones too. Give only the scanned points, as a list."
        )
    pictures = dict.fromkeys(("as stated", "calibrated"))
    for title, capture in zip(pictures, (loaded.capture, found.capture), strict=True):
        try:
            pictures[title] = steps.reconstruct(capture, calibrate=False, **options)
        except InputError:  # such as a wall's return at the wrong time
            continue
    origin, values = origin_of_capture(loaded), loaded.correction.then(found.correction).given()
    if found.capture.response and (loaded.description.response or not loaded.capture.response):
        values["response"] = found.capture.response.counts
    arrays: dict[str, Any] = {
        key: each for key, each in values.items() if isinstance(each, np.ndarray)
    }
    shown = found.capture, found.delays, found.response, str(found), origin
    writers: dict[str, Writer] = {FIGURE: partial(write_calibration, pictures, *shown)}
    if found.response:
        arrays["wall_return"] = found.response.counts
    if found.pixel_delays is not None:
        arrays["pixel_delays"] = found.pixel_delays
    mark = signature("result", origin)
    if arrays:
        writers[ARRAYS] = lambda path: np.savez(path, signature=np.bytes_(mark), **arrays)
    text = _description(loaded, flags, values, f"{mark}\n{found}")
    writers[DESCRIPTION] = lambda path: path.write_text(text, "utf-8")
    write_results(out, writers, origin)
    say(f"  wrote {', '.join(writers)} to {out}")
    say(f"For this rig's captures: relaywall reconstruct FILE --description {out / DESCRIPTION}")


def calibration_of(
    file: Path, flags: Mapping[str, Any], loaded: Loaded, **options: Any
) -> Calibration:
    """A capture that was aligned by its peaks is read again as recorded, for the wall's shape."""
    from relaywall.pipeline.calibration import calibrate

    recorded = None
    if loaded.description.time_zero == "peak" and not loaded.description.downsample:
        unaligned = {**flags, "time_zero": "wall", "periodic": False, "bins": str(2**30)}
        recorded = read(file, *reading_keys(unaligned)).capture
    return calibrate(loaded.capture, unaligned=recorded, **options)


def _description(
    loaded: Loaded, flags: Mapping[str, Any], values: Mapping[str, Any], report: str
) -> str:
    """The keys that the capture was read by, as they were written, and the corrections."""
    written: dict[str, Any] = {}
    for keys in (*(read_toml(each, VERSION) for each in loaded.descriptions), flags):
        written |= keys
    given = loaded.description.given()
    written = {key: each for key, each in written.items() if key in given}
    for key in ("file", "frame", *corrections.KEYS):
        written.pop(key, None)
    for key, value in values.items():
        if isinstance(value, np.ndarray):
            value = f"{ARRAYS}:{key}"
        elif key in ("resize", "fixed_point"):
            value = ",".join(f"{each:.5g}m" for each in value)
        written[key] = f"{1e12 * value:.5g}ps" if key == "delay" else value
    lines = [f"# {line}" for line in report.splitlines()]
    lines += [f"{key} = {json.dumps(each, ensure_ascii=False)}" for key, each in written.items()]
    return "\n".join([*lines, ""])
