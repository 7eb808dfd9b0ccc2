"""Names to methods, and `reconstruct`, which prepares a capture and runs one."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.classical.backprojection import BP, FBP
from relaywall.classical.fk import FK
from relaywall.classical.lct import LCT
from relaywall.classical.phasor import Phasor
from relaywall.classical.solver import Solver
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, suggest
from relaywall.core.options import Option
from relaywall.core.reconstruction import Reconstruction
from relaywall.preprocess.background import fade_out
from relaywall.preprocess.preparation import Preparation
from relaywall.preprocess.resample import rebin

if TYPE_CHECKING:
    import torch

METHODS: dict[str, type[Solver]] = {each.name: each for each in (FK, LCT, Phasor, BP, FBP)}
OPTIONS: dict[str, Option] = {
    name: option
    for each in (Preparation, *METHODS.values())
    for name, option in each.options().items()
}
NOTHING_FOUND = "nothing found: no light comes to a focus above the noise"


def reconstruct(
    capture: Capture,
    method: str = "auto",
    *,
    preprocess: bool = True,
    device: str | torch.device = "auto",
    **options: Any,
) -> Reconstruction:
    """Turn a capture into a picture, a depth map and a volume.

    `method` is "auto" or a name in `METHODS`, and `options` are named in `OPTIONS`, in metres.
    What is not given is chosen from the data. With `preprocess=False` nothing is: there is
    no gate, background removal or rebinning, and one slice a time bin.
    """
    if not isinstance(capture, Capture):
        raise InputError(
            f"reconstruct takes a Capture, not {type(capture).__name__}. Make one with "
            "relaywall.load, Capture.confocal or Capture.from_points."
        )
    preparation, solver = configure(method, preprocess=preprocess, **options)
    solver.require(capture.scan)
    chosen_device = _device(device)
    if preprocess:
        return _prepare_and_solve(capture, preparation, solver, chosen_device, method == "auto")
    result = solver(capture, chosen_device)
    return dataclasses.replace(
        result,
        settings={"preprocess": False, **result.settings},
        notes=(f"{solver.name}: {describe(result.settings)}",),
    )


def configure(
    method: str, /, *, preprocess: bool = True, **options: Any
) -> tuple[Preparation, Solver]:
    """Check the options, and sort them into those of the cleaning and those of the solver."""
    for name in options.keys() - OPTIONS.keys():
        raise InputError(f"There is no option '{name}'. {suggest(name, OPTIONS)}")
    given = {name: value for name, value in options.items() if value is not None}
    cleaning = {name: given.pop(name) for name in Preparation.options() if name in given}
    if cleaning and not preprocess:
        raise InputError(f"{', '.join(cleaning)} cannot be set while preprocessing is off.")
    if method == "auto":  # an option that only some solvers have chooses among them
        ranked = "phasor", "lct", "fbp"
        method = next(
            (name for name in ranked if given.keys() <= METHODS[name].options().keys()), ranked[0]
        )
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. {suggest(method, ['auto', *METHODS])}")
    for name in given.keys() - METHODS[method].options().keys():
        owners = " or ".join(other for other, each in METHODS.items() if name in each.options())
        raise InputError(f"{method} has no option '{name}'. Leave it out, or use {owners}.")
    return Preparation(**cleaning), METHODS[method](**given)


def _prepare_and_solve(
    capture: Capture,
    preparation: Preparation,
    solver: Solver,
    device: torch.device,
    automatic: bool,
) -> Reconstruction:
    from relaywall.tuning.choices import choose_rebin, choose_settings, choose_solver
    from relaywall.tuning.light import Light
    from relaywall.tuning.survey import survey

    capture, preparation, notes = preparation.clean(capture)
    solver.grid(capture)  # refuses a grid that is out of range or too big, before the survey
    given = dataclasses.asdict(solver)
    view = Phasor(**{name: given.get(name) for name in ("depths", "x_range", "y_range")})
    light, capture = Light.of(capture), fade_out(capture)
    found = survey(capture, light, view, device)
    factor = preparation.rebin or 1
    if found:
        shared = {name: given[name] for name in Solver.options()}
        if automatic and solver == Phasor(**shared):
            solver = METHODS[choose_solver(capture, found)](**shared)
        solver = solver.filled(**choose_settings(capture, found, solver.depths))
        factor = preparation.rebin or choose_rebin(
            capture, min(found.wavelength, given.get("wavelength") or 10)
        )
    capture = rebin(capture, factor)
    if found or solver.depths:
        result = solver(capture, device)
        notes.append(f"rebin: {factor}, to {capture.time.bin_width * 1e12:.4g} ps")
        notes.append(f"{solver.name}: {describe(result.settings)}")
        notes += [] if found else ["nothing focuses above the noise within the depths given"]
    else:
        result = _empty(capture, solver)
        notes.append(NOTHING_FOUND)
    cleaning = dataclasses.asdict(dataclasses.replace(preparation, rebin=factor))
    settings = {"preprocess": True, **cleaning, **result.settings}
    return dataclasses.replace(result, settings=settings, notes=tuple(notes))


def describe(settings: Any) -> str:
    """Settings in words, with their units."""
    words = []
    for name, value in settings.items():
        if value is not None:
            kind = OPTIONS[name].kind
            text = "{:.3g} to {:.3g} m".format(*value) if kind == "range" else value
            words.append(f"{name} {f'{100 * value:.3g} cm' if kind == 'length' else text}")
    return ", ".join(words)


def _empty(capture: Capture, solver: Solver) -> Reconstruction:
    grid = solver.grid(capture)
    volume, depth = np.zeros(grid.shape, np.float32), np.full(grid.shape[1:], np.nan, np.float32)
    axes = grid.x, grid.y, grid.z
    return Reconstruction(
        volume[0].copy(), depth, volume, *axes, solver.name, dataclasses.asdict(solver)
    )


def _device(name: str | torch.device) -> torch.device:
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(["cuda"] * torch.cuda.is_available())]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if str(name) not in usable:
        raise InputError(f"There is no device '{name}' here. Use auto or {' or '.join(usable)}.")
    return torch.device(name)
