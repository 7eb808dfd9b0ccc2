"""Teaching the recognizer on bands: many kept regions a step, and a few from live photons."""

import dataclasses
import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn.functional import cross_entropy

from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.datasets.cache import Arrays, cached
from relaywall.datasets.shards import read_manifest
from relaywall.evaluation.located import region_of_truth, true_place
from relaywall.io.containers.container import reading
from relaywall.networks.pictures import Pictures
from relaywall.networks.recognizer import END_TO_END, TRUE_IMAGE
from relaywall.networks.recognizer_bands import PLAIN, WINDOW, BandRecognizer
from relaywall.networks.region import Region
from relaywall.networks.weights import SHIPPED, load_network
from relaywall.simulate.scenes.library import SPLITS
from relaywall.simulate.truth import Truth
from relaywall.training.collages import grouping_loss
from relaywall.training.exposures import Exposure, expose
from relaywall.training.heads import (
    UNLABELLED,
    Classes,
    Sample,
    head_loss,
    jittered,
    validate_heads,
)
from relaywall.training.pictures import Target, picture_losses
from relaywall.training.scenes import SceneOptions, open_scenes
from relaywall.training.task import Assignment, Task, Validation

_PHOTONS_A_POINT = (40, 10000)
_TEMPERATURES = torch.logspace(-0.6, 0.6, 49)
Batch = tuple[list[int], list[int], list[Exposure]]


@dataclass(frozen=True, kw_only=True)
class BandRecognitionOptions(SceneOptions):
    features: str = option(
        "path", "The LFE, or recognizer, that sees the kept scenes.", f"{SHIPPED}lfe_bands"
    )
    pretrained: str | None = option("path", "A ResNet-18's safetensors, with timm's names.")
    unknown: tuple[str, ...] = option("names", "Labels that teach 'none of my classes'.", ())
    more_scenes: str | None = option("path", "A second set, of unknown objects.")
    pictures: int = option(
        "count", "Further scenes, of which only the true picture is drawn.", 0, limits=(0, 1e8)
    )
    live: int = option(
        "count", "Scenes a step through which the features learn too.", 0, limits=(0, 1e5)
    )
    only_grouping: bool = option("switch", "Teach only which pixels are one object.", False)


class BandRecognitionTask(Task):
    Options = BandRecognitionOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        options, data = self.options, assignment.data
        self.sets = [open_scenes(options.scenes, assignment.scene_overrides, data)]
        self.classes = Classes.of(self.sets[0][0], assignment.design.classes, options.unknown)
        self.sets += [open_scenes(each, {}, data) for each in filter(None, [options.more_scenes])]
        design = dataclasses.replace(assignment.design, classes=self.classes.names)
        self.network = network = BandRecognizer(design)
        features = load_network(options.features, ["lfe_bands", "recognizer_bands"])
        network.lfe.adopt(getattr(features, "lfe", features))
        network.lfe.requires_grad_(options.live > 0)
        if options.only_grouping:
            network.requires_grad_(False).grouping.requires_grad_(True)
        if options.pretrained:
            with reading(Path(options.pretrained)):
                network.trunk.take_pretrained(load_file(options.pretrained))
        if options.pictures and not (design.baselines and self.sets[0][0].source):
            raise InputError("task.pictures needs network.baselines, and a recipe of scenes.")
        self.pictures = self._kept(data, 0, "train", options.pictures, lit=False)
        self.train, self.held_out = (
            [
                sample
                for number, scenes in enumerate(self.sets)
                for sample in self._kept(data, number, split, len(scenes[part]), lit=True)
            ]
            for part, split in enumerate(SPLITS[:2])
        )

    def _kept(self, data: Path, number: int, split: str, count: int, lit: bool) -> list[Sample]:
        """Samples of one set, through the features as they start, or of true pictures alone."""
        if not count:
            return []
        identity = {"scenes": read_manifest(self.sets[number][0].folder)}
        if lit:
            state = {k: each.contiguous() for k, each in self.network.lfe.state_dict().items()}
            identity["seen"] = {
                "features": hashlib.sha256(save(state)).hexdigest(),
                "heads": list(self.network.heads),
                "flawed": self.options.flawed,
            }
        arrays = cached(partial(self._drawn, number, lit), split, count, data, "regions", identity)
        return [
            self._unpacked({key: each[index] for key, each in arrays.items()})
            for index in np.flatnonzero(np.isfinite(arrays["answer"]).all(1))
        ]

    @torch.no_grad()
    def _drawn(self, number: int, lit: bool, split: str, index: int) -> Arrays:
        scenes, part = self.sets[number][0], SPLITS.index(split)
        if lit:
            exposure = self._exposed(number, part, index, np.random.default_rng([part, index]))
            regions, _ = self._regions(self.network, exposure, 2)
            truth, objects = exposure.scene.truth, len(exposure.scene.objects)
        else:
            assert scenes.source
            truth, objects = scenes.source.draw_truth(split, len(scenes) + index), 1
            regions = {TRUE_IMAGE: region_of_truth(self.network, truth)}
        arrays = {
            "answer": _answer(truth),
            "label": np.frombuffer(truth.label.encode().ljust(255, b"\0"), np.uint8),
            "objects": np.array([objects]),
        }
        for name, region in regions.items():
            arrays[f"{name} maps"] = region.maps.half().cpu().numpy()
            arrays[f"{name} place"] = np.append(region.centre, region.scale)
        return arrays

    def _unpacked(self, arrays: Arrays) -> Sample:
        regions = {
            name: Region(torch.from_numpy(arrays[f"{name} maps"]), place[:3], place[3])
            for name in self.network.heads
            if (place := arrays.get(f"{name} place")) is not None
        }
        label, answer = arrays["label"].tobytes().rstrip(b"\0").decode(), arrays["answer"]
        number = self.classes.number(label, arrays["objects"][0])
        return Sample(regions, number, answer[:4].reshape(2, 2), answer[4])

    def _exposed(self, number: int, part: int, index: int, rng: np.random.Generator) -> Exposure:
        scenes = self.sets[number][part]
        self.network.require((example := scenes.clean(index)).capture)
        detector, flawed = scenes.detector(rng), self.options.flawed
        return expose(example, detector, flawed, rng, _PHOTONS_A_POINT, cropped=0.1, thinned=0)

    def _regions(
        self, network: BandRecognizer, exposure: Exposure, mirrorings: int
    ) -> tuple[dict[str, Region], Pictures]:
        regions, pictures = network.regions(exposure.bands(network.device), True, mirrorings)
        if network.design.baselines:
            regions[TRUE_IMAGE] = region_of_truth(network, exposure.scene.truth)
        return regions, pictures

    def _live(
        self, network: BandRecognizer, exposure: Exposure, mirrorings: int = 1
    ) -> tuple[list[Sample], Pictures]:
        (regions, pictures), scene = self._regions(network, exposure, mirrorings), exposure.scene
        if not scene.truth.mask[0].any():
            return [], pictures
        label = self.classes.number(scene.truth.label, len(scene.objects))
        return [Sample(regions, label, *true_place(scene.truth))], pictures

    def examples(self, count: int, rng: np.random.Generator) -> Batch:
        kept = rng.integers(len(self.train), size=count).tolist()
        pictures = rng.integers(len(self.pictures), size=count).tolist() if self.pictures else []
        live = rng.integers(len(self.sets[0][0]), size=self.options.live).tolist()
        return kept, pictures, [self._exposed(0, 0, index, rng) for index in live]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        (kept, pictures, exposures), network = batch, self.network
        samples, terms = [self.train[each] for each in kept], list[Tensor]()
        losses = {"grouping": _grouping_loss(network, samples)}
        if self.options.only_grouping:
            return losses
        for exposure in exposures:  # the pictures stay in training, since users see them
            sample, made = self._live(network, exposure)
            samples += sample
            terms += picture_losses(made, Target.of(exposure.scene, [0], False)).values()
        if terms:
            losses["pictures"] = torch.stack(terms).sum() / len(samples)
        shown = dict.fromkeys(network.heads, samples)
        if pictures:
            shown[TRUE_IMAGE] = samples + [self.pictures[each] for each in pictures]
        made_up = {name: jittered(name, k, WINDOW, network.device) for name, k in shown.items()}
        read = network({name: _worn(each[0]) for name, each in made_up.items()})
        for name, (logits, located) in read.items():
            losses[name] = head_loss(logits, located, *made_up[name][1:])
        return losses

    def validate(self, network: BandRecognizer) -> Validation:
        """It also sets each head's temperature, to that which makes these answers likeliest."""
        samples = self.held_out
        if self.options.only_grouping:
            with torch.random.fork_rng([]):
                torch.manual_seed(0)
                loss = float(_grouping_loss(network, samples))
            return Validation(-loss, {"grouping": loss}, validate_heads(network, samples[:8]).sheet)
        if self.options.live:
            exposures = (
                self._exposed(number, 1, index, np.random.default_rng([1, index]))
                for number, (_, scenes) in enumerate(self.sets)
                for index in range(len(scenes))
            )
            samples = [each for k in exposures for each in self._live(network, k, 2)[0]]
        labelled = [each for each in samples if each.label != UNLABELLED]
        labels = torch.tensor([each.label for each in labelled])
        for name, head in network.heads.items() if labelled else ():
            logits = torch.stack([network.logits(name, k.regions[name])[0] for k in labelled]).cpu()
            surprise = torch.stack([cross_entropy(logits / k, labels) for k in _TEMPERATURES])
            head.temperature.fill_(_TEMPERATURES[surprise.argmin()])
        return validate_heads(network, samples)


def _grouping_loss(network: BandRecognizer, samples: list[Sample]) -> Tensor:
    singles = torch.stack([each.regions[END_TO_END].maps[PLAIN].float() for each in samples])
    return grouping_loss(network.grouping, singles.to(network.device))


def _answer(truth: Truth) -> np.ndarray:
    """The box and the distance, or NaN if nothing shows."""
    return np.append(*true_place(truth)) if truth.mask[0].any() else np.full(5, np.nan)


def _worn(windows: Tensor) -> Tensor:
    """With another contrast, and at times a patch missing, so that no one cue decides."""
    count, _, side, _ = windows.shape
    draws = torch.rand(count, 4, 1, 1, device=windows.device)
    image = (windows[:, 1].clamp_min(0) + 1e-4) ** (1.2 * draws[:, 0] - 0.6).exp()
    ramp = torch.linspace(0, 1, side, device=windows.device)
    apart = torch.maximum((ramp - draws[:, 1]).abs(), (ramp[:, None] - draws[:, 2]).abs())
    kept = apart > 0.35 * draws[:, 3] - 0.17
    return torch.cat([windows[:, :1], image[:, None], windows[:, 2:]], 1) * kept[:, None]
