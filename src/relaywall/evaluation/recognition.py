"""The recognizer's heads on objects of families that they never trained on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from relaywall.core.errors import InputError, suggest
from relaywall.core.progress import track
from relaywall.datasets.drawing import Example
from relaywall.datasets.objects import PROCEDURAL
from relaywall.evaluation.located import box_iou, region_of_truth, true_place
from relaywall.evaluation.metrics import calibration_error
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.scenes import analysed, exposed, suite_scenes
from relaywall.io.tables import Figure
from relaywall.methods.lattice_lfe import input_for
from relaywall.networks.recognizer import END_TO_END, TRUE_IMAGE
from relaywall.networks.region import Region
from relaywall.pipeline.recognition import load_recognizer
from relaywall.view.sheets import Sheet

PHOTONS = 1000
_SHOWN = 14


@torch.inference_mode()
def evaluate_recognition(
    count: int,
    seed: int,
    device: torch.device,
    meshes: Path | None = None,
    weights: Path | None = None,
    only: Sequence[str] = (),
) -> Report:
    """The classes take turns. For `accuracy` a head must choose one of them, as in the paper.

    `accuracy_of_all` leaves it all of its classes to choose from. `calibration_error` is the gap
    between its stated chance and its share of right answers, when it may also say "other".
    """
    network = load_recognizer(weights).to(device)
    sources = [str(meshes)] if meshes else list(PROCEDURAL)
    source = suite_scenes(seed, None, device, **{"scene.second_object": 0, "scene.meshes": sources})
    known, pool = network.design.classes, source.objects.splits["test"]
    for label in set(only) - set(known):
        raise InputError(f"The recognizer has no class '{label}'. {suggest(label, known)}")
    classes = [label for label in known if label in pool and label in (only or known)]
    if not classes:
        raise InputError(
            f"The meshes have test families of none of the classes: {', '.join(only or known)}."
        )
    tested, stated = [known.index(each) for each in classes], defaultdict(list)
    scores, sheet = Scores(), Sheet(list(network.heads))
    for index in track(range(count), "Scenes"):
        label = classes[index % len(classes)]
        example = source.draw("test", index, label)
        regions = _regions(network, example, [seed, index], device)
        box, distance = true_place(example.truth)
        answers = {}
        for name in network.heads:
            if name not in regions:
                scores.add(
                    index,
                    name,
                    label,
                    accuracy=0,
                    accuracy_of_all=0,
                    iou=0,
                    distance_error=math.nan,
                    called_other=0,
                )
                continue
            chances, values = (each.cpu().numpy() for each in network.read(name, regions[name]))
            answers[name], (found, at) = (
                classes[chances[tested].argmax()],
                regions[name].decoded(values),
            )
            stated[name].append((chances.max(), chances.argmax() == known.index(label)))
            scores.add(
                index,
                name,
                label,
                accuracy=float(answers[name] == label),
                accuracy_of_all=float(known[chances[:-1].argmax()] == label),
                iou=box_iou(found, box),
                distance_error=abs(at - distance),
                called_other=float(chances.argmax() == len(known)),
            )
        if index < _SHOWN and END_TO_END in answers:
            sheet.add(
                f"{label}: {answers[END_TO_END]}",
                [regions[name].maps[0].cpu().numpy() for name in network.heads],
            )
    figures, details = (
        scores.table(),
        {f"{each} by class": scores.by_group(each) for each in ("accuracy", "iou")},
    )
    for name, accuracies in details["accuracy by class"].items():
        over_classes = float(np.mean([each.mean for each in accuracies.values()]))
        figures[name]["accuracy"] = figures[name]["accuracy"]._replace(mean=over_classes)
        figures[name]["calibration_error"] = Figure(
            calibration_error(np.reshape(stated[name], (-1, 2)))
        )
    families = len({item.family for label in classes for item in pool[label]})
    return Report(
        f"{count} scenes of {len(classes)} classes, from {families} test families",
        scores,
        sheet,
        details,
        figures,
    )


def _regions(
    network: Any, example: Example, key: list[int], device: torch.device
) -> dict[str, Region]:
    regions = {TRUE_IMAGE: region_of_truth(network, example.truth)}
    analysis = analysed(exposed(example.capture, PHOTONS, key), device)
    if analysis.scene:
        regions |= network.regions(input_for(network, analysis))[0]
    return regions
