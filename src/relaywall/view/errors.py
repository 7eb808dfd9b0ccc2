"""Where a result's surface is wrong."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from relaywall.core.reconstruction import Reconstruction
from relaywall.view.panels import PNG_METADATA, draw_map

_OUTLINES = {"neither": "black", "missed": "#3b82f6", "added": "#f97316", "both": "0.8"}


def write_errors(
    result: Reconstruction,
    true_depth: np.ndarray,
    errors: tuple[np.ndarray, np.ndarray],
    tolerance: float,
    title: str,
    path: Path,
) -> None:
    """The two outlines, and maps of the `errors` of depth in metres and of normals in degrees."""
    figure = Figure((12.5, 3.9), dpi=150, layout="constrained")
    outlines = np.isfinite(true_depth) + 2 * np.isfinite(result.depth)
    most = 2000 * tolerance
    panels = (
        ("Outline", "", outlines, ListedColormap(list(_OUTLINES.values())), (-0.5, 3.5)),
        ("Depth error", "mm too far", 1000 * errors[0], colormaps["coolwarm"], (-most, most)),
        ("Normal error", "degrees", errors[1], colormaps["viridis"], (0, 45)),
    )
    for axes, (name, unit, values, colours, ends) in zip(
        figure.subplots(1, 3), panels, strict=True
    ):
        shown = draw_map(
            axes, name, values, result, colours.with_extremes(bad="black"), Normalize(*ends)
        )
        bar = figure.colorbar(shown, ax=axes, label=unit)
        if not unit:
            bar.set_ticks(range(len(_OUTLINES)), labels=list(_OUTLINES))
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, metadata=PNG_METADATA)
