"""The time of `tv` and of `auto` at 64 x 64 x 512, in textbook f-k solves timed in the same run."""

import argparse
from functools import partial

import numpy as np
import textbook

import relaywall
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.things import bike


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    scan, axis = relaywall.Scan.confocal(64, 64, 2.0), relaywall.TimeAxis(32e-12, 512)
    scene = place([bike(5, np.random.default_rng(0))], size=1.2, centre=(0, 0, 1))
    clean, unit = relaywall.render(scene, scan=scan, time=axis), textbook.fk_seconds(64)
    print(f"One textbook f-k solve takes {unit:.2f} s.")
    print("| method | photons a point | seconds | textbook solves |\n|---|---|---|---|")
    rows = {"tv": {}, "tv, all 512 slices": {"preprocess": False}, "learned": {}, "auto": {}}
    for name, options in rows.items():
        for photons in (10, 1000):
            capture = Detector(photons=photons, ambient=photons / 5).record(clean, 0)
            took = textbook.best_seconds(
                partial(relaywall.reconstruct, capture, name.split(",")[0], **options), 1
            )
            print(f"| {name} | {photons:,} | {took:.2f} | {took / unit:.1f} |", flush=True)


if __name__ == "__main__":
    main()
