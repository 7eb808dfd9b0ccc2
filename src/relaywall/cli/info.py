"""`relaywall info`."""

from functools import partial
from pathlib import Path

from relaywall.cli.calibrate import calibration_of
from relaywall.cli.console import printable, say
from relaywall.cli.description_offer import offered_description
from relaywall.cli.flags import ReadingFlags, reading_keys, typed
from relaywall.core.capture import Capture
from relaywall.core.errors import GeometryError, RelaywallError
from relaywall.core.units import LIGHT_SPEED
from relaywall.io.loading import Loaded, read
from relaywall.io.outputs import named_file, require_writable, write_whole
from relaywall.io.sources import SequenceError, UndescribedError
from relaywall.preprocess.diagnosis import diagnose


def info(
    file: Path,
    /,
    *,
    plot: bool = False,
    out: Path | None = None,
    calibrate: bool = True,
    reading: ReadingFlags = None,
) -> None:
    """Say what a file holds and what looks wrong; for an unknown one, print a description.

    Parameters
    ----------
    file
        A capture file, or a .toml description.
    plot
        Also draw the scan and the summed histogram.
    out
        The .png for that plot, or its folder. By default NAME_info.png in this folder.
    calibrate
        Also report what 'relaywall calibrate' finds, which takes some seconds.
    """
    picture = named_file(out or Path(), f"{file.absolute().stem}_info.png")
    if plot or out:
        require_writable(picture.parent, [picture.name], "result")
    try:
        loaded = _first_frame(file, typed(reading))
    except UndescribedError as error:
        for line in offered_description(error):
            say(line)
        return
    say(f"{file}: {loaded.format}")
    for label, text in [
        *(("note", note) for note in loaded.notes),
        *_geometry(loaded.capture),
        *_light(loaded.capture.grey()),
    ]:
        say(f"  {label:14}{text}")
    for line in _calibration(file, typed(reading), loaded) if calibrate else ():
        say(f"  {line}")
    if plot or out:
        from relaywall.view.scan_plot import write_scan_plot

        writer = partial(write_scan_plot, loaded.capture.grey(), printable(file.absolute().name))
        write_whole(picture.parent, {picture.name: writer}, "result")
        say(f"  wrote {picture}")


def _first_frame(file: Path, flags: dict[str, str]) -> Loaded:
    try:
        return read(file, *reading_keys(flags))
    except SequenceError:
        if "frame" in flags:
            raise
        return read(file, *reading_keys(flags | {"frame": "0"}))


def _calibration(file: Path, flags: dict[str, str], loaded: Loaded) -> list[str]:
    flags = flags | (
        {} if loaded.description.frame is None else {"frame": str(loaded.description.frame)}
    )
    try:
        found = calibration_of(file, flags, loaded)
    except GeometryError as error:
        return [f"{'looks wrong':14}{error}"]
    except RelaywallError as error:
        return [f"{'calibration':14}not done: {error}"]
    return ["calibration", *(f"  {line}" for line in str(found).splitlines())]


def _both(seconds: float) -> str:
    return f"{round(seconds * 1e12, 2):,.10g} ps = {seconds * LIGHT_SPEED:.4g} m of path"


def _geometry(capture: Capture) -> list[tuple[str, str]]:
    scan, time = capture.scan, capture.time
    spans = (
        f"{axis} {low:.3f} to {high:.3f} m"
        for axis, (low, high) in zip("xyz", scan.bounds.T.round(3) + 0.0, strict=True)
    )
    lines = [
        ("scan", scan.summary()),
        ("wall points", f"{', '.join(spans)}; about {100 * scan.spacing:.3g} cm apart"),
        ("time bins", f"{time.bins} of {_both(time.bin_width)}"),
        ("start", _both(time.start)),
        ("end", _both(time.start + time.bins * time.bin_width)),
        ("time zero", "the devices: times include both legs" if time.includes_legs else "the wall"),
    ]
    for end, origin in (("laser", scan.laser_origin), ("sensor", scan.sensor_origin)):
        if origin is not None:
            lines.append((end, "at ({:.3f}, {:.3f}, {:.3f}) m".format(*origin.round(3) + 0.0)))
    if capture.pulse_width is not None:
        lines.append(("pulse width", _both(capture.pulse_width)))
    if capture.spot_radius is not None:
        lines.append(("spot radius", f"{100 * capture.spot_radius:.3g} cm"))
    return lines


def _light(capture: Capture) -> list[tuple[str, str]]:
    found, points = diagnose(capture), len(capture.rows)
    amount = f"{found.total / points:,.1f} a point, {found.total:,.0f} in all"
    if not found.counts:
        amount = (
            f"{found.total / points:.4g} a point, if these values, not whole numbers, are photons"
        )
    return [
        ("photons", amount),
        ("background", f"{found.background:.3g} a bin"),
        ("wall's return", f"reaches a depth of {found.gate:.2f} m" if found.gate else "not seen"),
        ("dead points", f"{len(found.faults.dead) + len(found.faults.missing):,} of {points:,}"),
        *(("looks wrong", problem) for problem in found.problems or ["nothing"]),
    ]
