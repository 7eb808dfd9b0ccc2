"""What a table's headings, or the names of files, say about the places and times of the light."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relaywall.core.units import TIMES
from relaywall.io.containers.table import Heading

# An `index` numbers points or bins. Without a heading to go by, a `place` is some coordinate of a
# lattice, and what is `rising` may be an index or a time.
Role = Literal["x", "y", "z", "row", "column", "place", "index", "time", "rising", "aside"]
PLACES = ("x", "y", "z", "row", "column", "place")
_WORDS: dict[Role, set[str]] = {  # the first that fits is taken, so a time stamp is no time
    "aside": {"total", "sum", "timestamp", "stamp", "date", "datetime", "clock", "elapsed"},
    "x": {"x", "xpos", "posx"},
    "y": {"y", "ypos", "posy"},
    "z": {"z", "zpos", "posz"},
    "row": {"row", "line"},
    "column": {"column", "col"},
    "index": {"index", "idx", "point", "pixel", "id", "no", "unnamed", "bin", "bins", "channel"},
    "time": {"time", "t", "delay", "tof", "path"},
}


@dataclass(frozen=True, eq=False)
class Label:
    """One value for each place along an `axis` of the light, which is counted from the end."""

    name: str  # for messages, like "the column 'x (mm)'"
    role: Role
    unit: str | None
    values: np.ndarray
    axis: int


def role_of(heading: Heading) -> Role | None:
    """
    >>> [role_of(Heading.of(k)) for k in ("X (m)", "time bin", "ns", "Time stamp", "counts")]
    ['x', 'index', 'time', 'aside', None]
    """
    if any(map(str.isdigit, heading.text)) and "unnamed" not in heading.words:
        return None  # one of a series, like bin_17
    role = next((role for role, words in _WORDS.items() if words & {*heading.words}), None)
    is_timed = heading.unit in TIMES and (role == "index" or not heading.words)
    return "time" if is_timed else role
