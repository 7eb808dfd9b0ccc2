"""What becomes of the files that outputs would replace.

One rule serves every command: a file that differs from its successor by a single byte is kept. So
an edit, another job's output and a longer run are all safe, and nothing has to tell them apart.
"""

import itertools
import logging
import time
from collections.abc import Callable, Collection
from pathlib import Path

from relaywall.core.errors import OutputError

EARLIER = "earlier"
KEPT_LOG = logging.getLogger("relaywall.outputs")
# It gets the files that are there under the outputs' names, and those of them that differ.
MakeRoom = Callable[[list[Path], list[Path]], object]


def keep_earlier(present: list[Path], differing: list[Path]) -> None:
    """A job's files move together, since one may name another."""
    move_aside(present if differing else [])


def overwrite(present: list[Path], differing: list[Path]) -> None:
    """For a cache, a run's own checkpoint, and --force."""


def refuse_unless(force: bool) -> MakeRoom:
    """For measurements, which other files name and so must not move."""

    def refuse(present: list[Path], differing: list[Path]) -> None:
        for path in differing:
            raise OutputError(
                f"{path} belongs to another capture, so it is left alone. Choose another output, "
                "or replace it with --force."
            )

    return overwrite if force else refuse


def move_aside(files: Collection[Path]) -> None:
    """Move files of one folder into `earlier/TIME/` there, by their own time, and say so."""
    if not files:
        return
    folder = next(iter(files)).parent
    made = time.localtime(max(path.stat().st_mtime for path in files))
    name = time.strftime("%Y-%m-%d_%H-%M-%S", made)
    places = (folder / EARLIER / (f"{name}_{k}" if k > 1 else name) for k in itertools.count(1))
    place = next(each for each in places if not each.exists())
    place.mkdir(parents=True)
    for path in files:
        path.rename(place / path.name)
    names = ", ".join(sorted(path.name for path in files))
    KEPT_LOG.warning("kept the earlier %s in %s", names, place)


def rename_earlier(path: Path) -> Path:
    """Rename a lone file to `NAME_earlier_N` beside it."""
    names = (path.with_stem(f"{path.stem}_earlier_{number}") for number in itertools.count(1))
    return path.rename(next(each for each in names if not each.exists()))
