"""The files of a data set: a manifest, and HDF5 shards of clean examples."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, require_version
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.datasets.drawing import Example
from relaywall.io.containers.container import reading
from relaywall.io.containers.hdf5 import open_hdf5
from relaywall.io.keeping import overwrite
from relaywall.io.outputs import PACKED, new_hdf5, write_whole
from relaywall.simulate.truth import Truth

VERSION = 1
MANIFEST = "dataset.json"
KIND = "data set"
# Steps of the root are even in photon noise, and stay below it up to 10^6 counts in the top bin.
_LEVELS = 1023


def shard_path(folder: Path, split: str, shard: int) -> Path:
    return folder / split / f"{shard:05}.h5"


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (path := folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not a data set: it has no {MANIFEST}. Make one with 'relaywall dataset'."
        )
    with reading(path):
        manifest = json.loads(path.read_bytes())
        require_version(manifest["format_version"], VERSION, folder)
        return {key: manifest[key] for key in ("recipe", "classes", "objects_sha256")} | {
            key: manifest[key] for key in manifest.keys() & {"meshes_sha256"}
        }


def save_shard(examples: Iterable[Example], path: Path) -> None:
    """Whole or not at all."""
    write_whole(path.parent, {path.name: partial(_write_shard, examples)}, KIND, overwrite)


def _write_shard(examples: Iterable[Example], path: Path) -> None:
    with new_hdf5(path, KIND) as file:
        for number, example in enumerate(examples):
            group = file.create_group(str(number))
            for name, value in _packed(example).items():
                group.create_dataset(
                    name, data=value, track_times=False, **(PACKED if np.ndim(value) > 1 else {})
                )


def _packed(example: Example) -> dict[str, Any]:
    capture, truth = example.capture, example.truth
    peak, lit = float(capture.histograms.max()), np.flatnonzero(capture.rows.any(0))
    first, stop = (lit[0], lit[-1] + 1) if len(lit) else (0, 1)
    roots = np.sqrt(capture.histograms[..., first:stop] / np.float32(peak or 1))
    names = json.dumps([truth.label, *example.objects]).encode()
    return {
        "roots": np.rint(roots * _LEVELS).astype(np.uint16),
        "time": np.array([capture.time.bin_width, capture.time.bins, first, peak]),
        "laser": capture.scan.laser,
        "sensor": capture.scan.sensor,
        "image": truth.image.astype(np.float16),
        "depth": (truth.depth - truth.pivot[2]).astype(np.float16),
        "names": np.frombuffer(names, np.uint8),
        **{name: getattr(truth, name) for name in ("x", "y", "pivot", "box")},
    }


def read_example(path: Path, number: int) -> Example:
    with reading(path):
        file = open_hdf5(path, group=str(number))
        stored = {name: file.array(name) for name in file.entries}
        bin_width, bins, first, peak = stored["time"].tolist()
        roots, scan = stored["roots"], Scan(stored["laser"], stored["sensor"])
        histograms = np.zeros((*roots.shape[:-1], int(bins)), np.float32)
        histograms[..., int(first) : int(first) + roots.shape[-1]] = (
            np.square(roots / np.float32(_LEVELS)) * peak
        )
        label, *objects = json.loads(stored["names"].tobytes())
        depth = stored["depth"].astype(np.float32) + np.float32(stored["pivot"][2])
        places = {name: stored[name] for name in ("x", "y", "pivot", "box")}
        truth = Truth(stored["image"].astype(np.float32), depth, label=label, **places)
        return Example(
            Capture(histograms, scan, TimeAxis(bin_width, int(bins))), truth, tuple(objects)
        )
