"""A folder of recordings with their labels: depth maps, or a table of meshes and poses."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import zoom

from relaywall.core.errors import InputError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.core.progress import track
from relaywall.core.signature import signature
from relaywall.core.units import parse_degrees, parse_length
from relaywall.io.containers import open_container
from relaywall.io.containers.container import reading
from relaywall.io.containers.table import NUMBER, table_with_columns
from relaywall.io.realsense.exports import Hints, depth_files
from relaywall.io.realsense.recordings import read_frames
from relaywall.lidar.scenes import Labelled, true_depth
from relaywall.simulate.lidar_rig import PIXELS, Rig
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.mesh_files import load_meshes

TABLE = "labels.csv"
WINDOW_KEYS = ("window_x", "window_y", "window_z", "window_size")
_COLUMNS = ("recording", "mesh", "size", "x", "y", "z", "turn")
_SETTLING_FRAMES = 10


@dataclass(frozen=True, eq=False)
class Recordings:
    """Labelled frames, and the (x, y, z, side) of the window that the labels show."""

    examples: list[Labelled]
    window: tuple[float, ...]


def window_keys(window: tuple[float, ...]) -> dict[str, Any]:
    return dict(zip(WINDOW_KEYS, window, strict=True))


def write_labelled(example: Labelled, rig: Rig, path: Path) -> None:
    """One .npz that serves as a recording and as its label."""
    with path.open("wb") as file:
        np.savez(
            file,
            signature=np.bytes_(signature("capture")),
            format_version=1,
            depth=example.frame.depth,
            depth_unit=1.0,
            infrared=example.frame.intensity.astype(np.uint8),
            label=example.depth,
            window=[getattr(rig, key) for key in WINDOW_KEYS],
        )


def read_recordings(
    folder: Path, hints: Hints, window: tuple[float, ...] | None = None
) -> Recordings:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder of the recordings.")
    if (folder / TABLE).is_file():
        return _from_table(folder, hints, window)
    whole = (
        each
        for each in folder.iterdir()
        if each.suffix.lower() in (".bag", ".npz") and each.name[0] != "."
    )
    paths, examples = sorted({*whole, *depth_files(folder)}), []
    if not paths:
        raise InputError(f"{folder} holds no recordings: no .bag, .npz or exported depth file.")
    for path in track(paths, "Recordings"):
        depth, stated = _label_of(path)
        window = window or stated
        if not window or (stated and not np.allclose(stated, window)):
            raise InputError(
                f"The part of the scene that the label of {path} shows is "
                f"{'another one' if window else 'not known'}. "
                "All labels must show one window, given by --window and --window-size."
            )
        examples.append(Labelled(_settled(path, hints), depth))
    assert window
    return Recordings(examples, window)


def _settled(path: Path, hints: Hints) -> LidarFrame:
    """A recording is of one still scene, and its first frames may still be dark."""
    return list(islice(read_frames(path, hints), _SETTLING_FRAMES))[-1]


def _label_of(path: Path) -> tuple[np.ndarray, tuple[float, ...] | None]:
    beside, window = path.with_name(f"{path.stem}_label.npy"), None
    if beside.is_file():
        depth = open_container(beside).floats("array")
    elif path.suffix.lower() == ".npz" and (file := open_container(path)).has("label"):
        depth = file.floats("label")
        window = tuple(file.array("window").ravel().tolist()) if file.has("window") else None
        if window and len(window) != len(WINDOW_KEYS):
            raise InputError(f"The window of {path} must be x, y, z and its side, in metres.")
    else:
        raise InputError(
            f"{path} has no label. Add {beside.name} beside it, or list all recordings in {TABLE}."
        )
    if depth.ndim != 2 or depth.shape[0] != depth.shape[1] or np.nanmax(depth, initial=0) > 10:
        raise InputError(f"The label of {path} must be a square map of metres from the wall.")
    depth = zoom(np.nan_to_num(depth), PIXELS / len(depth), order=0, mode="nearest", grid_mode=True)
    return np.where(depth > 0, depth, np.nan).astype(np.float32), window


def _from_table(folder: Path, hints: Hints, window: tuple[float, ...] | None) -> Recordings:
    rows = list(_rows(folder / TABLE))
    boxes = [bounds(meshes) for _, meshes in rows if meshes]
    if not boxes:
        raise InputError(f"{folder / TABLE} names no mesh. Add a row for each recording.")
    low, high = np.min(boxes, (0, 1)), np.max(boxes, (0, 1))
    window = window or (*((low + high) / 2).tolist(), 1.05 * float((high - low)[:2].max()))
    rig = Rig(**window_keys(window))
    examples = [
        Labelled(_settled(path, hints), true_depth(meshes, rig))
        for path, meshes in track(rows, "Recordings")
    ]
    return Recordings(examples, window)


def _rows(path: Path) -> Iterator[tuple[Path, list[Mesh]]]:
    with reading(path):
        table = table_with_columns(path, _COLUMNS)
        rows = list(table.rows())
    columns, loaded = [table.column(name) for name in _COLUMNS], dict[str, list[Mesh]]()
    units = [table.headings[k].unit or "" for k in columns[2:6]]
    for number, cells in rows:
        recording, mesh = (cells[k].replace("\\", "/") for k in columns[:2])
        *lengths, turn = (cells[k].replace(",", ".") for k in columns[2:])
        meshes = list[Mesh]()
        try:
            if not recording:
                raise InputError("It needs a recording.")
            if mesh:
                loaded[mesh] = loaded.get(mesh) or load_meshes(path.parent / mesh)
                size, *centre = map(_length, lengths, units)
                angles = 0, parse_degrees(turn or "0"), 0
                meshes = place(loaded[mesh], size=size, centre=centre, turn=angles)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        yield path.parent / recording, meshes


def _length(cell: str, unit: str) -> float:
    """A bare number takes the unit of its heading."""
    return parse_length(cell + unit if NUMBER.fullmatch(cell) else cell)
