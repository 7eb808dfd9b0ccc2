"""The numbers in the names of a series of files: their order, their gaps, and what they say."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relaywall.io.containers.labels import PLACES, Label, role_of
from relaywall.io.containers.table import Heading

_SIGN = r"(?:(?<![^_= ])-)?"  # after a letter or a digit, a dash only parts two words
DECIMAL, _WHOLE = re.compile(rf"{_SIGN}\d+(?:\.\d+)?"), re.compile(rf"{_SIGN}\d+")
# Dates and times of day order files, but have no even steps.
_CLOCK = re.compile(r"(?<!\d)(?:\d{4}([-_.])\d\d\1\d\d|\d\d([-.:])\d\d\2\d\d|[12]\d{7,})[\d_.t-]*")


@dataclass(frozen=True)
class Numbering:
    """The `files` in order, what is missing among them, if anything, and their coordinates."""

    files: tuple[Path, ...]
    gap: str | None
    labels: tuple[Label, ...]


def numbering_of(files: Sequence[Path]) -> Numbering:
    """A dot may part two numbers, as in scan_1.10, or mark decimals: whichever leaves no gap."""
    decimals = _read_as(DECIMAL, files)
    if not decimals.gap or len({len(_WHOLE.findall(file.stem.lower())) for file in files}) > 1:
        return decimals
    wholes = _read_as(_WHOLE, files)
    is_surely_whole = any(re.search(r"\.[1-9]0(?!\d)", file.stem) for file in files) and any(
        re.search(r"\.\d(?!\d)", file.stem) for file in files
    )  # decimals have either a fixed number of places or no zero at their end
    return wholes if is_surely_whole or not wholes.gap else decimals


def _read_as(number: re.Pattern[str], files: Sequence[Path]) -> Numbering:
    files = sorted(files, key=lambda file: [*map(float, number.findall(file.stem.lower()))])
    stems = [_CLOCK.sub("", file.stem.lower()) for file in files]
    found = [number.findall(stem) for stem in stems]
    if len({len(each) for each in found}) > 1:
        return Numbering(tuple(files), None, ())
    fields = np.array(found, float).reshape(len(files), -1).T
    words = number.split(stems[0])
    varying = [k for k, field in enumerate(fields) if np.ptp(field)]
    has_clock = stems[0] != files[0].stem.lower()
    gap = _gap(files, fields[varying]) if varying or not has_clock else None
    labels = [_label(files[0], words[k], words[k + 1], fields[k]) for k in varying]
    return Numbering(tuple(files), gap, tuple(filter(None, labels)))


def _gap(files: Sequence[Path], fields: np.ndarray) -> str | None:
    """Only the first numbers that tell the files apart count, so a suffix may be anything."""
    place, sizes = np.zeros(len(files), int), []
    for field in fields:
        levels, ranks = np.unique(field, return_inverse=True)
        steps = np.diff(levels)
        # A step over one and a half of the least usual one has skipped a level.
        skipped = np.cumsum([0, *(steps > 1.5 * np.quantile(steps, 0.25, method="lower"))])
        sizes.append(len(levels) + skipped[-1])
        place = place * sizes[-1] + ranks + skipped[ranks]
        if len(np.unique(place)) == len(files):
            break
    for (before, after), step in zip(itertools.pairwise(files), np.diff(place), strict=True):
        if step != 1:
            how = "have the same number" if step == 0 else "have a gap between their numbers"
            return f"{before.name} and {after.name} {how}"
    if place[0] or place[-1] != math.prod(sizes) - 1:
        end = f"before {files[0].name}" if place[0] else f"after {files[-1].name}"
        return f"a line of files is cut short {end}"
    return None


def _label(file: Path, before: str, after: str, values: np.ndarray) -> Label | None:
    """A coordinate, if the word before a number names one, as in scan_x12mm_y40mm."""
    word = Heading.of(re.split(r"[^a-z]+", before.rstrip("_=- "))[-1])
    if (role := role_of(word)) not in PLACES or role is None:
        return None
    unit = Heading.of(re.split(r"[^a-z]", after)[0]).unit
    return Label(f"the '{word.text}' in names like {file.name}", role, unit, values, 0)
