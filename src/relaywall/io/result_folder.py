"""A folder holds the files of one measurement's result. Another's are moved aside, never lost."""

import hashlib
import itertools
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from relaywall.core.errors import RelaywallError
from relaywall.core.signature import ORIGIN
from relaywall.io.containers.container import reading
from relaywall.io.outputs import Writer, first_bytes, is_ours, write_whole
from relaywall.io.results import read_record

RESULT, SEQUENCE, EARLIER = "result.h5", "sequence.h5", "earlier"
# These show a measurement, and carry its fingerprint. All others show the folder's result.
_STANDALONE = (
    "recognition.png",
    "compare.png",
    "calibration.png",
    "rig.toml",
    "rig.npz",
    "track.csv",
    "track.png",
)
_NAMES = re.compile(
    r"(result|sequence|frames)\.h5|(animation|turntable)\.gif|volume\.(nrrd|tif)|surface\.ply"
    r"|(image|depth|mask|overview|picture|objects|recognition|compare|view_\d+_\w+)\.png|view\.html"
    r"|calibration\.png|rig\.(toml|npz)|mesh\.(ply|obj|glb)|score\.png|track\.(csv|png)"
)


def fingerprint(files: Iterable[Path], part: object = None) -> str:
    """A name for a `part` of these files' content, wherever they lie and however it is read."""
    digest = hashlib.sha256(repr(part).encode())
    for path in files:
        with reading(path), path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def write_results(
    folder: Path,
    writers: Mapping[str, Writer],
    origin: str | None,
    kind: str = "result",
    outdated: bool = False,
) -> Path | None:
    """Write files that show the measurement `origin`. Returns where any other's were moved.

    With `outdated`, what showed its previous result, and is not written again, is removed.
    """
    kept: Path | None = None

    def make_room() -> None:
        nonlocal kept
        origins = _origins(folder)
        if others := [path for path, each in origins.items() if each is None or each != origin]:
            kept = _move_aside(folder, others)
        for path in origins.keys() - others if outdated else ():
            if path.name not in (*writers, *_STANDALONE):
                path.unlink()

    usual = all(map(_NAMES.fullmatch, writers))  # a file that the user named is the user's to place
    write_whole(folder, writers, kind, make_room if usual else None)
    return kept


def origin_of(path: Path) -> str | None:
    """The fingerprint in a result file, a picture or a page. Those of 0.2.0 have none."""
    if path.suffix not in (".h5", ".hdf5"):
        found = re.search(rf"{ORIGIN} (\w+)".encode(), first_bytes(path))
        return found[1].decode() if found else None
    try:
        return read_record(path)["source"].get("measurement")
    except RelaywallError:
        return None


def first_folder(result: Path) -> Path:
    """Where a result was written, which the paths of its sources start from."""
    folder = result.absolute().parent
    return folder.parent.parent if folder.parent.name == EARLIER else result.parent


def _origins(folder: Path) -> dict[Path, str | None]:
    named = (path for path in sorted(folder.iterdir()) if _NAMES.fullmatch(path.name))
    own = {
        path: origin_of(path) for path in named if is_ours(path, "result") or is_ours(path, "page")
    }
    shown = next(
        filter(None, (own.get(folder / k) for k in (RESULT, SEQUENCE, "overview.png"))), None
    )
    return {
        path: each or (None if path.name in _STANDALONE else shown) for path, each in own.items()
    }


def _move_aside(folder: Path, files: Sequence[Path]) -> Path:
    made = time.localtime(max(path.stat().st_mtime for path in files))
    name = time.strftime("%Y-%m-%d_%H-%M-%S", made)
    places = (folder / EARLIER / (f"{name}_{k}" if k > 1 else name) for k in itertools.count(1))
    (place := next(each for each in places if not each.exists())).mkdir(parents=True)
    for path in files:
        path.rename(place / path.name)
    return place
