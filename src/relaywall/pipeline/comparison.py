"""Every method that suits a capture, on the same cleaning and analysis."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from relaywall.core.capture import Capture, require_light
from relaywall.core.errors import InputError, TooBigError, UnsupportedScanError
from relaywall.core.progress import track
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.auto import Auto
from relaywall.methods.base import Method
from relaywall.methods.registry import OPTIONS, QUICK, AnyMethod, as_method, configure
from relaywall.pipeline.steps import analysed, solved
from relaywall.preprocess.cleaning import Cleaning, as_solved

_WORTH_REPEATING = 3.0  # seconds


class Comparison(NamedTuple):
    """Results with their seconds, why the other methods gave none, and the seconds they share."""

    results: list[tuple[Reconstruction, float]]
    skipped: dict[str, str]
    shared_seconds: float


def compare(
    capture: Capture, named: Sequence[AnyMethod], options: Mapping[str, Any], device: torch.device
) -> Comparison:
    """Each method takes the options that it has. One that is named must suit the capture."""
    require_light(capture)
    methods, skipped, taken = list[Method](), {}, set(Cleaning.options())
    for each in map(as_method, named or [name for name in QUICK if name != Auto.name]):
        known = each.options().keys() | Cleaning.options().keys()
        own = {key: value for key, value in options.items() if key in known}
        cleaning, method = configure(each, {"confidence": False} | own)
        try:
            method.require(as_solved(capture, cleaning))
        except UnsupportedScanError:
            if named:
                raise
            skipped[method.label] = "it does not take this kind of scan"
            continue
        methods.append(method)
        taken |= known
    for key in sorted(options.keys() & OPTIONS.keys() - taken):
        raise InputError(f"None of these methods has the option '{key}'. Leave it out.")
    started = time.perf_counter()
    widest = min((each.view for each in methods), key=lambda view: view.keeps_lattice)
    analysis = analysed(capture, cleaning, widest, device)
    shared, results = time.perf_counter() - started, []
    for method in track(methods, "Comparing"):
        times: list[float] = []
        try:
            # The first run also loads kernels and weights.
            while not times or (len(times) < 2 and times[0] < _WORTH_REPEATING):
                started = time.perf_counter()
                result = solved(analysis, method)
                times.append(time.perf_counter() - started)
        except (TooBigError, InputError) as error:
            if named:
                raise
            skipped[method.label] = str(error)
            continue
        results.append((result, min(times)))
    if not results:
        raise InputError(next(reversed(skipped.values())))
    return Comparison(results, skipped, shared)
