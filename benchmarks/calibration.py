"""Calibration on simulated rigs whose errors are known.

python benchmarks/calibration.py right|sizes|time [COUNT] [FIRST SEED]
"""

import sys
import time
from collections import Counter

import numpy as np
import torch

import relaywall
from relaywall import Scan, TimeAxis
from relaywall.analysis.view import View
from relaywall.core.scan import lattice_points
from relaywall.datasets.hidden_scenes import draw_scene
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.pipeline.steps import analysed
from relaywall.preprocess.cleaning import Cleaning
from relaywall.preprocess.correction import Correction
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import Material, bounds, place
from relaywall.simulate.scenes.library import BUILDERS, FLAT
from relaywall.simulate.scenes.solids import box, ellipsoid, tube

WHITE = np.ones(3)
SHAPES = {
    "ball": lambda rng: [ellipsoid((0, 0, 0), np.diag(rng.uniform(0.7, 1, 3)), WHITE, 48)],
    "balls": lambda rng: [
        ellipsoid(rng.uniform(-1, 1, 3), np.eye(3) * rng.uniform(0.3, 0.6), WHITE, 24)
        for _ in range(3)
    ],
    "pillar": lambda rng: [tube((0, 0, 0), (0, 1, 0), rng.uniform(0.1, 0.4), WHITE, sides=48)],
    "plate": lambda rng: [box((0, 0, 0), (1, rng.uniform(0.3, 1), 0.001), WHITE)],
    "wall": lambda rng: [box((0, 0, 0), (1, 1, 0.001), WHITE)],
    "empty": lambda rng: [],
}
OTHERS = ("room", "things")
TARGETS = ("letter", "word", "cutout", "chart", "dots")


def scan_of(rng, kind, sides=(32, 48, 64)):
    points = lattice_points(*[int(rng.choice(sides))] * 2, 1.0)
    if kind == "fixed":
        return Scan(points, [*rng.uniform(-0.3, 0.3, 2), 0])
    if kind == "scattered":
        points = np.pad(rng.uniform(-0.5, 0.5, (1200, 2)), [(0, 0), (0, 1)])
    return Scan(points, points)


def captured(rng, kind, scan, photons):
    """Under some ambient light."""
    meshes = any_scene(rng, kind) if kind in OTHERS else lone_object(rng, kind)
    light = relaywall.render(meshes, scan=scan, time=TimeAxis(40e-12, 400), shadow_grid=4)
    detector = Detector(photons=photons, ambient=photons * rng.uniform(0.05, 0.5))
    return detector.record(light, int(rng.integers(2**31)))


def any_scene(rng, kind):
    """A furnished room; or a few things, as seen from a scan that they may outgrow."""
    objects, size = Objects(list(PROCEDURAL)), 1.0 if kind == "room" else rng.uniform(1, 2.5)
    while True:
        scene = draw_scene(objects, "test", size, rng)
        if scene.is_room == (kind == "room") and scene.parts and bounds(scene.meshes)[0, 2] < 1.6:
            return scene.meshes


def lone_object(rng, kind):
    """45 cm to 1 m from a 1 m scan."""
    turn = rng.uniform(-1, 1, 3) * (8, 20, 8)
    if kind in SHAPES:
        meshes = SHAPES[kind](rng)
    else:
        meshes = [BUILDERS[kind](int(rng.integers(200)), rng)]
        turn[1] *= 1 if BUILDERS[kind] in FLAT else 9
    return meshes and place(
        meshes,
        size=2.0 if kind == "wall" else rng.uniform(0.35, 0.65),
        turn=turn * (rng.choice([0, 0.5]) if kind == "wall" else 1),
        centre=(*rng.uniform(-0.12, 0.12, 2), rng.uniform(0.45, 1)),
        material=Material.named(rng.choice(["diffuse"] * 2 + ["glossy", "retroreflective"])),
    )


def rightly_described(seed):
    """Its kind of scene, and a capture on 8 to 64 points a side, or on scattered ones."""
    rng, kinds = np.random.default_rng(seed), [*BUILDERS, *SHAPES, *OTHERS * 6]
    layout = rng.choice(["confocal", "fixed", "scattered"], p=(0.8, 0.12, 0.08))
    scan = scan_of(rng, layout, (8, 10, 12, 16, 24, 32, 32, 32, 48, 64))
    kind, photons = kinds[seed % len(kinds)], 3000 * 3000 ** rng.random()
    photons *= 30 if kind == "room" else 1
    return kind, captured(rng, kind, scan, photons / len(scan.separation))


def right(seeds):
    """How often a rightly described capture is changed or refused."""
    outcomes = Counter()
    for seed in seeds:
        kind, capture = rightly_described(seed)
        try:
            cleaned = analysed(capture, Cleaning(), View(), torch.device("cpu")).cleaned
            outcome, said = "changed" if cleaned.options.correction else "kept", cleaned.notes[0]
        except relaywall.RelaywallError as error:
            outcome, said = "refused", error
        outcomes[outcome] += 1
        if outcome != "kept":
            print(f"seed {seed}, {kind}, {capture.scan.summary()}: {said}", flush=True)
    print(f"of {len(seeds)} right descriptions: {dict(outcomes)}")


def sizes(seeds):
    """Flat targets, with the wall stated up to a fifth too large or too small."""
    errors, deviations = [], []
    for seed in seeds:
        rng, kind = np.random.default_rng(seed), TARGETS[seed % len(TARGETS)]
        capture = captured(rng, kind, scan_of(rng, "confocal"), 30 * 100 ** rng.random())
        try:
            stated = Correction(resize=(rng.uniform(0.8, 1.2),))(capture)
            width = relaywall.calibrate(stated).values["wall width"]
        except relaywall.RelaywallError as error:
            print(f"seed {seed}, {kind}: {error}")
            continue
        print(f"seed {seed}, {kind}: {width}", flush=True)
        if width.value is not None:
            errors.append(width.value - 1)
            deviations.append(abs(errors[-1]) / width.error)
    print(
        f"{len(errors)} of {len(seeds)} told, to {np.sqrt(np.mean(np.square(errors))):.1%} rms and "
        f"{np.median(np.abs(errors)):.1%} in the median; within one stated error "
        f"{np.mean(np.less(deviations, 1)):.0%}, and two {np.mean(np.less(deviations, 2)):.0%}"
    )


def timing(seeds):
    """The default run, over one with calibrate=False."""
    for seed in seeds:
        rng, kind = np.random.default_rng(seed), ("word", "chair", "ball")[seed % 3]
        side = (32, 64, 128, 64)[seed % 4]
        points = lattice_points(side, side, 1.0)
        scan = Scan(points, [0.1, 0, 0] if seed % 4 == 3 else points)
        capture, seconds = captured(rng, kind, scan, 300), np.full(2, np.inf)
        for calibrate in (1, 0) * 3:
            start = time.process_time()
            relaywall.reconstruct(capture, calibrate=bool(calibrate))
            seconds[calibrate] = min(seconds[calibrate], time.process_time() - start)
        print(
            f"{kind}, {scan.summary()}: {seconds[0]:.2f} s, and {seconds[1] / seconds[0] - 1:+.0%}"
        )


if __name__ == "__main__":
    part, usual = {"right": (right, 600), "sizes": (sizes, 40), "time": (timing, 12)}[sys.argv[1]]
    count, first = (*map(int, sys.argv[2:]), *(usual, 0)[len(sys.argv) - 2 :])
    part(range(first, first + count))
