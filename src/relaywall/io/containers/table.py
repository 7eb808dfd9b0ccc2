"""The one reader of text tables: captures, responses, tracks and labels all come through it."""

import csv
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.units import LENGTHS, TIMES

Line = tuple[int, str]  # its number in the file, and its text
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan", re.IGNORECASE | re.ASCII)
CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d")  # how a date or a time begins
LEAST_AXIS = 8  # fewer values may rise evenly by chance
_SEPARATORS, _SPACE = (";", "|", "\t", ",", " "), " "
_PADDING = "".join(_SEPARATORS)
_BLANK = f'{_PADDING}"'
_FIELD = re.compile(r'[^\s,;|"]+')
_PLAINLY_NUMERIC = re.compile(
    r"[0-9]+\.?[0-9]*(?:[ \t,;|][0-9]+)?$"
)  # as most lines of a long file are
_UNIT_OR_RULE = re.compile(r"[(\[].*[)\]]|[-=_]*")


@dataclass(frozen=True)
class Heading:
    """A column's heading as it is written, its other words in small letters, and its unit."""

    text: str
    words: tuple[str, ...]
    unit: str | None

    @classmethod
    def of(cls, text: str) -> "Heading":
        """
        >>> Heading.of("Stage X [µm]")
        Heading(text='Stage X [µm]', words=('stage', 'x'), unit='um')
        """
        plain = unicodedata.normalize("NFKC", text).lower().replace("\u03bc", "u")
        words = re.findall(r"[^\W\d_]+", plain)
        words = words[:-1] if words[1:] and words[-1] in ("deg", "degrees") else words
        unit = words.pop() if words and words[-1] in LENGTHS | TIMES else None
        return cls(text, tuple(words), unit)

    @property
    def name(self) -> str:
        return "_".join(self.words)


@dataclass(frozen=True)
class Table:
    """The `lines` below the `headings`, which may be fewer than the columns, or none."""

    path: Path
    headings: tuple[Heading, ...]
    lines: Sequence[Line]
    separator: str

    @property
    def width(self) -> int:
        return len(_cells(self.lines[0][1], self.separator))

    def column(self, name: str) -> int:
        found = [k for k, heading in enumerate(self.headings) if _is_named(heading, name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {name}. Keep one.")
        return found[0]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each line's number and its cells, of which the last may be empty."""
        width = len(self.headings)
        for number, line in self.lines:
            cells = [cell.strip() for cell in _cells(line, self.separator)]
            if len(cells) > width:
                raise InputError(
                    f"{self.path}, line {number}: it has more cells than there are headings."
                )
            yield number, cells + [""] * (width - len(cells))

    def numbers(self, columns: Sequence[int] | None = None) -> np.ndarray:
        """(line, column) of all columns; or of some, in which an empty cell is NaN."""
        if columns is not None:
            lines = [";".join(cells[k] or "nan" for k in columns) for _, cells in self.rows()]
        elif any('"' in line for _, line in self.lines):
            lines = [";".join(_cells(line, self.separator)) for _, line in self.lines]
        elif self.separator == _SPACE:
            lines = [";".join(line.split()) for _, line in self.lines]
        else:
            lines = [line.replace(self.separator, ";") for _, line in self.lines]
        lines = self._with_decimal_points(lines)
        try:
            return np.loadtxt(lines, delimiter=";", comments=None, ndmin=2)
        except ValueError as error:
            raise self._first_slip(lines, columns) or error from None

    def _with_decimal_points(self, lines: list[str]) -> list[str]:
        """Whether a point or a comma marks decimals or thousands, the whole table decides."""
        text = "\n".join(lines)
        marks = [mark for mark in ".," if mark in text]
        decimal = [mark for mark in marks if _shows_decimals(mark, text)]
        if len(decimal) > 1:
            raise self._in_doubt(",", lines, "some decimals take a comma and some a point")
        grouping = [mark for mark in marks if mark not in decimal]
        if not decimal:
            grouping = [k for k in marks if re.search(rf"[{k}]\d{{3}}[.,]", text)]
        if marks and not (decimal or grouping) and self._may_group(marks, lines):
            name = "commas" if marks[-1] == "," else "points"
            raise self._in_doubt(marks[-1], lines, f"its {name} could mark decimals or thousands")
        if not grouping and "," not in marks:
            return lines
        return text.translate({ord(","): "."} | dict.fromkeys(map(ord, grouping))).split("\n")

    def _may_group(self, marks: list[str], lines: list[str]) -> bool:
        """Only a spreadsheet writes 1.200 for 1200, and its small numbers have no point."""
        if "," in marks or self.separator == ";":
            return True
        columns = zip(*(line.split(";") for line in lines), strict=False)
        return self.separator == "\t" and any(
            len({"." in cell for cell in column}) > 1 for column in columns
        )

    def _in_doubt(self, mark: str, lines: list[str], doubt: str) -> InputError:
        index = next(k for k, line in enumerate(lines) if mark in line)
        cell = next(cell for cell in lines[index].split(";") if mark in cell)
        return InputError(
            f"{self.path}, line {self.lines[index][0]}: in '{cell[:40]}', {doubt}. Save it with "
            "commas between the values, decimal points and no thousands separators."
        )

    def _first_slip(self, lines: list[str], columns: Sequence[int] | None) -> InputError | None:
        width = lines[0].count(";") + 1
        texts = dict(enumerate(f", under '{heading.text}'" for heading in self.headings))
        places = [texts.get(column, "") for column in columns or range(width)]
        for (number, _), line in zip(self.lines, lines, strict=True):
            cells = [cell.strip() for cell in line.split(";")]
            slips = [
                f"'{cell[:40]}' is no number{place}"
                for cell, place in zip(cells, places, strict=False)
                if not NUMBER.fullmatch(cell)
            ]
            slips += [f"it has {len(cells):,} values, not {width:,}"] * (len(cells) != width)
            if slips:
                return InputError(f"{self.path}, line {number}: {slips[0]}. Correct it.")
        return None


def table_with_columns(path: Path, names: Sequence[str]) -> Table:
    """The table below the first line that has all these headings."""
    lines, missing = _lines(path), list(names)
    for (index, (_, line)), separator in itertools.product(enumerate(lines[:100]), _SEPARATORS):
        headings = _headings(line, separator)
        absent = [name for name in names if not any(_is_named(each, name) for each in headings)]
        if not absent:
            body = [each for each in lines[index + 1 :] if not each[1].startswith("# ")]
            return Table(path, headings, body, separator)
        missing = min(missing, absent, key=len)
    raise InputError(
        f"{path} lacks the columns {', '.join(missing)}. A line above the values must name "
        f"{', '.join(names)}, with commas, semicolons or tabs between."
    )


def table_of_numbers(path: Path) -> Table | None:
    """The one block of numbers in a file, whatever stands above and below it."""
    above, body = _block_of_numbers(path, _lines(path))
    if not body:
        return None
    separator = _separator(body[-1][1])
    first, *widths = (len(_cells(line, separator)) for _, line in body[:3])
    is_sizes = len(widths) == 2 and first != widths[0] == widths[1]
    if is_sizes or (widths and _numbers_columns(_cells(body[0][1], separator))):
        above, body = [*above, body[0]], body[1:]
    # A spreadsheet's table need not begin in its first column.
    indent = 0
    while all(line.startswith(separator) for _, line in body):
        indent, body = indent + 1, [(number, line[1:]) for number, line in body]
    above = [(number, line.removeprefix(separator * indent)) for number, line in above[-2:]]
    width = len(_cells(body[0][1], separator))
    if slip := _slip_in_a_first_row(above, separator, width):
        raise InputError(f"{path}, line {above[-1][0]}: '{slip[:40]}' is no number. Correct it.")
    return Table(path, _headings_above(above, separator, width), body, separator)


def rises_evenly(values: np.ndarray) -> bool:
    """Up to rounding, as indices and times do."""
    if len(values) < 2 or not np.abs(values).max() < 1e30:
        return False
    steps = np.diff(values)
    return bool((np.abs(steps - steps.mean()) < steps.mean() / 2).all())


def decoded(content: bytes) -> str:
    """UTF-8 or UTF-16. Only a heading can hold anything else, so other bytes do no harm."""
    return content.decode(json.detect_encoding(content), "replace")


def _lines(path: Path) -> list[Line]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    require_memory(12 * path.stat().st_size, f"Reading {path}", "Save it as .npy or MAT.")
    text = decoded(path.read_bytes()).replace("\u2212", "-")
    lines = enumerate((line.rstrip(_PADDING) for line in text.splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip(_BLANK)]


def _cells(line: str, separator: str) -> list[str]:
    if separator == _SPACE:
        line = line.replace("\t", _SPACE).strip()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _headings(line: str, separator: str) -> tuple[Heading, ...]:
    cells = _cells(re.sub(r"^[#%]+ *", "", line), separator)
    for k in reversed(range(1, len(cells))) if separator == _SPACE else ():
        if cells[k].startswith(("(", "[")):  # a unit belongs to the word before it
            cells[k - 1] += f" {cells.pop(k)}"
    return tuple(Heading.of(cell.strip()) for cell in cells)


def _headings_above(above: list[Line], separator: str, width: int) -> tuple[Heading, ...]:
    """A line of units, or a rule, may stand between the headings and the numbers."""
    lines = [line for _, line in above]
    for each in (separator, *_SEPARATORS) if lines else ():
        first, last = _headings(lines[0], each), _headings(lines[-1], each)
        is_units = all(_UNIT_OR_RULE.fullmatch(k.text) or (k.unit and not k.words) for k in last)
        if is_units and len(lines) > 1 and len(first) == width >= len(last):
            units = itertools.chain((k.text for k in last), itertools.repeat(""))
            return tuple(Heading.of(f"{k.text} {next(units)}".strip(" -=_")) for k in first)
        if len(last) == width:
            return last
    headings = _headings(lines[-1], separator) if lines else ()
    # R leaves out the heading of its row names.
    is_unnamed = len(headings) == width - 1 >= LEAST_AXIS
    return (Heading.of(""), *headings) if is_unnamed else headings[:width]


def _is_named(heading: Heading, name: str) -> bool:
    return heading.name == name and not re.search(r"\d", heading.text)


def _is_numeric(line: str) -> bool:
    """By its first fields, so that a row with a slip in it is reported and not passed over."""
    if _PLAINLY_NUMERIC.match(line):
        return True
    fields = _FIELD.findall(line[:200])[:6]
    numbers = [bool(NUMBER.fullmatch(field)) for field in fields]
    return 2 * sum(numbers) > len(numbers) and (numbers[0] or bool(CLOCK.match(fields[0])))


def _block_of_numbers(path: Path, lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The lines just above the table, and its own."""
    runs = [list(run) for _, run in itertools.groupby(lines, lambda line: _is_numeric(line[1]))]
    numeric = [index for index, run in enumerate(runs) if _is_numeric(run[0][1])]
    if any(len(runs[index]) > 1 for index in numeric):  # a lone number is a value under its label
        while len(runs[numeric[0]]) == 1 and numeric[0]:
            del numeric[0]
    if not numeric:
        return [], []
    for number, line in (line for index in numeric[:-1] for line in runs[index + 1]):
        if not line.lstrip().startswith(("#", "%")):
            raise InputError(
                f"{path}, line {number}: '{line[:40]}' stands among the numbers. Correct it, or "
                "save one table a file."
            )
    body = [line for index in numeric for line in runs[index]]
    if any(" #" in line for _, line in body):
        body = [(number, line.partition(" #")[0].rstrip()) for number, line in body]
    return runs[numeric[0] - 1] if numeric[0] else [], body


def _separator(line: str) -> str:
    """Beside any other separator, a comma belongs to a number."""
    bare = re.sub(r'"[^"]*"', "0", line.strip())
    bare = re.sub(r" (?=\d\d?:\d\d)", "T", bare)  # between a date and its time
    is_spaced = re.search(r"[\d.]\s+[-+.\dn]", bare, re.IGNORECASE)
    is_tabbed = bare.count("\t") == len(bare.split()) - 1
    usable = [";", "|", *["\t"] * is_tabbed, *[","] * (not is_spaced)]
    return next((each for each in usable if each in bare), _SPACE)


def _numbers_columns(cells: list[str]) -> bool:
    """Whether a first row holds times or numbers of columns, and no light."""
    plain = [cell.strip().replace(",", ".") for cell in cells[1:]]
    if not all(map(NUMBER.fullmatch, plain)):
        return False
    values = np.array(plain, float)
    under_a_blank = not cells[0] and np.array_equal(values, np.arange(len(values)))  # as pandas has
    return under_a_blank or (len(cells) >= LEAST_AXIS and rises_evenly(values))


def _slip_in_a_first_row(above: list[Line], separator: str, width: int) -> str | None:
    """What spoils a row of light so that it looks like headings. Numbers that head would rise."""
    cells = (
        [cell.strip().replace(",", ".") for cell in _cells(above[-1][1], separator)]
        if above
        else []
    )
    values = np.array([cell for cell in cells if NUMBER.fullmatch(cell)], float)
    if len(cells) != width or not width / 2 <= len(values) < width:
        return None
    higher = _headings(above[0][1], separator) if len(above) > 1 else ()
    is_headed_higher = len(higher) == width and any(heading.unit for heading in higher)
    is_light = len(values) >= LEAST_AXIS and not (np.diff(values) > 0).all()
    slip = next(cell for cell in cells if not NUMBER.fullmatch(cell))
    return slip if is_light or (is_headed_higher and width <= LEAST_AXIS) else None


def _shows_decimals(mark: str, text: str) -> bool:
    """Thousands have one to three digits before their mark, not a lone zero, and three after."""
    few_after, odd_before = r"(?!\d{3}(?![\deE]))", r"(?<=\d{4}.)|(?<![\d.,].)|(?<=0.)(?<![\d.,]0.)"
    return bool(re.search(rf"[{mark}](?:{few_after}|{odd_before})", text))
