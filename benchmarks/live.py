"""The detector array of Nam et al. (2021), simulated, from time tags; and the tracker's step."""

import argparse
import time

import numpy as np

import relaywall
from relaywall.core.scan import lattice_points
from relaywall.pipeline.pacing import paced
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text

TICK = 2e-7


def array_frames(photons, count=3):
    """190 x 22 laser points over 1.9 m, and 28 pixels on 8 cm, which bridge their lines."""
    lasers = lattice_points(22, 190, 1.9).reshape(-1, 1, 3)
    pixels = np.outer(np.linspace(-0.04, 0.04, 28), (0, 1, 0))
    scan, bins = relaywall.Scan(lasers, pixels), relaywall.TimeAxis(64e-12, 224, 6.5e-9)
    for frame, x in enumerate(np.linspace(-0.2, 0.2, count)):
        scene = place([text("F", np.ones(3))], size=0.8, centre=(x, 0, 1.5))
        light = relaywall.render(scene, scan=scan, time=bins, samples=500)
        each = photons / len(light.rows)
        yield Detector(photons=0.8 * each, ambient=0.2 * each).record(light, frame)


def as_tags(frame, dwell):
    """The photons of a frame, with ticks from its start."""
    counts = frame.histograms
    places = np.repeat(np.flatnonzero(counts), counts[counts > 0].astype(int))
    points, pixels, bins = np.unravel_index(places, counts.shape)
    return bins, pixels, points * dwell + dwell // 2


def array(rate, photons, frames, device):
    recorded = list(array_frames(photons / rate))
    stream = relaywall.Stream(recorded[0], wavelength=0.08, calibrate=False, device=device)
    dwell = round(1 / rate / TICK / len(recorded[0].histograms))
    tags, length, arrived = [as_tags(each, dwell) for each in recorded], dwell * 4180, []

    def chunks():
        for number in range(frames):
            bins, pixels, ticks = tags[number % len(tags)]
            yield relaywall.Photons(bins, pixels, ticks + number * length, TICK)

    def stamped(source):
        for each in source:
            arrived.append(time.perf_counter())
            yield each

    scanner, done = {"dwell": dwell * TICK}, []
    for result in stream.follow(chunks(), drop=False, **scanner):
        done.append(time.perf_counter())
        if abs(np.nanmedian(result.depth) - 1.5) > 0.05:
            raise SystemExit("The stream lost the letter, so its time says nothing.")
    most = 1 / np.median(np.diff(done))
    counted = most * len(tags[0][0]) / 1e6
    print(f"From tags: {most:.1f} frames and {counted:.1f} million photons a second")
    lags = [
        time.perf_counter() - arrived[stream.number]
        for _ in stream.follow(stamped(paced(chunks(), rate)), **scanner)
    ]
    print(f"At {rate:g} Hz: {stream.dropped} of {frames} dropped; latency {np.median(lags):.2f} s")
    return result


def tracker_step():
    scan, bins = relaywall.Scan.confocal(4, 4, 0.7), relaywall.TimeAxis(250e-12, 64)
    scenes = (
        place([text("O", np.ones(3))], size=0.1, centre=(x, 0, 1))
        for x in np.linspace(-0.8, 0.8, 100)
    )
    lights = [relaywall.render(each, scan=scan, time=bins, samples=200) for each in scenes]
    frames = [
        Detector(photons=150, ambient=6400, jitter=5e-10).record(k, n) for n, k in enumerate(lights)
    ]
    tracker = relaywall.Tracker(frames[0], Detector(photons=0, ambient=2e5).record(lights[0], 0))
    started = time.perf_counter()
    found = sum(len(tracker(each.histograms)) for each in frames)
    step = (time.perf_counter() - started) / len(frames)
    print(f"Tracker, 4 x 4 x 64: {1e3 * step:.1f} ms a frame; a target in {found} of {len(frames)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=10, help="frames a second of the rig")
    parser.add_argument("--photons", type=float, default=4e6, help="a second")
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    tracker_step()
    array(arguments.rate, arguments.photons, arguments.frames, arguments.device)


if __name__ == "__main__":
    main()
