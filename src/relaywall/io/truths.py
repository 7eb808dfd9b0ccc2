"""The truth file that `simulate` writes beside a capture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from relaywall.core.errors import InputError, require_version
from relaywall.io.containers import open_container
from relaywall.io.containers.container import reading
from relaywall.io.outputs import PACKED, new_hdf5

VERSION = 1
_ARRAYS = ("image", "depth", "x", "y", "pivot", "box")


def write_truth(arrays: Mapping[str, Any], path: Path) -> None:
    with new_hdf5(path, "capture") as file:
        file.attrs["format_version"] = VERSION
        for name, value in arrays.items():
            file.create_dataset(name, data=value, **(PACKED if np.ndim(value) > 2 else {}))


def read_truth(path: Path) -> dict[str, np.ndarray]:
    """Its arrays by name, with `normals` if it has them."""
    file = open_container(path)
    if not (h5py.is_hdf5(path) and all(map(file.has, _ARRAYS))):
        raise InputError(
            f"{path} is neither a mesh nor a truth file. Give the scene's mesh, or the "
            "NAME_truth.h5 that simulate wrote."
        )
    with reading(path), h5py.File(path, "r") as plain:
        require_version(plain.attrs.get("format_version", VERSION), VERSION, path)
    return {name: file.array(name) for name in (*_ARRAYS, "normals") if file.has(name)}
