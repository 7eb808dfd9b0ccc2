"""Tracks as a table: a row for each target in each frame, in metres."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.signature import signature
from relaywall.core.targets import Targets
from relaywall.core.units import LENGTHS
from relaywall.io.containers.container import reading
from relaywall.io.containers.table import table_with_columns
from relaywall.io.tables import write_csv

_COLUMNS = "frame", "target", *"xyz", "x_error", "y_error", "z_error", "significance"


def write_tracks(frames: Sequence[Targets], origin: str | None, path: Path) -> None:
    rows = (
        [number, target, *values]
        for number, seen in enumerate(frames)
        for target, values in zip(
            seen.ids,
            np.c_[seen.positions, seen.errors, seen.significance].round(4).tolist(),
            strict=True,
        )
    )
    write_csv(_COLUMNS, rows, signature("result", origin), path)


def read_positions(path: Path, count: int) -> np.ndarray:
    """(count, 3) metres from a table with the columns frame, x, y and z. Other frames are NaN."""
    positions = np.full((count, 3), np.nan)
    with reading(path):
        table = table_with_columns(path, ("frame", *"xyz"))
        columns = [table.column(name) for name in ("frame", *"xyz")]
        rows = table.numbers(columns) if table.lines else np.empty((0, 4))
    metres = [LENGTHS.get(table.headings[k].unit or "m", np.nan) for k in columns[1:]]
    if np.isnan(metres).any():
        raise InputError(
            f"{path}: x, y and z must be lengths, in metres unless their headings say."
        )
    for (line, _), (frame, *place) in zip(table.lines, rows, strict=True):
        if frame not in range(count) or not np.isnan(positions[int(frame)]).all():
            raise InputError(
                f"{path}, line {line}: frame {frame:g} comes twice, or is none of 0 to "
                f"{count - 1}. Keep the rows of one target."
            )
        positions[int(frame)] = np.multiply(place, metres)
    return positions
