"""`relaywall compare`."""

from functools import partial
from pathlib import Path

from relaywall.cli.console import printable, say
from relaywall.cli.flags import Names, ReadingFlags, SolvingFlags, solving_options, typed
from relaywall.cli.method_names import typed_methods
from relaywall.cli.reading import origin_of_capture, read_and_say, with_empty_room
from relaywall.core.devices import choose_device, on_either
from relaywall.io.outputs import named_file, require_writable
from relaywall.io.result_folder import write_results


def compare(
    file: Path,
    /,
    *,
    out: Path = Path("out"),
    methods: Names = None,
    device: str = "auto",
    solving: SolvingFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Draw every method that suits a capture side by side, each with its time.

    Parameters
    ----------
    file
        A capture file, or a .toml description.
    out
        The .png to write, or a folder for compare.png.
    methods
        Only these methods, like fk,lct,tv; one of your own as module:name.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.pipeline import comparison
    from relaywall.view.comparison import write_comparison

    picture, options = named_file(out, "compare.png"), solving_options(solving)
    named = list(typed_methods(methods).values()) if methods else []
    require_writable(picture.parent, [picture.name], "result")
    loaded = read_and_say(file, typed(reading))
    capture, origin = loaded.capture, origin_of_capture(loaded)
    options = with_empty_room(options, typed(reading))
    on_gpu, on_cpu = (
        partial(comparison.compare, capture, named, options, choose_device(each))
        for each in (device, "cpu")
    )
    results, skipped, shared = on_either(device, on_gpu, on_cpu)
    say(f"  cleaning and analysis, shared by all: {shared:.2f} s")
    for result, seconds in results:
        say(f"  {result.method:10}{seconds:7.3f} s{'' if result.found else '  nothing found'}")
    for name, reason in skipped.items():
        say(f"  {name:10}skipped: {reason}")
    writer = partial(write_comparison, results, printable(file.absolute().name), origin)
    write_results(picture.parent, {picture.name: writer}, origin)
    say(f"  wrote {picture}")
