"""`relaywall demo`."""

from pathlib import Path

import numpy as np

from relaywall import methods
from relaywall.cli.console import say
from relaywall.cli.results import result_names, save_and_report
from relaywall.core.errors import InputError
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.io.outputs import require_writable
from relaywall.io.writers import save


def demo(*, out: Path = Path("out/demo"), photons: float = 2000, seed: int = 0) -> None:
    """Simulate a noisy capture of two hidden letters, reconstruct it and save the pictures.

    Parameters
    ----------
    out
        The folder for the capture and the results.
    photons
        Photons from the letters at each scan point, on average.
    seed
        The seed of the noise.
    """
    from relaywall.simulate.detector import Detector
    from relaywall.simulate.letters import letter_points
    from relaywall.simulate.scatterers import render_scatterers

    if not 0 <= photons <= 1e9 or seed < 0:
        raise InputError("--photons must be from 0 to 1e9, and --seed must not be negative.")
    require_writable(out, result_names(), "result")
    require_writable(out, ["capture.h5"], "capture")
    letters = ("R", (0.22, 0.1, 0.6)), ("W", (-0.16, -0.12, 0.8))
    points = np.concatenate([letter_points(text, centre, 0.3, 0.006) for text, centre in letters])
    clean = render_scatterers(points, Scan.confocal(64, 64, 1.0), TimeAxis(16e-12, 640))
    capture = Detector(photons=photons, ambient=100, wall=20_000).record(clean, seed)
    say(f"Simulated an R at 0.60 m and a W at 0.80 m: {capture.summary()}")
    save(capture, out / "capture.h5")
    save_and_report(methods.reconstruct(capture), out, "Simulated letters", {})
    say(f"Open {out / 'overview.png'}")
