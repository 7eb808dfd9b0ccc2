"""What `reconstruct` does with a sequence."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from relaywall.analysis.scene import FEW_POINTS
from relaywall.cli.console import say
from relaywall.core.capture import Capture, require_light
from relaywall.core.errors import InputError, RelaywallError
from relaywall.core.progress import track
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.loading import Frames
from relaywall.io.outputs import Writer, require_writable
from relaywall.io.result_folder import SEQUENCE, write_results
from relaywall.io.sequences import sequence_results, write_sequence
from relaywall.pipeline.stream import Stream

Value = TypeVar("Value")
ANIMATION = "animation.gif"


def reconstruct_sequence(
    frames: Frames, stream: Stream, folder: Path, source: dict[str, Any]
) -> None:
    from relaywall.view.animation import write_film

    require_writable(folder, [SEQUENCE, ANIMATION], "result")
    found, notes, problems = 0, tuple[str, ...](), list[str]()

    def results() -> Iterator[Reconstruction]:
        nonlocal found, notes
        started, lit = time.perf_counter(), False
        for capture, result in until_broken(frames, stream, problems):
            yield result
            lit = lit or bool(capture.measured_rows().any())
            found, notes = found + result.found, result.notes if result.found else notes
        if problems:
            source["request"] = {**source["request"], "unfinished": True}  # not to be skipped
            return
        if not lit:
            require_light(capture)
        rate = len(frames) / (time.perf_counter() - started)
        for note in (*notes[-1:], f"frames summed into each: {stream.average}"):
            say(f"  {note}")
        say(f"  {len(frames):,} frames at {rate:.3g} a second; a surface in {found:,} of them")

    def stream_settings() -> dict[str, Any]:
        return stream.settings

    writers: dict[str, Writer] = {
        SEQUENCE: partial(write_sequence, results(), stream_settings, source),
        ANIMATION: lambda path: write_film(
            partial(sequence_results, path.with_name(SEQUENCE)), path
        ),
    }
    write_results(folder, writers, source["measurement"])
    say(f"  wrote {SEQUENCE} and {ANIMATION} to {folder}")
    if len(frames.first.capture.scan.separation) < FEW_POINTS:
        say("  so few points tell where an object is, and not its shape: see 'relaywall track'")
    if problems:
        raise InputError(problems[0])


def until_broken(
    frames: Frames, work: Callable[[Capture], Value], problems: list[str]
) -> Iterator[tuple[Capture, Value]]:
    """Each frame and its result. Past the first, a bad one ends it and is added to `problems`."""
    captures = iter(frames)
    for number in track(range(len(frames)), "Frames"):
        try:
            done = (capture := next(captures)), work(capture)
        except RelaywallError as error:
            if not number:
                raise
            problems.append(f"Frame {number}: {error} The {number:,} frames before it are kept.")
            return
        yield done
