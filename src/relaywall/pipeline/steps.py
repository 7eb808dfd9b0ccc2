"""The one pass of a capture: clean, calibrate, analyse, choose, solve and finish."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from relaywall.analysis.analysis import Analysis, analyse
from relaywall.analysis.view import View
from relaywall.core.capture import Capture, require_capture, require_light
from relaywall.core.devices import choose_device, falls_back
from relaywall.core.reconstruction import Reconstruction
from relaywall.methods.base import Method, Plans, checked
from relaywall.methods.registry import AnyMethod, configure
from relaywall.pipeline.finish import finish
from relaywall.preprocess.cleaning import Cleaning, as_scanned, as_solved, clean
from relaywall.preprocess.unscanned import sparse_note

if TYPE_CHECKING:
    import torch


@falls_back
def reconstruct(
    capture: Capture,
    method: AnyMethod = "auto",
    *,
    preprocess: bool = True,
    device: str | torch.device = "auto",
    **options: Any,
) -> Reconstruction:
    """Turn a capture into a (y, x) picture and depth map, and a (z, y, x) volume.

    `method` is a name, a `Method`, or your own `function(capture, grid)` that returns a volume.
    `options` are the method's and the cleaning's, with lengths in metres; what is not given is
    chosen from the data. The geometry is checked against the light, unless `calibrate=False`. With
    `preprocess=False` there is no check, gate, background removal or rebinning, and one slice a
    time bin.
    """
    require_capture(capture, "reconstruct")
    cleaning, chosen = configure(method, options, preprocess)
    require_light(capture)
    chosen.require(as_solved(capture, cleaning))
    return solved(analysed(capture, cleaning, chosen.view, choose_device(device)), chosen)


def analysed(
    capture: Capture, cleaning: Cleaning | None, view: View, device: torch.device
) -> Analysis:
    """Clean, calibrate and analyse. A mended geometry is cleaned and analysed again."""
    scanned, cleaning = as_scanned(capture, cleaning)
    analysis = analyse(clean(scanned, cleaning), view, device)
    if cleaning and cleaning.calibrate and analysis.scene:
        from relaywall.analysis.calibration.check import with_checked_geometry

        analysis = with_checked_geometry(
            analysis,
            lambda each: analyse(clean(scanned, replace(cleaning, correction=each)), view, device),
        )
    if scanned is capture:
        return analysis
    notes = sparse_note(capture, scanned), *analysis.cleaned.notes
    return replace(analysis, cleaned=replace(analysis.cleaned, notes=notes))


def solved(analysis: Analysis, method: Method, plans: Plans | None = None) -> Reconstruction:
    """Choose, solve and finish. Any number of methods can follow one analysis."""
    analysis = within_sight(analysis, method)
    # Within depths that the user asked for, a solver shows the noise, though as no surface.
    shown = not analysis.is_empty or (method.depths and not (method.draws_mask or plans))
    method = method.tuned(analysis)
    problem = method.problem(analysis, plans)
    return finish(
        method, problem, checked(method.solve(problem), method, problem.grid) if shown else None
    )


def within_sight(analysis: Analysis, method: Method) -> Analysis:
    """Without the surfaces beside the scan, which a fixed view would show as phantoms."""
    scene = analysis.scene
    if not (scene and scene.frame) or method.suits({"x_range": None}):
        return analysis
    low, high = analysis.capture.scan.bounds[:, :2]
    ahead = [k for k in scene.surfaces if (low <= (k.x, k.y)).all() and (high >= (k.x, k.y)).all()]
    note = f"light comes to a focus beside the scan, where {method.label} cannot show it. Use auto."
    return replace(
        analysis,
        cleaned=replace(analysis.cleaned, notes=(*analysis.cleaned.notes, note)),
        scene=replace(scene, surfaces=tuple(ahead), frame=None) if ahead else None,
    )
