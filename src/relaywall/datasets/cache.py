"""Small examples, drawn once and kept for later runs."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.memory import require_memory
from relaywall.core.progress import track
from relaywall.datasets.shards import KIND, VERSION, shard_path
from relaywall.io.containers.container import reading
from relaywall.io.containers.hdf5 import open_hdf5
from relaywall.io.keeping import overwrite
from relaywall.io.outputs import PACKED, new_hdf5, write_whole

Arrays = dict[str, np.ndarray]
_SHARD = 250


def cache_folder(data: Path, name: str, identity: Mapping[str, Any]) -> Path:
    text = json.dumps([identity, VERSION, version("relaywall")], sort_keys=True)
    return data / f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"


def kept(draw: Callable[[], Arrays], folder: Path, split: str, index: int) -> Arrays:
    """One example of any shape. It is read at every use, so it is not compressed."""
    path = shard_path(folder, split, index)
    if path.exists():
        return _read(path)
    arrays = draw()
    write_whole(path.parent, {path.name: partial(_write, arrays, packing={})}, KIND, overwrite)
    return arrays


def cached(
    draw: Callable[[str, int], Arrays],
    split: str,
    count: int,
    data: Path,
    name: str,
    identity: Mapping[str, Any],
) -> Arrays:
    """The first `count` examples, stacked. `identity` must hold all that `draw` depends on."""
    folder, shards = cache_folder(data, name, identity), list[Arrays]()
    for first in track(range(0, count, _SHARD), "Scenes"):
        path, wanted = shard_path(folder, split, first // _SHARD), min(_SHARD, count - first)
        arrays = _read(path) if path.exists() else {}
        if len(next(iter(arrays.values()), ())) < wanted:
            arrays = stacked([draw(split, first + index) for index in range(wanted)])
            write_whole(path.parent, {path.name: partial(_write, arrays)}, KIND, overwrite)
        if not shards:
            size = sum(each[0].nbytes for each in arrays.values())
            require_memory(2 * count * size, "This many examples", "Lower task.count.")
        shards.append({key: each[:wanted] for key, each in arrays.items()})
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0]}


def stacked(examples: list[Arrays]) -> Arrays:
    return {key: np.stack([example[key] for example in examples]) for key in examples[0]}


def _write(arrays: Arrays, path: Path, packing: Mapping[str, Any] = PACKED) -> None:
    with new_hdf5(path, KIND) as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array, track_times=False, **packing)


def _read(path: Path) -> Arrays:
    with reading(path):
        file = open_hdf5(path)
        return {key: file.array(key) for key in file.entries}
