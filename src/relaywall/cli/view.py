"""`relaywall view`."""

from functools import partial
from pathlib import Path

from relaywall.cli.console import printable, say
from relaywall.cli.flags import ReadingFlags, SolvingFlags, reading_keys, solving_options, typed
from relaywall.cli.method_names import typed_method
from relaywall.cli.reading import is_unchanged, origin_of_capture, read_and_say, with_empty_room
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, RelaywallError
from relaywall.io.loading import read
from relaywall.io.outputs import is_ours, named_file, require_writable, write_whole
from relaywall.io.result_folder import fingerprint, first_folder, origin_of, write_results
from relaywall.io.results import load_result, read_record
from relaywall.methods.registry import OPTIONS
from relaywall.pipeline.steps import reconstruct


def view(
    file: Path,
    /,
    *,
    out: Path | None = None,
    method: str | None = None,
    capture: Path | None = None,
    device: str = "auto",
    solving: SolvingFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Write one offline web page to explore a result, or a capture once it is reconstructed.

    Parameters
    ----------
    file
        A result.h5 or its folder, a capture file, or a .toml description.
    out
        The .html to write, or a folder for view.html. By default beside a result, or in out/.
    method
        For a capture: the method, as in reconstruct.
    capture
        For a result: its capture, if that has moved, to show the light on the wall.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.view.page import write_page

    file = file / "result.h5" if (file / "result.h5").is_file() else file
    is_result, keys = is_ours(file.resolve(), "result"), typed(reading)
    page = named_file(out or (file.parent if is_result else Path("out")), "view.html")
    require_writable(page.parent, [page.name], "page")
    options = solving_options(solving)
    if is_result:
        if method or options or (keys.keys() - {"frame"} and not capture):
            raise InputError(f"{file} is a finished result. Give its capture to change settings.")
        frame = reading_keys(keys)[1].frame
        result, origin = load_result(file, frame), origin_of(file)
        light, source = _given(capture, keys, origin) if capture else _source(file, keys)
        if light is None:
            say("  its capture is not at hand, so the page has no light on the wall; see --capture")
    else:
        if capture:
            raise InputError(f"--capture is for a result, and {file} is none. Leave it out.")
        loaded = read_and_say(file, keys)
        light, source, origin = loaded.capture, file.absolute().name, origin_of_capture(loaded)
        options = with_empty_room(options, keys)
        result = reconstruct(light, typed_method(method), device=device, **options)
    title = printable(Path(file.parent.name, file.name) if is_result else file.absolute().name)
    source = printable(source + (f", frame {keys['frame']}" if "frame" in keys else ""))
    writers = {page.name: partial(write_page, result, light, title, source, OPTIONS, origin=origin)}
    if is_result and page.parent.resolve() == file.parent.resolve():
        write_whole(page.parent, writers, "page")
    else:
        write_results(page.parent, writers, origin, "page")
    say(f"Open {page}")


def _given(file: Path, keys: dict[str, str], origin: str | None) -> tuple[Capture, str]:
    """The capture that the user names as a result's, and what to call it."""
    loaded = read_and_say(file, keys)
    if origin is None:
        return loaded.capture, f"{file.name}, which this result has no fingerprint to confirm"
    whole_sequence = fingerprint(loaded.measurement, (*loaded.part[:-1], None))
    if origin not in (origin_of_capture(loaded), whole_sequence):
        raise InputError(
            f"The result was not made from {file}, or not from this part of it. Give its own "
            "capture, read as it was then, or leave out --capture."
        )
    return loaded.capture, file.name


def _source(file: Path, keys: dict[str, str]) -> tuple[Capture | None, str]:
    """The capture that a result was made from, if it is where and as it was, and its name."""
    source, folder = read_record(file)["source"], first_folder(file)
    name = Path(source["files"][0][0]).name if source.get("files") else "Its capture has no file"
    if not is_unchanged(source, folder):
        return None, name
    flags = source.get("request", {}).get("reading", {}) | keys
    try:
        return read(folder / source["files"][0][0], *reading_keys(flags)).capture, name
    except RelaywallError:
        return None, name
