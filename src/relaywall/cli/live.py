"""`relaywall live`."""

import time
from collections.abc import Iterator
from pathlib import Path

from relaywall.analysis.scene import FEW_POINTS
from relaywall.cli.console import printable, say
from relaywall.cli.flags import ReadingFlags, SolvingFlags, solving_options, typed
from relaywall.cli.interruptions import held_interruptions, wait_until
from relaywall.cli.method_names import typed_method
from relaywall.cli.reading import with_empty_room
from relaywall.cli.sequences import until_broken
from relaywall.cli.track import TRACK_FILES, opened_sequence, save_tracks
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.options import Option
from relaywall.core.targets import Targets
from relaywall.io.outputs import require_writable
from relaywall.pipeline.pacing import paced
from relaywall.pipeline.stream import Stream
from relaywall.pipeline.tracker import Tracker


def live(
    file: Path,
    /,
    *,
    rate: float = 30,
    port: int = 0,
    track: bool | None = None,
    out: Path = Path("out"),
    method: str | None = None,
    average: int | None = None,
    device: str = "auto",
    solving: SolvingFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Replay a sequence or a .ptu file in a browser page: the moving picture, and any track.

    It starts when the page opens, and ends at Ctrl-C. Only this computer can reach the page.

    Parameters
    ----------
    file
        A sequence, a .ptu file of many frames, or a .toml description of either.
    rate
        Frames a second. If solving lags, whole frames are dropped, and the page says so.
    port
        The port on 127.0.0.1. By default, any free one.
    track
        Also follow targets. By default, for a scan of under 64 points.
    out
        The folder for the track.
    method
        As in reconstruct; by default the phasor field.
    average
        Sum each frame with those before it, this many in all.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.view.live import LivePage

    Option("number", "", (0.01, 1e4)).checked("--rate", rate)
    Option("count", "", (0, 65535)).checked("--port", port)
    options = solving_options(solving)
    frames = opened_sequence(file, keys := typed(reading))
    like, options = frames.first.capture, with_empty_room(options, keys)
    tracker, seen, problems = None, list[Targets](), list[str]()
    if len(like.scan.separation) < FEW_POINTS if track is None else track:
        require_writable(out, TRACK_FILES, "result")
        room = options.get("background")
        tracker = Tracker(like, room if isinstance(room, Capture) else None)
    stream = Stream(like, typed_method(method), device=device, average=average, **options)

    def arriving(interruptions: list[int]) -> Iterator[Capture]:
        """The tracker is quick, so it sees even the frames that the picture drops."""
        tracked = until_broken(frames, tracker or bool, problems)
        for capture, targets in paced(tracked, rate, interruptions):
            seen.extend([targets] if isinstance(targets, Targets) else [])
            yield capture

    page = LivePage(printable(file.absolute().name), like.scan, len(frames), port)
    with held_interruptions() as interruptions, page:
        say(f"Open {page.address}")
        wait_until(lambda: interruptions or page.opened.is_set())
        started = time.perf_counter()
        try:
            for shown, result in enumerate(stream.follow(arriving(interruptions)), 1):
                speed = shown / (time.perf_counter() - started)
                page.show(result, seen[: stream.number + 1], stream.number, stream.dropped, speed)
        finally:
            if seen:
                save_tracks(list(seen), frames, file, out)
        say(f"  {stream.number + 1:,} frames; {stream.dropped:,} dropped since solving lagged")
        if not interruptions:
            page.end(problems[0] if problems else "The recording has ended.")
            say("The recording has ended. Press Ctrl-C to close the page.")
            wait_until(lambda: interruptions)
    if problems:
        raise InputError(problems[0])
