"""`relaywall reconstruct`."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from relaywall import __version__
from relaywall.cli.console import complain, say
from relaywall.cli.flags import (
    ReadingFlags,
    SolvingFlags,
    reading_keys,
    solving_options,
    typed,
    words,
)
from relaywall.cli.method_names import typed_method
from relaywall.cli.reading import is_unchanged, origin_of_capture, said, stamp, with_empty_room
from relaywall.cli.results import result_names, save_and_report
from relaywall.cli.sequences import ANIMATION, reconstruct_sequence
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, RelaywallError, suggest
from relaywall.core.ranks import rank_and_size
from relaywall.io.exports import EXPORTS
from relaywall.io.loading import Frames, read
from relaywall.io.outputs import require_writable
from relaywall.io.result_folder import SEQUENCE
from relaywall.io.results import read_record
from relaywall.io.sources import SequenceError
from relaywall.io.tracks import read_positions
from relaywall.methods.registry import METHODS, configure
from relaywall.pipeline import steps
from relaywall.pipeline.stream import AVERAGE, Stream
from relaywall.preprocess.joining import synthetic_aperture


@dataclass(frozen=True)
class _Request:
    """What is asked of each file."""

    method: str
    options: dict[str, Any]
    reading: dict[str, Any]
    exports: list[str]

    def record(self) -> dict[str, Any]:
        """As a result file holds it. Exports change no result, so one can be added later."""
        decisive = {key: value for key, value in asdict(self).items() if key != "exports"}
        return json.loads(json.dumps(decisive | {"version": __version__}))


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
    average: int | None = None,
    motion: Path | None = None,
    force: bool = False,
    verbose: bool = False,
    solving: SolvingFlags = None,
    reading: ReadingFlags = None,
) -> int:
    """Turn captures into a picture, a depth map and a volume; a sequence, into an animation.

    Parameters
    ----------
    files
        Capture files, or .toml descriptions. The ranks of torchrun or srun share them out.
    out
        The folder for the results. With several files, each gets a folder within it.
    method
        auto (the default), fk, lct, dlct, phasor, bp, fbp, multiband, tv, lfe, learned or surface;
        or one of your own, as module:name.
    preprocess
        Clean the capture and choose settings from it (the default).
    device
        auto, cpu, cuda or cuda:N.
    export
        Also write the volume as nrrd or tiff, its points as ply, or the surface with its faces as
        mesh (a PLY), obj or glb; like nrrd,mesh.
    repeat
        A result.h5 whose method and settings to use again.
    average
        For a sequence: sum each frame with those before it, this many in all.
    motion
        For a sequence: a table of one object's place in each frame, like track.csv. The frames
        then make one picture of it.
    force
        With several files, redo the finished ones too.
    verbose
        Also print the routine steps and the settings, which result.h5 always holds.
    """
    options = solving_options(solving) | ({} if preprocess is None else {"preprocess": preprocess})
    keys = typed(reading)
    if repeat:
        record = read_record(repeat)
        if not method and record["method"] not in METHODS:
            raise InputError(f"{repeat} was made by a method of your own. Give it with --method.")
        method = method or record["method"]
        asked = record["source"].get("request", {})
        room = {k: v for k, v in asked.get("options", {}).items() if k in ("background", "motion")}
        options, keys = record["settings"] | room | options, asked.get("reading", {}) | keys
    options |= {} if average is None else {"average": AVERAGE.checked("average", average)}
    options |= {"motion": str(motion)} if motion else {}
    name = typed_method(method)
    request = _Request(
        name if isinstance(name, str) else str(method), options, keys, _exports(export)
    )
    own = {
        key: value
        for key, value in options.items()
        if key not in ("average", "motion", "preprocess")
    }
    own |= {"background": True} if isinstance(own.get("background"), str) else {}  # read later
    configure(name, own, options.get("preprocess", True))
    reading_keys(keys)
    if len(files) == 1:
        _run(files[0], out, request, device, verbose)
        return 0
    tally: Counter[str] = Counter()
    failed = []
    rank, ranks = rank_and_size()
    for file, folder in list(_folders(files, out).items())[rank::ranks]:
        if not force and _is_finished(file, folder, request):
            say(f"{file}: already finished, in {folder}")
            tally["skipped"] += 1
            continue
        try:
            _run(file, folder, request, device, verbose)
            tally["done"] += 1
        except (RelaywallError, MemoryError) as error:
            complain(error if str(file) in str(error) else f"{file}: {error}")
            failed.append(str(file))
    names = f": {', '.join(failed)}" if failed else ""
    share = f"rank {rank} of {ranks}: " * (ranks > 1)
    say(f"{share}{tally['done']} done, {tally['skipped']} skipped, {len(failed)} failed{names}")
    return 1 if failed else 0


def _run(file: Path, folder: Path, request: _Request, device: str, verbose: bool) -> None:
    require_writable(folder, result_names(request.exports), "result")
    keys, options, frames = reading_keys(request.reading), dict(request.options), None
    try:
        loaded = read(file, *keys)
    except SequenceError:
        if keys[1].frame is not None:
            raise
        loaded = (frames := Frames(file, *keys)).first
    said(file, loaded)
    named = (Path(str(options.get(key))) for key in ("weights", "background", "motion"))
    used = file, *loaded.files, *filter(Path.is_file, named)
    options = with_empty_room(options, request.reading)
    source = {
        "request": request.record(),
        "files": [stamp(each, folder) for each in used],
        "measurement": origin_of_capture(loaded),
    }
    capture = loaded.capture
    if motion := options.pop("motion", None):
        if not frames:
            raise InputError(f"--motion is for a whole sequence, and {file} gives one capture.")
        room = options.pop("background") if isinstance(options.get("background"), Capture) else None
        positions = read_positions(Path(motion), len(frames))
        capture = synthetic_aperture(frames, positions, background=room)
        say(f"  its frames make one aperture: {capture.scan.summary()}")
    elif frames:
        if request.exports:
            raise InputError("--export is for one capture. Leave it out, or choose a --frame.")
        options.setdefault("confidence", options.get("preprocess", True))
        stream = Stream(loaded.capture, typed_method(request.method), device=device, **options)
        reconstruct_sequence(frames, stream, folder, source)
        return
    if options.pop("average", 1) != 1:
        raise InputError(f"--average is for a whole sequence, and {file} gives one capture.")
    result = steps.reconstruct(capture, typed_method(request.method), device=device, **options)
    save_and_report(result, folder, file.absolute().name, source, request.exports, verbose)


def _exports(given: list[str] | None) -> list[str]:
    by_file = {file: kind for kind, (file, _) in EXPORTS.items()} | {"tif": "tiff"}
    kinds = {by_file.get(kind, kind) for kind in words(given)}
    for kind in kinds - EXPORTS.keys():
        raise InputError(f"There is no export '{kind}'. {suggest(kind, EXPORTS)}")
    return sorted(kinds)


def _folders(files: list[Path], out: Path) -> dict[Path, Path]:
    """A folder for each file, named after it, and after as much of its path as tells it apart."""
    wholes = {Path(os.path.normpath(file.absolute())): file for file in files}
    namesakes = defaultdict[str, Counter[Path]](Counter)
    for whole in wholes:
        namesakes[whole.stem.lower()][whole.parent] += 1
    names, common = {}, {stem: os.path.commonpath([*each]) for stem, each in namesakes.items()}
    for whole, file in wholes.items():
        above = whole.parent.relative_to(common[whole.stem.lower()])
        siblings = namesakes[whole.stem.lower()][whole.parent]
        name = (
            whole.stem if siblings == 1 and whole.stem.strip(". ") else whole.name.replace(".", "_")
        )
        names[file] = out / above / name.replace("*", "_")
    return names


def _is_finished(file: Path, folder: Path, request: _Request) -> bool:
    """Whether the folder has every output, made by this request from these very files."""
    names = [ANIMATION, SEQUENCE] if (folder / SEQUENCE).exists() else result_names(request.exports)
    try:
        source = read_record(folder / names[-1])["source"]
        return (
            ":" not in request.method  # whose code may have changed
            and source["request"] == request.record()
            and source["files"][0] == stamp(file, folder)
            and is_unchanged(source, folder)
            and all((folder / name).is_file() for name in names)
        )
    except (RelaywallError, OSError, KeyError):
        return False
