"""The method `learned`: a network refines the multiband picture of any scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.picture import above_background
from relaywall.analysis.sampling import Sampling
from relaywall.analysis.scene import FAINT, THRESHOLD, Scene
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.methods.banded import Banded
from relaywall.methods.base import Method, Problem, Solution, choices_for_a_network
from relaywall.methods.layers import Layer, layers_of, with_overlooked
from relaywall.methods.lfe import WEIGHTS, defaults_for, has_architecture, shown
from relaywall.methods.multiband import multiband_volume
from relaywall.methods.projection import front_view

if TYPE_CHECKING:
    from relaywall.analysis.bands import Bands
    from relaywall.analysis.held_out import Products
    from relaywall.networks.refiner import Refiner

Drawing = tuple[np.ndarray, np.ndarray, np.ndarray]
_SURELY_A_SURFACE = 0.4  # of the brightest pixel
ARCHITECTURES = "refiner", "slabs"


@dataclass(frozen=True, kw_only=True)
class Learned(Banded):
    """Image, depth and mask from a U-Net on the bands. The volume is multiband's, scaled to match.

    With `checked`, the image is blend * network + (1 - blend) * multiband. Weights of the slab
    network give normals too, and a volume of the nearest surface and of one behind it.
    """

    name = "learned"
    draws_mask = True
    weights: str | None = option("path", WEIGHTS)
    checked: bool = option(
        "switch",
        "learned: keep the network's picture only where held-out light supports it, as auto does.",
        False,
    )
    blend: float | None = option(
        "number",
        "learned, if checked: the network's weight beside multiband. By default, the one that "
        "best predicts held-out light.",
        limits=(0, 1),
    )

    finer: int | None = option(
        "count",
        "learned, with slab weights: image a coarse lattice at this many places a point, each way.",
        limits=(1, 6),
    )

    def network(self) -> Any:
        from relaywall.networks.weights import SHIPPED, load_network

        return load_network(self.weights or f"{SHIPPED}learned", ARCHITECTURES)

    def require(self, capture: Capture) -> None:
        is_slabs = self.network().name == "slabs"
        if is_slabs and self._checks:
            raise InputError(
                "The slab network checks its own surfaces. Leave out checked and blend."
            )
        if self.finer and not is_slabs:
            raise InputError("finer is for slab weights. Leave it out, or give shipped:slabs.")

    @classmethod
    def suits(cls, options: Mapping[str, Any]) -> bool:
        return super().suits(options) and has_architecture(options.get("weights"), ARCHITECTURES)

    def scene_choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        choices, own = super().scene_choices(scene, capture), choices_for_a_network(scene, capture)
        if self._checks:  # multiband's part is not denoised
            del own["falloff"]
        if self.network().name != "slabs":
            return choices | own
        scan, sampling = capture.scan, Sampling.of(capture.scan, scene.wavelength)
        own |= {"merge": sampling.merge, "finer": sampling.finer, "falloff": None}
        if scan.lattice and (sampling.pixels_a_point > 1 or not self.view.keeps_lattice):
            side = max(map(np.ptp, self.view.lateral_axes(scan)))
            own["pixels"] = round(side / scan.spacing * sampling.pixels_a_point) + 1
        return choices | own

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return super().defaults(capture) | defaults_for(self.weights)

    def tuned(self, analysis: Analysis) -> Method:
        method = self.with_choices(analysis)
        if not self.checked or self.blend is not None or analysis.is_empty:
            return method
        weights = np.linspace(0, 1, 21)
        mixes = np.stack([1 - weights, weights], 1)
        best = method._products(method.problem(analysis)).best_mix(mixes)
        return method.filled(blend=round(float(best[1]), 2))

    def held_out_correlation(self, problem: Problem) -> float:
        blend = 1 if self.blend is None else self.blend
        return float(self._products(problem).correlations(np.array([[1 - blend, blend]]))[0])

    def solve(self, problem: Problem) -> Solution:
        from scipy.ndimage import binary_propagation, gaussian_filter, median_filter

        from relaywall.analysis.agreement import SplitPictures
        from relaywall.methods.support import trust

        if (network := self.network()).name == "slabs":
            from relaywall.methods.slab_solution import SlabScene

            scene = SlabScene.of(network, problem, self.merge or 1, self.finer or 1, self.falloff)
            return scene.front_view(problem.grid)
        analysis, grid = self.band_analysis(problem), problem.grid
        volume = multiband_volume(analysis, grid)
        plain, plain_depth = front_view(volume, grid, problem.capture.scan)
        image, depth, surface = refine(self.network().to(problem.device), analysis.bands)
        notes: tuple[str, ...] = ()
        if self._checks:
            first, second = (each[0] for each in self._half_drawings(problem))
            drawn = SplitPictures(first, second)
            trusted = trust(image, drawn, analysis.halves)
            share = float((trusted * image).sum() / (image.sum() or 1))
            notes = (f"held-out light supports {share:.0%} of the network's picture",)
            image, surface = trusted * image, surface * (trusted > 0.5)
            image = gaussian_filter(image, drawn.best_blur())
        image, depth, surface = (grid.resampled(k, analysis.grid) for k in (image, depth, surface))
        on_surface = surface > 0.5
        if self.blend is not None:
            image = self.blend * image + (1 - self.blend) * _peak(image) * above_background(plain)
            # A clear peak gives the depth more precisely than the network does.
            others = depth, median_filter(np.nan_to_num(plain_depth), 3)
            precise = np.abs(plain_depth - others).min(0) < analysis.grid.pitch
            precise &= above_background(plain) > THRESHOLD
            depth = np.where(on_surface & ~precise, depth, plain_depth)
            sure = image > _SURELY_A_SURFACE * image.max()
            on_surface = (
                binary_propagation(image > FAINT * image.max(), mask=on_surface) & on_surface | sure
            )
        layers = self._layers(problem)
        if layers:
            # The network overlooks a dim surface, and blends the depths where two meet.
            errors = np.nan_to_num([np.abs(each.depth - depth) for each in layers], nan=np.inf)
            on_surface &= errors.min(0) < 2 * analysis.grid.pitch
            image = with_overlooked(image, layers, image.max() / max(k.image.max() for k in layers))
        volume *= image / np.maximum(plain, 1e-20)
        depth = np.where(on_surface, depth, np.nan)
        return Solution(volume, image, depth, notes=notes, layers=layers)

    @property
    def _checks(self) -> bool:
        return self.checked or self.blend is not None

    def _layers(self, problem: Problem) -> list[Layer]:
        scene, grid = problem.analysis.scene, problem.grid
        if not (self._checks and scene and len(scene.surfaces) > 1):
            return []
        volume = multiband_volume(self.band_analysis(problem), grid, 2 * scene.wavelength)
        front_view(volume, grid, problem.capture.scan)  # for its aperture gains
        return layers_of(volume, grid, scene)

    def _half_drawings(self, problem: Problem) -> list[Drawing]:
        analysis, network = self.band_analysis(problem), self.network().to(problem.device)
        return problem.analysis.shared(
            (analysis, self.weights),
            lambda: [refine(network, each, mirrorings=2) for each in analysis.half_bands],
        )

    def _products(self, problem: Problem) -> Products:
        """Of multiband's and the network's picture of either half, at the network's depths."""
        from relaywall.analysis.picture import Picture

        analysis = self.band_analysis(problem)

        def of_half(half: int) -> Products:
            plain = self.half_surface(problem, half)
            image, depth, _ = self._half_drawings(problem)[half]
            surfaces = [
                Picture(each, depth, analysis.grid) for each in (plain.image, image / _peak(image))
            ]
            return self.held_out(problem).products(surfaces, half)

        key = analysis, self.weights, "products"
        return problem.analysis.shared(key, lambda: of_half(0) + of_half(1))


def _peak(image: np.ndarray) -> float:
    """Its brightest pixel, unless the network drew next to nothing."""
    return max(float(image.max()), 0.5)


def refine(network: Refiner, bands: Bands, mirrorings: int = 8) -> Drawing:
    """The (y, x) image, the depth in metres everywhere, and where there is a surface."""
    import torch

    from relaywall.networks.band_maps import BandMaps

    with torch.inference_mode():
        made = BandMaps.of(bands)
        pictures = network.infer(made.maps, made.facts, mirrorings)
    image, depth = shown(pictures, 0)
    everywhere = made.origin + made.unit * pictures.depth[0, 0].cpu().numpy()
    surface = np.isfinite(depth[0]).astype(np.float32)
    return image[0], everywhere.clip(*bands.grid.z[[0, -1]]), surface
