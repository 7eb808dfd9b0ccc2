"""Reading a command's capture, and keeping track of the files that a result came from."""

import os
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from relaywall.cli.console import say
from relaywall.cli.flags import reading_keys
from relaywall.io.containers.folders import is_series
from relaywall.io.loading import Frames, Loaded, read
from relaywall.io.result_folder import fingerprint
from relaywall.io.sources import SequenceError
from relaywall.preprocess.joining import joined


def read_and_say(file: Path, flags: Mapping[str, Any]) -> Loaded:
    return said(file, read(file, *reading_keys(flags)))


def with_empty_room(options: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with the capture that `background` names, read by the same flags."""
    if not isinstance(name := options.get("background"), str):
        return dict(options)
    own = {key: value for key, value in flags.items() if key != "frame"}
    try:
        room = read(Path(name), *reading_keys(own)).capture
    except SequenceError:  # its frames together have the least noise
        room = reduce(lambda *both: joined(both), Frames(Path(name), *reading_keys(own)))
    return {**options, "background": room}


def said(file: Path, loaded: Loaded) -> Loaded:
    say(f"{file}: {loaded.format}; {loaded.capture.summary()}")
    for note in loaded.notes:
        say(f"  {note}")
    return loaded


def origin_of_capture(loaded: Loaded) -> str:
    return fingerprint(loaded.measurement, loaded.part)


def stamp(path: Path, folder: Path) -> list[Any]:
    """A file's place from a result's folder, its size and its time."""
    place = os.path.relpath(path.resolve(), folder.resolve())
    if is_series(path):
        return [place]
    return [place, path.stat().st_size, path.stat().st_mtime_ns]


def is_unchanged(source: Mapping[str, Any], folder: Path) -> bool:
    """Whether the files that a result in this folder was made from are still as they were."""
    try:
        return all(each == stamp(folder / each[0], folder) for each in source["files"])
    except (OSError, KeyError):
        return False
