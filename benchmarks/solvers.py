"""Time and peak memory of each solver, and its ratio to a baseline timed in the same run.

Every measurement runs in a process of its own, so that peaks are apart. The baselines are the
textbook solvers, and y-tal's f-k where --ytal names a Python that has it.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BINS, BIN_WIDTH, WALL = 512, 32e-12, 2.0
BIN_LENGTH = BIN_WIDTH * 299_792_458
DEPTHS = {"depths": (0.5, 2.0), "slices": 64}
# Backprojection's work grows with the fourth power of the size unless the picture is fixed.
PICTURE = {**DEPTHS, "pixels": 64}
TEXTBOOK_PAIRS = 512
ROWS = {
    "fk": ("fk", {}, "textbook fk"),
    "lct": ("lct", {}, "textbook lct"),
    "phasor": ("phasor", DEPTHS, "fk"),
    "phasor, fixed point": ("phasor", DEPTHS, "textbook backprojection, lattice"),
    "phasor, other pixels": ("phasor", PICTURE, "textbook backprojection"),
    "bp": ("bp", PICTURE, "textbook backprojection"),
    "fbp": ("fbp", PICTURE, "textbook backprojection"),
}


def capture_of(size, fixed=False):
    import relaywall

    histograms = np.random.default_rng(0).random((size, size, BINS), np.float32)
    capture = relaywall.Capture.confocal(histograms, bin_width=BIN_WIDTH, wall_size=WALL)
    if fixed:
        return relaywall.Capture(
            histograms, relaywall.Scan([0, 0, 0], capture.scan.sensor), capture.time
        )
    return capture


def prepare(name, size, arguments):
    """The work to time, and the factor from its time to that of the whole job."""
    if name == "y-tal fk":
        import tal

        data = tal.io.read_capture(arguments.capture)
        return lambda: tal.reconstruct.fk.solve(data), 1
    import torch

    import relaywall

    capture = capture_of(size, "fixed" in name)
    if name in ROWS:
        method, options, _ = ROWS[name]
        settings = {"preprocess": False, "device": arguments.device, **options}
        return lambda: relaywall.reconstruct(capture, method, **settings), 1
    import textbook

    if "backprojection" in name:
        # Every pair costs the same, and all of them would take hours at the largest size.
        pixels = np.linspace(1, -1, size if "lattice" in name else 64)
        pairs = TEXTBOOK_PAIRS * 64**2 // len(pixels) ** 2
        some = [each[:: size**2 // pairs][:pairs] for each in (capture.rows, *capture.scan.pairs)]
        axes = pixels, pixels, np.linspace(0.5, 2, 64)
        wavelength = 4 * max(WALL / (size - 1), BIN_LENGTH)
        return lambda: textbook.phasor_backprojection(
            *some, BIN_LENGTH, axes, wavelength
        ), size**2 / pairs
    plan = textbook.plan_fk if name.endswith("fk") else textbook.plan_lct
    solve = plan(capture.histograms.shape, BIN_LENGTH, WALL / (size - 1))
    return lambda: solve(torch.from_numpy(capture.histograms)), 1


def measure_here(arguments):
    """The best of up to nine runs after a first, and the process's peak in GB."""
    work, factor = prepare(arguments.only, arguments.sizes[0], arguments)
    times = []
    while len(times) < 3 or (len(times) < 10 and sum(times[1:]) < 3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    print(json.dumps([min(times[1:]) * factor, peak]))


def measure(name, size, arguments, *more, python=sys.executable):
    flags = "--only", name, "--sizes", str(size)
    command = [python, "-B", __file__, *flags, "--device", arguments.device, *more]
    outcome = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return json.loads(outcome.stdout.splitlines()[-1]) if outcome.returncode == 0 else [np.nan] * 2


def report(name, size, ours, baseline, theirs):
    cells = (
        name,
        size,
        f"{ours[0]:.3f}",
        f"{ours[1]:.2f}",
        baseline,
        f"{theirs[0]:.3g}",
        f"{theirs[1]:.2f}",
    )
    print("|", " | ".join(map(str, cells)), f"| {theirs[0] / ours[0]:.3g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[64, 128, 256])
    parser.add_argument("--device", default="cpu", help="for our solvers; baselines use the CPU")
    parser.add_argument("--ytal", metavar="PYTHON", help="compare with y-tal at size 64")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    parser.add_argument("--capture", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.only:
        measure_here(arguments)
        return
    print("| solver | size | seconds | peak GB | baseline | seconds | peak GB | times as fast |")
    print("|---" * 8 + "|")
    for size in arguments.sizes:
        figures = {}
        for name, (_, _, baseline) in ROWS.items():
            figures[name] = measure(name, size, arguments)
            if baseline not in figures:
                figures[baseline] = measure(baseline, size, arguments)
            report(name, size, figures[name], baseline, figures[baseline])
        if arguments.ytal and size == 64:
            with tempfile.TemporaryDirectory() as folder:
                path = f"{folder}/capture.hdf5"
                # Written elsewhere, since a child's peak starts from its parent's size.
                saving = f"relaywall.save(solvers.capture_of(64), {path!r}, 'ytal')"
                program = f"import relaywall, solvers; {saving}"
                subprocess.run(
                    [sys.executable, "-B", "-c", program], cwd=Path(__file__).parent, check=True
                )
                theirs = measure(
                    "y-tal fk", size, arguments, "--capture", path, python=arguments.ytal
                )
            report("fk", size, figures["fk"], "y-tal fk", theirs)


if __name__ == "__main__":
    main()
