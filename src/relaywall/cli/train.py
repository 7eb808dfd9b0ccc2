"""`relaywall train`."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from relaywall.cli.console import say
from relaywall.cli.flags import TrainingFlags, typed
from relaywall.core.errors import InputError

if TYPE_CHECKING:
    from relaywall.training.loop import Trainer


def train(
    recipe: Path,
    /,
    *,
    out: Path | None = None,
    data: Path = Path("data"),
    meshes: Path | None = None,
    built_in: bool = False,
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    device: str = "auto",
    training: TrainingFlags = None,
) -> None:
    """Train a network from a recipe. Run it again to resume.

    Parameters
    ----------
    recipe
        A TOML training recipe.
    out
        The run's folder; by default runs/ and the recipe's name.
    data
        The folder that keeps the rendered scenes, for this and other runs.
    meshes
        A folder or zip of <class>/<mesh> to train on, in place of the recipe's objects.
    built_in
        Train on procedural objects alone, without the files that the recipe names.
    overrides
        Any key of the recipe, like network.width=16 or scenes.scan.points=32.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.training.launch import start_fabric
    from relaywall.training.loop import Trainer
    from relaywall.training.recipe import TrainingRecipe, own_meshes
    from relaywall.training.run_folder import claimed

    values = dict(map(_override, overrides or []))
    values |= {f"training.{key}": value for key, value in typed(training).items()}
    values |= own_meshes([str(meshes.absolute())]) if meshes else {}
    read = TrainingRecipe.read(recipe, values, data, built_in)
    fabric = start_fabric(read.settings, device)
    folder = out or Path("runs", recipe.stem)
    with claimed(folder, fabric):
        run_and_report(Trainer(read.make_task, read.settings, read.record(), folder, fabric))


def run_and_report(trainer: Trainer) -> None:
    from relaywall.training.run_folder import WEIGHTS

    tell = say if trainer.fabric.is_global_zero else lambda text: None
    network, progress = trainer.task.network, trainer.progress
    size = sum(each.numel() for each in network.parameters())
    resumed = f", from step {progress.step:,}" if progress.step else ""
    tell(
        f"Training {network.name}, {size:,} weights, on {trainer.fabric.world_size} x "
        f"{trainer.fabric.device.type}{resumed}"
    )
    for progress in trainer.run():
        row = dict(progress.history[-1])
        head = f"{min(trainer.share_done, 1):4.0%} step {row.pop('step'):,}"
        tell(f"{head}: {', '.join(f'{name} {value:.4g}' for name, value in row.items())}")
    if trainer.share_done < 1:
        tell("The time budget is spent. Run the same command to go on.")
    tell(
        f"The best weights, of step {progress.best['step']:,}, are in "
        f"{trainer.folder.path / WEIGHTS}"
    )


def _override(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set takes key=value, like network.width=16, not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
