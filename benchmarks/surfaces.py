"""The time and the memory of `surface` on one solid, and what `dlct` costs beside `lct`.

python benchmarks/surfaces.py POINTS
"""

import dataclasses
import resource
import sys
import time

import numpy as np
import torch

import relaywall
from relaywall import Capture, Scan, TimeAxis
from relaywall.evaluation.scenes import analysed
from relaywall.methods.registry import METHODS
from relaywall.pipeline.steps import solved
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.curved import creature

points, axis = int(sys.argv[1]), TimeAxis(16e-12, 512)
solid = place(creature(np.random.default_rng(7)), size=0.55, centre=(0, 0, 0.65))
light = relaywall.render(solid, scan=Scan.confocal(points, points, 1.0), time=axis).histograms
detector, mean = Detector(ambient=400, tail_share=0.3), light.sum(-1).mean()
for seed, rows in enumerate(np.array_split(light, 8)):  # in parts, which leaves the peak to the fit
    part = Capture.confocal(rows, bin_width=axis.bin_width, wall_size=1.0)
    own = dataclasses.replace(detector, photons=float(2000 * rows.sum(-1).mean() / mean))
    rows[...] = own.record(part, seed).histograms
capture = Capture.confocal(light, bin_width=axis.bin_width, wall_size=1.0)

started = time.perf_counter()
result = relaywall.reconstruct(capture, "surface")
seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(f"surface: {seconds:.0f} s, {peak / 1e6:.1f} GB,", relaywall.score(result, solid))

analysis, times = analysed(capture, torch.device("cpu")), {}
for name in ("lct", "dlct", "lct", "dlct"):
    started = time.perf_counter()
    solved(dataclasses.replace(analysis), METHODS[name](confidence=False))
    times[name] = time.perf_counter() - started
print(f"dlct: {times['dlct']:.2f} s, or {times['dlct'] / times['lct']:.1f} solves of lct")
