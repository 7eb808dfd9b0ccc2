"""Every method on the same test scenes, at several photon counts."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relaywall.analysis.gains import DIFFUSE
from relaywall.core.capture import Capture
from relaywall.core.progress import track
from relaywall.datasets.drawing import Example, SceneSource
from relaywall.evaluation.metrics import depth_rmse, iou, psnr, scaled_to_one, ssim
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.scenes import TUNING_SCENES, USUAL_DEPTH, analysed, exposed, suite_scenes
from relaywall.evaluation.tone_curve import Picture, ToneCurve
from relaywall.methods.base import Method
from relaywall.methods.lattice_lfe import AnyPictureNetwork
from relaywall.methods.learned import Learned
from relaywall.methods.registry import METHODS
from relaywall.networks.weights import load_network
from relaywall.pipeline.steps import solved
from relaywall.view.sheets import Sheet

PHOTONS = (10, 100, 1000)
_SHOWN = 4


def weights_rows(paths: Sequence[Path]) -> dict[str, Method]:
    """A row for each run's folder or weights file, named after it."""
    files = [path / "weights.safetensors" if path.is_dir() else path for path in paths]
    names = [file.absolute().parent.name if file.stem == "weights" else file.stem for file in files]
    rows: dict[str, Method] = {}
    for name, file in zip(names, files, strict=True):
        kind = Learned if load_network(file).name in Learned.architectures else AnyPictureNetwork
        unique = names.count(name) == 1 and name not in METHODS
        rows[name if unique else str(file)] = kind(weights=str(file)).for_its_weights()
    return rows


def evaluate_transient(
    count: int,
    seed: int,
    device: torch.device,
    methods: Mapping[str, Method],
    meshes: Path | None = None,
    weights: Sequence[Path] = (),
) -> Report:
    """Each of `methods`, and each of `weights`, gets a row."""
    methods = {name: each.filled(threshold=0.0) for name, each in methods.items()}
    # The default's row is the picture that users get, with no tone curve.
    classical = {k: each for k, each in methods.items() if not each.draws_mask and k != "auto"}
    source, tuning = suite_scenes(seed, meshes, device), suite_scenes(0, meshes, device)
    first = source.draw("test", 0)
    methods |= weights_rows(weights)
    for name in methods.keys() - classical.keys():  # a network would draw finer pixels
        methods[name] = methods[name].filled(pixels=len(first.truth.x))
    for method in methods.values():
        method.require(first.capture)
    tuned = _tuned(classical, tuning, device)
    scores, sheet = Scores(), Sheet(["truth", *methods])
    for index in track(range(count), "Scenes"):
        example = source.draw("test", index)
        truth = _truth(example)
        black = Picture(0 * truth.image, np.nan * truth.depth)
        for photons in PHOTONS:
            chosen, images = methods | {name: tuned[name, photons][0] for name in classical}, []
            capture = exposed(example.capture, photons, [seed, index, 1, photons])
            for name, made, seconds in _pictures(capture, chosen, device):
                picture = tuned[name, photons][1](made) if name in classical else made
                scores.add(index, name, photons, **_scored(picture, truth), seconds=seconds)
                images.append(picture.image)
            scores.add(index, "black", photons, **_scored(black, truth), seconds=0)
            if index < _SHOWN:
                sheet.add(f"{example.truth.label}, {photons} photons", [truth.image, *images])
    details = {
        f"{metric} by photons a scan point": scores.by_group(metric)
        for metric in ("psnr", "depth_rmse")
    }
    return Report(
        f"{count} test scenes, each at {len(PHOTONS)} photon counts", scores, sheet, details
    )


def _tuned(
    solvers: Mapping[str, Method], source: SceneSource, device: torch.device
) -> dict[tuple[str, int], tuple[Method, ToneCurve]]:
    """For each solver and photon count, its own choice of falloff or the true one, and a curve."""
    variants = {
        (name, power): each.filled(falloff=power)
        for name, each in solvers.items()
        for power in (None, DIFFUSE)
    }
    pairs = defaultdict(list)
    for index in track(range(TUNING_SCENES if solvers else 0), "Tuning the classical methods"):
        example = source.draw("validation", index)
        for photons in PHOTONS:
            for key, picture, _ in _pictures(
                exposed(example.capture, photons, [0, index, 0, photons]), variants, device
            ):
                pairs[key, photons].append((picture, _truth(example)))
    ranked = []
    for (key, photons), some in pairs.items():
        curve = ToneCurve.tuned(some)
        score = sum(psnr(curve.image(made), truth.image) for made, truth in some)
        ranked.append((score, (key[0], photons), (variants[key], curve)))
    return {key: best for _, key, best in sorted(ranked, key=lambda entry: entry[0])}


def _truth(example: Example) -> Picture:
    return Picture(scaled_to_one(example.truth.image[0]), example.truth.depth[0])


def _pictures(
    capture: Capture, methods: Mapping[Any, Method], device: torch.device
) -> Iterator[tuple[Any, Picture, float]]:
    """The analysis runs once for all, and counts in the time of each."""
    started = time.perf_counter()
    analysis = analysed(capture, device)
    shared = time.perf_counter() - started
    for name, method in methods.items():
        started = time.perf_counter()
        result = solved(analysis, method.filled(confidence=False))
        yield name, Picture(result.image, result.depth), shared + time.perf_counter() - started


def _scored(picture: Picture, truth: Picture) -> dict[str, float]:
    return {
        "psnr": psnr(picture.image, truth.image),
        "ssim": ssim(picture.image, truth.image),
        "depth_rmse": depth_rmse(picture.depth, truth.depth, USUAL_DEPTH),
        "iou": iou(picture.depth, truth.depth),
    }
