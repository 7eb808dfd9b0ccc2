"""Reading a data set, with fresh noise each epoch."""

import dataclasses
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.datasets import shards
from relaywall.datasets.drawing import Example, SceneSource
from relaywall.datasets.recipe import Recipe
from relaywall.simulate.detector import Detector
from relaywall.simulate.scenes.library import SPLITS


class TransientDataset:
    """One split of a data set. It holds no open file, so loader workers can share it.

    An example's noise depends only on the recipe's seed, its index and `epoch`. Given the set's
    `source`, a missing shard is rendered when it is first read.
    """

    def __init__(
        self,
        folder: str | Path,
        split: str = "train",
        *,
        epoch: int = 0,
        source: SceneSource | None = None,
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"There is no split '{split}'. {suggest(split, SPLITS)}")
        self.folder, self.split, self.epoch = Path(folder), split, epoch
        self.source = source
        manifest = shards.read_manifest(self.folder)
        self.recipe, self.classes = Recipe(manifest["recipe"]), tuple(manifest["classes"])
        self._size = self.recipe.values["shard_size"]
        for first in range(0, 0 if source else len(self), self._size):
            if not (path := shards.shard_path(self.folder, split, first // self._size)).is_file():
                raise InputError(
                    f"{path} is missing, so the set is unfinished. Run 'relaywall dataset' again."
                )

    def __len__(self) -> int:
        return int(self.recipe.values[f"count.{self.split}"])

    def clean(self, index: int) -> Example:
        """An example without noise."""
        shard, number = divmod(range(len(self))[index], self._size)
        path = shards.shard_path(self.folder, self.split, shard)
        if self.source and not path.exists():
            indices = range(len(self))[shard * self._size : (shard + 1) * self._size]
            shards.save_shard((self.source.draw(self.split, each) for each in indices), path)
        return shards.read_example(path, number)

    def detector(self, rng: np.random.Generator) -> Detector:
        """A detector from the recipe's ranges."""
        return Detector(**self.recipe.draw("noise", rng))

    def __getitem__(self, index: int) -> Example:
        example = self.clean(index)
        seed = self.recipe.values["seed"]
        key = [seed, SPLITS.index(self.split), index % len(self), 1 + self.epoch]
        noisy = self.detector(np.random.default_rng(key)).record(example.capture, [*key, 1])
        return dataclasses.replace(example, capture=noisy)
