"""What every method's solution gets: gains, depths, mask, resolution, confidence and notes."""

from typing import Any

import numpy as np

from relaywall.analysis.picture import Picture
from relaywall.core.grid import Grid
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.base import Method, Problem, Solution
from relaywall.methods.layers import evened, listed_surfaces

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
        fields |= _figures(method, problem, solution, Picture(image, depth, problem.grid))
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


def _figures(method: Method, problem: Problem, made: Solution, picture: Picture) -> dict[str, Any]:
    """The resolution and the confidence. A picture must have light under it, and explain it."""
    from relaywall.analysis.figures import prominence, resolution, support
    from relaywall.analysis.prediction import Prediction
    from relaywall.analysis.survey import survey

    analysis, grid = problem.analysis, problem.grid
    if not (scene := analysis.scene or survey(analysis.cleaned, method.view, analysis.device)):
        return {}
    explained = Prediction(analysis.capture, grid, analysis.device, _TESTED_PAIRS).explained(
        picture.above_background()
    )
    local = made.chance
    if local is None:
        local = prominence(picture.image) * support(scene, picture.depth, grid)
    wavelength = max(scene.wavelength, method.values().get("wavelength") or 0)
    by_light = resolution(scene.brightest.place, analysis.capture.scan, wavelength)
    merge = method.values().get("merge") or 1
    pitch = max(grid.pitch, merge * analysis.capture.scan.spacing * (merge > 1))
    return {
        "confidence": (local * explained).astype(np.float32),
        "resolution": max(by_light, 2 * pitch),
    }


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
