"""Teaching a network to make image and depth from a lattice capture."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.datasets.drawing import Example
from relaywall.datasets.reading import TransientDataset
from relaywall.evaluation.metrics import blurred_likeness, depth_rmse, iou, psnr, scaled_to_one
from relaywall.evaluation.real import RealCapture
from relaywall.methods.lattice_lfe import input_for
from relaywall.networks.critic import Critic
from relaywall.networks.frame import Frame
from relaywall.networks.pictures import PictureNetwork, Pictures
from relaywall.networks.visibility import DEPTH_UNIT, Directions
from relaywall.simulate.truth import view_rotations
from relaywall.training.scenes import SceneOptions, mirrored, noisy_frame, open_scenes
from relaywall.training.task import Assignment, Task, Validation
from relaywall.view.sheets import Sheet

_SHOWN = 8
DB_A_LIKENESS = 20


@dataclass(frozen=True, kw_only=True)
class ViewOptions(SceneOptions):
    real: tuple[str, ...] = option("paths", "Real captures that help to choose the checkpoint.", ())
    tilted: float = option(
        "number", "The share of examples with a tilted view.", 0.5, limits=(0, 1)
    )
    through: int = option(
        "count",
        "Examples a batch whose gradient goes through the propagator.",
        10**5,
        limits=(1, 1e5),
    )


@dataclass(frozen=True, kw_only=True)
class PictureOptions(ViewOptions):
    adversarial: float = option(
        "number", "The weight of an adversarial loss.", 0.0, limits=(0, 100)
    )


@dataclass(frozen=True, eq=False)
class Target:
    """(view, channel, y, x) `image`, each view scaled to 1, and `depth`, NaN off the surface."""

    image: Tensor
    depth: Tensor
    pitch: float

    @classmethod
    def of(cls, example: Example, views: list[int], colour: bool) -> "Target":
        truth = example.truth
        image = truth.image[views].reshape(len(views), -1, *truth.depth.shape[1:])
        image = np.stack([scaled_to_one(each if colour else each.mean(0)[None]) for each in image])
        pitch = float(truth.x[0] - truth.x[1])
        return cls(torch.from_numpy(image), torch.from_numpy(truth.depth[views, None]), pitch)


def picture_losses(pictures: Pictures, target: Target) -> dict[str, Tensor]:
    """The paper's three terms, and one for the mask. Roots keep hard examples from ruling."""
    image, depth = (each.to(pictures.image.device) for each in (target.image, target.depth))
    surface = depth.isfinite()

    def rms(errors: Tensor) -> Tensor:
        return (errors.square().mean((1, 2, 3)) + 1e-5).sqrt().mean()

    def toned(values: Tensor) -> Tensor:
        return (values.clamp_min(0) + 0.02).sqrt()

    # Darkness is shown as black however far below zero it is, so only a slight pull remains there.
    shown = torch.where(
        image > 0, pictures.image, torch.maximum(pictures.image, 0.1 * pictures.image)
    )
    errors = (pictures.depth - depth.nan_to_num()) * surface / (DEPTH_UNIT * target.pitch)
    distance = smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum", beta=0.03)
    return {
        "image": rms(shown - image) + 0.3 * rms(toned(pictures.image) - toned(image)),
        "depth": 0.25 * distance / surface.sum().clamp_min(1),
        "mask": 0.3 * binary_cross_entropy_with_logits(pictures.mask, surface.float()),
    }


def require_views(scenes: TransientDataset, wanted: bool) -> None:
    if wanted and scenes.recipe.values["views"] == 1:
        raise InputError("The scenes have the front view alone. Set network.views to false.")


class PictureTask(Task):
    Options = PictureOptions

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.network = assignment.architecture(assignment.design)
        self.train, self.held_out = self.opened(assignment)
        if self.options.adversarial:
            self.helpers["critic"] = Critic(3 if assignment.design.colour else 1)
        real = map(RealCapture.open, self.options.real)
        self.real = [(each, input_for(self.network, each.analysis)) for each in real]

    def opened(self, assignment: Assignment) -> tuple[Any, Any]:
        """The scenes to train on, and those to validate on."""
        splits = open_scenes(self.options.scenes, assignment.scene_overrides, assignment.data)
        require_views(splits[0], assignment.design.views)
        return splits

    def examples(
        self, count: int, rng: np.random.Generator
    ) -> list[tuple[Frame, Directions, Target]]:
        indices = rng.integers(len(self.train), size=count)
        return [self.prepared(self.train, int(index), rng) for index in indices]

    def prepared(
        self, scenes: TransientDataset, index: int, rng: np.random.Generator
    ) -> tuple[Frame, Directions, Target]:
        example, mirror = mirrored(scenes.clean(index), rng.integers(2, size=3))
        design, views = self.network.design, [0]
        if design.views and rng.random() < self.options.tilted:
            views.append(int(rng.integers(1, len(example.truth.depth))))
        directions = Directions(mirror @ view_rotations()[views] @ mirror.T, example.truth.pivot)
        frame = noisy_frame(example, self.network, scenes.detector(rng), rng, self.options.flawed)
        return frame, directions, Target.of(example, views, design.colour)

    def losses(self, batch: list[tuple[Frame, Directions, Target]]) -> dict[str, Tensor]:
        terms = []
        for number, (frame, directions, target) in enumerate(batch):
            frame = frame.to(self.network.device)
            with torch.set_grad_enabled(number < self.options.through):
                embedded = self.network.embed(frame)
            pictures = self.network.render(embedded, frame, directions)
            terms.append(picture_losses(pictures, target))
            if self.options.adversarial:
                critic: Any = self.helpers["critic"]
                telling, fooling = critic.losses(pictures.image, target.image.to(pictures.image))
                terms[-1] |= {"critic": telling, "adversarial": self.options.adversarial * fooling}
        return {name: torch.stack([each[name] for each in terms]).mean() for name in terms[0]}

    def validate(self, network: PictureNetwork) -> Validation:
        rows, sheet = [], Sheet(["truth, or auto", "network"])
        for index in range(len(self.held_out)):
            frame, _, target = self.prepared(self.held_out, index, np.random.default_rng(index))
            image, depth, mask = (
                each[0].cpu().numpy() for each in network(frame.to(network.device))
            )
            truth, distances = target.image[0].numpy(), target.depth[0, 0].numpy()
            image, depth = image.clip(0, 1), np.where(mask[0] > 0, depth[0], np.nan)
            rows.append(
                [
                    psnr(image, truth),
                    depth_rmse(depth, distances, frame.z.mean()),
                    iou(depth, distances),
                ]
            )
            if index < _SHOWN:
                sheet.add(f"scene {index}", [np.moveaxis(each, 0, -1) for each in (truth, image)])
        means = np.ma.masked_invalid(rows).mean(0).filled(0).tolist()
        metrics = dict(zip(("psnr", "depth_rmse", "iou"), means, strict=True))
        agreement = []
        for real, frame in self.real:
            image = network(frame.to(network.device)).image[0].mean(0).clamp(0, 1).cpu().numpy()
            agreement.append(blurred_likeness(image, real.reference))
            sheet.add(real.name, [real.reference, image])
        if agreement:
            metrics["real_likeness"] = float(np.mean(agreement))
        score = metrics["psnr"] + DB_A_LIKENESS * metrics.get("real_likeness", 0)
        return Validation(
            score if np.isfinite(np.array(rows)[:, 0]).all() else np.nan, metrics, sheet
        )
