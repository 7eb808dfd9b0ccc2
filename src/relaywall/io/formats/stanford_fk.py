"""Stanford's f-k captures (Lindell, Wetzstein and O'Toole, 2019), with their calibration."""

from pathlib import Path

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.progress import track
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.frame import upright_grid
from relaywall.io.sources import Sources
from relaywall.preprocess.wall import advance

NAME = "Stanford f-k"
_BIN_WIDTH, _WALL_SIZE = 32e-12, 2.0
_BINS, _BINS_OF_A_SEQUENCE = 512, 1024


def recognises(file: Container) -> bool:
    """Other data sets have a `meas` too, but none has this one's times of flight."""
    return _has_measurement(file) and _calibration_path(file) is not None


def hints(file: Container) -> tuple[str, ...]:
    hint = "If it is one of Stanford's f-k captures, put its tof.mat in the same folder."
    return (hint,) * (
        _has_measurement(file) and max(file.entry("meas").shape) == file.entry("meas").shape[-1]
    )


def read(file: Container, description: Description, sources: Sources) -> Capture:
    *frames, rows, columns, recorded = file.entry("meas").shape
    path = _calibration_path(file)
    assert path
    calibration = sources.open(path)
    times = calibration.floats("tofgrid")
    if times.shape != (rows, columns) or not (np.abs(times) < 1e9).all():
        raise InputError(
            f"tofgrid in {path} must be {rows, columns} finite times; it is {times.shape}."
        )
    scan = Scan.confocal(rows, columns, _WALL_SIZE)
    if calibration.has("pos"):
        scan = Scan(*[_measured_points(calibration, times)] * 2)
        sources.note("the wall is not flat: its points are those of pos")
    raw = sources.frame(file, "meas", 0, description.frame) if frames else file.array("meas")
    bin_width = TimeAxis(description.bin_width or _BIN_WIDTH, recorded).bin_width
    bins = _BINS_OF_A_SEQUENCE if frames else _BINS
    if description.bins:  # a correction of time zero comes before they are counted
        corrected = description.time_zero or description.start or description.time_table
        bins = recorded if corrected else description.bins
    # Whole bins, so that the counts stay counts; half a bin is 2.4 mm of depth.
    shifts = np.rint(times * 1e-12 / bin_width)
    aligned = np.empty((rows, columns, min(bins, recorded)), np.float32)
    for k in track(range(columns), "Aligning"):
        aligned[:, k] = advance(raw[:, k], shifts[:, k], aligned.shape[2], circular=True)
    return Capture(aligned, scan, TimeAxis(bin_width, aligned.shape[2]))


def _has_measurement(file: Container) -> bool:
    return file.has("meas") and len(file.entry("meas").shape) in (3, 4)


def _calibration_path(file: Container) -> Path | None:
    """Where the picoseconds to each wall point and back are: in the file, or beside it."""
    if file.has("tofgrid"):
        return file.path
    names = f"tof_{file.entry('meas').shape[-3]}.mat", "tof.mat"
    return next((path for name in names if (path := file.path.parent / name).is_file()), None)


def _measured_points(calibration: Container, times: np.ndarray) -> np.ndarray:
    """(row, column, 3) from `pos`, which is relative to the scanner, in no stated order or unit."""
    points = calibration.points("pos")
    if points.size != 3 * times.size or not 0 < np.ptp(points) < 1e7:
        raise InputError(f"pos must be {times.shape} points; it is {points.shape[:-1]}.")
    # The right order is that in which the distances follow the times of flight.
    orders = [points.reshape(*times.shape, 3, order=order) for order in ("F", "C")]
    if times.shape[0] == times.shape[1]:
        orders.append(orders[0].swapaxes(0, 1))
    centred = times - times.mean()
    fits = np.array([(np.linalg.norm(each, axis=-1) * centred).sum() for each in orders])
    points = orders[int(np.argmax(fits >= fits.max() - 0.01 * abs(fits.max())))]
    size = np.linalg.norm(points[0, 0] - points[0, -1])
    unit = min((1, 1e-2, 1e-3), key=lambda each: abs(np.log(size * each)))  # it is about 1 m wide
    return upright_grid(points * unit, np.zeros(3))
