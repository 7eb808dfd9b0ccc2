"""Files as named numeric arrays, whatever holds them. Nothing in a file is ever executed."""

from pathlib import Path

import h5py

from relaywall.core.errors import InputError
from relaywall.io.containers import hdf5, mat5, numpy_files, tcspc
from relaywall.io.containers.container import Container, reading

__all__ = ["Container", "open_container"]


def open_container(path: Path) -> Container:
    """List a file's arrays, going by its content. Large arrays are not read yet."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a capture file.")
    with reading(path):
        with path.open("rb") as file:
            head = file.read(128)
        if not head:
            raise InputError(f"{path} is empty. Copy or download it again.")
        if head.startswith(b"\x93NUMPY"):
            return numpy_files.open_npy(path)
        if head.startswith(b"PK\x03\x04"):
            return numpy_files.open_npz(path)
        if head.startswith(b"PQTTTR"):
            return tcspc.open_ptu(path)
        if b"*IDENTIFICATION" in head:
            return tcspc.open_sdt(path)
        if head.startswith(b"MATLAB 7.3") or h5py.is_hdf5(path):
            return hdf5.open_hdf5(path, matlab=head.startswith(b"MATLAB"))
        if head.startswith(b"MATLAB") or head[124:] in (b"\x00\x01IM", b"\x01\x00MI"):
            return mat5.open_mat5(path)
    if head.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{path} is a Git LFS pointer, not the data. Run 'git lfs pull' beside it."
        )
    raise InputError(
        f"{path} is not a MAT (v5 or v7.3), HDF5, .npy, .npz, .ptu or .sdt file, nor a .toml "
        "description. Save the histograms in one of those formats."
    )
