"""`relaywall fetch`."""

import shlex
from pathlib import Path

from relaywall.cli.console import say
from relaywall.io import catalogue


def fetch(
    name: str | None = None, /, *, cache: Path | None = None, mirror: str | None = None
) -> None:
    """Download a public capture, check its hash, and cache it with its description.

    Parameters
    ----------
    name
        The capture. Leave it out to list them all.
    cache
        The folder to keep it in. By default $RELAYWALL_CACHE, or else the user's cache folder.
    mirror
        An address to use in place of https://raw.githubusercontent.com.
    """
    if name is None:
        for each in catalogue.catalogue().values():
            say(f"{each.name:24}{each.credit}")
        return
    capture = catalogue.find(name)
    description = catalogue.fetch(capture, cache, mirror)
    say(f"Credit:  {capture.credit}")
    say(f"Licence: {capture.licence}")
    say(f"Next:    relaywall reconstruct {shlex.quote(str(description))}")
