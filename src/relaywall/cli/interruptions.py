"""Ending a live run so that what it has seen is saved."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from relaywall.pipeline.pacing import LONGEST_WAIT

# Ctrl-C, a kill, a closed terminal, and Windows's Ctrl-Break.
_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def held_interruptions() -> Iterator[list[int]]:
    """Signals only fill the list, however many come. All but Ctrl-C exit once the block is over."""
    received: list[int] = []
    endings = [getattr(signal, name) for name in _ENDINGS if hasattr(signal, name)]
    # A hang-up is ignored under nohup, and that is what its user wants.
    endings = [k for k in endings if k == signal.SIGINT or signal.getsignal(k) != signal.SIG_IGN]
    before = {k: signal.signal(k, lambda number, _: received.append(number)) for k in endings}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for number in received:
        if number != signal.SIGINT:
            sys.exit(128 + number)


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(LONGEST_WAIT)
