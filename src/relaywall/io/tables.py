"""Tables of figures as Markdown and LaTeX, and of values as CSV. A name stays text in each."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from relaywall.core.signature import signature

_IN_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},  # after a row's end they would be its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
INTERVALS = "95 % confidence intervals over the scenes"


class Figure(NamedTuple):
    """A mean, and half the width of its interval, or NaN if it has none."""

    mean: float
    doubt: float = math.nan

    def written(self) -> str:
        """To the second digit of its doubt.

        >>> Figure(29.456, 0.731).written(), Figure(0.123456).written()
        ('29.46 ± 0.73', '0.1235')
        """
        if not self.doubt > 0:
            return f"{self.mean:.4g}"
        digits = min(max(1 - math.floor(math.log10(self.doubt)), 0), 6)
        return f"{self.mean:.{digits}f} ± {self.doubt:.{digits}f}"


Rows = Mapping[str, Mapping[str, Figure]]


def markdown(title: str, rows: Rows) -> str:
    """With its columns lined up."""

    def plain(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&$~#!]|\b_|_\b", r"\\\g<0>", _on_one_line(text))

    cells = [[plain(each) for each in line] for line in _cells(rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
    return "\n".join([plain(title), "", *lines, ""])


def latex(title: str, rows: Rows) -> str:
    """A table that needs no package."""

    def plain(text: str) -> str:
        return _on_one_line(text).translate(str.maketrans(_IN_LATEX)).replace("±", r"$\pm$")

    cells = _cells(rows)
    head, *body = (" & ".join(map(plain, line)) + r" \\" for line in cells)
    start = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    caption = rf"\caption{{{plain(f'{title}, with {INTERVALS}.')}}}"
    lines = r"\begin{table}", r"\centering", caption, start, r"\hline", head, r"\hline", *body
    return "\n".join([*lines, r"\hline", r"\end{tabular}", r"\end{table}", ""])


def write_markdown(tables: Sequence[tuple[str, Rows]], kind: str, path: Path) -> None:
    parts = (
        f"<!-- {signature(kind)} -->\n",
        f"± gives {INTERVALS}.\n",
        *(markdown(*k) for k in tables),
    )
    path.write_text("\n".join(parts), "utf-8")


def write_latex(tables: Sequence[tuple[str, Rows]], kind: str, path: Path) -> None:
    path.write_text("\n".join([f"% {signature(kind)}", *(latex(*k) for k in tables)]), "utf-8")


def write_csv(
    header: Sequence[str], rows: Iterable[Sequence[object]], mark: str, path: Path
) -> None:
    """The signature `mark` heads a last, empty column, since a comment would trip spreadsheets."""

    def plain(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*header, mark])
        table.writerows([*map(plain, row), ""] for row in rows)


def _cells(rows: Rows) -> list[list[str]]:
    columns = list(dict.fromkeys(name for own in rows.values() for name in own))
    body = (
        [row, *(own[k].written() if k in own else "" for k in columns)] for row, own in rows.items()
    )
    return [["", *columns], *body]


def _on_one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
