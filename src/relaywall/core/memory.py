"""Refusing a job that cannot fit, before any of it is allocated."""

import contextlib
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

from relaywall.core.errors import TooBigError

SMALLER_JOB = (
    "Narrow the depths (--depths), merge time bins (--rebin) or use fewer points or pixels."
)
SYSTEM = Path("/")
# Below /sys/fs/cgroup, in versions 2 and 1: the limit, the use, and the cache that can be dropped.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise unless `needed` bytes of main memory are free."""
    if needed > (available := free_memory()):
        raise TooBigError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            f"is free. {remedy}"
        )


def free_memory() -> int:
    """Bytes that this process may still take, under any cap of a container, a job or ulimit."""
    return max(
        min(psutil.virtual_memory().available, *_under_cgroups(), *_under_ulimits(), 2**63), 0
    )


def _under_ulimits() -> Iterator[int]:
    if sys.platform == "linux":  # other systems have none, or do not enforce them
        import resource

        for limit, used in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                yield cap - getattr(psutil.Process().memory_info(), used)


def _under_cgroups() -> Iterator[int]:
    for cap, usage, droppable in _cgroup_caps(SYSTEM):
        with contextlib.suppress(OSError, ValueError):
            counts = dict(map(str.split, usage.with_name("memory.stat").read_text().splitlines()))
            yield cap - int(usage.read_text()) + int(counts.get(droppable, 0))


@cache
def _cgroup_caps(system: Path) -> list[tuple[int, Path, str]]:
    """A cap may be set on the process's own group, or on any above it."""
    caps, listing = [], system / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.is_file() else []:
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_FILES:
            (limit, usage, droppable), own = _CGROUP_FILES[controller], Path(group.lstrip("/"))
            for folder in (system / "sys/fs/cgroup" / controller / k for k in (own, *own.parents)):
                with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                    if (cap := int((folder / limit).read_text())) < 2**60:
                        caps.append((cap, folder / usage, droppable))
    return caps
