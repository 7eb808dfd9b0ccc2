"""Real captures, which have no truth, with a classical picture to stand in for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from relaywall.classical.phasor import Phasor
from relaywall.core.errors import InputError
from relaywall.evaluation.metrics import scaled_to_one
from relaywall.io.loading import load
from relaywall.preprocess.preparation import Preparation
from relaywall.tuning.automatic import Surveyed


@dataclass(frozen=True, eq=False)
class RealCapture:
    name: str
    surveyed: Surveyed
    reference: np.ndarray

    @classmethod
    def open(cls, path: str | Path) -> "RealCapture":
        cpu = torch.device("cpu")
        surveyed = Surveyed.of(load(path), Preparation(), Phasor(), cpu)
        if not surveyed.found:
            raise InputError(f"Nothing is found in {path}, so it cannot judge a network.")
        result = surveyed.solve(Phasor(), cpu, any_solver=True)
        return cls(Path(path).stem, surveyed, scaled_to_one(result.image))
