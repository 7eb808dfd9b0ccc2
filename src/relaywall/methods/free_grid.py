"""Methods that can put their voxels anywhere."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from relaywall.analysis.scene import Scene
from relaywall.analysis.view import PIXELS, View, fine_lattice
from relaywall.core.capture import Capture
from relaywall.core.options import option
from relaywall.methods.base import Method

MOST_PIXELS = 96
_SLICES_OF_A_STREAM = (32, 256)


@dataclass(frozen=True, kw_only=True)
class FreeGrid(Method):
    """By default the voxels face the scan."""

    x_range: tuple[float, float] | None = option(
        "range", "All but fk, lct and dlct: the x to show, like --x-range=-40cm,40cm."
    )
    y_range: tuple[float, float] | None = option(
        "range", "All but fk, lct and dlct: the y to show, likewise."
    )
    pixels: int | None = option(
        "count",
        "All but fk, lct and dlct: pixels along the picture's longer side.",
        limits=(2, 8192),
    )
    slices: int | None = option(
        "count", "All but fk, lct and dlct: depth slices in the volume.", limits=(2, 65536)
    )

    @property
    def view(self) -> View:
        return View(self.depths, self.x_range, self.y_range, self.pixels, self.slices)

    def framed(self, scene: Scene) -> Self:
        x_range, y_range = scene.frame or (None, None)
        return self.filled(x_range=x_range, y_range=y_range)

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        size = max(map(np.ptp, self.view.lateral_axes(capture.scan)))
        wanted = int(np.clip(4 * size / self.wavelength_for(scene, capture), PIXELS, MOST_PIXELS))
        pixels = None if fine_lattice(capture.scan) and self.view.keeps_lattice else wanted
        return super().choices(scene, capture) | {"pixels": pixels}

    def wavelength_for(self, scene: Scene, capture: Capture) -> float:
        return scene.wavelength

    def slices_for(self, depths: tuple[float, float], wavelength: float) -> int:
        near, far = self.depths or depths
        return max(16, math.ceil(6 * (far - near) / wavelength))

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        method = super().for_any_frame(capture, finest)
        assert method.depths
        slices = int(np.clip(4 * np.ptp(method.depths) / finest, *_SLICES_OF_A_STREAM))
        pixels = None if fine_lattice(capture.scan) else PIXELS
        return method.filled(slices=slices, pixels=pixels, merge=1)
