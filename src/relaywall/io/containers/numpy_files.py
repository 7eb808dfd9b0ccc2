"""NumPy's .npy and .npz files, without pickles."""

import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from relaywall.core.errors import InputError
from relaywall.io.containers.container import Container, Entry


def open_npy(path: Path) -> Container:
    with path.open("rb") as file:
        shape, dtype = _header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} holds pickled objects, which are never loaded. Save a numeric array."
        )
    return Container(path, "NumPy .npy", {"array": Entry(shape, dtype, partial(np.load, path))})


def open_npz(path: Path) -> Container:
    entries = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, dtype = _header(file)
                if dtype.kind in "biufc":
                    entries[member[:-4]] = Entry(shape, dtype, partial(_fetch, path, member))
    return Container(path, "NumPy .npz", entries)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        file
    )
    return shape, dtype


def _fetch(path: Path, member: str) -> np.ndarray:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)
