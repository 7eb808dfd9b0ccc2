"""`relaywall dataset`."""

from pathlib import Path

from relaywall.cli.console import say
from relaywall.core.devices import choose_device
from relaywall.core.errors import InputError
from relaywall.core.ranks import rank_and_size


def dataset(recipe: Path, /, *, out: Path, workers: int = 2, device: str = "auto") -> None:
    """Render a data set from a recipe. Run it again to resume; ranks share the shards.

    Parameters
    ----------
    recipe
        A TOML recipe.
    out
        The folder for the data set.
    workers
        Scenes to work on at once. The set does not depend on it.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.datasets.drawing import SceneSource
    from relaywall.datasets.recipe import Recipe
    from relaywall.datasets.writing import write_dataset

    if not 1 <= workers <= 1024:
        raise InputError("--workers must be from 1 to 1024.")
    rank, ranks = rank_and_size()
    source = SceneSource(Recipe.read(recipe), recipe.parent, choose_device(device))
    say(f"{len(source.objects.items):,} objects; classes: {', '.join(source.objects.classes)}")
    try:
        written, present, needed = write_dataset(source, out, workers, rank, ranks)
    finally:
        for _, problem in sorted(source.skipped.items()):
            say(f"skipped: {problem}")
    share = f"rank {rank} of {ranks} " if ranks > 1 else ""
    say(f"{share}wrote {written} shards; {out} has {present} of {needed}")
