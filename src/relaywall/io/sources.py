"""The files that one capture is read from."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.io.containers import BinaryLayout, Container, open_container, text
from relaywall.io.containers.folders import is_series


class UndescribedError(InputError):
    """A file holds arrays, but not what it takes to make a capture of them."""

    def __init__(self, message: str, container: Container, hints: tuple[str, ...] = ()) -> None:
        super().__init__(" ".join((message, *hints)))
        self.message, self.container, self.hints = message, container, hints


class SequenceError(InputError):
    """A file is a sequence of `count` frames, and none of them was chosen."""

    def __init__(self, count: int) -> None:
        super().__init__(
            f"The file is a sequence of {count} frames. Choose one with --frame N, "
            f"from 0 to {count - 1}."
        )
        self.count = count


class Sources:
    """Opens each file once, and remembers them all. Relative names start from `folder`.

    With `in_turn`, frames will be asked for one after the other, so each array is read only once.
    `binary` is the layout of the default file, and of any other of its size.
    """

    def __init__(
        self,
        folder: Path,
        default: Path | None,
        in_turn: bool = False,
        binary: BinaryLayout | None = None,
    ) -> None:
        self.folder, self.default, self.in_turn, self.binary = folder, default, in_turn, binary
        self.frame_count, self.framed = 1, False
        self.opened: dict[Path, Container] = {}
        self.notes: list[str] = []
        self._counts: dict[tuple[Path, str], int] = {}
        self._cursors: dict[tuple[Path, str], tuple[int, np.ndarray, Iterator[np.ndarray]]] = {}

    def note(self, *notes: str) -> None:
        """Tell the user what was assumed or found on the way."""
        self.notes += [each for each in notes if each not in self.notes]

    def open(self, path: Path) -> Container:
        if path not in self.opened:
            size = path.stat().st_size if path.is_file() else None
            raw = self.binary and (path == self.default or size in (None, self.binary.file_size))
            self.opened[path] = open_container(path, self.binary if raw else None)
        return self.opened[path]

    def main(self) -> Container:
        if self.default is None:
            raise InputError(
                'The description names no data file. Add a line like file = "scan.mat".'
            )
        return self.open(self.default)

    def chosen_frame(self, count: int, index: int | None) -> int:
        """Only a sequence of one frame needs no index."""
        self.frame_count, self.framed = count, True
        if (index is None and count > 1) or (index or 0) >= count:
            raise SequenceError(count)
        return index or 0

    def frame(
        self, file: Container, name: str, axis: int, index: int | None, backwards: bool = False
    ) -> np.ndarray:
        """One frame of an array."""
        if not (shape := file.entry(name).shape)[axis:] or not all(shape):
            raise InputError(f"'{name}' in {file.path} has shape {shape}, so it holds no frames.")
        index = self.chosen_frame(shape[axis], index)
        at, plane, rest = self._cursors.get((file.path, name), (-2, np.empty(0), iter(())))
        if index not in (at, at + 1) or (index != at and not self.in_turn):
            wanted = range(shape[axis])[:: -1 if backwards else 1][index:]
            rest = file.frames(name, axis, wanted if self.in_turn else wanted[:1])
        plane = plane if index == at else next(rest)
        self._cursors[file.path, name] = index, plane, rest
        return plane

    def cut_frame(
        self, file: Container, frames: Callable[[], Iterator[Any]], index: int | None
    ) -> Any:
        """One of the frames that a file is cut into. The first call counts them all."""
        key = file.path, ""
        if key not in self._counts:
            self._counts[key] = sum(1 for _ in frames())
        if not self._counts[key]:
            raise InputError(
                f"{file.path} holds no whole frame. Check frame_marker, dwell and the scan's size."
            )
        index = self.chosen_frame(self._counts[key], index)
        at, _, rest = self._cursors.get(key, (-2, None, iter(())))
        rest = rest if index == at + 1 else itertools.islice(frames(), index, None)
        self._cursors[key] = index, np.empty(0), rest
        return next(rest)

    def split(self, reference: str | None) -> tuple[Path | None, str]:
        """The file, unless it is the default one, and the name in `NAME`, `FILE:NAME` or `FILE`."""
        whole = self.folder / (reference or "")
        if reference and (whole.is_file() or ("*" in reference and ":" not in reference)):
            return whole, ""
        file, _, name = (reference or "").rpartition(":")
        if not file and name and is_series(whole) and self.default in (None, self.folder):
            return whole, ""
        return self.folder / file if file else None, name.strip("/").replace("/", ".")

    def locate(self, reference: str | None) -> tuple[Container, str]:
        """The file that a reference stands for, and the array's name if it gives one."""
        path, name = self.split(reference)
        return self.open(path) if path else self.main(), name

    def resolve(
        self, reference: str | None, fits: Callable[[tuple[int, ...]], bool]
    ) -> tuple[Container, str]:
        """The same, where a file without a name means its one array whose shape `fits`."""
        file, name = self.locate(reference)
        if name:
            return file, name
        fitting = [key for key, entry in file.entries.items() if fits(entry.squeezed().shape)]
        if len(names := fitting or list(file.entries)) == 1 or file.kind == text.KIND:
            return file, names[0]
        raise InputError(
            f"{file.path} does not hold just one array that would do, but: "
            f"{'; '.join(file.listing()[:8]) or 'none'}. Name it, as FILE:NAME."
        )
