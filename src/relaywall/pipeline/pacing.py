"""Keeping up with a source that does not wait."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

Item = TypeVar("Item")
LONGEST_WAIT = 0.05  # seconds; on Windows a wait for a lock hears no Ctrl-C until it is over


def paced(items: Iterable[Item], rate: float, interruptions: Sized = ()) -> Iterator[Item]:
    """No sooner than at so many a second, and until there are any `interruptions`."""
    started = time.monotonic()
    for number, item in enumerate(items):
        while not interruptions and (left := started + number / rate - time.monotonic()) > 0:
            time.sleep(min(left, LONGEST_WAIT))
        if interruptions:
            return
        yield item


def newest(items: Iterable[Item]) -> Iterator[tuple[int, Item]]:
    """Each time the last item that has come, with its number. A thread takes them as they come.

    The very last one is never dropped, and an error of the source comes after it.
    """
    waiting, ends = deque[tuple[int, Item]](maxlen=1), list[Exception | None]()
    changed, abandoned = threading.Condition(), threading.Event()

    def take() -> None:
        problem = None
        try:
            for entry in enumerate(items):
                with changed:
                    waiting.append(entry)
                    changed.notify()
                if abandoned.is_set():
                    break
        except Exception as error:
            problem = error
        with changed:
            ends.append(problem)
            changed.notify()

    threading.Thread(target=take, daemon=True).start()
    try:
        while True:
            with changed:
                while not (waiting or ends):
                    changed.wait(LONGEST_WAIT)
                if not waiting:
                    break
                entry = waiting.pop()
            yield entry
    finally:
        abandoned.set()
    if ends[0]:
        raise ends[0]
