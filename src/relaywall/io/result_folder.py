"""A folder holds the files of one result. Those of any other are moved aside together."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from relaywall.core.errors import RelaywallError
from relaywall.core.signature import ORIGIN
from relaywall.io.containers.container import reading
from relaywall.io.keeping import EARLIER, keep_earlier, move_aside
from relaywall.io.outputs import Writer, first_bytes, is_ours, write_whole
from relaywall.io.results import read_record

RESULT, SEQUENCE = "result.h5", "sequence.h5"
# These show a measurement, and carry its fingerprint. All others show the folder's result.
_STANDALONE = ("recognition.png", "compare.png", "track.csv", "track.png")
# A rig's calibration is not among them, since it serves that rig's other captures.
_NAMES = re.compile(
    r"(result|sequence|frames)\.h5|(animation|turntable)\.gif|volume\.(nrrd|tif)|surface\.ply"
    r"|(image|depth|mask|overview|picture|objects|recognition|compare|view_\d+_\w+)\.png|view\.html"
    r"|mesh\.(ply|obj|glb)|score\.png|track\.(csv|png)"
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
    inputs: Iterable[Path] = (),
) -> None:
    """Write files that show the measurement `origin`. The job's own `inputs` stay where they are.

    What shows another measurement moves aside, and so does all that showed a result that changes.
    """
    results = [folder / name for name in (RESULT, SEQUENCE) if name in writers]
    read = {path.resolve() for path in inputs}

    def make_room(present: list[Path], differing: list[Path]) -> None:
        is_new_result = any(path in differing or path not in present for path in results)
        outdated = {
            path
            for path, shown in _origins(folder).items()
            if not shown or shown != origin or (is_new_result and path.name not in _STANDALONE)
        }
        outdated = {path for path in outdated if path.resolve() not in read}
        move_aside(outdated.union(present if differing else ()))

    usual = all(map(_NAMES.fullmatch, writers))  # a file that the user named is the user's to place
    write_whole(folder, writers, kind, make_room if usual else keep_earlier)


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
