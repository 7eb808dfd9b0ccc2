"""What commands show: lines of text, errors and progress bars."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress

from relaywall.core.progress import displayed_by


def printable(text: object) -> str:
    """Text in which a control character, say from a file's name, is shown and not obeyed."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def say(text: object = "") -> None:
    print(printable(text))


def complain(problem: object) -> None:
    print(f"error: {printable(problem)}", file=sys.stderr)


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
