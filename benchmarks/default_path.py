"""`reconstruct(capture)` with no settings, beside the textbook's f-k and y-tal's, in one run."""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import textbook
from real_captures import fetched, gated

import relaywall
from relaywall.core.scan import lattice_points
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text

YTAL = """
import sys, time, tal
capture, started = tal.io.read_capture(sys.argv[1]), time.perf_counter()
tal.reconstruct.fk.solve(capture)
print(time.perf_counter() - started)
"""
MOST_FOR_YTAL = 128**2  # points; it then takes 16 GB


def simulated(laser, sensor, photons):
    scene = [
        *place([text("F", np.ones(3))], size=0.6, centre=(0.25, 0, 0.9)),
        *place([text("O", np.ones(3))], size=0.4, centre=(-0.4, 0.2, 1.3)),
    ]
    scan, time = relaywall.Scan(laser, sensor), relaywall.TimeAxis(32e-12, 512)
    light = relaywall.render(scene, scan=scan, time=time, samples=1500)
    return Detector(photons=photons, ambient=photons / 3).record(light, 0)


def captures(cache):
    small, usual, large = (lattice_points(side, side, 2.0) for side in (64, 128, 256))
    keystoned = usual * (1 + 0.08 * usual[..., :1])
    return {
        "the real S and U, 64 x 64": lambda: gated("s_u", fetched("s_u", cache)),
        "64 x 64, 300 photons a point": partial(simulated, small, small, 300),
        "128 x 128, 300 photons": partial(simulated, usual, usual, 300),
        "128 x 128, 3 photons": partial(simulated, usual, usual, 3),
        "256 x 256, 30 photons": partial(simulated, large, large, 30),
        "128 x 128, one end fixed": partial(simulated, usual, np.zeros(3), 300),
        "128 x 128, keystoned": partial(simulated, keystoned, keystoned, 300),
        "a real bistatic scan, 64 x 64": partial(fetched, "raw_scan", cache),
    }


def ytal_seconds(python, capture):
    """One solve, without reading the file. Its f-k takes a confocal lattice alone."""
    scan = capture.scan
    if not (python and scan.lattice and scan.is_confocal and len(capture.rows) <= MOST_FOR_YTAL):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        relaywall.save(capture, path := Path(folder, "capture.hdf5"), "ytal")
        outcome = subprocess.run([python, "-c", YTAL, path], stdout=subprocess.PIPE, text=True)
    return float(outcome.stdout.split()[-1]) if outcome.returncode == 0 else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ytal", metavar="PYTHON", help="a Python that has y-tal")
    parser.add_argument("--cache", type=Path, help="as for relaywall fetch")
    parser.add_argument("--only", default="", help="the captures whose names hold this")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    print(f"One textbook f-k of 128 x 128 x 512 takes {(unit := textbook.fk_seconds(128)):.2f} s.")
    print(
        "| capture | seconds | times as fast as that f-k | y-tal's f-k, seconds | times as fast |"
    )
    print("|---" * 5 + "|")
    for name, make in captures(arguments.cache).items():
        if arguments.only in name:
            work = partial(relaywall.reconstruct, capture := make(), device=arguments.device)
            ours, theirs = textbook.best_seconds(work, 1), ytal_seconds(arguments.ytal, capture)
            print(
                f"| {name} | {ours:.2f} | {unit / ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
