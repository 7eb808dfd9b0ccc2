"""Opening any capture: by its format where it has a known one, and else by its description."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relaywall.core.capture import Capture, require_light
from relaywall.core.errors import InputError
from relaywall.io.array_choice import histogram_array
from relaywall.io.containers import Container
from relaywall.io.containers.folders import is_series
from relaywall.io.corrections import corrected
from relaywall.io.described import read_described
from relaywall.io.description import Description, find_description
from relaywall.io.formats import native, recognise, stanford_fk
from relaywall.io.outputs import is_ours
from relaywall.io.recognised import read_recognised
from relaywall.io.shipped_descriptions import description_hints
from relaywall.io.sources import SequenceError, Sources, UndescribedError
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.resample import downsample
from relaywall.preprocess.wall import as_seen_from_wall, first_bins

_FOLDERS_DESCRIPTION = "capture.toml"


@dataclass(frozen=True)
class Loaded:
    """A capture, the name of its format, what was assumed in reading it, and all its files.

    Its light is the `part` (array, channels, rows and frame) of the `measurement` files. It was
    read by the `description`, from the files `descriptions`, and has the `correction` applied.
    """

    capture: Capture
    format: str
    notes: tuple[str, ...]
    files: tuple[Path, ...]
    measurement: tuple[Path, ...]
    part: tuple[object, ...]
    description: Description
    descriptions: tuple[Path, ...]
    correction: Correction


def load(path: str | Path, description: str | Path | None = None, **keys: Any) -> Capture:
    """Read a capture file, a folder of numbered files, or a .toml description of either.

    `description` is a description file, or the name of a shipped one, for the file or folder
    at `path`. `keys` are those of a description and override it; numbers are metres and
    seconds: `load("scan.npy", bin_width=32e-12, wall_size=0.82)`.
    """
    return read(Path(path), description, Description.of(keys)).capture


class Frames:
    """The captures of a sequence, read one at a time. `first` is the first, as `read` gives it."""

    def __init__(self, path: Path, described_in: str | Path | None, keys: Description) -> None:
        self._described = path, described_in, keys
        self._reading = self._in_turn()
        self.first = next(self._reading)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Capture]:
        # The first pass goes on from the first frame, whose reading may have sorted the file.
        reading, self._reading = self._reading, itertools.islice(self._in_turn(), 1, None)
        return (each.capture for each in itertools.chain([self.first], reading))

    def _in_turn(self) -> Iterator[Loaded]:
        description, sources, files = _described(*self._described, in_turn=True)
        first = _read(dataclasses.replace(description, frame=0), sources, files)
        self._count = sources.frame_count
        yield first
        for frame in range(1, len(self)):
            yield _read(dataclasses.replace(description, frame=frame), sources, files)


def load_frames(path: str | Path, description: str | Path | None = None, **keys: Any) -> Frames:
    """The captures of a sequence, to loop over. The arguments are `load`'s."""
    return Frames(Path(path), description, Description.of(keys))


def read(path: Path, described_in: str | Path | None, keys: Description) -> Loaded:
    """`load`, with what a command reports about it."""
    description, sources, files = _described(path, described_in, keys)
    try:
        return _read(description, sources, files)
    except UndescribedError as error:
        hints = stanford_fk.hints(error.container) + (
            () if files else description_hints(path, sources)
        )
        raise UndescribedError(error.message, error.container, hints) from None
    except InputError as error:
        if files or not path.is_dir() or isinstance(error, SequenceError):
            raise
        raise InputError(" ".join((str(error), *description_hints(path, sources)))) from None


def _described(
    path: Path, described_in: str | Path | None, keys: Description, in_turn: bool = False
) -> tuple[Description, Sources, list[Path]]:
    if not described_in and (path / _FOLDERS_DESCRIPTION).is_file():
        path /= _FOLDERS_DESCRIPTION
    is_description = path.suffix.lower() == ".toml"
    files = [path] * is_description + ([find_description(described_in)] if described_in else [])
    description = Description()
    for each in (*map(Description.read, files), keys):
        description = description.updated(each)
    folder = path if path.is_dir() else path.parent
    default = None if is_description else path
    if description.file and (is_description or path == folder):
        default = folder / description.file
    return description, Sources(folder, default, in_turn, description.binary_layout()), files


def _read(description: Description, sources: Sources, files: list[Path]) -> Loaded:
    if sources.default and is_ours(sources.default, "result"):
        raise InputError(
            f"{sources.default} is a result, not a capture. Give the file it was made from."
        )
    sources.notes.clear()
    if series := _file_a_frame(description, sources):
        capture, format, name = _read_frame_file(series, description, sources)
        file = series
    else:
        capture, format, file, name = _read_one(description, sources)
    if not sources.framed and not format.startswith(native.NAME):
        require_light(capture)
    frame = description.frame if sources.frame_count > 1 and not sources.in_turn else None
    if frame is not None:
        sources.note(f"frame {frame} of {sources.frame_count}")
    capture, correction = corrected(_finish(capture, description), description, sources)
    opened = (path for each in sources.opened.values() for path in each.files or [each.path])
    return Loaded(
        capture,
        f"{format} ({file.kind})",
        tuple(sources.notes),
        (*files, *opened),
        file.files or (file.path,),
        (name, description.channel, description.rows, frame),
        description,
        tuple(files),
        correction,
    )


def _read_one(description: Description, sources: Sources) -> tuple[Capture, str, Container, str]:
    described = description.histograms or description.photon_list
    if not described and (layout := recognise(sources.main())):
        return read_recognised(layout, description, sources), layout.NAME, sources.main(), ""
    capture, file, name = read_described(description, sources)
    return capture, "described array", file, name


def _file_a_frame(description: Description, sources: Sources) -> Container | None:
    """The series of files, if each of them is a whole capture."""
    other_file, name = sources.split(description.histograms)
    if other_file or not (sources.default and is_series(sources.default)):
        return None
    series = sources.main()
    if series.timing or description.photon_list or (not name and recognise(series)):
        return series
    if description.axes:
        return series if description.axes[0].endswith("frame") else None
    shape = series.entry(name or histogram_array(series, description)).shape
    return series if len(shape) == 4 else None


def _read_frame_file(
    series: Container, description: Description, sources: Sources
) -> tuple[Capture, str, str]:
    axes, index = description.axes or (), sources.chosen_frame(len(series.files), description.frame)
    path = series.files[-1 - index if "-frame" in axes else index]
    own = Sources(sources.folder, path, binary=sources.binary)
    own.framed = True
    axes = tuple(axis for axis in axes if not axis.endswith("frame"))
    description = dataclasses.replace(description, axes=axes or None, frame=None)
    capture, format, _, name = _read_one(description, own)
    sources.note(series.notes[0], *own.notes)
    return capture, format, name


def _finish(capture: Capture, description: Description) -> Capture:
    if description.bins:
        capture = first_bins(capture, description.bins)
    if description.downsample and description.downsample > 1:
        capture = downsample(as_seen_from_wall(capture.grey()), description.downsample)
    instrument = {
        key: value
        for key, value in description.given().items()
        if key in ("pulse_width", "spot_radius")
    }
    return dataclasses.replace(capture, **instrument) if instrument else capture
