"""`relaywall recognize`."""

import json as json_text
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from relaywall.cli.console import printable, say
from relaywall.cli.flags import ReadingFlags, reading_keys, typed
from relaywall.cli.reading import origin_of_capture, with_empty_room
from relaywall.cli.results import write_and_say
from relaywall.io.loading import read
from relaywall.io.outputs import require_writable
from relaywall.pipeline import recognition

PICTURE = "recognition.png"


def recognize(
    file: Path,
    /,
    *,
    out: Path = Path("out"),
    weights: Path | None = None,
    background: str | None = None,
    calibrate: bool = True,
    json: bool = False,
    device: str = "auto",
    reading: ReadingFlags = None,
) -> None:
    """Name the hidden object, and give its box and distance in metres.

    Parameters
    ----------
    file
        A confocal capture, or a .toml description.
    out
        The folder for the picture with the box.
    weights
        A recognizer's weights of your own, in place of the shipped ones.
    background
        A file with a capture of the empty room, to subtract.
    calibrate
        Check the geometry against the light first.
    json
        Print only found, label, probabilities, box and distance, as JSON.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.view.overview import write_boxed

    require_writable(out, [PICTURE], "result")
    loaded = read(file, *reading_keys(typed(reading)))
    capture, origin = loaded.capture, origin_of_capture(loaded)
    room = with_empty_room({"background": background or True}, typed(reading))
    found = recognition.recognize(
        capture, weights=weights, calibrate=calibrate, device=device, **room
    )
    draw = partial(write_boxed, found.picture, found.box, printable(found.summary()), origin)
    with redirect_stdout(sys.stderr if json else sys.stdout):
        write_and_say(out, {PICTURE: draw}, origin)
    if json:
        print(json_text.dumps(found.as_json()))
        return
    say(f"{file}: {found.summary()}")
    if found.box is not None:
        say(
            "  box: x from {:.2f} to {:.2f} m, y from {:.2f} to {:.2f} m".format(
                *found.box.T.ravel()
            )
        )
        say(
            "  " + ", ".join(f"{name} {chance:.0%}" for name, chance in found.probabilities.items())
        )
    say(f"  wrote {out / PICTURE}")
