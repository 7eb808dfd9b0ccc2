"""`relaywall recognize`."""

import json as json_text
from functools import partial
from pathlib import Path

from relaywall.cli.console import beside_json, printable, say
from relaywall.cli.flags import ReadingFlags, reading_keys, typed
from relaywall.cli.reading import origin_of_capture, with_empty_room
from relaywall.io.loading import read
from relaywall.io.outputs import require_writable
from relaywall.io.result_folder import write_results
from relaywall.pipeline import recognition

PICTURE = "recognition.png"
_LIKELIEST = 5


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
    """Name each hidden object, and give its box and distance in metres.

    Parameters
    ----------
    file
        A confocal capture, or a .toml description.
    out
        The folder for the picture with the boxes.
    weights
        A recognizer's weights of your own, in place of the shipped ones.
    background
        A file with a capture of the empty room, to subtract.
    calibrate
        Check the geometry against the light first.
    json
        Print only found, label, probabilities, box, distance and objects, as JSON.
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
    several = len(found.objects) > 1
    lines = [f"{k}: " * several + each.summary() for k, each in enumerate(found.objects, 1)]
    boxes = [each.box for each in found.objects if each.box is not None]
    title = "\n".join(map(printable, lines)) or found.summary()
    draw = partial(write_boxed, found.picture, boxes, title, origin)
    with beside_json(json):
        write_results(out, {PICTURE: draw}, origin)
    if json:
        print(json_text.dumps(found.as_json()))
        return
    say(f"{file}: {f'{len(lines)} objects' if several else found.summary()}")
    for line, box, each in zip(lines, boxes, found.objects, strict=True):
        if several:
            say(line)
        say("  box: x from {:.2f} to {:.2f} m, y from {:.2f} to {:.2f} m".format(*box.T.ravel()))
        likeliest = list(each.probabilities.items())[:_LIKELIEST]
        say("  " + ", ".join(f"{name} {chance:.0%}" for name, chance in likeliest))
    say(f"  wrote {out / PICTURE}")
