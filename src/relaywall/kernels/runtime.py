"""How kernels are compiled, given work space and spread over threads."""

import functools
import hashlib
import logging
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.core import event

from relaywall.core.progress import track

# Kernels allocate nothing, so reference counting would only slow their inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CACHE_LINE = 64
_MOST_KEPT = 256e6
_SMALL = 2**21
_SPARE: deque[np.ndarray] = deque(maxlen=1)
_COMPILING = threading.Lock()


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that only kernels call."""
    return numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)


def kernel(signature: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile on first use, for this one signature, and cache the code on disk."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        compiled: list[Callable[..., None]] = []

        @functools.wraps(function)
        def call(*arguments: Any) -> None:
            if not compiled:
                with _COMPILING:
                    if not compiled:
                        compiled.append(_compiled(function, signature))
            compiled[0](*arguments)

        return call

    return decorate


@functools.cache
def sources_stamp() -> str:
    """A name for the content of all the kernels' files."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()


class _Notice(event.Listener):
    """Says once why the first run is slow. Code from the cache raises no such event."""

    is_said = False

    def on_start(self, _: object) -> None:
        if not _Notice.is_said:
            _Notice.is_said = True
            logging.getLogger(__name__).warning(
                "Compiling the solvers for this processor. It takes some seconds, this once."
            )

    def on_end(self, _: object) -> None:
        return


def _after_fork() -> None:
    """OpenMP's threads do not outlive a fork, and torch would wait for them for ever."""
    global _COMPILING
    _COMPILING = threading.Lock()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    os.register_at_fork(after_in_child=_after_fork)


def _compiled(function: Callable[..., None], signature: str) -> Callable[..., None]:
    dispatcher = numba.njit(**_OPTIONS)(function)
    # With nowhere to write, or a full disk, the code is compiled each time.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
        # numba looks only at the kernel's own file, and would keep code from outdated helpers.
        dispatcher._cache._cache_file._source_stamp = sources_stamp()
    with suppress(OSError), event.install_listener("numba:compile", _Notice()):
        dispatcher.compile(f"void({signature})")
    dispatcher.disable_compile()
    return dispatcher


def workspace(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no block of lanes straddles two."""
    count = math.prod(shape)
    memory = np.zeros(count + _CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // 4
    return memory[start : start + count].reshape(shape)


@contextmanager
def borrowed(*shape: int) -> Iterator[np.ndarray]:
    """Work space with anything in it. One of up to 256 MB is kept for the next call.

    Fresh pages can cost more than a whole solve, above all in a virtual machine.
    """
    count = math.prod(shape)
    try:
        memory = _SPARE.pop()
    except IndexError:
        memory = workspace(0)
    if memory.size < count:
        del memory
        memory = workspace(count)
    yield memory[:count].reshape(shape)
    if memory.nbytes <= _MOST_KEPT:
        _SPARE.append(memory)


def share_out(
    work: Callable[[Iterator[int]], None],
    count: int,
    label: str | None = None,
    size: float = math.inf,
) -> None:
    """Run `work` on torch's number of threads; all draw from one iterator over `range(count)`.

    The pool lives for one call, so a forked process never inherits dead threads.
    With a `label`, the progress is shown. Work on a small `size` of numbers stays on one thread,
    since its kernels are so short that threads would only queue for the interpreter.
    """
    source = iter(track(range(count), label) if label else range(count))
    drawing, stopped = threading.Lock(), threading.Event()

    def draw() -> int | None:
        with drawing:
            return None if stopped.is_set() else next(source, None)

    helpers = min(torch.get_num_threads(), count) - 1 if size > _SMALL else 0
    with ThreadPoolExecutor(max(helpers, 1)) as pool:
        running = [pool.submit(work, iter(draw, None)) for _ in range(helpers)]
        try:
            work(iter(draw, None))
        finally:
            stopped.set()  # leaves the helpers nothing to start after Ctrl-C
        for helper in running:
            helper.result()
