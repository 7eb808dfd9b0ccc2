"""Teaching the recognizer's heads, all on the same examples for the same steps."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.core.options import option
from relaywall.datasets.drawing import Example
from relaywall.datasets.reading import TransientDataset
from relaywall.evaluation.located import region_of_truth, true_place
from relaywall.networks.frame import Frame
from relaywall.networks.pictures import Pictures
from relaywall.networks.recognizer import TRUE_IMAGE, WINDOW, Recognizer
from relaywall.training.heads import Classes, Sample, head_loss, jittered, validate_heads
from relaywall.training.pictures import Target, picture_losses
from relaywall.training.scenes import SceneOptions, noisy_frame, open_scenes
from relaywall.training.task import Assignment, Task, Validation


@dataclass(frozen=True, kw_only=True)
class RecognitionOptions(SceneOptions):
    count: int = option("count", "How many of the scenes to use at most.", 10**8, limits=(1, 1e8))
    more_scenes: str | None = option(
        "path", "A second set, for boxes and unknown objects. Only it is flawed."
    )
    more_count: int = option(
        "count", "How many of its scenes to use at most.", 10**8, limits=(1, 1e8)
    )
    unknown: tuple[str, ...] = option("names", "Labels that teach 'none of my classes'.", ())
    frozen: bool = option(
        "switch", "Hold the features still, and compute each scene's only once.", False
    )


class RecognitionTask(Task):
    Options = RecognitionOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        options = self.options
        train, self.held_out = open_scenes(
            options.scenes, assignment.scene_overrides, assignment.data
        )
        self.classes = Classes.of(train, assignment.design.classes, options.unknown)
        design = dataclasses.replace(assignment.design, classes=self.classes.names)
        self.network = Recognizer(design)
        self.network.lfe.requires_grad_(not options.frozen)
        # A few live examples at a time are too few for the statistics of a batch.
        self.network.heads.train(options.frozen)
        self._own = train, self.held_out
        self.scenes = [(train, index) for index in range(min(len(train), options.count))]
        if options.more_scenes:
            more, _ = open_scenes(options.more_scenes, {}, assignment.data)
            self.scenes += [(more, index) for index in range(min(len(more), options.more_count))]
        self._kept: dict[tuple[TransientDataset, int], Sample | None] = {}

    def examples(
        self, count: int, rng: np.random.Generator
    ) -> tuple[list[int], list[tuple[Example, Frame]]]:
        numbers = rng.integers(len(self.scenes), size=count).tolist()
        if self.options.frozen:
            return numbers, []
        return [], [
            self._framed(scenes, index, rng)
            for scenes, index in map(self.scenes.__getitem__, numbers)
        ]

    def _framed(
        self, scenes: TransientDataset, index: int, rng: np.random.Generator
    ) -> tuple[Example, Frame]:
        example = scenes.clean(index)
        return example, noisy_frame(
            example,
            self.network,
            scenes.detector(rng),
            rng,
            self.options.flawed * (scenes not in self._own),
        )

    def _sample(
        self, network: Recognizer, example: Example, frame: Frame
    ) -> tuple[Sample | None, Pictures]:
        truth = example.truth
        regions, pictures = network.regions(frame.to(network.device))
        if not truth.mask[0].any():
            return None, pictures
        if network.design.baselines:
            regions[TRUE_IMAGE] = region_of_truth(network, truth)
        label = self.classes.number(truth.label, len(example.objects))
        return Sample(regions, label, *true_place(truth)), pictures

    def _fixed_sample(
        self, network: Recognizer, scenes: TransientDataset, index: int
    ) -> Sample | None:
        """With noise that depends on the scene alone, so that a resumed run computes the same."""
        if (scenes, index) in self._kept:
            return self._kept[scenes, index]
        with torch.no_grad():
            sample, _ = self._sample(
                network, *self._framed(scenes, index, np.random.default_rng(index))
            )
        if self.options.frozen:
            regions = sample.regions if sample else {}
            for name, seen in regions.items():
                regions[name] = dataclasses.replace(seen, maps=seen.maps.half().cpu())
            self._kept[scenes, index] = sample
        return sample

    def losses(self, batch: tuple[list[int], list[tuple[Example, Frame]]]) -> dict[str, Tensor]:
        numbers, framed = batch
        samples = [self._fixed_sample(self.network, *self.scenes[number]) for number in numbers]
        losses: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.network.device))
        for example, frame in framed:  # the pictures stay in training, since they place the region
            sample, pictures = self._sample(self.network, example, frame)
            samples.append(sample)
            terms = picture_losses(pictures, Target.of(example, [0], False)).values()
            losses["pictures"] += 10 * torch.stack(list(terms)).sum() / len(framed)
        shown = [each for each in samples if each]
        for name, head in self.network.heads.items():
            losses[name] += self._head_loss(name, shown) if shown else 0 * head.locate.bias.sum()
        return dict(losses)

    def _head_loss(self, name: str, samples: list[Sample]) -> Tensor:
        windows, values, labels = jittered(name, samples, WINDOW, self.network.device)
        logits, located = self.network.heads[name](windows)
        return head_loss(logits, located, values, labels)

    def validate(self, network: Recognizer) -> Validation:
        made = (
            self._fixed_sample(network, self.held_out, index) for index in range(len(self.held_out))
        )
        return validate_heads(network, [each for each in made if each])
