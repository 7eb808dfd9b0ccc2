"""The result file: its arrays as data sets, with the method and its settings as attributes."""

import dataclasses
import json
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from relaywall.core.errors import InputError, require_version
from relaywall.core.reconstruction import AXES, GRID_AXES, Reconstruction, SeenSurface, Views
from relaywall.io.containers import open_container
from relaywall.io.containers.container import reading
from relaywall.io.exports import EXPORTS, write_tiff
from relaywall.io.outputs import is_ours, new_hdf5, write_one
from relaywall.io.sources import Sources

VERSION = 1
FOUND, RECORDS = "found", "frame_records"
_OTHER_FORMATS = (".mat", ".npy", ".npz", ".png", ".jpg", ".pdf", ".stl", ".gltf", ".vtk", ".csv")
_VIEWS = [field.name for field in dataclasses.fields(Views)]


def save_result(result: Reconstruction, path: str | Path, *, force: bool = False) -> None:
    """Write a result, whole or not at all, in the format that the path's ending names.

    .h5 or .hdf5 holds all of it, for `load_result`. .ply, .obj and .glb hold its mesh, and .nrrd
    and .tif its volume. A different result at `path` is renamed, with a warning, or with `force`
    replaced.
    """
    path = Path(path)
    writers: dict[str, Callable[[Reconstruction, Path], None]] = {
        **{Path(name).suffix: writer for name, writer in EXPORTS.values()},
        ".tiff": write_tiff,
    }
    if (suffix := path.suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"A result is no {suffix} file. End it in .h5, {', '.join(writers)}.")
    writer = partial(writers[suffix], result) if suffix in writers else None
    if kept := write_one(path, writer or partial(write_result, result, {}), "result", force):
        warnings.warn(f"{path} held another result, which is now {kept}.", stacklevel=2)


def write_result(result: Reconstruction, source: Mapping[str, Any], path: Path) -> None:
    """`source` says which files the capture came from, and how they were read."""
    with new_hdf5(path, "result") as file:
        for name, array in result.arrays().items():
            # A network's volume is mostly zeros.
            is_sparse = name == "volume" and np.count_nonzero(array) < array.size / 10
            packing = {"compression": "gzip", "compression_opts": 1} if is_sparse else {}
            file.create_dataset(name, data=array, fletcher32=bool(AXES[name]), **packing)
        for name in _VIEWS if result.views else ():
            file.create_dataset(f"view_{name}", data=getattr(result.views, name), fletcher32=True)
        file.attrs.update(record_of(result, source))


def record_of(result: Reconstruction, source: Mapping[str, Any]) -> dict[str, Any]:
    """A result file's attributes."""
    return {
        "format_version": VERSION,
        "relaywall_version": version("relaywall"),
        "method": result.method,
        "settings": as_json(dict(result.settings)),
        "surfaces": json.dumps(result.surfaces),
        "notes": json.dumps(result.notes),
        "source": json.dumps(dict(source)),
    }


def as_json(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, default=lambda _: "the empty room's capture, which is not stored")


def read_record(path: Path, frame: int | None = None) -> dict[str, Any]:
    """A result file's `method`, `settings`, `notes` and `source`, or those of one frame."""
    if not is_ours(path.resolve(), "result"):
        open_container(path)  # names the cause if it is missing or damaged
        raise InputError(f"{path} is not a relaywall result. Give a result.h5.")
    with reading(path), h5py.File(path, "r") as file:
        require_version(file.attrs["format_version"], VERSION, path)
        record = {name: json.loads(file.attrs[name]) for name in ("settings", "notes", "source")}
        record["surfaces"] = json.loads(file.attrs.get("surfaces", "[]"))
        if frame is not None and RECORDS in file:
            record |= json.loads(file[RECORDS][frame])
        settings = record["settings"].items()
        record["settings"] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in settings
        }
        return record | {"method": str(file.attrs["method"])}


def load_result(path: str | Path, frame: int | None = None) -> Reconstruction:
    """Read a result file, or one `frame` of a sequence's, counted from 0."""
    record, file = read_record(Path(path)), open_container(Path(path))
    if frame is not None and (frame < 0 or not file.has(FOUND)):
        raise InputError(f"{path} has no frame {frame}. Only a sequence has frames, from 0 on.")

    def stored(name: str) -> Any:
        if file.has(FOUND) and name not in GRID_AXES:
            return Sources(Path(), None).frame(file, name, 0, frame)
        return file.array(name)

    required = "image", "depth", *GRID_AXES
    fields = as_fields({name: stored(name) for name in AXES if file.has(name) or name in required})
    if file.has(FOUND):
        record = read_record(Path(path), frame or 0)
    if file.has("view_angles"):
        fields["views"] = Views(*(file.array(f"view_{name}") for name in _VIEWS))
    fields["surfaces"] = tuple(
        SeenSurface(tuple(place), tuple(low), tuple(high), significance)
        for place, low, high, significance in record["surfaces"]
    )
    return Reconstruction(
        **fields, method=record["method"], settings=record["settings"], notes=tuple(record["notes"])
    )


def as_fields(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """A result's fields from its stored arrays. NaN throughout stands for none, except in depth."""
    fields: dict[str, Any] = dict.fromkeys(AXES)
    for name, array in arrays.items():
        if name == "depth" or not np.isnan(array).all():
            fields[name] = np.atleast_1d(array) if AXES[name] else float(array.ravel()[0])
    return fields
