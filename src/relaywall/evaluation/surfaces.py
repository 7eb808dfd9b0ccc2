"""Every method's surface on curved solids."""

import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from relaywall.core.progress import track
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.datasets.objects import Objects
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.scenes import analysed
from relaywall.methods.base import Method
from relaywall.pipeline.scoring import score
from relaywall.pipeline.steps import solved
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.renderer import render
from relaywall.simulate.scenes.curved import SOLIDS
from relaywall.simulate.truth import ground_truth
from relaywall.view.panels import shaded
from relaywall.view.sheets import Sheet

_DETECTOR = Detector(photons=2000, ambient=400, tail_share=0.3)
_FIGURES = ("f_score", "coverage", "precision", "depth_error", "normal_error")
_SHOWN = 8


def evaluate_surfaces(
    count: int,
    seed: int,
    device: torch.device,
    methods: Mapping[str, Method],
    meshes: Path | None = None,
) -> Report:
    """Solids of 55 cm, at 65 cm from 64 x 64 confocal points on 1 m of wall."""
    scan, axis = Scan.confocal(64, 64, 1.0), np.linspace(0.5, -0.5, 128)
    objects = Objects([str(meshes)]) if meshes else None
    scores, sheet = Scores(), Sheet(["truth", *methods])
    for index in track(range(count), "Solids"):
        rng, kind = np.random.default_rng([seed, index]), SOLIDS[index % len(SOLIDS)]
        item = objects and objects.pick("test", rng)
        name, parts = (item.label, item.make(rng)) if item else (kind.__name__, kind(rng))
        solid = place(parts, size=0.55, turn=rng.uniform(-20, 20, 3), centre=(0, 0, 0.65))
        clean = render(solid, scan=scan, time=TimeAxis(16e-12, 512), device=device)
        analysis = analysed(_DETECTOR.record(clean, [seed, index]), device)
        truth = ground_truth(solid, axis, axis, views=1, normals=True)
        assert truth.normals is not None
        pictures = [shaded(truth.normals[0])]
        for label, method in methods.items():
            started = time.perf_counter()
            result = solved(analysis, method.filled(confidence=False))
            seconds, made = time.perf_counter() - started, score(result, solid, tolerance=0.01)
            scores.add(
                index, label, name, **{k: getattr(made, k) for k in _FIGURES}, seconds=seconds
            )
            pictures.append(shaded(result.surface_normals()))
        if index < _SHOWN:
            sheet.add(name, pictures)
    details = {"F-score by solid": scores.by_group("f_score")}
    return Report(f"{count} curved solids; metres and degrees", scores, sheet, details)
