"""The objects that a recipe draws from, by split and class."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.io.collections import FileCollection
from relaywall.simulate.mesh_files import SUFFIXES
from relaywall.simulate.scenes.collection import collection, empty_classes
from relaywall.simulate.scenes.library import (
    SPLITS,
    Item,
    built_in,
    built_in_people,
    more_built_in,
    split_by_family,
)

BUILT_IN, MORE_BUILT_IN = "built-in", "built-in-more"
PROCEDURAL = {BUILT_IN: built_in, MORE_BUILT_IN: more_built_in}
NAMED_SETS = PROCEDURAL | {"built-in-people": built_in_people}
_SUFFIXES = (*SUFFIXES, ".mtl", ".png", ".jpg", ".jpeg")


class Objects:
    """`meshes` names folders, zips or a procedural set, with relative paths from `folder`.

    A class counts as often as `classes` names it, and a source's objects `weights` times.
    The families of the meshes that are `left_out`, by name, are in no split.
    """

    def __init__(
        self,
        meshes: Sequence[str],
        classes: Sequence[str] = (),
        weights: Sequence[int] = (),
        folder: Path = Path(),
        left_out: Sequence[str] = (),
    ) -> None:
        self._paths = [
            None if each in NAMED_SETS else folder / Path(each).expanduser() for each in meshes
        ]
        self._sources = [
            collection(path) if path else NAMED_SETS[name]()
            for name, path in zip(meshes, self._paths, strict=True)
        ]
        self.items = [item for source in self._sources for item in source]
        labels = sorted({item.label for item in self.items})
        self._wanted, self._every_class = sorted(classes or labels), not classes
        self.classes = sorted(set(self._wanted))
        for label in set(self.classes) - set(labels):
            raise InputError(f"The meshes have no class '{label}'. {suggest(label, labels)}")
        self.splits: dict[str, dict[str, list[Item]]] = {split: {} for split in SPLITS}
        barred = {item.family for item in self.items if item.name in left_out}
        # Each source is split alone and whole, so that no choice in a recipe can move a family.
        for source, weight in zip(self._sources, weights or [1] * len(meshes), strict=True):
            for split, items in split_by_family(source).items():
                for item in sorted(items, key=lambda item: item.name):
                    if item.label in self.classes and item.family not in barred:
                        self.splits[split].setdefault(item.label, []).extend([item] * weight)

    @cached_property
    def contents(self) -> dict[str, list[str]]:
        """What tells these mesh files from changed ones of the same names. Built-ins have none."""
        digests = [FileCollection(path).digest(_SUFFIXES) for path in self._paths if path]
        return {"meshes_sha256": digests} if digests else {}

    def changed_since(self, seconds: float) -> bool:
        """Whether any mesh file was written after a time."""
        files = (each for path in self._paths if path for each in (path, *path.rglob("*")))
        return any(each.is_file() and each.stat().st_mtime > seconds for each in files)

    def require_split(self, split: str) -> None:
        if not self.splits[split]:
            raise InputError(
                f"The meshes have too few families to hold any out for {split}. Add meshes "
                f"with other names, or set count.{split} to 0."
            )

    def require_classes(self, classes: Sequence[str]) -> None:
        """Raise unless each class has families in every split, and no class folder is empty."""
        for path, items in zip(self._paths, self._sources, strict=True):
            if path and self._every_class:
                for name in empty_classes(path, items):
                    raise InputError(
                        f"The class folder '{name}' in {path} is empty: it holds no mesh. "
                        "Add meshes, or remove it."
                    )
        for label in classes:
            if not all(label in pool for pool in self.splits.values()):
                count = len({item.family for item in self.items if item.label == label})
                raise InputError(
                    f"The class '{label}' has too few families to split into train, validation "
                    f"and test: {count}, and at least 3 of its own are needed. Meshes whose names "
                    "start with the same two words are one family. Add meshes, or rename them."
                )

    def pick(self, split: str, rng: np.random.Generator, label: str | None = None) -> Item:
        self.require_split(split)
        pool = self.splits[split]
        labels = [label] if label else [each for each in self._wanted if each in pool]
        items = pool[labels[rng.integers(len(labels))]]
        return items[rng.integers(len(items))]
