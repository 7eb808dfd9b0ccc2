"""Progress of long loops. The library is silent until a caller installs a display."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Display = Callable[[Sequence[Any], str], Iterable[Any]]
_DISPLAY: ContextVar[Display | None] = ContextVar("display", default=None)


def track(items: Sequence[Item], label: str) -> Iterable[Item]:
    """The items, shown passing on the current display."""
    display = _DISPLAY.get()
    return display(items, label) if display else items


@contextmanager
def displayed_by(display: Display) -> Iterator[None]:
    """Send every tracked loop in this context through `display`."""
    token = _DISPLAY.set(display)
    try:
        yield
    finally:
        _DISPLAY.reset(token)
