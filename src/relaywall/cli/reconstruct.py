"""`relaywall reconstruct`."""

import json
import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from relaywall import __version__, methods
from relaywall.cli.console import complain, say
from relaywall.cli.flags import ReadingFlags, SolvingFlags, parsed_options, reading_keys, typed
from relaywall.cli.results import RESULT, result_names, save_and_report
from relaywall.core.errors import InputError, RelaywallError, suggest
from relaywall.io.exports import EXPORTS
from relaywall.io.loading import read
from relaywall.io.outputs import require_writable
from relaywall.io.results import read_record


@dataclass(frozen=True)
class _Request:
    """All that decides a result, apart from the files."""

    method: str
    options: dict[str, Any]
    reading: dict[str, Any]
    exports: list[str]
    version: str = __version__


def reconstruct(
    files: list[Path],
    /,
    *,
    out: Path = Path("out"),
    method: str | None = None,
    preprocess: bool | None = None,
    device: str = "auto",
    export: list[str] | None = None,
    repeat: Path | None = None,
    force: bool = False,
    solving: SolvingFlags = None,
    reading: ReadingFlags = None,
) -> int:
    """Turn captures into a picture, a depth map and a volume.

    Parameters
    ----------
    files
        Capture files, or .toml descriptions.
    out
        The folder for the results. With several files, each gets a folder within it.
    method
        auto (the default), fk, lct, phasor, bp, fbp or lfe.
    preprocess
        Clean the capture and choose settings from it (the default).
    device
        auto, cpu, cuda or cuda:N.
    export
        Also write nrrd or tiff (the volume) or ply (the surface), like nrrd,ply.
    repeat
        A result.h5 whose method and settings to use again.
    force
        With several files, redo the finished ones too.
    """
    options = parsed_options(typed(solving), methods.OPTIONS) | (
        {} if preprocess is None else {"preprocess": preprocess}
    )
    keys = typed(reading)
    if repeat:
        record = read_record(repeat)
        method = method or record["method"]
        options = record["settings"] | options
        keys = record["source"].get("request", {}).get("reading", {}) | keys
    request = _Request(
        (method or "auto").lower().replace("-", ""), options, keys, _exports(export or [])
    )
    methods.configure(request.method, **options)
    reading_keys(keys)
    if len(files) == 1:
        _run(files[0], out, request, device)
        return 0
    tally: Counter[str] = Counter()
    failed = []
    for file, folder in _folders(files, out).items():
        if not force and _is_finished(file, folder, request):
            say(f"{file}: already finished, in {folder}")
            tally["skipped"] += 1
            continue
        try:
            _run(file, folder, request, device)
            tally["done"] += 1
        except (RelaywallError, MemoryError) as error:
            complain(error if str(file) in str(error) else f"{file}: {error}")
            failed.append(str(file))
    names = f": {', '.join(failed)}" if failed else ""
    say(f"{tally['done']} done, {tally['skipped']} skipped, {len(failed)} failed{names}")
    return 1 if failed else 0


def _run(file: Path, folder: Path, request: _Request, device: str) -> None:
    require_writable(folder, result_names(request.exports), "result")
    loaded = read(file, *reading_keys(request.reading))
    say(f"{file}: {loaded.format}; {loaded.capture.summary()}")
    for note in loaded.notes:
        say(f"  {note}")
    weights = Path(request.options.get("weights") or "")
    used = file, *loaded.files, *[weights] * weights.is_file()
    source = {
        "request": asdict(request),
        "files": [_stamp(each, folder) for each in used],
    }
    result = methods.reconstruct(loaded.capture, request.method, device=device, **request.options)
    save_and_report(result, folder, file.absolute().name, source, request.exports)


def _exports(words: list[str]) -> list[str]:
    kinds = [kind.strip(" .").lower() for word in words for kind in word.split(",")]
    kinds = ["tiff" if kind == "tif" else kind for kind in kinds]
    for kind in set(kinds) - EXPORTS.keys():
        raise InputError(f"There is no export '{kind}'. {suggest(kind, EXPORTS)}")
    return sorted(set(kinds))


def _folders(files: list[Path], out: Path) -> dict[Path, Path]:
    """A folder for each file, named after it, and after as much of its path as tells it apart."""
    wholes = {Path(os.path.normpath(file.absolute())): file for file in files}
    names = {}
    for whole, file in wholes.items():
        namesakes = [other for other in wholes if other.stem.lower() == whole.stem.lower()]
        above = whole.parent.relative_to(os.path.commonpath([other.parent for other in namesakes]))
        siblings = sum(other.parent == whole.parent for other in namesakes)
        names[file] = out / above / (whole.stem if siblings == 1 else whole.name.replace(".", "_"))
    return names


def _stamp(path: Path, folder: Path) -> list[Any]:
    """A file's place from the result's folder, its size and its time."""
    state = path.stat()
    return [
        os.path.relpath(path.resolve(), folder.resolve()),
        *([state.st_size, state.st_mtime_ns] if path.is_file() else []),
    ]


def _is_finished(file: Path, folder: Path, request: _Request) -> bool:
    """Whether the folder has every output, made by this request from these very files."""
    try:
        source = read_record(folder / RESULT)["source"]
        return (
            source["request"] == json.loads(json.dumps(asdict(request)))
            and source["files"][0] == _stamp(file, folder)
            and all(stamp == _stamp(folder / stamp[0], folder) for stamp in source["files"])
            and all((folder / name).is_file() for name in result_names(request.exports))
        )
    except (RelaywallError, OSError, KeyError):
        return False
