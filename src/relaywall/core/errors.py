"""The errors that a user can cause. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class RelaywallError(Exception):
    """Base of every error that relaywall raises on purpose."""


class InputError(RelaywallError, ValueError):
    """A file, array or setting that cannot be used as it is."""


class GeometryError(InputError):
    """The light contradicts the stated geometry, and cannot tell what is right."""


class UnsupportedScanError(RelaywallError):
    """A method cannot honour the geometry of the scan."""


class RigError(RelaywallError):
    """A recording is not from the rig that the weights know."""


class TooBigError(RelaywallError):
    """A job needs more memory than there is."""


class DeviceFullError(TooBigError):
    """A job needs more memory than the GPU has."""


class DivergedError(RelaywallError):
    """Training has blown up."""


class OutputError(RelaywallError):
    """An output cannot be written safely."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or else all of them.

    >>> suggest("bin_widht", ["bin_width", "wall_size"])
    "Did you mean 'bin_width'?"
    """
    words = list(known)
    nearest = difflib.get_close_matches(str(wrong).lower(), words, 1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(words)}."


def require_version(found: object, supported: int, what: object) -> None:
    """Raise unless a file's format version is one of those read, from 1 to `supported`."""
    if found not in range(1, supported + 1):
        shown = f"{found:g}" if isinstance(found, float) else found
        raise InputError(
            f"{what}: its format version is {shown}, and this relaywall reads {supported}. Upgrade."
        )


def absent_data(path: object, what: str) -> InputError:
    """For a collection that a recipe or a flag names."""
    return InputError(
        f"{path} does not exist. It should be {what}. None comes with relaywall; docs/models.md "
        "credits those that its recipes name. Give your own, or train without it by --built-in."
    )
