"""The method `surface`: depth, albedo and normals, fitted to the photons."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.scene import Scene
from relaywall.core.capture import Capture
from relaywall.core.depth_maps import normals_of
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.grid import Grid
from relaywall.core.memory import SMALLER_JOB, require_memory
from relaywall.core.options import option
from relaywall.methods.auto import Auto
from relaywall.methods.base import Problem, Solution
from relaywall.methods.free_grid import FreeGrid
from relaywall.preprocess.resample import between_paths, for_wavelength

if TYPE_CHECKING:
    from relaywall.analysis.picture import Picture
    from relaywall.surface.light import Light

MATERIALS = ("diffuse", "glossy", "retroreflective")
_USUAL_PIXELS, _MOST_PIXELS = (64, 112), 192
_LEAST_PAIRS = 16
_WHITE = 0.98  # the quantile of the albedo that the image shows as 1
# Below either, thinned real captures came out worse than by auto.
_LEAST_EVIDENCE, _LEAST_PHOTONS = 5e4, 1e5


@dataclass(frozen=True, kw_only=True)
class SurfaceFit(FreeGrid):
    """Sheets of oriented patches, fitted by gradient from `auto`'s picture, with the instrument.

    It minimises the whitened misfit of `patch_light` to the histograms, plus the total variation
    of the albedo and the bending of the depth. The image is the albedo.
    """

    name = "surface"
    draws_mask = True
    makes_volume = False
    material: str | None = option(
        "choice",
        "surface: diffuse, glossy or retroreflective. By default held-out light chooses.",
        choices=MATERIALS,
    )
    stiffness: float | None = option(
        "number",
        "surface: the weight of its smoothness, about 1. By default held-out light sets it.",
        limits=(0.01, 100),
    )

    def require(self, capture: Capture) -> None:
        if len(capture.scan.separation) < _LEAST_PAIRS:
            raise UnsupportedScanError(
                f"surface needs at least {_LEAST_PAIRS} pairs of scan points, so that some can be "
                f"held out: {capture.scan.summary()}. Use auto."
            )
        if self.material == "retroreflective" and not capture.scan.is_confocal:
            raise InputError(
                "A retroreflector returns light only to a confocal scan. Leave out --material."
            )

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        (near, far), size = scene.depths, max(map(np.ptp, self.view.lateral_axes(capture.scan)))
        depths = max(near - 2 * scene.wavelength, near / 2), far + 2 * scene.wavelength + size / 10
        # A fit is sharper than the scan's pitch.
        usual = np.clip(1.75 * len(capture.scan.separation) ** 0.5, *_USUAL_PIXELS)
        return {
            "falloff": scene.falloff(),
            "depths": depths,
            "pixels": int(np.clip(4 * size / scene.wavelength, usual, _MOST_PIXELS)),
            "slices": self.slices_for(depths, scene.wavelength),
        }

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return {"threshold": 0.0}

    def bins_to_merge(self, capture: Capture, finest: float) -> int:
        """Its first picture and its fit each merge their own."""
        return 1

    def for_any_frame(self, capture: Capture, finest: float) -> SurfaceFit:
        raise InputError("surface takes seconds for each capture, so it cannot stream. Use auto.")

    def solve(self, problem: Problem) -> Solution:
        from relaywall.surface.choices import STIFFNESSES, fitted, supported
        from relaywall.surface.fit import Fit
        from relaywall.surface.growth import first_sheets

        if not problem.analysis.scene:
            raise InputError("surface needs the capture cleaned. Leave preprocessing on.")
        picture = self._first_picture(problem)
        if not np.isfinite(picture.depth).any():
            return _unfitted(picture, problem.grid, "it has no first picture to start from")
        light = _light(problem, picture)
        sheets = first_sheets(picture, problem.grid, light)
        photons = light.capture.rows.sum() if problem.raw.photons else np.inf
        if light.evidence < _LEAST_EVIDENCE or photons < _LEAST_PHOTONS:
            return _unfitted(picture, problem.grid, "the light is too little to fit a surface")
        materials = MATERIALS if problem.capture.scan.is_confocal else MATERIALS[:2]
        fit = fitted(
            light,
            sheets,
            [self.material] if self.material else materials,
            [self.stiffness] if self.stiffness else STIFFNESSES,
        )
        first, kept = Fit.start(light, sheets).made_of(fit.material).advanced(0), supported(fit)
        if not kept.any() or fit.explained < first.explained:
            return _unfitted(picture, problem.grid, "the held-out light supports no fit")
        albedo, depth, normals = fit.sheets.front(kept)
        notes = (
            f"the surface explains {fit.explained:.1%} of the held-out signal, and auto's outline "
            f"and depths {first.explained:.1%}",
            f"the fitted instrument response is {fit.instrument.summary()}",
        )
        return Solution(
            image=np.minimum(albedo / np.quantile(albedo[albedo > 0], _WHITE), 1),
            depth=depth,
            chosen={"material": fit.material, "stiffness": fit.stiffness},
            notes=notes,
            extra={"normals": normals},
        )

    def _first_picture(self, problem: Problem) -> Picture:
        """`auto`'s."""
        from relaywall.analysis.picture import Picture

        shared = {key: getattr(self, key) for key in ("depths", "x_range", "y_range", "falloff")}
        method = Auto(**shared).tuned(problem.analysis)
        made: Any = method.solve(own := method.problem(problem.analysis))
        image, depth, _ = made.picture(own, method.threshold)
        return Picture(image, depth, own.grid)


def _light(problem: Problem, picture: Picture) -> Light:
    """The bins that could hold the picture's light, merged as far as its pixels allow."""
    from relaywall.surface.light import Light

    assert problem.analysis.scene
    wavelength, found = problem.analysis.scene.wavelength, np.isfinite(picture.depth)
    lit = Grid(picture.grid.x[found.any(0)], picture.grid.y[found.any(1)], problem.grid.z)
    near, far = lit.path_range(problem.capture.scan.bounds)
    merged = partial(for_wavelength, wavelength=min(wavelength, 8 * problem.grid.pitch))
    capture, raw = (
        merged(between_paths(each, (near - wavelength, far + wavelength)))
        for each in (problem.capture, problem.raw.values)
    )
    require_memory(10 * capture.rows.nbytes, "This fit", SMALLER_JOB)
    return Light(capture, raw, wavelength, problem.grid.pitch, problem.device)


def _unfitted(picture: Picture, grid: Grid, reason: str) -> Solution:
    image, found, weighted = (
        grid.resampled(each, picture.grid, outside=0)
        for each in (picture.image, np.isfinite(picture.depth) * 1.0, np.nan_to_num(picture.depth))
    )
    depth = np.where(found > 0.5, weighted / found.clip(0.5), np.nan).astype(np.float32)
    note = f"surface: {reason}, so this is auto's picture, with the normals of its depth map"
    normals = normals_of(depth, grid.x, grid.y)
    return Solution(None, image, depth, notes=(note,), extra={"normals": normals})
