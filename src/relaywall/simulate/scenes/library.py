"""Objects by class, each in a family, and the split of families into train, validation and test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from relaywall.core.errors import InputError, suggest
from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes import (
    devices,
    furniture,
    oddments,
    patterns,
    people,
    things,
    vehicles,
)
from relaywall.simulate.scenes.solids import merged

SPLITS = ("train", "validation", "test")
Builder = Callable[[int, np.random.Generator], Mesh]
FLAT: tuple[Builder, ...] = (
    patterns.letter,
    patterns.word,
    patterns.cutout,
    patterns.chart,
    patterns.dots,
    patterns.board,
)
SOLID: tuple[Builder, ...] = (
    patterns.thin,
    things.chair,
    things.table,
    things.sofa,
    things.shelf,
    things.lamp,
    things.car,
    things.plane,
    things.boat,
    things.bike,
)
BUILDERS = {each.__name__: each for each in (*FLAT, *SOLID)}
Designer = Callable[[np.random.Generator, np.random.Generator], list[Mesh]]
_FLAT_DESIGNS = (oddments.sheet, oddments.strokes)
_DESIGNS: tuple[Designer, ...] = (
    *(furniture.bench, furniture.cabinet, furniture.chair, furniture.lamp, furniture.sofa),
    *(furniture.table, vehicles.boat, vehicles.car, oddments.clump, *_FLAT_DESIGNS),
    *(devices.display, devices.firearm, devices.phone, devices.speaker),
)
_STYLES, _MORE_STYLES = 200, 1000
_HELD_OUT = 0.1


@dataclass(frozen=True)
class Item:
    """An object to make. Near-duplicates share a `family`; a `flat` one must face the wall."""

    name: str
    label: str
    family: str
    make: Callable[[np.random.Generator], list[Mesh]]
    flat: bool = False


def built_in(labels: Sequence[str] = tuple(BUILDERS)) -> list[Item]:
    """The procedural objects: a family for each glyph, and 200 for every other class."""
    for label in set(labels) - BUILDERS.keys():
        raise InputError(f"There is no built-in class '{label}'. {suggest(label, BUILDERS)}")

    return [
        Item(
            f"{label}/{style}",
            label,
            f"{label}/{style}",
            partial(_built, label, style),
            BUILDERS[label] in FLAT,
        )
        for label in labels
        for style in range(len(patterns.GLYPHS) if label == "letter" else _STYLES)
    ]


def _built(label: str, style: int, rng: np.random.Generator) -> list[Mesh]:
    return [BUILDERS[label](style, rng)]


def more_built_in() -> list[Item]:
    """A second set: the paper's other classes, many more designs of the rest, and oddments."""
    return [
        Item(name, each.__name__, name, partial(_designed, each, style), each in _FLAT_DESIGNS)
        for each in _DESIGNS
        for style in range(_MORE_STYLES)
        for name in [f"{each.__name__}/more {style}"]
    ]


def _designed(designer: Designer, style: int, rng: np.random.Generator) -> list[Mesh]:
    return [merged(designer(np.random.default_rng(style), rng))]


def built_in_people() -> list[Item]:
    """Standing bodies, of a family for each build and pose."""
    return [
        Item(name, "person", name, partial(_posed_person, style))
        for style in range(_MORE_STYLES)
        for name in [f"person/{style}"]
    ]


def _posed_person(style: int, rng: np.random.Generator) -> list[Mesh]:
    return [people.person(style, rng)]


def split_by_family(items: Sequence[Item]) -> dict[str, list[Item]]:
    """About a tenth of each class for test and a tenth for validation, in whole families.

    It depends on the names alone, so that no seed brings a test object into training.
    """
    families = defaultdict(list)
    for item in items:
        families[item.family].append(item)
    by_label = defaultdict(list)
    for family in sorted(families, key=lambda name: hashlib.sha256(ascii(name).encode()).digest()):
        members = families[family]
        by_label[Counter(item.label for item in members).most_common(1)[0][0]].append(members)
    splits: dict[str, list[Item]] = {name: [] for name in SPLITS}
    for groups in by_label.values():
        total = sum(map(len, groups))
        # The largest families go last, so that they are the ones left for training.
        groups.sort(key=lambda members: len(members) > 2 * _HELD_OUT * total)
        for name in ("test", "validation"):
            taken = 0
            while taken < _HELD_OUT * total and len(groups) > 1:
                taken += len(groups[0])
                splits[name] += groups.pop(0)
        splits["train"] += [item for members in groups for item in members]
    return splits
