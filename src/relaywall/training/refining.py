"""Teaching the refiner, on exposures whose maps are made once and kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from relaywall.core.memory import require_memory
from relaywall.core.options import option
from relaywall.core.progress import track
from relaywall.datasets.cache import Arrays, cache_folder, kept, stacked
from relaywall.datasets.reading import TransientDataset
from relaywall.datasets.shards import read_manifest
from relaywall.evaluation.metrics import blurred_likeness, detail, psnr, scaled_to_one
from relaywall.evaluation.photons import thinned
from relaywall.evaluation.real import RealCapture
from relaywall.evaluation.scenes import analysed
from relaywall.methods.refined import Refined
from relaywall.networks.band_maps import DEPTH_UNIT, PICTURE, BandMaps
from relaywall.networks.refiner import MULTIPLE, Refiner, padded
from relaywall.simulate.scenes.library import SPLITS
from relaywall.training.exposures import expose
from relaywall.training.pictures import DB_A_LIKENESS, Target, picture_losses
from relaywall.training.scenes import SceneOptions, open_scenes
from relaywall.training.task import Assignment, Task, Validation
from relaywall.view.sheets import Sheet

_SHOWN = 8
_REAL_PHOTONS = (15, 50)
_EXPOSURES_A_HELD_OUT_SCENE = 4


@dataclass(frozen=True, kw_only=True)
class RefiningOptions(SceneOptions):
    other_scenes: str | None = option("path", "A second data set, of other kinds of scan.")
    other_share: float = option("number", "The share of examples from it.", 0.1, limits=(0, 1))
    count: int = option("count", "Different exposures to learn from.", 20000, limits=(1, 1e9))
    real: tuple[str, ...] = option("paths", "Real captures that choose the checkpoint.", ())


class Batch(NamedTuple):
    """Examples of one padded size."""

    maps: Tensor
    facts: Tensor
    target: Target


class RefiningTask(Task):
    Options = RefiningOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.network, options = Refiner(assignment.design), self.options
        paths = [options.scenes, *filter(None, [options.other_scenes])]
        self.sets = [
            open_scenes(each, assignment.scene_overrides, assignment.data) for each in paths
        ]
        identity = {
            "scenes": [read_manifest(train.folder) for train, _ in self.sets],
            "shares": [options.flawed, options.other_share],
        }
        self.folder = cache_folder(assignment.data, "band-maps", identity)
        self.held_out = self._exposures(True, _EXPOSURES_A_HELD_OUT_SCENE * len(self.sets[0][1]))
        self.train = self._exposures(False, options.count)
        self.real = [each for path in options.real for each in _shortened(RealCapture.open(path))]
        self.sizes = np.array([-(-each["maps"].shape[-1] // MULTIPLE) for each in self.train])

    def _exposures(self, held_out: bool, count: int) -> list[Arrays]:
        examples: list[Arrays] = []
        for number in track(range(-(-count // 2)), "Exposures"):
            draw, split = partial(self._draw, held_out, number), SPLITS[held_out]
            pair = kept(draw, self.folder, split, number)
            if not examples:
                require_memory(
                    count * pair["maps"].nbytes, "This many examples", "Lower task.count."
                )
            examples += [{key: each[half] for key, each in pair.items()} for half in (0, 1)]
        return examples[:count]

    def _draw(self, held_out: bool, number: int) -> Arrays:
        rng = np.random.default_rng([held_out, number])
        scenes: TransientDataset = self.sets[-int(rng.random() < self.options.other_share)][
            held_out
        ]
        scene = scenes.clean(number % len(scenes))
        exposure = expose(scene, scenes.detector(rng), self.options.flawed, rng)
        exposures, scene = exposure.with_a_shorter(rng), exposure.scene
        image = scaled_to_one(
            scene.truth.image[0].reshape(-1, *scene.truth.depth.shape[1:]).mean(0)
        )
        examples = []
        for made in map(BandMaps.of, exposures):
            depth = (scene.truth.depth[0] - made.origin) / made.unit
            maps = np.concatenate([made.maps.numpy(), [image, depth]])
            examples.append({"maps": maps.astype(np.float16), "facts": made.facts.numpy()})
        return stacked(examples)

    def examples(self, count: int, rng: np.random.Generator) -> list[Batch]:
        """In two batches of one size each, since convolutions are slow on a few examples."""
        batches = []
        for share in filter(None, (count // 2, count - count // 2)):
            numbers = rng.choice(np.flatnonzero(self.sizes == rng.choice(self.sizes)), share)
            batches.append(
                _batch([self.train[each] for each in numbers], rng.integers(2, size=(share, 3)))
            )
        return batches

    def losses(self, batch: list[Batch]) -> dict[str, Tensor]:
        device, count = self.network.device, sum(len(each.maps) for each in batch)
        sums: dict[str, Tensor] = {}
        for maps, facts, target in batch:
            pictures = self.network(maps.to(device), facts.to(device))
            for name, loss in picture_losses(pictures, target).items():
                sums[name] = sums.get(name, 0) + loss * len(maps) / count
        return sums

    def validate(self, network: Refiner) -> Validation:
        scores, sheet = [], Sheet(["truth", "self-tuned", "network"])
        for number, example in enumerate(self.held_out):
            maps, facts, target = _batch([example], np.zeros((1, 3)))
            image = network(maps.to(network.device), facts.to(network.device)).image
            image, truth = image[0, 0].clamp(0, 1).cpu().numpy(), target.image[0, 0].numpy()
            scores.append(psnr(image, truth))
            if number < _SHOWN:
                sheet.add(f"scene {number}", [truth, maps[0, PICTURE].numpy(), image])
        metrics = {"psnr": float(np.mean(scores))}
        details = []
        for real, made in self.real:
            pictures = network.infer(made.maps.to(network.device), made.facts.to(network.device))
            image = pictures.image[0, 0].clamp(0, 1).cpu().numpy()
            details.append(blurred_likeness(image, real.reference, detail))
            sheet.add(real.name, [real.reference, made.maps[PICTURE].numpy(), image])
        if details:
            metrics["real_detail"] = float(np.mean(details))
        return Validation(
            metrics["psnr"] + DB_A_LIKENESS * metrics.get("real_detail", 0), metrics, sheet
        )


def _shortened(real: RealCapture) -> Iterator[tuple[RealCapture, BandMaps]]:
    cpu = torch.device("cpu")
    for photons in _REAL_PHOTONS:
        if (capture := thinned(real, photons, 1)) and (analysis := analysed(capture, cpu)).scene:
            method = Refined().with_choices(analysis)
            yield real, BandMaps.of(method.band_analysis(method.problem(analysis)).bands)


def _batch(examples: list[Arrays], mirrorings: np.ndarray) -> Batch:
    """Each example mirrored in y, in x and in its diagonal, as its three flags say."""
    parts = []
    for arrays, flips in zip(examples, mirrorings, strict=True):
        whole = (
            torch.from_numpy(arrays["maps"]).float().flip((1 + np.flatnonzero(flips[:2])).tolist())
        )
        whole = whole.mT if flips[2] else whole
        maps = padded(whole[:-1])
        rows, columns = np.subtract(maps.shape, whole.shape)[1:].tolist()
        depth = pad(whole[-1:], (0, columns, 0, rows), value=np.nan)
        parts.append((maps[:-1], torch.from_numpy(arrays["facts"]), maps[-1:], depth))
    maps, facts, image, depth = map(torch.stack, zip(*parts, strict=True))
    return Batch(maps, facts, Target(image, depth, 1 / DEPTH_UNIT))
