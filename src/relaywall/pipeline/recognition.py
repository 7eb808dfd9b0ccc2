"""`recognize`: what the hidden object is, and where."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.core.capture import Capture, require_capture, require_light
from relaywall.core.devices import choose_device, falls_back
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.base import Solution
from relaywall.methods.lattice_lfe import LatticeLFE, shown
from relaywall.methods.registry import configure
from relaywall.pipeline.finish import finish
from relaywall.pipeline.steps import analysed, within_sight
from relaywall.preprocess.cleaning import as_solved

if TYPE_CHECKING:
    import torch

OTHER, NOTHING = "other", "nothing"
SHIPPED_WEIGHTS = "shipped:recognizer_bands"


@dataclass(frozen=True, eq=False)
class Sighting:
    """One object. `label` is a class, "other" for none of them, or "nothing" if nothing is there.

    `probabilities` fall from the likeliest and include "other". `box` is the lowest and highest
    (x, y), and `distance` the median depth of the object's visible surface, in metres; with
    nothing there, they are empty and None.
    """

    label: str
    probabilities: Mapping[str, float]
    box: np.ndarray | None
    distance: float | None

    @property
    def found(self) -> bool:
        return self.box is not None

    def as_json(self) -> dict[str, Any]:
        box = None if self.box is None else dict(zip("xy", self.box.T.tolist(), strict=True))
        answer = {"label": self.label, "probabilities": dict(self.probabilities)}
        return answer | {"box": box, "distance": self.distance}

    def summary(self) -> str:
        if not self.found:
            return "nothing there"
        name = "none of my classes" if self.label == OTHER else self.label
        return f"{name} ({self.probabilities[self.label]:.0%}), at {self.distance:.2f} m"


@dataclass(frozen=True, eq=False)
class Recognition(Sighting):
    """The largest object, beside all the `objects`, largest first, and the `picture` of them."""

    picture: Reconstruction
    objects: tuple[Sighting, ...] = ()

    def as_json(self) -> dict[str, Any]:
        objects = [each.as_json() for each in self.objects]
        return {"found": self.found} | super().as_json() | {"objects": objects}


def load_recognizer(weights: str | Path | None) -> Any:
    from relaywall.networks.weights import load_network

    return load_network(weights or SHIPPED_WEIGHTS, ["recognizer_bands", "recognizer"])


@falls_back
def recognize(
    capture: Capture,
    *,
    weights: str | Path | None = None,
    background: bool | Capture = True,
    calibrate: bool = True,
    device: str | torch.device = "auto",
) -> Recognition:
    """Name and locate the hidden objects of a confocal lattice (Chen et al., 2020, section 6).

    Heads on LFE's features give each one's class, box and distance in metres. `weights` is a
    recognizer's file of your own, and `background` a capture of the empty room. `calibrate` is
    as for `reconstruct`.
    """
    import torch

    from relaywall.networks.recognizer import END_TO_END

    require_capture(capture, "recognize")
    require_light(capture)
    cleaning, _ = configure(LatticeLFE, {"background": background, "calibrate": calibrate})
    chosen, method = choose_device(device), LatticeLFE(weights=str(weights) if weights else None)
    (network := load_recognizer(weights).to(chosen)).require(as_solved(capture, cleaning))
    analysis = analysed(capture.grey(), cleaning, method.view, chosen)
    analysis = within_sight(analysis, method)
    method = method.filled(confidence=False).with_choices(analysis)
    problem = method.problem(analysis)
    if analysis.is_empty:
        return Recognition(NOTHING, {}, None, None, finish(method, problem, None))
    with torch.inference_mode():
        given = method.input(network, problem)
        regions, pictures = network.objects(given)
        readings = [network.read(END_TO_END, seen) for seen in regions]
        if network.takes_bands:
            pictures = pictures.resampled(given.grid, problem.grid)
        images, depths = shown(pictures, method.threshold)
    picture = finish(method, problem, Solution(image=images[0], depth=depths[0]))
    names, objects = [*network.design.classes, OTHER], []
    for seen, (chances, values) in zip(regions, readings, strict=True):
        ranked = {names[k]: float(chances[k]) for k in chances.argsort(descending=True)}
        objects.append(Sighting(next(iter(ranked)), ranked, *seen.decoded(values.cpu().numpy())))
    return Recognition(**vars(objects[0]), picture=picture, objects=tuple(objects))
