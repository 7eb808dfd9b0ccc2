"""A calibration's figure: the picture before and after, and what the wall's return gave."""

from pathlib import Path

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.response import Response
from relaywall.core.signature import signature


def write_calibration(
    pictures: dict[str, Reconstruction | None],
    capture: Capture,
    delays: np.ndarray | None,
    response: Response | None,
    text: str,
    origin: str,
    path: Path,
) -> None:
    """A picture is None where there is none. `delays` has seconds for each histogram."""
    from matplotlib.figure import Figure

    count = len(pictures) + (delays is not None) + (response is not None)
    lines = 0.18 * (text.count("\n") + 2)
    figure = Figure((max(4.2 * count, 11), 4 + lines), dpi=110, layout="constrained")
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=(4, lines))[:, 0]
    below.text(0.01, 0.98, text, va="top", family="monospace", size=8.5, parse_math=False)
    panels = iter(above.subplots(1, count))
    for title, result in pictures.items():
        axes = next(panels)
        axes.set(title=title if result and result.found else f"{title}: no picture", facecolor="k")
        if result:
            axes.pcolormesh(result.x, result.y, result.image, cmap="gray", vmin=0)
            axes.set(aspect="equal", xlim=result.x[[0, -1]], xlabel="x (m)", ylabel="y (m)")
    if delays is not None:
        axes, (x, y, _) = next(panels), capture.scan.pairs[1].T
        dots = axes.scatter(
            x, y, 3e4 / len(np.unique(x + 1j * y)) ** 0.9 / 3, 1e12 * delays.ravel(), marker="s"
        )
        axes.set(title="delays", aspect="equal", xlabel="x (m)", ylabel="y (m)")
        axes.invert_xaxis()
        above.colorbar(dots, ax=axes, label="ps", shrink=0.7)
    if response:
        times = (np.arange(len(response.counts)) - response.peak) * response.bin_width
        axes = next(panels)
        axes.semilogy(1e12 * times, response.pulse.clip(1e-4))
        axes.set(title="the wall's return", xlabel="ps")
    figure.savefig(path, metadata={"Software": signature("result", origin)})
