"""Writing files whole or not at all, and only over files of the same kind that relaywall wrote."""

import contextlib
import filecmp
import hashlib
import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil
from filelock import SoftFileLock, Timeout

from relaywall.core.errors import OutputError
from relaywall.core.signature import signature
from relaywall.io.keeping import MakeRoom, keep_earlier, overwrite, rename_earlier

Writer = Callable[[Path], object]
PACKED: dict[str, Any] = {
    "compression": "gzip",
    "compression_opts": 1,
    "shuffle": True,
    "fletcher32": True,
}
_HEAD = 4096
_ASIDE, _LOCK = ".relaywall-", ".relaywall.lock"
_LOCK_PATIENCE = 60  # seconds; it is held only while files are compared and renamed
_ABANDONED_AFTER = 7 * 24 * 3600  # seconds without a write, on a machine that cannot be asked


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def is_ours(path: Path, kind: str) -> bool:
    """Whether a file carries the signature: as an HDF5 attribute, or else in its first bytes."""
    mark = signature(kind).encode()
    try:
        if path.is_symlink() or not path.is_file():
            return False
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                return bool(np.array_equal(file.attrs.get("signature", b""), mark))
        return mark in first_bytes(path)
    except (OSError, KeyError, RuntimeError, TypeError):
        return False


def require_writable(folder: Path, names: Sequence[str], kind: str) -> None:
    """Raise unless the files can be written without loss. Call it before the long work."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise OutputError(
            f"{nearest} is not a folder that can be written to. Choose another output."
        )
    for path in (folder / name for name in names):
        if os.path.lexists(path) and not is_ours(path, kind):
            raise OutputError(
                f"{path} exists and is not a {kind} that relaywall wrote, so it is left alone. "
                "Move it, or choose another output."
            )


def write_whole(
    folder: Path, writers: Mapping[str, Writer], kind: str, make_room: MakeRoom = keep_earlier
) -> None:
    """Write all files aside. Only then `make_room` and move them in, one process at a time."""
    require_writable(folder, list(writers), kind)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        remove_leftovers(folder)
        prefix = f"{_ASIDE}{_machine()}-{os.getpid()}-"
        with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as aside:
            for name, write in writers.items():
                write(new := Path(aside, name))
                with new.open("r+b") as file:
                    os.fsync(file.fileno())
            lock = SoftFileLock(folder / _LOCK, _LOCK_PATIENCE)
            is_one_rename = make_room is overwrite and len(writers) == 1  # as ranks fill a cache
            with contextlib.nullcontext() if is_one_rename else lock:
                require_writable(folder, list(writers), kind)
                _move_in({folder / name: Path(aside, name) for name in writers}, make_room)
    except Timeout:
        raise OutputError(
            f"Another run is writing to {folder}. If none is, delete {folder / _LOCK}."
        ) from None
    except OSError as error:
        raise OutputError(
            f"Could not write to {folder}: {error.strerror or error}. "
            "Free some space, or choose another output."
        ) from error


def _move_in(successors: Mapping[Path, Path], make_room: MakeRoom) -> None:
    """A file that would not change stays, with its time, by which results know their captures."""
    present = [path for path in successors if path.exists()]
    differing = [path for path in present if not filecmp.cmp(path, successors[path], False)]
    make_room(present, differing)
    for path, successor in successors.items():
        if path in differing or not path.exists():
            successor.replace(path)


def write_one(path: Path, writer: Writer, kind: str, force: bool) -> Path | None:
    """For Python's `save` functions. Returns the new name of a different file that was there."""
    kept: list[Path] = []

    def rename(present: list[Path], differing: list[Path]) -> None:
        kept.extend(map(rename_earlier, differing))

    write_whole(path.parent, {path.name: writer}, kind, overwrite if force else rename)
    return kept[0] if kept else None


def remove_leftovers(folder: Path) -> None:
    """Remove what runs that were killed had written aside."""
    for path in folder.glob(f"{_ASIDE}*"):
        with contextlib.suppress(OSError):  # its run may be finishing just now
            if path.is_dir() and _is_abandoned(path):
                shutil.rmtree(path)


def _is_abandoned(aside: Path) -> bool:
    if not (owner := re.fullmatch(r"(\w{8})-(\d+)-\w+", aside.name.removeprefix(_ASIDE))):
        return bool(re.fullmatch(r"\w+", aside.name.removeprefix(_ASIDE)))
    if owner[1] != _machine():
        written = max(each.stat().st_mtime for each in (aside, *aside.iterdir()))
        return time.time() - written > _ABANDONED_AFTER
    try:
        return psutil.Process(int(owner[2])).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _machine() -> str:
    """Where this process's number means this process: its host, and any container on it."""
    space = Path("/proc/self/ns/pid")
    name = f"{socket.gethostname()} {space.stat().st_ino if space.exists() else ''}"
    return hashlib.sha256(name.encode()).hexdigest()[:8]


@contextmanager
def new_hdf5(path: Path, kind: str) -> Iterator[h5py.File]:
    """A signed HDF5 file. Python does the writing, since HDF5 itself may abort on a full disk.

    No chunk is cached, since a write that fails while a data set closes crashes the process too.
    """
    with path.open("w+b") as stream, h5py.File(stream, "w", rdcc_nbytes=0) as file:
        file.attrs["signature"] = np.bytes_(signature(kind))
        yield file


def append(file: h5py.File, name: str, value: Any, at: int | None = None, **packing: Any) -> None:
    """Add one frame to a data set that grows along its first axis: next, or `at` an index."""
    value = np.asarray(value)
    if name not in file:
        shape, chunks = value.shape, (1 if value.ndim else 1024, *value.shape)
        file.create_dataset(
            name, (0, *shape), value.dtype, maxshape=(None, *shape), chunks=chunks, **packing
        )
    frames = file[name]
    frames.resize(len(frames) + 1 if at is None else at + 1, 0)
    frames[-1] = value


def named_file(out: Path, usual: str) -> Path:
    """`out` if it has the usual name's ending, and else that name within the folder `out`."""
    return out if out.suffix.lower() == Path(usual).suffix else out / usual
