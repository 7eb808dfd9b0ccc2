"""The one training loop, on Lightning Fabric."""

import copy
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from relaywall.core.errors import DivergedError, RelaywallError
from relaywall.core.progress import track
from relaywall.networks.weights import load_network
from relaywall.training.launch import in_halves
from relaywall.training.optimisers import learning_rate, make_optimisers
from relaywall.training.run_folder import Progress, RunFolder
from relaywall.training.settings import Settings
from relaywall.training.task import Task

_LARGEST_GRADIENT = 1.0
_AHEAD = 8  # batches a worker prepares, since some take far longer than others
_BLOW_UP = 1e4  # times the first loss


class Trainer:
    """Step k's examples depend only on the seed, k and the rank, so a resumed run is the same."""

    def __init__(
        self,
        make_task: Callable[[], Task],
        settings: Settings,
        recipe: dict[str, Any],
        folder: Path,
        fabric: Fabric,
    ) -> None:
        torch.manual_seed(settings.seed)
        self.task, self.settings, self.fabric = make_task(), settings, fabric
        network = self.task.network
        if settings.start_from:
            network.adopt(load_network(settings.start_from))
        self.average = copy.deepcopy(network).to(fabric.device).eval().requires_grad_(False)
        learning = _Learning({"network": network, "helpers": self.task.helpers}).to(fabric.device)
        halves = in_halves(settings, fabric.device)
        self.optimisers = make_optimisers(learning.parameters(), settings, halves)
        everything = nn.ModuleDict({"learning": learning, "average": self.average})
        self.folder = RunFolder(folder, recipe, everything, self.optimisers)
        self.progress = self.folder.resume()
        self.learning = fabric.setup_module(learning)

    @property
    def share_done(self) -> float:
        if self.settings.steps:
            return self.progress.step / self.settings.steps
        return self.progress.seconds / (60 * (self.settings.minutes or 1))

    def run(self) -> Iterator[Progress]:
        """Train to the end or the budget, and yield after each checkpoint."""
        settings, progress = self.settings, self.progress
        pause = progress.seconds + 60 * (settings.minutes or math.inf)
        remembered = min(self.task.memory, progress.step) if self.share_done < 1 else 0
        batches = iter(self._loader(progress.step - remembered))
        for _ in track(range(remembered), "Resuming"):
            self.task.remember(_next(batches))
        while self.share_done < 1 and progress.seconds < pause:
            sums, first = Counter[str](), progress.step
            for _ in track(
                range(first % settings.checkpoint_steps, settings.checkpoint_steps), "Training"
            ):
                sums.update(self._step(batches))
                if self.share_done >= 1 or progress.seconds >= pause:
                    break
            self._checkpoint({f"loss_{k}": v / (progress.step - first) for k, v in sums.items()})
            yield progress

    def _loader(self, first: int) -> DataLoader:
        batches = _Batches(self.task, self.settings, self.fabric.global_rank)
        steps = itertools.count(first)
        workers = self.settings.workers
        ahead = _AHEAD if workers else None
        return DataLoader(
            batches,
            None,
            sampler=steps,
            num_workers=workers,
            collate_fn=_as_is,
            prefetch_factor=ahead,
        )

    def _step(self, batches: Iterator[Any]) -> dict[str, float]:
        started, progress = time.perf_counter(), self.progress
        batch = _next(batches)
        torch.default_generator.manual_seed(
            hash((self.settings.seed, progress.step, self.fabric.global_rank)) % 2**63
        )
        if self.fabric.device.type == "cuda":
            torch.cuda.manual_seed(torch.initial_seed())
        losses = self.learning(partial(self.task.losses, batch))
        self.fabric.backward(torch.stack(list(losses.values())).sum())
        norm = nn.utils.clip_grad_norm_(self.learning.parameters(), _LARGEST_GRADIENT)
        # Every rank must stop at the same step, so all go by the same figures.
        figures = torch.stack(
            [*losses.values(), norm, norm.new_tensor(time.perf_counter() - started)]
        )
        shared: Any = self.fabric.all_reduce(figures.detach())
        *terms, size, seconds = shared.tolist()
        progress.first_loss = progress.first_loss or sum(terms)
        if not (math.isfinite(size) and sum(terms) <= _BLOW_UP * max(progress.first_loss, 1)):
            raise self._diverged(sum(terms))
        started = time.perf_counter()
        rate = learning_rate(self.settings, progress.step, self.share_done)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        self._update_average()
        progress.step += 1
        progress.seconds += seconds + (time.perf_counter() - started) * (
            self.fabric.world_size == 1
        )
        return dict(zip(losses, terms, strict=True))

    @torch.no_grad()
    def _update_average(self) -> None:
        weight = 1 - min(self.settings.averaging, self.progress.step / (self.progress.step + 9))
        means, currents = (
            itertools.chain(each.parameters(), each.buffers())
            for each in (self.average, self.task.network)
        )
        for mean, current in zip(means, currents, strict=True):
            mean.lerp_(current, weight) if mean.is_floating_point() else mean.copy_(current)

    def _checkpoint(self, losses: dict[str, float]) -> None:
        progress = self.progress
        with torch.no_grad():  # on every rank, so that none waits past its timeout
            validation = self.task.validate(self.average)
        if not math.isfinite(validation.score):
            raise self._diverged(validation.score)
        row = {"step": progress.step, "minutes": progress.seconds / 60, **losses}
        progress.history.append(row | validation.metrics | {"score": validation.score})
        if self.fabric.is_global_zero:
            self.folder.save(progress, self.average, validation)
        self.fabric.barrier()

    def _diverged(self, loss: float) -> DivergedError:
        history = self.progress.history
        kept = f"The checkpoint of step {history[-1]['step']} is kept. " if history else ""
        return DivergedError(
            f"The loss diverged at step {self.progress.step + 1}, to {loss:.3g}. {kept}"
            "Run again with a lower --learning-rate."
        )


class _Learning(nn.ModuleDict):
    """Fabric sets the precision, and averages gradients, around whatever runs in `forward`."""

    def forward(self, losses: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        return losses()


class _Batches(Dataset):
    def __init__(self, task: Task, settings: Settings, rank: int) -> None:
        self.task, self.settings, self.rank = task, settings, rank

    def __getitem__(self, step: int) -> Any:
        rng = np.random.default_rng([self.settings.seed, step, self.rank])
        try:
            return self.task.examples(self.settings.batch, rng)
        except RelaywallError as error:  # a worker would wrap it in its traceback
            return error


def _next(batches: Iterator[Any]) -> Any:
    if isinstance(batch := next(batches), RelaywallError):
        raise batch
    return batch


def _as_is(batch: Any) -> Any:
    return batch
