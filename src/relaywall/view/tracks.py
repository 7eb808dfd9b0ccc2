"""Tracks as seen from above, and over time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from relaywall.core.scan import Scan
from relaywall.core.signature import signature
from relaywall.core.targets import Targets

_OUTLINES = 16


def write_track_plot(
    frames: Sequence[Targets], scan: Scan, title: str, origin: str | None, path: Path
) -> None:
    figure = Figure((11, 4.6), dpi=130, layout="constrained")
    panels = figure.subplot_mosaic([["top", name] for name in "xyz"])
    top = panels["top"]
    top.axhline(scan.wall_depth, color="grey")
    top.plot(*scan.pairs[scan.moving_end][:, ::2].T, "ks", ms=3, label="wall points")
    for number, target in enumerate(sorted({k for each in frames for k in each.ids.tolist()})):
        rows = [
            (at, each, each.ids.tolist().index(target))
            for at, each in enumerate(frames)
            if target in each.ids
        ]
        times, colour = [at for at, _, _ in rows], f"C{number}"
        places, errors = (
            np.array([getattr(each, name)[k] for _, each, k in rows])
            for name in ("positions", "errors")
        )
        top.plot(
            *places[:, ::2].T, color=colour, lw=1, label=f"target {target}" if number < 8 else None
        )
        top.plot(*places[0, ::2], "o", color=colour)
        for _, each, k in rows[:: len(rows) // _OUTLINES + 1]:
            top.fill(*each.outline(k).T, color=colour, alpha=0.12, lw=0)
        for name, values, doubt in zip("xyz", places.T, 1.96 * errors.T, strict=True):
            panels[name].plot(times, values, color=colour, lw=1)
            panels[name].fill_between(
                times, values - doubt, values + doubt, color=colour, alpha=0.2, lw=0
            )
    if not any(frames):
        top.text(0.5, 0.6, "Nothing found", ha="center", size=14, transform=top.transAxes)
    top.set(
        xlabel="x (m)", ylabel="z (m)", title="From above, with 95 % regions; the dot is the start"
    )
    top.set_aspect("equal", "datalim")
    top.invert_xaxis()  # as in every picture from the wall
    top.legend(loc="best")
    for name in "xyz":
        panels[name].set(ylabel=f"{name} (m)", xlim=(0, max(len(frames) - 1, 1)))
    panels["z"].set_xlabel("frame")
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, format="png", metadata={"Software": signature("result", origin)})
