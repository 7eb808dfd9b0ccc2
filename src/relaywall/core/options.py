"""Dataclass fields that carry their own help, unit and limits, for flags and for checking."""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, Self

from relaywall.core.errors import InputError, suggest
from relaywall.core.units import parse_length, parse_power, parse_rate, parse_time

Kind = Literal[
    "number",
    "count",
    "length",
    "time",
    "power",
    "rate",
    "range",
    "switch",
    "choice",
    "path",
    "paths",
    "names",
    "own",
]
_UNITS = {"length": " m", "time": " s", "power": " W", "rate": " Hz"}


# Each unit, its size, and the least value that is typed in it.
_TYPED = {
    "length": (("cm", 1e-2, 1e-5), ("nm", 1e-9, 0)),
    "time": (("ms", 1e-3, 1e-5), ("ps", 1e-12, 0)),
    "power": (("mW", 1e-3, 0),),
    "rate": (("MHz", 1e6, 1e6), ("kHz", 1e3, 0)),
}


@dataclass(frozen=True)
class Option:
    """What a setting means and may be: one schema for methods, descriptions, recipes and flags.

    Lengths are metres, a range two of them, and times seconds. An option of its `own` kind is
    checked by `read`, which takes it typed or read already. A `drawn` one may also be a list: its
    least and its most, or choices.
    """

    kind: Kind
    help: str
    limits: tuple[float, float] = (-1e4, 1e4)
    choices: tuple[str, ...] = ()
    read: Callable[[Any], Any] | None = None
    has_unit: bool = False
    drawn: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """The value as a plain Python one, or an error that says what would do."""
        if self.read:
            with _naming(name):
                return self.read(value)
        low, high = self.limits
        result: object
        if self.kind == "switch":
            wanted, result = "True or False", bool(value) if value in (True, False) else None
        elif self.kind == "choice":
            wanted, result = " or ".join(self.choices), value if value in self.choices else None
        elif self.kind == "path":
            wanted = "a path"
            result = str(value) if isinstance(value, str | PurePath) and str(value) else None
        elif self.kind in ("paths", "names"):
            wanted = f"a list of {self.kind}"
            items = value if isinstance(value, list | tuple) else [value]
            fits = all(isinstance(item, str | PurePath) for item in items)
            result = tuple(map(str, items)) if fits else None
        elif self.kind == "range":
            wanted = f"two lengths, the smaller first, from {low:g} to {high:g} m"
            ends = tuple(value) if hasattr(value, "__iter__") else ()
            fits = len(ends) == 2 and all(map(self._within, ends)) and ends[0] < ends[1]
            result = tuple(map(float, ends)) if fits else None
        elif self.kind == "count":
            wanted = f"a whole number from {low:g} to {high:g}"
            result = int(value) if self._within(value) and value == int(value) else None
        else:
            wanted = f"from {low:g} to {high:g}{_UNITS.get(self.kind, '')}"
            result = float(value) if self._within(value) else None
        if result is None:
            raise InputError(f"{name} must be {wanted}, not {value!r}.")
        return result

    def parse(self, value: Any) -> Any:
        """A value as typed in a flag or a recipe, where lengths and times need their units."""
        if self.has_unit:  # as text, so that a bare number is refused
            return ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if self.kind == "range":
            return [parse_length(end) for end in str(value).split(",")]
        parsers = {
            "length": parse_length,
            "time": parse_time,
            "power": parse_power,
            "rate": parse_rate,
        }
        return parsers[self.kind](value) if self.kind in parsers else value

    def from_text(self, name: str, value: Any) -> Any:
        """A typed value, parsed and checked."""
        if not (self.drawn and isinstance(value, list)):
            with _naming(name):
                value = self.parse(value)
            return self.checked(name, value)
        ends = [self.from_text(name, each) for each in value if not isinstance(each, list)]
        is_range = len(ends) == 2 and ends[0] <= ends[1]
        if len(ends) != len(value) or not (ends if self.choices else is_range):
            raise InputError(
                f"{name} must be one value, or {'a list' if self.choices else '[least, most]'}."
            )
        return ends

    def typed(self, value: Any) -> str:
        """The inverse of `parse`."""
        if self.kind == "range":
            return ",".join(f"{100 * end:g}cm" for end in value)
        units = (
            each
            for each in _TYPED.get(self.kind, ())
            if abs(value) >= each[2] or (not value and each[0] == "cm")
        )
        unit, size, _ = next(units, ("", 0, 0))
        return f"{value / size:g}{unit}" if unit else self.shown(value)

    def shown(self, value: Any) -> str:
        if self.kind == "range":
            return "{:.3g} to {:.3g} m".format(*value)
        if self.kind == "length":
            return f"{100 * value:.3g} cm"
        return f"{value:g}" if self.kind == "number" else str(value)

    def _within(self, value: Any) -> bool:
        return isinstance(value, numbers.Real) and self.limits[0] <= float(value) <= self.limits[1]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def require_known(keys: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for key in sorted(set(keys).difference(known)):
        raise InputError(f"There is no key '{prefix}{key}'. {suggest(key, known)}")


def parsed_table(
    table: Mapping[str, Any], options: Mapping[str, Option], prefix: str = ""
) -> dict[str, Any]:
    """Typed values, as checked ones in metres and seconds. Errors name `prefix` and the key."""
    require_known(table, options, prefix)
    given = ((key, value) for key, value in table.items() if value is not None)
    return {key: options[key].from_text(prefix + key, value) for key, value in given}


def option(kind: Kind, help: str, default: Any = None, **more: Any) -> Any:
    """A dataclass field described by an `Option`. None means that it is chosen for the user."""
    return dataclasses.field(default=default, metadata={"option": Option(kind, help, **more)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A dataclass of `option` fields, checked on construction."""

    def __post_init__(self) -> None:
        for name, each in self.options().items():
            value, default = getattr(self, name), self.__dataclass_fields__[name].default
            object.__setattr__(self, name, default if value is None else each.checked(name, value))

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.options()}

    def given(self) -> dict[str, Any]:
        """The options that are set."""
        return {name: value for name, value in self.values().items() if value is not None}

    @classmethod
    @functools.cache
    def options(cls) -> dict[str, Option]:
        fields = (each for each in dataclasses.fields(cls) if "option" in each.metadata)
        return {field.name: field.metadata["option"] for field in fields}

    @classmethod
    def parse(cls, table: Mapping[str, Any], section: str = "") -> Self:
        """From values as typed in flags, or in a file's section."""
        return cls(**parsed_table(table, cls.options(), section and f"{section}."))

    @classmethod
    def within(cls, options: "Options") -> Self:
        """These options alone, of others that hold more."""
        return cls(**{key: getattr(options, key) for key in cls.options()})

    def summary(self) -> str:
        """The options that are set, in words with their units."""
        return ", ".join(f"{k} {self.options()[k].shown(v)}" for k, v in self.given().items())
