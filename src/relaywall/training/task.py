"""What the loop needs to know about a kind of network."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from relaywall.core.options import Options
from relaywall.networks.network import Network
from relaywall.view.sheets import Sheet


@dataclass(frozen=True)
class Validation:
    """The checkpoint with the highest `score` becomes the run's weights."""

    score: float
    metrics: dict[str, float]
    sheet: Sheet


@dataclass(frozen=True)
class Assignment:
    """A recipe's network and task, the overrides for its scenes, and the folder to keep them in."""

    architecture: type[Network]
    design: Any
    options: Any
    scene_overrides: dict[str, Any]
    data: Path


class Task(ABC):
    """It builds the `network`, and any `helpers` that learn beside it but are not shipped."""

    Options: ClassVar[type[Options]]
    network: Any
    memory = 0  # steps whose examples a later one may use again

    def __init__(self, assignment: Assignment) -> None:
        self.options, self.helpers = assignment.options, nn.ModuleDict()

    @abstractmethod
    def examples(self, count: int, rng: np.random.Generator) -> Any:
        """A batch on the CPU, which depends on `rng` alone. A loader's worker may make it."""

    def remember(self, batch: Any) -> None:
        """Take back a batch from within the `memory`, when a run resumes."""
        return

    @abstractmethod
    def losses(self, batch: Any) -> dict[str, Tensor]:
        """Named terms, whose sum is minimised."""

    @abstractmethod
    def validate(self, network: Any) -> Validation:
        """Judge a copy of the network on examples that it does not train on."""
