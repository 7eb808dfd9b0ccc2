"""What the lidar commands write and say about their frames."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.cli.console import printable, say
from relaywall.core.lidar_frame import LidarFrame
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.exports import write_ply
from relaywall.io.result_folder import write_results
from relaywall.io.results import write_result

if TYPE_CHECKING:
    from relaywall.lidar.method import LidarMethod

OUTPUTS = ["frames.h5", "depth.png", "mask.png", "overview.png", "surface.ply", "result.h5"]
RATE = 30


def write_frame_sheet(
    examples: list[Any], results: list[Reconstruction], kind: str, path: Path
) -> None:
    """Results are shown beside the truth, so they must be of its window."""
    from relaywall.view.sheets import Sheet, write_sheet

    sheet = Sheet(
        [
            "lidar's depth",
            "lidar's infrared",
            "truth",
            *["reconstructed", "measured (white)"] * bool(results),
        ]
    )
    for index, example in enumerate(examples):
        frame = example.frame
        maps = (
            np.nan_to_num(frame.depth / np.nanmax(frame.depth, initial=1e-9)),
            np.sqrt(frame.intensity / 255),
        )
        made = [
            each
            for result in results[index : index + 1]
            for each in (result.depth, 0.35 * np.isfinite(result.depth) + result.maps()["measured"])
        ]
        sheet.add(printable(example.label or "empty"), [*maps, example.depth, *made])
    write_sheet(sheet, kind, path)


def seen(result: Reconstruction) -> str:
    if not result.found:
        return "nothing found"
    near, far = np.nanpercentile(result.depth, (2, 98))
    return f"an object from {near:.3f} to {far:.3f} m off the wall"


def process(
    method: LidarMethod,
    frames: Iterable[LidarFrame],
    out: Path,
    title: str,
    origin: str,
    show: Callable[..., None] = lambda *_: None,
) -> None:
    from relaywall.lidar.outputs import FrameLog
    from relaywall.view.overview import write_overview
    from relaywall.view.pictures import write_depth, write_mask

    log = FrameLog(method, frames, show)

    def of_last(write: Callable[..., None], *more: Any) -> Callable[[Path], None]:
        return lambda path: write(log.last, *more, path)

    writers = [
        log.write,
        of_last(write_depth),
        of_last(write_mask),
        of_last(write_overview, printable(title)),
        of_last(write_ply),
        of_last(write_result, {"measurement": origin}),
    ]
    write_results(out, dict(zip(OUTPUTS, writers, strict=True)), origin)
    assert log.last
    refused = f", {log.refused} of them refused as not from this rig" * bool(log.refused)
    rate = f", at {log.count / log.seconds:.0f} a second" * (log.count >= RATE)
    say(f"{title}: {log.count:,} frame{'s' * (log.count > 1)}{refused}{rate}")
    for note in (*log.last.notes, *[seen(log.last)] * log.last.found):
        say(f"  {note}")
    say(f"  wrote {', '.join(OUTPUTS)} to {out}")
