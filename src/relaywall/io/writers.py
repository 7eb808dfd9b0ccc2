"""Writing a capture: as our own HDF5, as the same arrays in a MAT file, or for y-tal."""

import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from relaywall.core.capture import Capture, require_capture
from relaywall.core.errors import InputError, OutputError, suggest
from relaywall.core.signature import signature
from relaywall.io.formats import native, ytal
from relaywall.io.outputs import PACKED, append, new_hdf5, write_one

_MAT_LIMIT = 2**31


def save(
    capture: Capture, path: str | Path, format: str | None = None, *, force: bool = False
) -> None:
    """Write a capture, whole or not at all.

    `format` is "relaywall", "mat" or "ytal"; by default "mat" for a .mat path and else ours.
    A different capture at `path` is renamed, with a warning, or with `force` replaced.
    """
    require_capture(capture, "save")
    if kept := save_keeping(capture, Path(path), format, force):
        warnings.warn(f"{path} held another capture, which is now {kept}.", stacklevel=2)


def save_keeping(capture: Capture, path: Path, format: str | None, force: bool) -> Path | None:
    """`save`, which returns the new path of the capture that was there."""
    writer = partial(WRITERS[chosen_format(path, format)], capture)
    return write_one(path, writer, "capture", force)


def chosen_format(path: Path, format: str | None) -> str:
    """The format to write, which must not belie the file's name."""
    suffix = path.suffix.lower()
    format = (format or ("mat" if suffix == ".mat" else "relaywall")).lower().replace("-", "")
    if format not in WRITERS:
        raise InputError(f"There is no format '{format}'. {suggest(format, WRITERS)}")
    if suffix not in (endings := (".mat",) if format == "mat" else (".h5", ".hdf5")):
        raise InputError(f"{path} should end in {' or '.join(endings)} for the {format} format.")
    return format


def _write_native(capture: Capture, path: Path) -> None:
    with new_hdf5(path, "capture") as file:
        for name, array in native.arrays(capture).items():
            file.create_dataset(name, data=array, **(PACKED if array.ndim > 1 else {}))


def write_frames(captures: Iterable[Capture], path: Path) -> None:
    """A sequence, with the geometry of its first frame."""
    with new_hdf5(path, "capture") as file:
        for capture in captures:
            arrays = native.arrays(capture)
            append(file, "histograms", arrays.pop("histograms"), **PACKED)
            append(file, native.CHECKSUM, arrays.pop(native.CHECKSUM))
            if native.SEQUENCE not in file:
                arrays[native.SEQUENCE] = arrays.pop(native.CAPTURE)
                file.update(arrays)


def _write_mat(capture: Capture, path: Path) -> None:
    from scipy.io import savemat

    if capture.histograms.nbytes >= _MAT_LIMIT:
        raise OutputError(
            "MAT v5 holds at most 2 GB an array. Write .h5, which MATLAB's h5read opens."
        )
    with path.open("wb") as file:
        savemat(file, native.arrays(capture), do_compression=True)
        file.seek(0)
        file.write(f"MATLAB 5.0 MAT-file, {signature('capture')}".ljust(116).encode())


def _write_ytal(capture: Capture, path: Path) -> None:
    capture = capture.grey()
    rows = capture.measured_rows()
    # y-tal's H holds the laser's falloff wherever the laser's position is given, and no other.
    falloff = ytal.laser_falloff(capture.scan)
    if not (falloff is None and capture.illumination is None):
        wanted, has = (
            1.0 if each is None else (each / each.mean()).reshape(-1, 1)
            for each in (falloff, capture.illumination)
        )
        rows = (rows * (wanted / has)).astype(np.float32)
    layout, histograms, laser, sensor = _ytal_layout(capture, rows)
    with new_hdf5(path, "capture") as file:
        file.create_dataset("H", data=np.moveaxis(histograms, -1, 0), **PACKED)
        file["H_format"] = np.array([layout], "i4")
        ends = (
            ("laser", laser, capture.scan.laser_origin),
            ("sensor", sensor, capture.scan.sensor_origin),
        )
        for end, points, origin in ends:
            file[f"{end}_xyz"] = np.full(3, np.nan) if origin is None else origin
            file[f"{end}_grid_xyz"] = points
            file[f"{end}_grid_normals"] = np.broadcast_to([0.0, 0.0, 1.0], points.shape)
            file[f"{end}_grid_format"] = np.array([points.ndim - 1], "i4")
        file["volume_format"] = h5py.Empty("f8")
        file["delta_t"], file["t_start"] = capture.time.bin_length, capture.time.start_length
        file["t_accounts_first_and_last_bounces"] = capture.time.includes_legs
        file["scene_info"] = "original_format: relaywall\n"


def _ytal_layout(
    capture: Capture, rows: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """H_format, the histograms with time last, and the laser and sensor grids."""
    scan = capture.scan
    laser, sensor = scan.pairs
    if scan.lattice:
        order = scan.lattice.order[::-1, ::-1].T
        if scan.lattice.fixed_point is None:
            return 1, rows[order], laser[order], sensor[order]
        if np.ptp(laser, axis=0).max() < np.ptp(sensor, axis=0).max():
            return 1, rows[order], scan.lattice.fixed_point.reshape(1, 1, 3), sensor[order]
    counts = scan.laser.size // 3, scan.sensor.size // 3
    if counts[0] * counts[1] != len(rows):
        return 3, rows, laser, sensor
    exhaustive = np.empty((*counts, rows.shape[1]), np.float32)
    places = (
        np.arange(ends.size // 3).reshape(ends.shape[:-1]) for ends in (scan.laser, scan.sensor)
    )
    exhaustive[tuple(places)] = rows.reshape(capture.histograms.shape)
    return 4, exhaustive, scan.laser.reshape(-1, 3), scan.sensor.reshape(-1, 3)


WRITERS = {"relaywall": _write_native, "mat": _write_mat, "ytal": _write_ytal}
