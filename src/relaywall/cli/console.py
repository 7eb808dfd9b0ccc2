"""What commands show: lines of text, errors and progress bars."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from typing import Any

from rich.console import Console
from rich.progress import Progress

from relaywall.core.progress import displayed_by
from relaywall.io.keeping import KEPT_LOG


def printable(text: object) -> str:
    """Text in which a control character, say from a file's name, is shown and not obeyed."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def say(text: object = "") -> None:
    print(printable(text))


def complain(problem: object) -> None:
    print(f"error: {printable(problem)}", file=sys.stderr)


def beside_json(json: bool) -> AbstractContextManager:
    """With --json, other lines go to standard error."""
    return redirect_stdout(sys.stderr if json else sys.stdout)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the outputs must still move in if the terminal is gone
            say(f"  {record.getMessage()}")


@contextmanager
def saying_what_is_kept() -> Iterator[None]:
    KEPT_LOG.addHandler(handler := _Saying())
    try:
        yield
    finally:
        KEPT_LOG.removeHandler(handler)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show tracked loops on a terminal, each only while it runs."""
    console = Console(stderr=True)
    # That the kernels are being compiled is progress too, and no line for a log of errors.
    logging.getLogger("relaywall.kernels").setLevel(
        logging.NOTSET if console.is_terminal else logging.ERROR
    )
    bars = Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )

    def display(items: Sequence[Any], label: str) -> Iterator[Any]:
        task = bars.add_task(label, total=len(items))
        bars.start()
        try:
            for item in items:
                yield item
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks and not bars.disable:
                bars.stop()

    try:
        with displayed_by(display):
            yield
    finally:
        bars.live.stop()
