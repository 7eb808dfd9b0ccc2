"""The `relaywall` command. One module a command; heavy imports wait until one runs."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, Parameter

from relaywall import __version__
from relaywall.cli.calibrate import calibrate
from relaywall.cli.colour import colour
from relaywall.cli.compare import compare
from relaywall.cli.console import complain, progress_bars, saying_what_is_kept
from relaywall.cli.convert import convert
from relaywall.cli.dataset import dataset
from relaywall.cli.demo import demo
from relaywall.cli.evaluate import evaluate
from relaywall.cli.fetch import fetch
from relaywall.cli.info import info
from relaywall.cli.lidar import lidar
from relaywall.cli.live import live
from relaywall.cli.plan import plan
from relaywall.cli.recognize import recognize
from relaywall.cli.reconstruct import reconstruct
from relaywall.cli.score import score
from relaywall.cli.simulate import simulate
from relaywall.cli.track import track
from relaywall.cli.train import train
from relaywall.cli.view import view
from relaywall.core.devices import GPU_IS_FULL, is_gpu_full
from relaywall.core.errors import RelaywallError

app = App(
    name="relaywall",
    help="See around corners: turn time-resolved captures into pictures and depth maps.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_value",
)
_COMMANDS: tuple[Callable[..., int | None], ...] = (
    reconstruct,
    view,
    compare,
    recognize,
    track,
    live,
    score,
    info,
    calibrate,
    convert,
    fetch,
    plan,
    simulate,
    dataset,
    train,
    evaluate,
    lidar,
    colour,
    demo,
)
for order, command in enumerate(_COMMANDS):
    app.command(command)
    app[command.name[0] if isinstance(command, App) else command.__name__].sort_key = order


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        with progress_bars(), saying_what_is_kept():
            return app(arguments) or 0
    except RelaywallError as error:
        complain(error)
    except MemoryError:
        complain("The memory ran out. Narrow --depths, raise --rebin or use --downsample.")
    except RuntimeError as error:
        if not is_gpu_full(error):
            raise
        complain(GPU_IS_FULL)
    except BrokenPipeError:  # the reader has seen enough
        pass
    except OSError as error:  # files are written whole elsewhere; this is mostly the printed text
        complain(f"{error.filename or 'The output'}: {error.strerror or error}")
    return 1


def main() -> None:
    # A kill unwinds like Ctrl-C, so that files being written aside are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # Imports make a million objects that stay, and looking through them again takes a second.
    gc.set_threshold(100_000)
    status = run()
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again at exit, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
