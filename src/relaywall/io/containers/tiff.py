"""TIFF stacks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.io.containers.container import Container, Entry, refusing_logged_errors
from relaywall.io.containers.planes import Storage

KIND = "TIFF"


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import tifffile

    # OME metadata can name other files, which are never followed.
    with refusing_logged_errors("tifffile"), tifffile.TiffFile(path, _multifile=False) as file:
        yield file


def open_tiff(path: Path) -> Container:
    """Pages that were appended one by one are one stack, like those written together."""
    with _opened(path) as file:
        layouts = [(each.shape, each.dtype) for each in file.series]
        axes = [_stated_axes(each) for each in file.series]
    if len(set(layouts)) == 1 < len(layouts):
        shape, dtype = layouts[0]
        storage = Storage(partial(_blocks, path, range(len(layouts))))
        return Container(
            path, KIND, {"array": Entry.stored((len(layouts), *shape), dtype, storage)}
        )
    entries = {}
    for k, (shape, dtype) in enumerate(layouts):
        storage = Storage(partial(_blocks, path, range(k, k + 1)))
        entries[f"array{k or ''}"] = replace(Entry.stored(shape, dtype, storage), axes=axes[k])
    return Container(path, KIND, entries)


def _stated_axes(series: Any) -> str:
    """tifffile's letters, from ImageJ's, OME's or its own metadata."""
    return "".join(axis for axis, size in zip(series.axes, series.shape, strict=True) if size > 1)


def _blocks(path: Path, indices: range) -> Iterator[bytes]:
    with _opened(path) as file:
        for series in (file.series[index] for index in indices):
            whole = len(series) * series.keyframe.size != series.size  # one page may stand for all
            for part in [series] if whole else series:
                yield np.ascontiguousarray(part.asarray()).tobytes()
