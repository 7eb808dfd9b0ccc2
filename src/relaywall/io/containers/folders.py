"""A series of numbered files, one for each point or frame, as one stack."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.progress import track
from relaywall.io.containers.container import Container, Entry, reading
from relaywall.io.containers.numbering import DECIMAL, numbering_of
from relaywall.io.containers.planes import Storage

Opener = Callable[[Path], Container]


def is_series(path: Path) -> bool:
    return path.is_dir() or ("*" in path.name and not path.exists())


def _series_files(path: Path) -> list[Path]:
    """The files whose names differ only by their numbers."""
    series = defaultdict(list)
    with reading(path):
        for file in path.iterdir() if path.is_dir() else path.parent.glob(path.name):
            if file.is_file() and file.name[0] not in ".~" and DECIMAL.search(file.stem):
                series[DECIMAL.sub("*", file.stem.lower()), file.suffix.lower()].append(file)
    if not series:
        raise InputError(
            f"{path} holds no numbered files, like point_1.txt and point_2.txt. Give a capture "
            "file, or a description."
        )
    (_, files), *others = ranked = sorted(series.items(), key=lambda item: -len(item[1]))
    if len(files) < 2 or (others and len(others[0][1]) > 1):
        listed = ", ".join(f"{''.join(name)} ({len(each):,})" for name, each in ranked[:6])
        example = files[0].with_stem(DECIMAL.sub("*", files[0].stem)) if files[1:] else files[0]
        raise InputError(
            f"{path} holds no single series of numbered files, but {listed}. "
            f"Name what to read, like '{example}'."
        )
    return files


def open_series(path: Path, open_file: Opener) -> Container:
    """The first file gives the listing. The others are opened when an array is read."""
    numbering = numbering_of(_series_files(path))
    files, entries = numbering.files, {}
    first = open_file(files[0])
    for name, entry in first.entries.items():
        shape = entry.squeezed().shape
        storage = Storage(partial(_blocks, files, open_file, first, name, shape))
        entries[name] = Entry.stored((len(files), *shape), np.dtype("f4"), storage)
    note = f"{len(files):,} files, from {files[0].name} to {files[-1].name}"
    # Coordinates in the names place single histograms, and so the axis before time.
    labels = (replace(label, axis=-2) for label in numbering.labels)
    return replace(
        first,
        path=path,
        kind=f"folder of {first.kind}",
        entries=entries,
        notes=("; ".join(filter(None, (note, numbering.gap))), *first.notes),
        files=files,
        gap=numbering.gap,
        labels=(*labels, *first.labels),
    )


def _blocks(
    files: Sequence[Path], open_file: Opener, first: Container, name: str, shape: tuple[int, ...]
) -> Iterator[bytes]:
    for path in track(files, "Reading"):
        file = open_file(path)
        # A lone variable is often named after its point.
        own = next(iter(file.entries)) if len(file.entries) == 1 else name
        if (found := file.entry(own).squeezed().shape) != shape:
            raise InputError(
                f"{path} holds an array of shape {found}, and {files[0].name} one of {shape}. "
                "All files of a series must be alike."
            )
        for label, usual in zip(file.labels, first.labels, strict=False):
            is_time = len(shape) == 1 and label.role != "aside"
            if is_time and not np.array_equal(label.values, usual.values):
                raise InputError(
                    f"In {path}, {label.name} is not as in {files[0].name}. All files of a series "
                    "must have the same time bins."
                )
        yield file.floats(own, np.float32).tobytes()
