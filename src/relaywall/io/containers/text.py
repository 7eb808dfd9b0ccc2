"""A text table as arrays: which of its columns are light, and what the others say."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from relaywall.io.containers.container import Container, Entry
from relaywall.io.containers.labels import PLACES, Label, Role, role_of
from relaywall.io.containers.table import (
    CLOCK,
    LEAST_AXIS,
    Heading,
    Table,
    decoded,
    rises_evenly,
    table_of_numbers,
)

KIND = "text"
_MOST_LABELS = 6
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?", re.IGNORECASE)
_UNHEADED = Heading.of("")


def open_text(path: Path) -> Container | None:
    """`array` is the light, and `table` all columns. Each other headed column goes by its name."""
    with path.open("rb") as file:
        is_binary = "\0" in decoded(file.read(4096))
    if is_binary or not (table := table_of_numbers(path)):
        return None
    table, clocks = _without_clocks(table)
    values, headings = table.numbers(), _whole_headings(table)
    roles = _roles(values, headings)
    light = [k for k in range(len(headings)) if k not in roles]
    if not light:
        return Container(path, KIND, {"array": Entry.held(values)})
    array = values[:, light] if roles else values
    arrays = {"array": array} | ({"table": values} if roles else {})
    for k in roles if len(light) > LEAST_AXIS else range(len(headings)):
        for name in filter(None, (headings[k].name, role_of(headings[k]))):
            arrays.setdefault(name, values[:, k])
    by_line = -2 if len(light) > 1 else -1
    labels = [
        Label(_called(headings, k), role, headings[k].unit, values[:, k], by_line)
        for k, role in roles.items()
    ]
    left_out = ", ".join([*clocks, *(label.name for label in labels)])
    note = f"taken as no light: {left_out}; to keep all columns, name the array 'table'"
    return Container(
        path,
        KIND,
        {name: Entry.held(each) for name, each in arrays.items()},
        notes=(note,) * bool(left_out),
        labels=(*labels, *_numbered([headings[k] for k in light])),
        headings=tuple(headings[k] for k in light),
        doubt=_doubt(path, [headings[k] for k in light]),
    )


def _without_clocks(table: Table) -> tuple[Table, list[str]]:
    """Without a date or a time of day at the start of each line."""
    left_out = list[str]()
    while CLOCK.match(table.lines[-1][1].lstrip(' "')) and table.width > 1:
        if re.fullmatch(r"[\d.]+\.\d{3}", first := table.lines[-1][1].split(table.separator)[0]):
            break  # a number with its thousands marked
        is_headed = len(table.headings) == table.width
        left_out.append(f"the column '{table.headings[0].text if is_headed else first}'")
        rest = re.compile(rf'\s*("[^"]*"|[^{table.separator}]*).')
        lines = [(number, rest.sub("", line, 1)) for number, line in table.lines]
        table = replace(table, lines=lines, headings=table.headings[is_headed:])
    return table, left_out


def _whole_headings(table: Table) -> list[Heading]:
    """One a column. Of a shorter line, like `x,y,counts`, only leading coordinates count."""
    headings, width = list(table.headings), table.width
    if len(headings) == width:
        return headings
    is_place = [role_of(each) in (*PLACES, "index") for each in headings[:_MOST_LABELS]]
    count = [*is_place, False].index(False)
    is_title = any(_NUMBER.fullmatch(each.text) for each in headings[count : count + 1])
    return [*headings[: 0 if is_title else count], *[_UNHEADED] * width][:width]


def _called(headings: list[Heading], column: int) -> str:
    text = headings[column].text
    return f"the column '{text}'" if text else f"column {column + 1}"


def _roles(values: np.ndarray, headings: list[Heading]) -> dict[int, Role]:
    """The columns at either side that are no light: by their headings, or else by their values."""
    roles, width = dict[int, Role](), len(headings)
    is_narrow, usual = width <= LEAST_AXIS, _usual_stem(headings)
    for side in (range(width), reversed(range(width))):
        for column in list(side)[: min(_MOST_LABELS, width - 1)]:
            heading, own = headings[column], values[:, column]
            is_usual = bool(heading.text) and _stem(heading) == usual
            role = None if is_usual else role_of(heading)
            if is_narrow and role != "aside":  # the columns of a list of points or of photons stay
                is_axis = len(own) >= LEAST_AXIS and rises_evenly(own)
                is_first = column == 0 or (width == 2 and not roles)
                role = (role or "rising") if is_axis and (role or is_first) else None
                role = None if role in PLACES else role
            elif not (role or is_usual):
                role = _role_by_values(values, column, roles)
            if not role and not (column and _is_total(values, column, roles)):
                break
            roles[column] = role or "aside"
    return dict(sorted(roles.items()))


def _role_by_values(values: np.ndarray, column: int, known: dict[int, Role]) -> Role | None:
    own = values[:, column]
    if _is_total(values, column, known):
        return "aside"
    if column >= _MOST_LABELS or len(own) < LEAST_AXIS:
        return None
    if rises_evenly(own) or (len(own) >= 2 * LEAST_AXIS and (np.diff(own) > 0).all()):
        return "rising"
    levels, repeats = np.unique(own, return_counts=True)
    is_raster = len(levels) > 2 and repeats.min() == repeats.max() > 2
    return "place" if is_raster and len(own) > 2 * LEAST_AXIS else None


def _is_total(values: np.ndarray, column: int, known: dict[int, Role]) -> bool:
    """Whether it is the sum of the light in every line."""
    others = [k for k in range(values.shape[1]) if k != column and k not in known]
    if len(others) < LEAST_AXIS or len(values) < LEAST_AXIS or not values[:, column].any():
        return False
    with np.errstate(all="ignore"):
        return np.allclose(values[:, others].sum(1), values[:, column], 1e-5, 0)


def _stem(heading: Heading) -> str:
    """What the headings of one series share, like `bin` in `bin_17`."""
    return "".join(filter(str.isalpha, _NUMBER.sub("", heading.text))).lower()


def _usual_stem(headings: list[Heading]) -> str | None:
    ((stem, count),) = Counter(map(_stem, headings)).most_common(1)
    return stem if count > max(len(headings) / 2, LEAST_AXIS / 2) else None


def _doubt(path: Path, light: list[Heading]) -> str | None:
    usual = _usual_stem(light)
    for odd in (each for each in light if usual is not None and _stem(each) != usual):
        like = next(each.text for each in light if _stem(each) == usual)
        return (
            f"{path} has a column '{odd.text}' among those of light, like '{like}'. Remove it, "
            "or if it is light too, head it like them."
        )
    return None


def _numbered(light: list[Heading]) -> list[Label]:
    """The times or the numbers that head the columns of light, if each has one of its own."""
    found = [_NUMBER.findall(each.text) for each in light]
    if len(light) < LEAST_AXIS or any(len(each) != 1 for each in found):
        return []
    values = np.array([each[0].replace(",", ".") for each in found], float)
    name = f"the row of headings '{light[0].text}' to '{light[-1].text}'"
    role: Role = "time" if light[0].unit else "index"
    return [Label(name, role, light[0].unit, values, -1)] if np.ptp(values) else []
