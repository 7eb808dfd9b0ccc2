"""`relaywall track`."""

import contextlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relaywall.cli.console import printable, say
from relaywall.cli.flags import ReadingFlags, reading_keys, typed
from relaywall.cli.reading import origin_of_capture, said, with_empty_room
from relaywall.cli.sequences import until_broken
from relaywall.core.errors import InputError, RelaywallError
from relaywall.core.targets import Targets
from relaywall.io.loading import Frames
from relaywall.io.outputs import Writer, require_writable
from relaywall.io.result_folder import write_results
from relaywall.io.tracks import write_tracks
from relaywall.pipeline.tracker import Tracker
from relaywall.tracking.clutter import darkest

TRACK_FILES = "track.csv", "track.png"


def track(
    file: Path,
    /,
    *,
    out: Path = Path("out"),
    background: str | None = None,
    targets: int = 4,
    reading: ReadingFlags = None,
) -> None:
    """Follow hidden targets through a sequence, from as few as 4 x 4 wall points.

    Parameters
    ----------
    file
        A sequence, or a .toml description of one.
    out
        The folder for track.csv and track.png.
    background
        A capture or a sequence of the empty room. By default, each bin's darkest stretch.
    targets
        The most to follow at once.
    """
    require_writable(out, TRACK_FILES, "result")
    frames = opened_sequence(file, keys := typed(reading))
    room = with_empty_room({"background": background}, keys)["background"]
    with contextlib.suppress(RelaywallError):  # a bad frame is reported when its turn comes
        room = room or darkest(frames)
    tracker, problems = Tracker(frames.first.capture, room, targets=targets), list[str]()
    save_tracks([seen for _, seen in until_broken(frames, tracker, problems)], frames, file, out)
    if problems:
        raise InputError(problems[0])


def opened_sequence(file: Path, keys: dict[str, str]) -> Frames:
    if "frame" in keys:
        raise InputError("This command takes a whole sequence. Leave out --frame.")
    said(file, (frames := Frames(file, *reading_keys(keys))).first)
    if len(frames) < 2:
        raise InputError(f"{file} holds one frame, and no sequence. Use 'relaywall reconstruct'.")
    return frames


def save_tracks(seen: Sequence[Targets], frames: Frames, file: Path, folder: Path) -> None:
    """It prints only afterwards, since the terminal may be gone."""
    from relaywall.view.tracks import write_track_plot

    origin, title = origin_of_capture(frames.first), printable(file.absolute().name)
    writers: list[Writer] = [
        partial(write_tracks, seen, origin),
        partial(write_track_plot, seen, frames.first.capture.scan, title, origin),
    ]
    write_results(folder, dict(zip(TRACK_FILES, writers, strict=True)), origin)
    count, found = len({k for each in seen for k in each.ids.tolist()}), sum(map(bool, seen))
    say(
        f"  {count} track{'s' * (count != 1)}; a target in {found:,} of {len(seen):,} frames"
        if count
        else f"  nothing found: no target stands out of the noise in {len(seen):,} frames"
    )
    say(f"  wrote {' and '.join(TRACK_FILES)} to {folder}")
