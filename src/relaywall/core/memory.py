"""Refusing a job that cannot fit, before any of it is allocated."""

import psutil

from relaywall.core.errors import TooBigError

SMALLER_JOB = (
    "Narrow the depths (--depths), merge time bins (--rebin) or use fewer points or pixels."
)


def require_memory(needed: float, job: str, remedy: str, available: float | None = None) -> None:
    """Raise unless `needed` bytes are free, in main memory unless `available` says otherwise."""
    if available is None:
        available = psutil.virtual_memory().available
    if needed > available:
        raise TooBigError(
            f"{job} needs {needed / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB "
            f"is free. {remedy}"
        )
