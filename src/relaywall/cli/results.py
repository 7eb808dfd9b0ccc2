"""A result's folder, which `reconstruct` and `demo` share."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from relaywall.cli.console import printable, say
from relaywall.cli.report import report
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.exports import EXPORTS
from relaywall.io.outputs import Writer
from relaywall.io.result_folder import RESULT, write_results
from relaywall.io.results import write_result


def result_names(exports: Sequence[str] = ()) -> list[str]:
    """The files of a folder. The result file comes last, since it marks the folder as finished."""
    return [
        "image.png",
        "depth.png",
        "overview.png",
        *(EXPORTS[each][0] for each in exports),
        RESULT,
    ]


def save_and_report(
    result: Reconstruction,
    folder: Path,
    title: str,
    source: Mapping[str, Any],
    exports: Sequence[str] = (),
    verbose: bool = False,
) -> None:
    from relaywall.view.overview import write_overview
    from relaywall.view.pictures import view_writers, write_depth, write_image

    report(result, verbose)
    writers: list[Writer] = [
        partial(write_image, result),
        partial(write_depth, result),
        partial(write_overview, result, printable(title)),
        *(partial(EXPORTS[each][1], result) for each in exports),
        partial(write_result, result, source),
    ]
    names = result_names(exports)
    files = view_writers(result) | dict(zip(names, writers, strict=True))
    inputs = [folder.resolve() / place for place, *_ in source.get("files", ())]
    write_results(folder, files, source["measurement"], inputs=inputs)
    views = [f"{len(result.views.angles)} views", "turntable.gif"] if result.views else []
    say(f"  wrote {', '.join([*names, *views])} to {folder}")
