"""`relaywall convert`."""

from functools import partial
from pathlib import Path

from relaywall.cli.console import say
from relaywall.cli.flags import ReadingFlags, typed
from relaywall.cli.reading import read_and_say
from relaywall.core.errors import OutputError
from relaywall.io.keeping import refuse_unless
from relaywall.io.outputs import require_writable, write_whole
from relaywall.io.writers import WRITERS, chosen_format


def convert(
    file: Path,
    /,
    out: Path,
    *,
    to: str | None = None,
    force: bool = False,
    reading: ReadingFlags = None,
) -> None:
    """Write a capture, with its geometry, in another format.

    Parameters
    ----------
    file
        A capture file, or a .toml description.
    out
        The file to write: .h5, .hdf5 or .mat.
    to
        relaywall, mat or ytal. By default mat for a .mat file, and else relaywall.
    force
        Replace a different capture that is there already.
    """
    format = chosen_format(out, to)
    require_writable(out.parent, [out.name], "capture")
    loaded = read_and_say(file, typed(reading))
    if out.exists() and any(out.samefile(each) for each in loaded.files):
        raise OutputError(f"{out} is the file being converted. Choose another name.")
    writers = {out.name: partial(WRITERS[format], loaded.capture)}
    write_whole(out.parent, writers, "capture", refuse_unless(force))
    say(f"  wrote {out} in the {format} format")
