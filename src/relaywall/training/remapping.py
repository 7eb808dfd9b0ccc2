"""The stages of two-step remapping, which its depth and colour tasks share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from relaywall.core.options import Options, option
from relaywall.networks.network import channels_last
from relaywall.networks.remapper import Remapper
from relaywall.training.task import Task

STAGES = ("generator", "compressor", "joint", "transfer", "last_layer")
_AT_ONCE = 64
_LATENT_SHARE = 0.02


@dataclass(frozen=True, kw_only=True)
class StageOptions(Options):
    stage: str = option("choice", "What learns.", "joint", choices=STAGES)
    divergence: float = option(
        "number", "The weight of the VAE's KL term, a nat.", 1e-4, limits=(0, 1)
    )


class RemappingTask(Task):
    """The stages are the paper's `generator` and `compressor`; `joint`, which trains both on the
    picture; and `transfer` and `last_layer`, which train the compressor or its end on the picture.
    """

    def begin(self, network: Any) -> None:
        """Take the network, and hold still what this stage does not train."""
        self.network = network
        if isinstance(network, Remapper):
            stages: dict[str, list[nn.Module]] = {
                "generator": [network.encoder, network.generator],
                "joint": [network.compressor, network.generator],
                "last_layer": [network.compressor.last],
            }
            network.requires_grad_(False).eval()
            for module in stages.get(self.options.stage, [network.compressor]):
                module.requires_grad_(True).train()

    @abstractmethod
    def encodable(self, targets: Tensor) -> Tensor:
        """The targets as the encoder takes them."""

    @abstractmethod
    def picture_losses(self, outputs: Tensor, targets: Tensor) -> dict[str, Tensor]: ...

    def losses(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        network, stage = self.network, self.options.stage
        inputs, targets = (each.to(network.device, torch.float32) for each in batch)
        if stage == "joint" or not isinstance(network, Remapper):
            return self.picture_losses(network(inputs), targets)
        mean, spread = network.encoder.posterior(channels_last(self.encodable(targets)))
        if stage == "generator":
            outputs = network.generate(mean + (spread / 2).exp() * torch.randn_like(mean))
            divergence = (mean.square() + spread.exp() - 1 - spread).sum() / (2 * len(mean))
            return self.picture_losses(outputs, targets) | {
                "kl": self.options.divergence * divergence
            }
        latents = network.compressor(channels_last(inputs))
        error = (latents - mean).square().mean()
        if stage == "compressor":
            return {"latents": error}
        return self.picture_losses(network.generate(latents), targets) | {
            "latents": _LATENT_SHARE * error
        }

    def outputs(self, network: Any, inputs: np.ndarray, targets: np.ndarray) -> Tensor:
        """Of validation examples: from their inputs, or for a generator from their targets."""
        parts = []
        for first in range(0, len(inputs), _AT_ONCE):
            some, truths = (
                torch.from_numpy(each[first : first + _AT_ONCE]).to(network.device, torch.float32)
                for each in (inputs, targets)
            )
            if isinstance(network, Remapper) and self.options.stage == "generator":
                parts.append(network.generate(network.encoder.posterior(self.encodable(truths))[0]))
            else:
                parts.append(network(some))
        return torch.cat(parts).cpu()
