"""Other labs' captures with no settings, against the textbook solver with an expert's settings.

The captures come through the cache of `relaywall fetch`, and are downloaded if they are not there.
"""

import argparse
import dataclasses
from functools import cache
from pathlib import Path

import numpy as np
import textbook
import torch
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import shift

import relaywall
from relaywall.evaluation.metrics import detail, likeness
from relaywall.io import catalogue
from relaywall.preprocess.resample import rebin
from relaywall.preprocess.wall import as_seen_from_wall, first_bins

RETRO, DIFFUSE = {"falloff": 2, "snr": 0.8}, {"falloff": 4, "snr": 0.08}
# The solver, its depths in metres, and its settings.
EXPERT = {
    "s_u": ("lct", (0.48, 1.18), RETRO),
    "resolution_chart_40cm": ("lct", (0.21, 0.91), RETRO),
    "dot_chart_65cm": ("lct", (0.42, 1.12), RETRO),
    "diffuse_s": ("lct", (0.06, 0.76), DIFFUSE),
    "outdoor_s": ("lct", (0.42, 1.42), RETRO),
    "cmu_2019": ("fk", (0.8, 1.4), {}),
    "range_18m_2": ("phasor", (0.55, 0.9), {"wavelength": 0.14}),
    "range_18m_3": ("phasor", (0.55, 0.9), {"wavelength": 0.14}),
    "statue_full": ("phasor", (0.85, 1.3), {"wavelength": 0.13}),
    "figure_4_full": ("phasor", (0.8, 1.05), {"wavelength": 0.08}),
    "raw_scan": ("phasor", (0.5, 1.8), {"wavelength": 0.09}),
}
COUNTED = [*list(EXPERT)[:6], "statue_full", "figure_4_full"]
SPARSE = "statue_sticks", "statue_vertical", "statue_random", "figure_4_random"
SHARP = "s_u", "resolution_chart_40cm", "dot_chart_65cm", "cmu_2019"
WALL_RETURN = {"lct": 0.72, "raw_scan": 0.38}  # metres of path that the expert cuts


def fetched(name, folder=None):
    return relaywall.load(catalogue.fetch(catalogue.find(name), folder))


def gated(name, capture):
    """Timed from the wall and without its return, on bins of 16 ps or more."""
    capture = first_bins(as_seen_from_wall(capture), 512 if name == "raw_scan" else None)
    capture = rebin(capture, max(round(16e-12 / capture.time.bin_width), 1))
    cut = WALL_RETURN.get(name) or WALL_RETURN.get(EXPERT[name][0], 0)
    return capture.with_rows(capture.rows * (capture.time.paths > cut))


def expert_picture(name, capture, like=None):
    """The image, its depths, and its y and x. Its pixels are a lattice's, or those of `like`."""
    solver, (near, far), settings = EXPERT[name]
    capture, scan = gated(name, capture), capture.scan
    length, start = capture.time.bin_length, capture.time.start_length
    rows = np.pad(capture.rows, ((0, 0), (max(round(start / length), 0), 0)))
    if solver == "phasor":
        y, x = like[2:] if like else (np.linspace(*scan.bounds[::-1, k], 64) for k in (1, 0))
        z = np.arange(near, far, settings["wavelength"] / 5)
        volume = textbook.phasor_backprojection(rows, *scan.pairs, length, (y, x, z), **settings)
    else:
        y, x, cube = scan.lattice.y, scan.lattice.x, torch.tensor(scan.lattice.arrange(rows))
        plan = textbook.plan_fk if solver == "fk" else textbook.plan_lct
        z = (np.arange(cube.shape[2]) + 0.5) * length / 2
        volume = plan(cube.shape, length, scan.spacing, **settings)(cube).numpy()
        volume, z = volume[..., (z >= near) & (z <= far)], z[(z >= near) & (z <= far)]
    return volume.max(2) / volume.max(), z[volume.argmax(2)], y, x


def at_pixels(result, y, x):
    places = np.stack(np.meshgrid(y, x, indexing="ij"), -1)
    places = places.clip((result.y[-1], result.x[-1]), (result.y[0], result.x[0]))
    return [
        RegularGridInterpolator((result.y, result.x), each.astype(float), how)(places)
        for each, how in ((result.image, "linear"), (result.depth, "nearest"))
    ]


def pictures(load, names):
    print("| capture | likeness | depth from the expert's, cm |\n|---|---|---|")
    for name in names or EXPERT:
        image, depth, *axes = expert_picture(name, load(name))
        ours, distance = at_pixels(relaywall.reconstruct(load(name)), *axes)
        off = np.median(np.nan_to_num(np.abs(distance - depth)[image > 0.5], nan=np.inf))
        print(f"| {name} | {likeness(ours, image):.2f} | {100 * off:.1f} |", flush=True)


def starved(cases):
    """Each case is a name, the name of the whole capture, that capture, and a part of it."""
    print("| capture | detail | the textbook's |\n|---|---|---|")
    scores = []
    for label, name, whole, part in cases:
        reference = expert_picture(name, whole)
        images = (
            at_pixels(relaywall.reconstruct(part), *reference[2:])[0],
            expert_picture(name, part, reference)[0],
        )
        scores.append([detail(each, reference[0]) for each in images])
        print(f"| {label} | {scores[-1][0]:.2f} | {scores[-1][1]:.2f} |", flush=True)
    print("| mean | {:.2f} | {:.2f} |".format(*np.mean(scores, 0)))


def photons(load, names):
    def thinned(name):
        whole, rng = gated(name, load(name)), np.random.default_rng(0)
        counts = rng.binomial(whole.rows.astype(int), 10 / whole.rows.sum(-1).mean())
        return name, name, whole, whole.with_rows(counts)

    starved(map(thinned, names or COUNTED))


def sparse(load, names):
    wholes = {name: f"{name.rpartition('_')[0]}_full" for name in names or SPARSE}
    starved((name, whole, load(whole), load(name)) for name, whole in wholes.items())


def spoiled(load, names):
    """Against the rightly described picture. Line faults leave the side and a shift open."""
    print("| capture | wrong description | outcome |\n|---|---|---|")
    for name in names or SHARP:
        capture = gated(name, load(name))
        cube, size = capture.scan.lattice.arrange(capture.rows), capture.scan.size
        serpentine, backlash = cube.copy(), cube.copy()
        serpentine[1::2], backlash[1::2] = (
            cube[1::2, ::-1],
            shift(cube[1::2], (0, 4, 0), order=0, mode="nearest"),
        )
        faults = {"none": (cube, 1), "serpentine order": (serpentine, 1), "backlash": (backlash, 1)}
        faults |= {f"wall times {factor}": (cube, factor) for factor in (0.5, 0.85, 1.16, 2)}
        for fault, (counts, factor) in faults.items():
            stated = dataclasses.replace(
                capture,
                histograms=counts,
                scan=relaywall.Scan.confocal(*cube.shape[:2], factor * size),
            )
            try:
                result = relaywall.reconstruct(stated)
            except relaywall.RelaywallError:
                print(f"| {name} | {fault} | refused |", flush=True)
                continue
            if fault == "none":
                right = result
                continue
            image = at_pixels(result, right.y, right.x)[0]
            moved = (np.roll(each, k, 1) for each in (image, image[:, ::-1]) for k in range(-2, 3))
            score = max(likeness(each, right.image) for each in moved)
            print(f"| {name} | {fault} | likeness {score:.2f} |", flush=True)


def main():
    checks = {each.__name__: each for each in (pictures, photons, sparse, spoiled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("captures", nargs="*", help="only these")
    parser.add_argument("--cache", type=Path, help="as for relaywall fetch")
    arguments = parser.parse_args()
    checks[arguments.check](cache(lambda name: fetched(name, arguments.cache)), arguments.captures)


if __name__ == "__main__":
    main()
