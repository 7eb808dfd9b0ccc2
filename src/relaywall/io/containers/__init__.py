"""Files as named numeric arrays, whatever holds them. Nothing in a file is ever executed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py

from relaywall.core.errors import InputError
from relaywall.io.containers import folders, hdf5, mat5, numpy_files, photon_hdf5, tcspc, text, tiff
from relaywall.io.containers.binary import BinaryLayout, open_binary
from relaywall.io.containers.container import Container, reading

__all__ = ["BinaryLayout", "Container", "open_container"]

_BY_FIRST_BYTES: dict[bytes, Callable[[Path], Container]] = {
    b"\x93NUMPY": numpy_files.open_npy,
    b"PK\x03\x04": numpy_files.open_npz,
    b"PQTTTR": tcspc.open_ptu,
    b"MATLAB 7.3": partial(hdf5.open_hdf5, matlab=True),
    b"MATLAB": mat5.open_mat5,
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), tiff.open_tiff),
}
_REFUSED = {
    (b"version https://git-lfs",): "is a Git LFS pointer, not the data. Run 'git lfs pull' there.",
    (b"PicoHarp 300\0", b"HydraHarp\0", b"TimeHarp 200\0"): "has PicoQuant's old-style header, "
    "of .pt3 and .ht3 files. Convert it to .ptu or to Photon-HDF5.",
}


def open_container(path: Path, binary: BinaryLayout | None = None) -> Container:
    """List a file's arrays, going by its content. Large arrays are not read yet.

    A folder, or a name with a `*`, gives the arrays of its numbered files, stacked.
    """
    if folders.is_series(path):
        return folders.open_series(path, partial(open_container, binary=binary))
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give the path of a capture file.")
    with reading(path):
        with path.open("rb") as file:
            head = file.read(128)
        if not head:
            raise InputError(f"{path} is empty. Copy or download it again.")
        if binary:
            return open_binary(path, binary)
        for marks, problem in _REFUSED.items():
            if head.startswith(marks):
                raise InputError(f"{path} {problem}")
        for mark, opener in _BY_FIRST_BYTES.items():
            if head.startswith(mark):
                return opener(path)
        if b"*IDENTIFICATION" in head and b"\0" in head:  # its text exports have the word too
            return tcspc.open_sdt(path)
        if h5py.is_hdf5(path):
            return photon_hdf5.with_photon_hdf5(hdf5.open_hdf5(path))
        if head[124:] in (b"\x00\x01IM", b"\x01\x00MI"):
            return mat5.open_mat5(path)
        if table := text.open_text(path):
            return table
    raise InputError(
        f"{path} is not a MAT (v5 or v7.3), HDF5, NumPy, TIFF, .ptu or .sdt file, a table of "
        "numbers or a .toml description. If it is raw binary, give its --shape and --dtype."
    )
