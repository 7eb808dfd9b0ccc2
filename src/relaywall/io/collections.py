"""The files in a folder or a zip, read alike."""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from relaywall.core.memory import require_memory
from relaywall.io.containers.container import reading


def is_wanted(name: PurePosixPath, suffixes: Sequence[str]) -> bool:
    """Whether it has one of the endings, and is none of the hidden files that systems add."""
    hidden = any(part.startswith((".", "__MACOSX")) for part in name.parts)
    return name.suffix.lower() in suffixes and not hidden


class FileCollection:
    def __init__(self, path: Path) -> None:
        self.path, self._opened = path, dict[int, zipfile.ZipFile | None]()

    @property
    def archive(self) -> zipfile.ZipFile | None:
        """Each process opens its own, since forked ones would share a place in the file."""
        if (process := os.getpid()) not in self._opened:
            with reading(self.path):
                self._opened[process] = None if self.path.is_dir() else zipfile.ZipFile(self.path)
        return self._opened[process]

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return FileCollection, (self.path,)

    def names(self, suffixes: Sequence[str]) -> list[PurePosixPath]:
        if self.archive:
            names = self.archive.namelist()
        else:  # from one level down, since rglob does not follow the links that those often are
            files = (each for top in self.path.iterdir() for each in (top, *top.rglob("*")))
            names = [each.relative_to(self.path).as_posix() for each in files]
        return sorted(name for name in map(PurePosixPath, names) if is_wanted(name, suffixes))

    def digest(self, suffixes: Sequence[str]) -> str:
        """A name for the files' content, which is the same for a folder and its zip."""
        sums = [
            self.archive.getinfo(name).CRC if self.archive else zlib.crc32(self.read(name, 1))
            for name in map(str, self.names(suffixes))
        ]
        return hashlib.sha256(repr(sums).encode()).hexdigest()

    def read(self, name: str, growth: float) -> bytes:
        """`growth` is how many times its size a file takes in memory, once parsed."""
        if self.archive:
            needed = growth * self.archive.getinfo(name).file_size
            require_memory(needed, f"Reading {name}", "Remove it, or make it smaller.")
        with reading(self.path / name):
            return self.archive.read(name) if self.archive else (self.path / name).read_bytes()
