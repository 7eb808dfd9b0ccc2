"""A data set's recipe: a TOML file in which most values may be ranges."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.material import MATERIALS
from relaywall.core.options import Option, parsed_table
from relaywall.core.toml_files import dotted, read_toml
from relaywall.simulate.detector import Detector
from relaywall.simulate.patterns import SCAN_PATTERNS
from relaywall.simulate.scenes.library import SPLITS
from relaywall.simulate.truth import VIEWS

VERSION = 1


def _key(
    kind: Any, default: Any, low: float = 0, high: float = 1, choices: Any = ()
) -> tuple[Option, Any]:
    return Option(kind, "", (low, high), tuple(choices)), default


_FIXED = {
    "seed": _key("count", 0, 0, 2**53),
    "shard_size": _key("count", 64, 1, 1e5),
    "colour": _key("switch", False),
    "samples": _key("count", None, 100, 1e8),
    "views": _key("count", VIEWS, 1, VIEWS),
    **{f"count.{split}": _key("count", 0, 0, 1e8) for split in SPLITS},
    "scene.empty": _key("number", 0.03),
    "scene.second_object": _key("number", 0.2),
    "scene.room": _key("number", None),
    "scene.stretch": _key("number", None),
    "scene.up": _key("choice", "y", choices="yz"),
}
_RANGED = {
    "scan.points": _key("count", 64, 2, 2048),
    "scan.wall_size": _key("length", "2m", 0.02, 20),
    "scan.pattern": _key("choice", "confocal", choices=SCAN_PATTERNS),
    "scan.bin_width": _key("time", "64ps", 1e-13, 1e-8),
    "scan.bins": _key("count", 256, 2, 65536),
    "scene.size": _key("length", ["60cm", "1.2m"], 0.005, 20),
    "scene.distance": _key("length", ["60cm", "1.4m"], 0.02, 100),
    "scene.offset": _key("number", 0.2),
    "scene.tilt": _key("number", 15, 0, 180),
    "scene.turn": _key("number", 180, 0, 180),
    "scene.material": _key("choice", "diffuse", choices=MATERIALS),
    **{f"noise.{name}": (option, None) for name, option in Detector.options().items()},
}


def _weights(value: Any) -> list[int]:
    if not isinstance(value, list) or not value:
        raise InputError("it must have a whole number for each of scene.meshes.")
    return [Option("count", "", (1, 1000)).checked("each", each) for each in value]


_OPTIONS = {
    **{key: option for key, (option, _) in _FIXED.items()},
    **{key: replace(option, drawn=True) for key, (option, _) in _RANGED.items()},
    **dict.fromkeys(("scene.meshes", "scene.classes"), Option("names", "")),
    "scene.weights": Option("own", "", read=_weights),
}
_DEFAULTS = {key: default for key, (_, default) in (_FIXED | _RANGED).items()}


@dataclass(frozen=True)
class Recipe:
    """Checked values by dotted key, in metres and seconds. A range or a choice is a list."""

    values: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> "Recipe":
        """`overrides` has dotted keys, and None takes a key out."""
        given = dotted(read_toml(path, VERSION)) | dict(overrides or {})
        try:
            return cls.parse({key: value for key, value in given.items() if value is not None})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def parse(cls, table: Mapping[str, Any]) -> "Recipe":
        values = parsed_table(_DEFAULTS | dotted(table), _OPTIONS)
        if len(values.get("scene.weights", ())) not in (0, len(values.get("scene.meshes", [0]))):
            raise InputError("scene.weights must have a whole number for each of scene.meshes.")
        for key in (each for each in ("scene.meshes", "scene.classes") if values.get(each) == ()):
            raise InputError(f"{key} must be a name in quotes, or a list of them.")
        if not any(values[f"count.{split}"] for split in SPLITS):
            raise InputError(
                "It asks for no scenes. Add a [count] table with train, validation or test."
            )
        return cls(json.loads(json.dumps(values)))

    def draw(self, section: str, rng: np.random.Generator) -> dict[str, Any]:
        """A value for each of a section's keys that may be ranges, by its short name."""
        keys = (key for key in _RANGED if key.startswith(f"{section}.") and key in self.values)
        return {key.split(".")[1]: _drawn(key, self.values[key], rng) for key in keys}


def _drawn(key: str, value: Any, rng: np.random.Generator) -> Any:
    """Evenly, except that photon counts are drawn evenly in their logarithm."""
    option = _RANGED[key][0]
    if not isinstance(value, list):
        return value
    if option.kind == "choice":
        return value[rng.integers(len(value))]
    if option.kind == "count":
        return int(rng.integers(value[0], value[1] + 1))
    if key in ("noise.photons", "noise.ambient", "noise.dark", "noise.wall") and value[0] > 0:
        return float(np.clip(np.exp(rng.uniform(*np.log(value))), *value))
    return float(rng.uniform(*value))
