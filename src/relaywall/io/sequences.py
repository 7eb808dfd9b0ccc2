"""The results of a sequence in one file, written and read a frame at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from relaywall.core.reconstruction import AXES, GRID_AXES, Reconstruction
from relaywall.io.outputs import PACKED, append, new_hdf5
from relaywall.io.results import FOUND, RECORDS, as_fields, as_json, record_of


def write_sequence(
    results: Iterable[Reconstruction],
    settings: Callable[[], Mapping[str, Any]],
    source: Mapping[str, Any],
    path: Path,
) -> None:
    """The results must share their axes. `settings` gives those of the whole, once it is done."""
    with new_hdf5(path, "result") as file:
        records = file.create_dataset(RECORDS, (0,), h5py.string_dtype(), maxshape=(None,))
        for count, result in enumerate(results, 1):
            append(file, FOUND, result.found)
            for name, value in result.arrays().items():
                if name not in GRID_AXES:
                    value = _rounded(value) if name == "volume" else value
                    append(file, name, value, at=count - 1, fillvalue=np.nan, **PACKED)
            records.resize(count, 0)
            records[-1] = as_json(
                {
                    "settings": dict(result.settings),
                    "notes": result.notes,
                    "surfaces": result.surfaces,
                }
            )
        for name in AXES.keys() & file.keys():  # a blank frame lacks some, which stay NaN
            file[name].resize(count, 0)
        file.update({name: getattr(result, name) for name in GRID_AXES})
        file.attrs.update(record_of(result, source) | {"settings": as_json(dict(settings()))})


def _rounded(volume: np.ndarray) -> np.ndarray:
    """To a 256th of the power of two below its peak, so that what is left of it packs well."""
    step = 2.0 ** (np.floor(np.log2(float(volume.max()) or 1)) - 8)
    return np.rint(volume / np.float32(step)) * np.float32(step)


def sequence_results(path: Path) -> Iterator[Reconstruction]:
    """Each frame of a file that `write_sequence` has just written."""
    with h5py.File(path, "r") as file:
        names, axes = (
            AXES.keys() & file.keys() - set(GRID_AXES),
            {k: file[k][()] for k in GRID_AXES},
        )
        for index in range(len(file[FOUND])):
            fields = as_fields({name: file[name][index] for name in names} | axes)
            yield Reconstruction(**fields, method=file.attrs["method"])
