"""Frames a second of `relaywall.Stream`, for every method, on a letter that moves."""

import argparse
import itertools
import time

import numpy as np

import relaywall
from relaywall.methods.registry import QUICK
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text


def moving_letter(points, count=8):
    scan, axis = relaywall.Scan.confocal(points, points, 2.0), relaywall.TimeAxis(32e-12, 512)
    for frame, x in enumerate(np.linspace(-0.3, 0.3, count)):
        scene = place([text("F", np.ones(3))], size=0.8, centre=(x, 0, 0.9))
        clean = relaywall.render(scene, scan=scan, time=axis)
        yield Detector(photons=300, ambient=60).record(clean, frame)


def frame_rate(frames, method, seconds, **options):
    """By the median frame, after a first."""
    stream, times = relaywall.Stream(frames[0], method, **options), []
    for frame in itertools.cycle(frames):
        started = time.perf_counter()
        result = stream(frame.histograms)
        times.append(time.perf_counter() - started)
        if not result.found:
            raise SystemExit(f"{method} lost the letter, so its time says nothing")
        if len(times) > 3 and sum(times[1:]) > seconds:
            break
    return 1 / np.median(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=32, help="along each side of the scan")
    parser.add_argument("--seconds", type=float, default=1.5, help="to spend on each figure")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    frames = list(moving_letter(arguments.points))
    print("| method | frames a second | without preprocessing |\n|---|---|---|")
    for method in QUICK:
        rates = (
            frame_rate(frames, method, arguments.seconds, preprocess=each, device=arguments.device)
            for each in (True, False)
        )
        print(f"| `{method}` |", " | ".join(f"{rate:.3g}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    main()
