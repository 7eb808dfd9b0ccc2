"""Methods as users type them: by name, or as `module:name` for one of their own."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

from relaywall.core.errors import InputError
from relaywall.methods.base import Method
from relaywall.methods.registry import METHODS, QUICK, AnyMethod, as_method


def typed_method(typed: str | None) -> AnyMethod:
    """Only what the user typed may come here, and never a name from a file: it runs code."""
    if typed is None or ":" not in typed:
        return (typed or "auto").strip(" .").lower().replace("-", "")
    module, _, name = typed.strip().rpartition(":")
    path = Path(module).absolute()
    folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path.cwd(), module)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        return as_method(getattr(importlib.import_module(module), name))
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"The method '{typed}' cannot be loaded: {error}. Write it as module:name, for a "
            "function or a Method in a file in this folder or in an installed package."
        ) from None


def split_names(given: Iterable[str] | None) -> list[str]:
    """From a flag that is repeated or has commas."""
    return [part.strip() for each in given or [] for part in each.split(",") if part.strip(" .")]


def typed_methods(given: Iterable[str] | None, quick: bool = False) -> dict[str, Method]:
    """By their labels. If there are none, all of them, or all that are `quick`."""
    methods = dict[str, Method]()
    for name in dict.fromkeys(split_names(given) or (QUICK if quick else METHODS)):
        method = as_method(typed_method(name))
        methods[name if ":" in name and method.label in {*methods, *METHODS} else method.label] = (
            method
        )
    return methods
