"""Teaching LFE on bands, end to end: each example goes from its photons to its pictures."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.core.options import option
from relaywall.datasets.reading import TransientDataset
from relaywall.evaluation.metrics import blurred_likeness, detail, psnr
from relaywall.evaluation.real import RealCapture
from relaywall.methods.lattice_lfe import viewer_for
from relaywall.networks.lfe_bands import BandLFE
from relaywall.networks.visibility import FRONT, Directions
from relaywall.simulate.truth import view_rotations
from relaywall.training.exposures import Exposure, expose
from relaywall.training.pictures import (
    DB_A_LIKENESS,
    Target,
    ViewOptions,
    picture_losses,
    require_views,
)
from relaywall.training.scenes import mirrored, open_scenes
from relaywall.training.task import Assignment, Task, Validation
from relaywall.view.sheets import Sheet

_SHOWN = 8
_PHOTONS_A_POINT = (3, 8000)
Sample = tuple[Exposure, Directions, Target]


@dataclass(frozen=True, kw_only=True)
class BandPictureOptions(ViewOptions):
    other_scenes: str | None = option("path", "A second data set, such as one of larger scans.")
    other_share: float = option("number", "The share of examples from it.", 0.1, limits=(0, 1))


class BandPictureTask(Task):
    Options = BandPictureOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.network, options = BandLFE(assignment.design), self.options
        self.sets = [
            open_scenes(each, assignment.scene_overrides, assignment.data)
            for each in (options.scenes, *filter(None, [options.other_scenes]))
        ]
        for train, _ in self.sets:
            require_views(train, assignment.design.views)
        self.real = list(map(RealCapture.open, options.real))

    def examples(self, count: int, rng: np.random.Generator) -> list[Sample]:
        samples = []
        for _ in range(count):
            scenes = self.sets[-int(rng.random() < self.options.other_share)][0]
            index, tilted = int(rng.integers(len(scenes))), rng.random() < self.options.tilted
            samples.append(self._sample(scenes, index, tilted, rng))
        return samples

    def _sample(
        self, scenes: TransientDataset, index: int, tilted: bool, rng: np.random.Generator
    ) -> Sample:
        example, mirror = mirrored(scenes.clean(index), rng.integers(2, size=3))
        self.network.require(example.capture)
        views = [0]
        if tilted and self.network.design.views:
            views.append(int(rng.integers(1, len(example.truth.depth))))
        detector, flawed = scenes.detector(rng), self.options.flawed
        exposure = expose(example, detector, flawed, rng, _PHOTONS_A_POINT, thinned=0)
        directions = Directions(mirror @ view_rotations()[views] @ mirror.T, example.truth.pivot)
        return exposure, directions, Target.of(exposure.scene, views, False)

    def losses(self, batch: list[Sample]) -> dict[str, Tensor]:
        network, terms = self.network, []
        for number, (exposure, directions, target) in enumerate(batch):
            with torch.set_grad_enabled(number < self.options.through):
                fields = network.embed(exposure.bands(network.device))
            terms.append(picture_losses(network.render(fields, directions), target))
        return {name: torch.stack([each[name] for each in terms]).mean() for name in terms[0]}

    def validate(self, network: BandLFE) -> Validation:
        sheet, metrics = Sheet(["truth, or auto", "network"]), dict[str, float]()
        for prefix, (_, scenes) in zip(("", "other_"), self.sets, strict=False):
            rows = []
            for index in range(len(scenes)):
                rng = np.random.default_rng(index)
                exposure, directions, target = self._sample(scenes, index, True, rng)
                fields = network.embed(exposure.bands(network.device))
                images = network.render(fields, directions).image[:, 0].clamp(0, 1).cpu().numpy()
                truths = target.image[:, 0].numpy()
                rows.append(list(map(psnr, images, truths)))
                if index < _SHOWN:
                    sheet.add(f"scene {index}", [truths[-(index % 2)], images[-(index % 2)]])
            names = (f"{prefix}psnr", f"{prefix}tilted_psnr")
            metrics |= dict(zip(names, np.mean(rows, 0).tolist(), strict=False))
        score, details = float(np.mean(list(metrics.values()))), []
        for real in self.real:
            analysis = dataclasses.replace(real.analysis, device=network.device)
            image = viewer_for(network, analysis)(FRONT).image[0, 0].clamp(0, 1).cpu().numpy()
            details.append(blurred_likeness(image, real.reference, detail))
            sheet.add(real.name, [real.reference, image])
        if details:
            metrics["real_detail"] = float(np.mean(details))
        return Validation(score + DB_A_LIKENESS * metrics.get("real_detail", 0), metrics, sheet)
