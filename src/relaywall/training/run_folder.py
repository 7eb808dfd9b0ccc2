"""A run's folder: its checkpoint, its best weights, its metrics and its sample pictures."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.optim import Optimizer

from relaywall.core.errors import InputError, OutputError
from relaywall.core.signature import signature
from relaywall.core.toml_files import dotted
from relaywall.io.keeping import overwrite
from relaywall.io.outputs import Writer, remove_leftovers, require_writable, write_whole
from relaywall.networks.network import Network
from relaywall.networks.tensor_files import KIND, read_tensors, write_tensors
from relaywall.networks.weights import write_weights
from relaywall.training.task import Validation
from relaywall.view.sheets import write_sheet

CHECKPOINT, WEIGHTS = "checkpoint.safetensors", "weights.safetensors"
METRICS, SAMPLES = "metrics.json", "samples.png"
_LOCK = ".lock"
_FIXED_SETTINGS = ("training.optimiser", "training.seed")


@contextmanager
def claimed(folder: Path, fabric: Fabric) -> Iterator[None]:
    """Keep every other training out of the folder. The system frees the lock of a killed run."""
    require_writable(folder, [], KIND)
    problem = ""
    with ExitStack() as stack:
        if fabric.is_global_zero:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / _LOCK, timeout=0))
                remove_leftovers(folder)
            except Timeout:
                problem = f"Another training is writing to {folder}. Choose another --out."
        if problem := fabric.broadcast(problem):
            raise OutputError(problem)
        yield


@dataclass
class Progress:
    """How far a run has come. `history` has a row for each checkpoint."""

    step: int = 0
    seconds: float = 0.0
    first_loss: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def best(self) -> dict[str, float]:
        return max(self.history[::-1], key=lambda row: row["score"])

    def is_stale(self, patience: int) -> bool:
        """Whether the last `patience` checkpoints all fell short of an earlier one."""
        return bool(self.history) and all(row is not self.best for row in self.history[-patience:])


@dataclass(frozen=True)
class RunFolder:
    """`modules` and `optimisers` are all that learns, and `recipe` is the resolved one."""

    path: Path
    recipe: Mapping[str, Any]
    modules: nn.Module
    optimisers: Sequence[Optimizer]

    def resume(self) -> Progress:
        """Load the checkpoint, if there is one."""
        require_writable(self.path, [CHECKPOINT, WEIGHTS, METRICS, SAMPLES], KIND)
        if not (self.path / CHECKPOINT).exists():
            if (self.path / WEIGHTS).exists():
                raise OutputError(
                    f"{self.path} holds weights without a checkpoint, which a new run would "
                    "replace. Choose another --out."
                )
            return Progress()
        tensors, record = read_tensors(self.path / CHECKPOINT)
        if "progress" not in record:
            raise InputError(f"{self.path / CHECKPOINT} is no checkpoint. Choose another --out.")
        then, now = dotted(record["recipe"]), dotted(self.recipe)
        for key in sorted(then.keys() | now.keys()):
            fixed = not key.startswith("training.") or key in _FIXED_SETTINGS
            if fixed and then.get(key) != now.get(key):
                raise OutputError(
                    f"{self.path} holds a run whose {key} is {then.get(key)}, not {now.get(key)}. "
                    "Choose another --out, or delete that folder."
                )
        parts: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, tensor in tensors.items():
            owner, name = key.split("/")
            parts[owner][name] = tensor
        self.modules.load_state_dict(parts["modules"])
        for number, optimiser in enumerate(self.optimisers):
            _restore(optimiser, parts[f"optimiser{number}"])
        return Progress(**record["progress"])

    def save(self, progress: Progress, network: Network, validation: Validation) -> None:
        """The checkpoint comes last, so a run killed here does this part again."""
        tensors = {f"modules/{key}": value for key, value in self.modules.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            state = dotted({str(k): v for k, v in optimiser.state_dict()["state"].items()})
            tensors |= {f"optimiser{number}/{key}": value for key, value in state.items()}
        report = {"signature": signature(KIND), "format_version": 1, "recipe": self.recipe}
        text = json.dumps(report | {"history": progress.history}, indent=1)
        writers: dict[str, Writer] = {
            METRICS: lambda path: path.write_text(text, "utf-8"),
            SAMPLES: partial(write_sheet, validation.sheet, KIND),
        }
        if progress.best is progress.history[-1]:
            training = {"recipe": self.recipe, "validation": progress.best}
            writers[WEIGHTS] = partial(write_weights, network, training)
        record = {"recipe": self.recipe, "progress": asdict(progress)}
        writers[CHECKPOINT] = partial(write_tensors, tensors, record)
        write_whole(self.path, writers, KIND, overwrite)


def _restore(optimiser: Optimizer, tensors: Mapping[str, Tensor]) -> None:
    """Fused Adam walks through memory, so a moment must be laid out as its weight is."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, name = key.split(".")
        is_moment = name != "step"
        laid_out = torch.empty_like(weights[int(index)]).copy_(tensor) if is_moment else tensor
        state[int(index)][name] = laid_out
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
