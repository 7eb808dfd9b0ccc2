"""LFE's 26 views against those of an f-k volume that is turned in the same way."""

import dataclasses
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from relaywall.analysis.analysis import Analysis, analyse
from relaywall.analysis.gains import DIFFUSE
from relaywall.analysis.view import View
from relaywall.core.grid import Grid
from relaywall.core.progress import track
from relaywall.datasets.drawing import Example
from relaywall.evaluation.metrics import depth_rmse, psnr, scaled_to_one
from relaywall.evaluation.report import Report, Scores, means
from relaywall.evaluation.scenes import TUNING_SCENES, USUAL_DEPTH, analysed, exposed, suite_scenes
from relaywall.evaluation.tone_curve import Picture, ToneCurve
from relaywall.io.tables import Figure
from relaywall.methods.base import Method
from relaywall.methods.fk import FK
from relaywall.methods.lattice_lfe import LatticeLFE, shown, viewer_for
from relaywall.methods.lfe import LFE
from relaywall.networks.visibility import Directions, Embedded, visible
from relaywall.pipeline.steps import solved
from relaywall.preprocess.cleaning import clean
from relaywall.preprocess.resample import rebin
from relaywall.simulate.truth import VIEWS, view_rotations
from relaywall.view.sheets import Sheet

PHOTONS = 1000
_SHOWN_SCENES, _SHOWN_VIEWS = 4, (0, 12, 1)


def evaluate_multiview(
    count: int,
    seed: int,
    device: torch.device,
    meshes: Path | None = None,
    weights: Path | None = None,
    colour: bool = False,
) -> Report:
    tilts = np.degrees(np.arccos(view_rotations()[:, 2, 2].clip(max=1)))
    tens = (10 * np.rint(tilts / 10)).astype(int).tolist()
    source, tuning = (
        suite_scenes(each, meshes, device, views=VIEWS, colour=colour) for each in (seed, 0)
    )
    method = LFE(weights=str(weights) if weights else None, views=VIEWS).for_its_weights()
    method.require(source.draw("test", 0).capture)
    pairs = defaultdict(list)
    for index in track(range(TUNING_SCENES), "Tuning f-k"):
        example = tuning.draw("validation", index)
        analysis = analysed(exposed(example.capture, PHOTONS, [0, index, 0]), device)
        for ten, made, true in zip(
            tens, _turned_fk(analysis, example, device), _truths(example), strict=True
        ):
            pairs[ten].append((made, true))
    curves = {ten: ToneCurve.tuned(each[:: len(each) // 12 + 1]) for ten, each in pairs.items()}
    by_angle, by_view = Scores(), Scores()
    sheet = Sheet(["truth", "lfe", "fk", "true depth", "lfe depth", "fk depth"])
    for index in track(range(count), "Scenes"):
        example = source.draw("test", index)
        analysis = analysed(exposed(example.capture, PHOTONS, [seed, index, 1]), device)
        pictures = (
            _truths(example),
            _learned(analysis, example, method, device),
            _turned_fk(analysis, example, device),
        )
        for view, (truth, learned, migrated) in enumerate(zip(*pictures, strict=True)):
            rows = {"lfe": learned, "fk": curves[tens[view]](migrated)}
            for name, picture in rows.items():
                metrics = {
                    "psnr": psnr(picture.image, truth.image),
                    "depth_rmse": depth_rmse(picture.depth, truth.depth, USUAL_DEPTH),
                }
                by_angle.add(index, name, tens[view], **metrics)
                by_view.add(index, name, view, **metrics)
            if index < _SHOWN_SCENES and view in _SHOWN_VIEWS:
                images, depths = zip(truth, *rows.values(), strict=True)
                sheet.add(f"{example.truth.label}, {tilts[view]:.0f}°", [*images, *depths])
    figures = by_angle.table()
    for metric, sign in (("psnr", 1), ("depth_rmse", -1)):
        for name, values in by_angle.by_group(metric).items():
            figures[name] |= {f"{metric}_{angle}": value for angle, value in values.items()}
        ours, theirs = (
            np.array(list(each.values())) for each in means(by_view.by_group(metric)).values()
        )
        for name, side in (("lfe", sign), ("fk", -sign)):
            figures[name][f"{metric}_wins"] = Figure(float((side * (ours - theirs) > 0).sum()))
    title = f"{count} test scenes from {VIEWS} views, by tilt in degrees; wins count the views"
    return Report(title, by_angle, sheet, summary=figures)


def _directions(example: Example) -> Directions:
    return Directions(view_rotations(), example.truth.pivot)


def _truths(example: Example) -> list[Picture]:
    truth = example.truth
    images = np.moveaxis(truth.image, 1, -1) if truth.image.ndim == 4 else truth.image
    return [
        Picture(scaled_to_one(image), depth)
        for image, depth in zip(images, truth.depth, strict=True)
    ]


def _blank(example: Example) -> list[Picture]:
    return [Picture(0 * image, np.nan * depth) for image, depth in _truths(example)]


@torch.inference_mode()
def _learned(
    analysis: Analysis, example: Example, method: Method, device: torch.device
) -> list[Picture]:
    if not analysis.scene:
        return _blank(example)
    if isinstance(method, LFE):
        method = method.filled(pixels=len(example.truth.x)).with_choices(analysis)
        problem = method.problem(analysis)
        pictures = method.drawn(problem).views(problem.grid, _directions(example))
    else:
        assert isinstance(method, LatticeLFE)
        pictures = viewer_for(method.network().to(device), analysis)(_directions(example))
    images, depths = shown(pictures, 0)
    if analysis.cleaned.given.is_colour and images.ndim == 3:
        images = images[..., None].repeat(3, -1)
    return list(map(Picture, images, depths))


def _turned_fk(analysis: Analysis, example: Example, device: torch.device) -> list[Picture]:
    if not analysis.scene:
        return _blank(example)
    results = [solved(analysis, FK(falloff=DIFFUSE, confidence=False))]
    if analysis.cleaned.given.is_colour:
        settings, capture = results[0].settings, analysis.cleaned.in_colour()
        own = {key: settings[key] for key in ("depths", "falloff")}
        channels = (dataclasses.replace(capture, histograms=each) for each in capture.histograms)
        results += [
            solved(analyse(clean(rebin(each, settings["rebin"]), None), View(), device), FK(**own))
            for each in channels
        ]
    views = [
        visible(
            Embedded(torch.from_numpy(np.array([each.volume])), Grid(each.x, each.y, each.z)),
            _directions(example),
        )
        for each in results
    ]
    images = np.stack([each.features[:, 0].numpy() for each in views[1:] or views], -1).squeeze()
    return list(map(Picture, images, views[0].metres(views[0].depths)[:, 0].numpy()))
