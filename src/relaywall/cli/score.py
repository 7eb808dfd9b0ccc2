"""`relaywall score`."""

import json as json_text
from functools import partial
from pathlib import Path

from relaywall.cli.console import beside_json, say
from relaywall.core.units import parse_length
from relaywall.io.outputs import named_file, require_writable, write_whole
from relaywall.io.result_folder import RESULT
from relaywall.io.results import load_result
from relaywall.pipeline import scoring


def score(
    result: Path,
    truth: Path,
    /,
    *,
    tolerance: str | None = None,
    frame: int | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Compare a result's surface with the true one, and draw where it is wrong.

    Parameters
    ----------
    result
        A result.h5, or its folder.
    truth
        The scene's mesh, in metres and in its place; or the NAME_truth.h5 that simulate wrote.
    tolerance
        How near a point must be to count, like 1cm. By default a hundredth of the picture's side.
    frame
        For a sequence's result: the frame to score, from 0.
    out
        The .png to write, or a folder for score.png. By default beside the result.
    json
        Print only the figures, as JSON, in metres and degrees.
    """
    from relaywall.view.errors import write_errors

    result = result / RESULT if (result / RESULT).is_file() else result
    loaded = load_result(result, frame)
    picture = named_file(out or result.parent, "score.png")
    require_writable(picture.parent, [picture.name], "result")
    made = scoring.score(
        loaded, truth, tolerance=None if tolerance is None else parse_length(tolerance)
    )
    title = (
        f"F-score {made.f_score:.2f}: coverage {made.coverage:.2f}, precision "
        f"{made.precision:.2f}, within {1000 * made.tolerance:.3g} mm"
    )
    errors = made.depth_errors, made.normal_errors
    draw = partial(write_errors, loaded, made.true_depth, errors, made.tolerance, title)
    with beside_json(json):
        write_whole(picture.parent, {picture.name: draw}, "result")
    if json:
        print(json_text.dumps(made.as_json()))
        return
    say(title)
    if made.as_json()["depth_error"] is None:
        say("  no pixel has both a depth and a true one. Is the truth in its place?")
    else:
        say(f"  median errors: {1000 * made.depth_error:.1f} mm, {made.normal_error:.1f} degrees")
    say(f"  wrote {picture}")
