"""The default way from a capture to a result: clean it, survey it, choose, and solve."""

import dataclasses

import numpy as np
import torch

from relaywall.classical.backprojection import FreeGridSolver
from relaywall.classical.phasor import Phasor
from relaywall.classical.solver import Solver
from relaywall.core.capture import Capture
from relaywall.core.reconstruction import Reconstruction
from relaywall.preprocess.background import fade_out
from relaywall.preprocess.preparation import Preparation
from relaywall.preprocess.resample import rebin
from relaywall.tuning.choices import choose_rebin, choose_settings, choose_solver
from relaywall.tuning.light import Light
from relaywall.tuning.survey import survey

NOTHING_FOUND = "nothing found: no light comes to a focus above the noise"


def prepare_and_solve(
    capture: Capture,
    preparation: Preparation,
    solver: Solver,
    device: torch.device,
    any_solver: bool,
) -> Reconstruction:
    """Fill in every option that is None. With `any_solver`, a better one may take over."""
    recorded, repairs = preparation.repaired(capture)
    capture, preparation, notes = preparation.clean(recorded)
    solver.grid(capture)  # refuses depths out of reach, or a volume too big, before the survey
    view = Phasor(depths=solver.depths)
    if isinstance(solver, FreeGridSolver):
        view = view.filled(x_range=solver.x_range, y_range=solver.y_range)
    light = Light.of(capture, recorded, bool(preparation.gate))
    capture = fade_out(capture)
    found = survey(capture, light, view, device)
    factor = preparation.rebin or 1
    if found:
        shared = {name: getattr(solver, name) for name in Solver.options()}
        if any_solver and solver == Phasor(**shared):
            solver = choose_solver(capture, found)(**shared)
        solver = solver.filled(**choose_settings(capture, found, solver))
        finest = min(found.wavelength, getattr(solver, "wavelength", found.wavelength))
        factor = preparation.rebin or choose_rebin(capture, finest)
    capture = rebin(capture, factor)
    if found or solver.depths:
        result = solver(capture, device)
        notes += [f"rebin: {factor}, to {capture.time.bin_width * 1e12:.4g} ps", *result.notes]
    else:
        result = _blank(capture, solver)
    if not found:  # within depths that the user asked for, the noise is shown, but as no surface
        result = dataclasses.replace(result, depth=np.full_like(result.depth, np.nan))
        notes.append(NOTHING_FOUND)
    cleaning = dataclasses.asdict(dataclasses.replace(preparation, rebin=factor))
    settings = {"preprocess": True, **cleaning, **result.settings}
    return dataclasses.replace(result, settings=settings, notes=(*repairs, *notes))


def _blank(capture: Capture, solver: Solver) -> Reconstruction:
    grid = solver.grid(capture)
    image, volume = np.zeros(grid.shape[1:], np.float32), np.zeros(grid.shape, np.float32)
    settings = dataclasses.asdict(solver)
    return Reconstruction(image, image, volume, grid.x, grid.y, grid.z, solver.name, settings)
