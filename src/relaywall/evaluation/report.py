"""What every suite returns: its figures by row, finer tables, and a sheet of pictures."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from relaywall.view.sheets import Sheet

Figures = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Report:
    """`figures` is {row: {metric: mean}}, and `details` more such tables by their titles."""

    title: str
    figures: Figures
    sheet: Sheet
    details: Mapping[str, Figures] = field(default_factory=dict)


class Scores:
    """Each example's metrics, by row and by a group such as its class."""

    def __init__(self) -> None:
        self._entries: list[tuple[str, Any, Mapping[str, float]]] = []

    def add(self, row: str, group: Any, **metrics: float) -> None:
        self._entries.append((row, group, metrics))

    def means(self, chosen: Callable[[Any], bool] = lambda group: True) -> Figures:
        """NaN marks a metric that an example does not have, and is left out."""
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row, group, metrics in self._entries:
            for name, value in metrics.items():
                if chosen(group) and not np.isnan(value):
                    values[row][name].append(value)
        return {
            row: {name: float(np.mean(each)) for name, each in metrics.items()}
            for row, metrics in values.items()
        }

    def by_group(self, metric: str) -> Figures:
        """One metric, with a column for each group."""
        table: Figures = defaultdict(dict)
        for group in sorted({entry[1] for entry in self._entries}):
            for row, metrics in self.means(group.__eq__).items():
                if metric in metrics:
                    table[row][str(group)] = metrics[metric]
        return dict(table)
