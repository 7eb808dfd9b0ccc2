"""The result file: six data sets, with the method and its settings as attributes."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.containers import open_container
from relaywall.io.containers.container import reading
from relaywall.io.outputs import is_ours, new_hdf5, write_whole

VERSION = 1
_ARRAYS = ("image", "depth", "volume", "x", "y", "z")


def save_result(result: Reconstruction, path: str | Path) -> None:
    """Write a result as HDF5, whole or not at all."""
    write_whole(
        Path(path).parent, {Path(path).name: lambda to: write_result(result, {}, to)}, "result"
    )


def write_result(result: Reconstruction, source: Mapping[str, Any], path: Path) -> None:
    """`source` says which files the capture came from, and how they were read."""
    with new_hdf5(path, "result") as file:
        for name in _ARRAYS:
            if (array := getattr(result, name)) is not None:
                file.create_dataset(name, data=array, fletcher32=True)
        file.attrs.update(
            format_version=VERSION,
            relaywall_version=version("relaywall"),
            method=result.method,
            settings=json.dumps(dict(result.settings)),
            notes=json.dumps(result.notes),
            source=json.dumps(dict(source)),
        )


def read_record(path: Path) -> dict[str, Any]:
    """A result file's `method`, `settings`, `notes` and `source`, without its arrays."""
    if not is_ours(path.resolve(), "result"):
        open_container(path)  # names the cause if it is missing or damaged
        raise InputError(f"{path} is not a relaywall result. Give a result.h5.")
    with reading(path), h5py.File(path, "r") as file:
        if (found := file.attrs["format_version"]) != VERSION:
            raise InputError(
                f"{path} has format version {found}, and this relaywall reads {VERSION}. Upgrade."
            )
        record = {name: json.loads(file.attrs[name]) for name in ("settings", "notes", "source")}
        settings = record["settings"].items()
        record["settings"] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in settings
        }
        return record | {"method": str(file.attrs["method"])}


def load_result(path: str | Path) -> Reconstruction:
    """Read a result file."""
    record, file = read_record(Path(path)), open_container(Path(path))
    image, depth, x, y, z = (
        np.atleast_1d(file.array(name)) for name in _ARRAYS if name != "volume"
    )
    volume = file.array("volume") if file.has("volume") else None
    return Reconstruction(
        image, depth, volume, x, y, z, record["method"], record["settings"], tuple(record["notes"])
    )
