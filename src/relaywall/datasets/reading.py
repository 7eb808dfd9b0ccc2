"""Reading a data set, with fresh noise each epoch."""

import dataclasses
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.datasets import shards
from relaywall.datasets.drawing import Example
from relaywall.datasets.recipe import Recipe
from relaywall.simulate.detector import Detector
from relaywall.simulate.scenes.library import SPLITS


class TransientDataset:
    """One split of a data set. It holds no open file, so loader workers can share it.

    An example's noise depends only on the recipe's seed, its index and `epoch`.
    """

    def __init__(self, folder: str | Path, split: str = "train", *, epoch: int = 0) -> None:
        if split not in SPLITS:
            raise InputError(f"There is no split '{split}'. {suggest(split, SPLITS)}")
        self.folder, self.split, self.epoch = Path(folder), split, epoch
        manifest = shards.read_manifest(self.folder)
        self.recipe, self.classes = Recipe(manifest["recipe"]), tuple(manifest["classes"])
        self._size = self.recipe.values["shard_size"]
        for first in range(0, len(self), self._size):
            if not (path := shards.shard_path(self.folder, split, first // self._size)).is_file():
                raise InputError(
                    f"{path} is missing, so the set is unfinished. Run 'relaywall dataset' again."
                )

    def __len__(self) -> int:
        return int(self.recipe.values[f"count.{self.split}"])

    def clean(self, index: int) -> Example:
        """An example without noise."""
        shard, number = divmod(range(len(self))[index], self._size)
        return shards.read_example(shards.shard_path(self.folder, self.split, shard), number)

    def __getitem__(self, index: int) -> Example:
        example = self.clean(index)
        key = [
            self.recipe.values["seed"],
            SPLITS.index(self.split),
            index % len(self),
            1 + self.epoch,
        ]
        detector = Detector(**self.recipe.draw("noise", np.random.default_rng(key)))
        return dataclasses.replace(example, capture=detector.record(example.capture, [*key, 1]))
