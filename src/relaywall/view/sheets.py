"""Many small pictures in one labelled figure."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from relaywall.core.signature import signature


@dataclass(frozen=True)
class Sheet:
    """A picture is grey or (y, x, RGB) from 0 to 1, or else depths with NaN off the surface."""

    rows: Sequence[str]
    columns: list[tuple[str, Sequence[np.ndarray]]] = field(default_factory=list)

    def add(self, title: str, pictures: Sequence[np.ndarray]) -> None:
        """A column, with a picture for each row. Its depth maps share one scale."""
        self.columns.append((title, pictures))


def write_sheet(sheet: Sheet, kind: str, path: Path, origin: str | None = None) -> None:
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure

    rows, columns, left, top = (
        len(sheet.rows),
        len(sheet.columns),
        0.2 + 0.075 * max(map(len, sheet.rows)),
        0.4,
    )
    width, height = left + 1.3 * columns, top + 1.3 * rows + 0.34
    figure = Figure((width, height), dpi=110)
    for row, label in enumerate(sheet.rows):
        place = (left - 0.06) / width, 1 - (top + 1.3 * (row + 0.5)) / height
        figure.text(*place, label, ha="right", va="center", size=9, parse_math=False)
    for column, (title, pictures) in enumerate(sheet.columns):
        start = left + 1.3 * column
        figure.text(
            (start + 0.63) / width,
            1 - (top - 0.05) / height,
            textwrap.fill(title, 20, max_lines=2),
            ha="center",
            size=8,
            parse_math=False,
        )
        depths = np.concatenate(
            [each[np.isfinite(each)] for each in pictures if np.isnan(each).any()] or [[]]
        )
        near, far = np.percentile(depths, (1, 99)) if depths.size else (0, 1)
        if depths.size:
            bar = figure.add_axes(
                ((start + 0.3) / width, 0.22 / height, 0.66 / width, 0.08 / height)
            )
            scale = ScalarMappable(Normalize(near - 0.02, far + 0.02), "viridis_r")
            figure.colorbar(
                scale,
                bar,
                orientation="horizontal",
                ticks=[near - 0.02, far + 0.02],
                format="%.2f m",
            )
            bar.tick_params(labelsize=7, length=2, pad=1)
        for row, picture in enumerate(pictures):
            box = (
                start / width,
                1 - (top + 1.3 * (row + 1) - 0.04) / height,
                1.26 / width,
                1.26 / height,
            )
            axes = figure.add_axes(box)
            axes.set_axis_off()
            if np.isnan(picture).any():
                colours = colormaps["viridis_r"].with_extremes(bad="black")
                axes.imshow(
                    picture, colours, vmin=near - 0.02, vmax=far + 0.02, interpolation="nearest"
                )
            else:
                axes.imshow(
                    picture.squeeze().clip(0, 1), "gray", vmin=0, vmax=1, interpolation="nearest"
                )
    figure.savefig(path, metadata={"Software": signature(kind, origin)})


def write_picture(picture: np.ndarray, kind: str, path: Path) -> None:
    """One (y, x, RGB) picture from 0 to 1, in blocks large enough to look at."""
    from matplotlib.image import imsave

    levels, scale = np.rint(255 * picture.clip(0, 1)).astype(np.uint8), -(-512 // len(picture))
    imsave(path, levels.repeat(scale, 0).repeat(scale, 1), metadata={"Software": signature(kind)})
