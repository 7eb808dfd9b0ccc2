"""What both recognizers' tasks share: the classes, the heads' loss, and their validation."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, cross_entropy, grid_sample, smooth_l1_loss

from relaywall.core.errors import InputError
from relaywall.datasets.reading import TransientDataset
from relaywall.evaluation.located import box_iou
from relaywall.networks.recognizer import END_TO_END
from relaywall.networks.region import REACH, Region
from relaywall.pipeline.recognition import OTHER
from relaywall.training.task import Validation
from relaywall.view.sheets import Sheet

UNLABELLED = -100


@dataclass(frozen=True, eq=False)
class Sample:
    """What the heads see of one scene, and the answer."""

    regions: dict[str, Region]
    label: int
    box: np.ndarray
    distance: float


@dataclass(frozen=True)
class Classes:
    """The `names` to learn, and the `unknown` labels, which teach "none of them"."""

    names: tuple[str, ...]
    unknown: frozenset[str]

    @classmethod
    def of(
        cls, scenes: TransientDataset, wanted: tuple[str, ...], unknown: tuple[str, ...]
    ) -> "Classes":
        none = frozenset({*unknown, OTHER})
        names = wanted or tuple(each for each in scenes.classes if each not in none)
        if scenes.source:
            scenes.source.objects.require_classes(names)
        if missing := set(names) - set(scenes.classes) or not names:
            raise InputError(
                f"The scenes lack the classes to learn: {missing}. They have {scenes.classes}."
            )
        return cls(tuple(names), none)

    def number(self, label: str, objects: int = 1) -> int:
        """The logit that is right for a scene of so many objects, the first with this label."""
        if label in self.names:
            return self.names.index(label) if objects == 1 else UNLABELLED
        return len(self.names) if label in self.unknown else UNLABELLED


def jittered(
    name: str, samples: list[Sample], side: int, device: torch.device
) -> tuple[Tensor, Tensor, Tensor]:
    """One head's windows, each mirrored, stretched and shifted; their five values; their labels."""
    count = len(samples)
    maps = torch.stack([each.regions[name].maps.to(device, torch.float32) for each in samples])
    values = np.array([each.regions[name].encoded(each.box, each.distance) for each in samples])
    answers = torch.from_numpy(values).to(maps)
    stretch = (torch.rand(count, 2, device=device) * 0.4 - 0.2).exp()
    stretch[:, 0] *= torch.randint(2, (count,), device=device) * 2 - 1
    shift = torch.rand(count, 2, device=device) * 0.24 - 0.12
    with torch.autocast(device.type, enabled=False):
        warps = torch.cat([stretch.diag_embed(), -shift[..., None]], 2) / REACH
        places = affine_grid(warps, [count, 1, side, side], align_corners=False)
        windows = grid_sample(maps, places, align_corners=False)
    windows = windows * (0.15 * torch.randn(count, 1, 1, 1, device=device)).exp()
    corners = ((answers[:, :4].view(-1, 2, 2) - shift[:, None]) / stretch[:, None]).sort(1).values
    labels = torch.tensor([each.label for each in samples], device=device)
    return windows, torch.cat([corners.flatten(1), answers[:, 4:]], 1), labels


def head_loss(logits: Tensor, located: Tensor, values: Tensor, labels: Tensor) -> Tensor:
    naming = cross_entropy(logits, labels, reduction="sum", label_smoothing=0.05) / len(labels)
    return naming + 6 * smooth_l1_loss(located, values, beta=0.03)


def validate_heads(network: Any, samples: list[Sample]) -> Validation:
    sheet, metrics = Sheet(list(network.heads)), {}
    names = [*network.design.classes, OTHER]
    for name in network.heads:
        right, overlaps = defaultdict(list), []
        for sample in samples:
            chances, values = network.read(name, sample.regions[name])
            box, _ = sample.regions[name].decoded(values.cpu().numpy())
            overlaps.append(box_iou(box, sample.box))
            if 0 <= sample.label < len(names) - 1:
                right[sample.label].append(int(chances[:-1].argmax()) == sample.label)
        metrics[f"{name}_accuracy"] = float(np.mean(list(map(np.mean, right.values())) or 0))
        metrics[f"{name}_iou"] = float(np.mean(overlaps or 0))
    for sample in samples[:8]:
        answer = names[int(network.read(END_TO_END, sample.regions[END_TO_END])[0].argmax())]
        truth = names[sample.label] if sample.label >= 0 else "?"
        sheet.add(
            f"{truth}: {answer}",
            [sample.regions[name].maps[0].float().cpu().numpy() for name in network.heads],
        )
    return Validation(float(np.mean(list(metrics.values()))), metrics, sheet)
