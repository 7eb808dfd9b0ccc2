"""Tracks as a table: a row for each target in each frame, in metres."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.signature import signature
from relaywall.core.targets import Targets
from relaywall.io.containers.container import reading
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
    """(count, 3) from a table with the columns frame, x, y and z. Other frames are NaN."""
    wanted, positions = ("frame", *"xyz"), np.full((count, 3), np.nan)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with reading(path), path.open(newline="", encoding="utf-8-sig") as file:
        header, *rows = [row for row in csv.reader(file) if "".join(row).strip()] or [[]]
    if not set(wanted) <= set(names := [each.strip().lower() for each in header]):
        raise InputError(
            f"{path} must be a comma-separated table whose first line names frame, x, y and z."
        )
    for row in rows:
        try:
            frame, *place = (float(row[names.index(name)].strip() or "nan") for name in wanted)
        except (ValueError, IndexError):
            raise InputError(
                f"{path}: '{','.join(row)}' is not a frame and a place in metres."
            ) from None
        if frame not in range(count) or not np.isnan(positions[int(frame)]).all():
            raise InputError(
                f"{path}: frame {frame:g} comes twice, or is none of 0 to {count - 1}. Keep the "
                "rows of one target."
            )
        positions[int(frame)] = place
    return positions
