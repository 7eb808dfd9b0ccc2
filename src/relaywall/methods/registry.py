"""Names to methods. A new method takes a file, and a line in `METHODS`."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from relaywall.core.errors import InputError, suggest
from relaywall.core.options import Option
from relaywall.io.loading import load
from relaywall.methods.auto import Auto
from relaywall.methods.backprojection import BP, FBP
from relaywall.methods.base import Method
from relaywall.methods.custom import Function
from relaywall.methods.dlct import DLCT
from relaywall.methods.fk import FK
from relaywall.methods.lct import LCT
from relaywall.methods.learned import Learned
from relaywall.methods.lfe import LFE
from relaywall.methods.multiband import Multiband
from relaywall.methods.phasor import Phasor
from relaywall.methods.surface import SurfaceFit
from relaywall.methods.tv import TV
from relaywall.preprocess.cleaning import Cleaning

AnyMethod = str | Method | type[Method] | Callable[..., Any]
# An option that `auto` lacks chooses the first of these that has it.
METHODS: dict[str, type[Method]] = {
    each.name: each
    for each in (Auto, FK, LCT, DLCT, Phasor, BP, FBP, Multiband, TV, Learned, LFE, SurfaceFit)
}
# Those that can stream, and that comparisons take unless others are named.
QUICK = [name for name, each in METHODS.items() if each is not SurfaceFit]
OPTIONS: dict[str, Option] = Cleaning.options() | {
    name: option for each in METHODS.values() for name, option in each.options().items()
}


def as_method(method: AnyMethod) -> Method:
    """From its name, its class, or a function."""
    if isinstance(method, str):
        if method not in METHODS:
            raise InputError(f"There is no method '{method}'. {suggest(method, METHODS)}")
        return METHODS[method]()
    if isinstance(method, type) and issubclass(method, Method):
        return method()
    if isinstance(method, Method):
        return method
    if not callable(method):
        raise InputError(f"A method is a name, a function or a Method, not {method!r}.")
    return Function(function=method)


def configure(
    method: AnyMethod, options: Mapping[str, Any], preprocess: bool = True
) -> tuple[Cleaning | None, Method]:
    """Check the options, and sort them into those of the cleaning and those of the method."""
    chosen = as_method(method)
    for name in options.keys() - (known := OPTIONS.keys() | chosen.options().keys()):
        raise InputError(f"There is no option '{name}'. {suggest(name, sorted(known))}")
    given = {name: value for name, value in options.items() if value is not None}
    cleaning = {name: given.pop(name) for name in Cleaning.options() if name in given}
    if isinstance(room := cleaning.get("background"), str | PurePath):
        cleaning["background"] = load(str(room))
    if not preprocess:  # these are off already
        cleaning = {k: v for k, v in cleaning.items() if v or k not in ("calibrate", "flatten")}
    if cleaning and not preprocess:
        raise InputError(f"{', '.join(cleaning)} cannot be set while preprocessing is off.")
    if method == Auto.name:
        chosen = next(
            (each for each in METHODS.values() if each.suits(given)),
            LFE if "weights" in given else Phasor,
        )()
    for name in given.keys() - chosen.options().keys():
        owners = " or ".join(other for other, each in METHODS.items() if name in each.options())
        raise InputError(f"{chosen.label} has no option '{name}'. Leave it out, or use {owners}.")
    chosen = dataclasses.replace(chosen, **given).for_its_weights()
    return Cleaning(**cleaning) if preprocess else None, chosen
