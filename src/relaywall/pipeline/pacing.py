"""Keeping up with a source that does not wait."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def paced(items: Iterable[Item], rate: float) -> Iterator[Item]:
    """No sooner than at so many a second."""
    started = time.monotonic()
    for number, item in enumerate(items):
        time.sleep(max(started + number / rate - time.monotonic(), 0))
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
                changed.wait_for(lambda: waiting or ends)
                if not waiting:
                    break
                entry = waiting.pop()
            yield entry
    finally:
        abandoned.set()
    if ends[0]:
        raise ends[0]
