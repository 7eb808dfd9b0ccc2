"""Flags made from the dataclasses that define descriptions and methods."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from relaywall.core.errors import InputError
from relaywall.core.options import Option, Options
from relaywall.io.description import Description
from relaywall.methods.registry import OPTIONS
from relaywall.simulate.detector import Detector
from relaywall.simulate.experiment import Experiment
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.screen import ScreenRig
from relaywall.training.settings import Settings

_READING = Group("Reading a file that has no known layout", sort_key=2)
_SOLVING = Group("Overriding what is chosen from the data", sort_key=1)
_TYPES = {"switch": bool, "number": float, "count": int}


def _flags(name: str, group: Group, flags: Mapping[str, tuple[type, str]]) -> Any:
    fields = [
        (
            key,
            Annotated[
                kind | None,
                Parameter(
                    help=text,
                    group=group,
                    allow_leading_hyphen=kind is str,
                    negative=() if key.startswith("no_") else None,
                ),
            ],
            None,
        )
        for key, (kind, text) in flags.items()
    ]
    # cyclopts does not look inside classes from the standard library, as this would seem to be.
    flagged = dataclasses.make_dataclass(name, fields)
    flagged.__module__ = __name__
    return Annotated[flagged | None, Parameter(name="*")]


def _of_options(
    options: Mapping[str, Option], defaults: Options | None = None
) -> dict[str, tuple[type, str]]:
    """A default is shown as it would be typed, which also gives its unit."""
    flags = {}
    for name, option in options.items():
        default = getattr(defaults, name, None)
        usual = "" if default is None else f" [default: {option.typed(default)}]"
        flags[name] = _TYPES.get(option.kind, str), option.help + usual
    return flags


if TYPE_CHECKING:
    ReadingFlags = Any
    SolvingFlags = Any
    DetectorFlags = Any
    TrainingFlags = Any
    RigFlags = Any
    ExperimentFlags = Any
    ScreenFlags = Any
else:
    ReadingFlags = _flags(
        "Reading",
        _READING,
        {"description": (str, "A description file for the data, or the name of a shipped one.")}
        | _of_options({k: each for k, each in Description.options().items() if k != "file"}),
    )
    SolvingFlags = _flags(
        "Solving",
        _SOLVING,
        _of_options({k: each for k, each in OPTIONS.items() if k != "correction"})
        | {
            "no_background": (bool, "Keep ambient light, dark counts and the instrument's pattern.")
        },
    )
    DetectorFlags = _flags(
        "Noise", Group("The detector"), _of_options(Detector.options(), Detector())
    )
    TrainingFlags = _flags(
        "Training", Group("Overriding the recipe's [training]"), _of_options(Settings.options())
    )
    ExperimentFlags = _flags(
        "Setup", Group("The experiment"), _of_options(Experiment.options(), Experiment())
    )
    RigFlags = _flags(
        "Rig", Group("The rig; lengths take units"), _of_options(Rig.options(), Rig())
    )
    ScreenFlags = _flags(
        "Screen",
        Group("The rig; lengths take units"),
        _of_options(ScreenRig.options(), ScreenRig()),
    )


def typed(flags: Any) -> dict[str, Any]:
    """The flags that were given, as they were typed."""
    return {key: value for key, value in vars(flags).items() if value is not None} if flags else {}


def reading_keys(flags: Mapping[str, Any]) -> tuple[str | None, Description]:
    """The description to read by, and the keys that override it."""
    keys = dict(flags)
    return keys.pop("description", None), Description.parse(keys)


def parsed_options(flags: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """The flags' values in metres and seconds."""
    return {k: options[k].from_text(f"--{k.replace('_', '-')}", text) for k, text in flags.items()}


def solving_options(flags: Any) -> dict[str, Any]:
    """The options of `reconstruct`, from `SolvingFlags`."""
    given = typed(flags)
    if given.pop("no_background", False):
        given["background"] = False
    return parsed_options(given, OPTIONS)


def words(given: list[str] | None) -> list[str]:
    """The different words of a flag that is repeated or has commas, in lower case."""
    parts = (part.strip(" .").lower() for each in given or [] for part in each.split(","))
    return list(dict.fromkeys(filter(None, parts)))


def _require_seed(_: type, seed: int) -> None:
    if not 0 <= seed < 2**53:
        raise InputError("--seed must not be negative, and at most 15 digits long.")


Seed = Annotated[int, Parameter(validator=_require_seed)]
Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
