"""What every method's solution gets: gains, depths, mask, resolution, confidence and notes."""

from typing import Any

import numpy as np

from relaywall.core.grid import Grid
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.layers import evened, listed_surfaces
from relaywall.methods.phasor import Phasor
from relaywall.methods.projection import above_background

_TESTED_PAIRS = 512
NOTHING_FOUND = "nothing found: no light comes to a focus above the noise"


def finish(method: Method, problem: Problem, made: Solution | None) -> Reconstruction:
    """`made` is what the tuned method's `solve` returned, or None if there was nothing to solve."""
    analysis, whole = problem.analysis, method.view.grid(problem.capture)
    solution = made or _blank(method, problem.grid)
    method, scene = method.filled(**solution.chosen), analysis.scene
    image, depth, layers = solution.picture(problem, method.threshold)
    fields = dict(solution.extra)
    if "normals" in fields:
        fields["normals"] = np.where(np.isnan(depth)[..., None], np.nan, fields["normals"])
    if layers:
        fields["evened"] = evened(depth, layers)
    if scene and "surfaces" not in fields:
        fields["surfaces"] = listed_surfaces(image, depth, problem.grid, layers, scene)
    if method.confidence and not analysis.is_empty:
        halves = (solution.halves or _phasor_halves(method, problem))()
        repeatable = problem.grid.resampled(halves.confidence(), halves.grid)
        fields["confidence"] = repeatable * _explained(image, depth, problem)
        fields["resolution"] = halves.resolution()
    return Reconstruction(
        image,
        depth,
        _within(whole, solution.volume, problem.grid),
        whole.x,
        whole.y,
        whole.z,
        method.label,
        _settings(method, problem),
        _notes(method, problem, made),
        **fields,
    )


def _blank(method: Method, grid: Grid) -> Solution:
    image = np.zeros(grid.shape[1:], np.float32)
    volume = np.zeros(grid.shape, np.float32) if method.makes_volume else None
    return Solution(volume, image, image + np.nan)


def _phasor_halves(method: Method, problem: Problem) -> Any:
    """For a method without halves of its own: what the light supports, whatever it draws."""
    view, z = method.view, problem.grid.z
    depths = (z[0], z[-1]) if len(z) > 1 else view.depths
    sideways: dict[str, Any] = {key: getattr(view, key) for key in ("x_range", "y_range", "pixels")}
    phasor = Phasor(depths=depths, falloff=method.falloff, **sideways).with_choices(
        problem.analysis
    )
    return lambda: phasor.halves(phasor.problem(problem.analysis))


def _explained(image: np.ndarray, depth: np.ndarray, problem: Problem) -> float:
    """Halves agree on any error that they share, so the picture must also explain the light."""
    from relaywall.analysis.prediction import HeldOutLight, Surface

    light = HeldOutLight(problem.analysis.split, problem.grid, problem.device, _TESTED_PAIRS)
    return light.explained(Surface(above_background(image), depth, problem.grid))


def _within(whole: Grid, volume: np.ndarray | None, part: Grid) -> np.ndarray | None:
    """The volume of a part of the depths, with darkness before and behind it."""
    if volume is None or len(part.z) == len(whole.z):
        return volume
    first, padded = int(np.searchsorted(whole.z, part.z[0])), np.zeros(whole.shape, np.float32)
    padded[first : first + len(volume)] = volume
    return padded


def _settings(method: Method, problem: Problem) -> dict[str, Any]:
    options = problem.analysis.cleaned.options
    cleaning = options.settings() | {"rebin": problem.rebin} if options else {}
    return {"preprocess": options is not None, **cleaning, **method.values()}


def _notes(method: Method, problem: Problem, solution: Solution | None) -> tuple[str, ...]:
    analysis, width = problem.analysis, problem.capture.time.bin_width * 1e12
    notes = list(analysis.cleaned.notes)
    if solution:
        notes += [f"rebin: {problem.rebin}, to {width:.4g} ps"] * analysis.preprocessed
        notes += [f"{method.label}: {method.summary()}", *solution.notes]
    return tuple(filter(None, (*notes, method.reason, NOTHING_FOUND * analysis.is_empty)))
