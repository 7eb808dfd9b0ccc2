"""What every suite returns: each scene's scores, their tables, and a sheet of pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from relaywall.io.tables import Figure
from relaywall.view.sheets import Sheet

Figures = dict[str, dict[str, float]]
Table = dict[str, dict[str, Figure]]


class Entry(NamedTuple):
    scene: Any
    row: str
    group: Any
    metrics: Mapping[str, float]


class Scores:
    """Each scene's metrics, by row and by a group such as its class or its photon count."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def add(self, scene: Any, row: str, group: Any, **metrics: float) -> None:
        """NaN marks a metric that a scene does not have, and is left out."""
        known = {name: float(value) for name, value in metrics.items() if not np.isnan(value)}
        self.entries.append(Entry(scene, row, group, known))

    def table(self, chosen: Callable[[Any], bool] = lambda group: True) -> Table:
        """{row: {metric: mean and interval}}, over the groups that are chosen."""
        values: dict[str, dict[str, list[tuple[Any, float]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for scene, row, group, metrics in self.entries:
            for name, value in metrics.items() if chosen(group) else ():
                values[row][name].append((scene, value))
        return {row: {k: _estimate(each) for k, each in own.items()} for row, own in values.items()}

    def by_group(self, metric: str) -> Table:
        """One metric, with a column for each group."""
        table: Table = defaultdict(dict)
        for group in sorted({entry.group for entry in self.entries}):
            for row, metrics in self.table(group.__eq__).items():
                if metric in metrics:
                    table[row][str(group)] = metrics[metric]
        return dict(table)

    def less(self, reference: str) -> "Scores":
        """Each other row's differences from one row, on the very same captures."""
        theirs, differences = defaultdict(list), Scores()
        for scene, row, group, metrics in self.entries:
            theirs[row, scene, group].append(metrics)
        for (row, scene, group), own in theirs.items():
            for a, b in zip(own, theirs.get((reference, scene, group), ()), strict=False):
                if row != reference:
                    differences.add(scene, row, group, **{k: a[k] - b[k] for k in a if k in b})
        return differences


def means(table: Table) -> Figures:
    return {row: {name: each.mean for name, each in own.items()} for row, own in table.items()}


def _estimate(values: list[tuple[Any, float]]) -> Figure:
    """Student's 95 % interval. A scene's several exposures or views are no independent samples."""
    mean, departures = (
        float(np.mean([value for _, value in values])),
        defaultdict[Any, float](float),
    )
    for scene, value in values:
        departures[scene] += value - mean
    if (count := len(departures)) < 2:
        return Figure(mean)
    error = (sum(each**2 for each in departures.values()) * count / (count - 1)) ** 0.5 / len(
        values
    )
    return Figure(mean, float(stdtrit(count - 1, 0.975)) * error)


@dataclass(frozen=True)
class Report:
    """`details` are finer tables by their titles. `summary` stands for the scores' own table."""

    title: str
    scores: Scores
    sheet: Sheet
    details: Mapping[str, Table] = field(default_factory=dict)
    summary: Table | None = None

    @property
    def figures(self) -> Figures:
        """{row: {metric: mean}}."""
        return means(self.summary or self.scores.table())

    def tables(self, reference: str) -> Iterator[tuple[str, Table]]:
        yield self.title, self.summary or self.scores.table()
        yield from self.details.items()
        if paired := self.scores.less(reference).table():
            yield f"Paired differences from {reference}", paired
