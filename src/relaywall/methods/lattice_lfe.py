"""`lfe` with the weights of a network whose pixels are the points of a lattice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.scene import Scene
from relaywall.analysis.view import points_to_merge
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.core.reconstruction import Views
from relaywall.methods.banded import band_analysis
from relaywall.methods.base import Method, Problem, Solution, choices_for_a_network
from relaywall.methods.slab_method import WEIGHTS
from relaywall.preprocess.resample import between_paths, for_wavelength, split_bins

if TYPE_CHECKING:
    from relaywall.networks.pictures import Pictures
    from relaywall.networks.visibility import Directions

WIDEST_TURN = 35.0  # degrees; training covers 41
VIEWS = "lfe: also show the scene from this many directions, 35 degrees to either side."
_LEAST_BINS_A_WAVELENGTH = 5  # since a frame's features have half as many
_BACKGROUND_LOGIT = -3.0
_SURFACE_LOGIT = -0.7  # a chance of a third, about where the silhouette overlaps best


@dataclass(frozen=True, kw_only=True)
class LatticeLFE(Method):
    """The paper's own design, and the network of bands. Each takes only the scans it knows."""

    name = "lfe"
    takes_colour = draws_mask = True
    makes_volume = False
    architectures: ClassVar[tuple[str, ...]] = ("lfe", "lfe_bands")
    weights: str | None = option("path", WEIGHTS)
    views: int | None = option("count", VIEWS, limits=(2, 360))

    def network(self) -> Any:
        from relaywall.networks.weights import load_network

        assert self.weights
        return load_network(self.weights, self.architectures)

    def require(self, capture: Capture) -> None:
        (network := self.network()).require(capture)
        if self.views and not network.design.views:
            raise InputError(
                "These weights were trained on the front view alone. Leave out --views, or train "
                "with network.views = true."
            )

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        return choices_for_a_network(scene, capture)

    def defaults(self, capture: Capture) -> dict[str, Any]:
        return super().defaults(capture) | {"threshold": 0.0}

    def bins_to_merge(self, capture: Capture, finest: float) -> int:
        """Each kind of network merges its own."""
        return 1

    def input(self, network: Any, problem: Problem) -> Any:
        """What a network gets of a problem, for tuned options: its bands, or a frame."""
        assert self.falloff is not None
        capture, scene = problem.capture, problem.analysis.scene
        if network.takes_bands:
            merge = points_to_merge(capture.scan, scene.wavelength) if scene else 1
            return band_analysis(self, problem, merge).bands
        depths = self.in_focus or self.depths or (problem.grid.z[0], problem.grid.z[-1])
        if scene and not network.design.whole:
            capture = for_wavelength(capture, min(scene.wavelength, 8 * (depths[1] - depths[0])))
            if scene.wavelength < _LEAST_BINS_A_WAVELENGTH * capture.time.bin_length:
                capture = split_bins(capture, 2)
        return network.frame(capture, depths, self.falloff).to(problem.device)

    def viewer(self, network: Any, problem: Problem) -> Callable[[Directions], Pictures]:
        """The pictures from any direction, on the problem's pixels."""
        given = self.input(network, problem)
        view = network.viewer(given)
        if not network.takes_bands:
            return view
        return lambda directions: view(directions).resampled(given.grid, problem.grid)

    def solve(self, problem: Problem) -> Solution:
        import torch

        from relaywall.networks.visibility import FRONT

        network, grid = self.network().to(problem.device), problem.grid
        paths = grid.path_range(problem.capture.scan.bounds)
        if not between_paths(problem.capture, paths).rows.any():
            dark = np.zeros(grid.shape[1:], np.float32)
            return Solution(image=dark, depth=dark + np.nan)
        with torch.inference_mode():
            view = self.viewer(network, problem)
            images, depths = shown(view(FRONT), self.threshold)
            extra = other_views(view, self.views, self.threshold, depths[0], grid)
        if network.is_colour:
            extra["colour"] = images[0]
        image = images[0].mean(-1) if network.is_colour else images[0]
        return Solution(image=image, depth=depths[0], extra=extra)


def other_views(
    view: Callable[[Directions], Pictures],
    count: int | None,
    threshold: float | None,
    depth: np.ndarray,
    grid: Grid,
) -> dict[str, Any]:
    """A result's `views`, if any were asked for, about the middle of the front view's `depth`."""
    from relaywall.networks.visibility import turned_about_y

    if not (count and np.isfinite(depth).any()):
        return {}
    pivot = np.array([grid.x.mean(), grid.y.mean(), np.nanpercentile(depth, (5, 95)).mean()])
    angles = np.linspace(-WIDEST_TURN, WIDEST_TURN, count)
    turned = [shown(view(turned_about_y(angle, pivot)), threshold) for angle in angles]
    pictures, distances = (np.concatenate(each) for each in zip(*turned, strict=True))
    return {"views": Views(angles, pictures, distances, pivot)}


def shown(pictures: Pictures, threshold: float | None) -> tuple[np.ndarray, np.ndarray]:
    """(view, y, x) images, with RGB last if they have it, and depths on their surfaces."""
    image, depth, mask = (each.cpu().numpy() for each in pictures)
    if not (np.isfinite(image).all() and np.isfinite(depth).all()):
        raise InputError("These weights give no finite picture. Use others.")
    # The background fades out where a surface is less likely than one in twenty.
    image = image.clip(0, 1) * np.exp((mask - _BACKGROUND_LOGIT).clip(-20, 0))
    brightness = image.mean(1)
    surface = (mask[:, 0] > _SURFACE_LOGIT) & (brightness >= (threshold or 0) * brightness.max())
    image = np.moveaxis(image, 1, -1) if image.shape[1] > 1 else image[:, 0]
    return image, np.where(surface, depth[:, 0], np.nan)


def input_for(network: Any, analysis: Analysis) -> Any:
    """What `lfe` would give this network."""
    method = LatticeLFE().with_choices(analysis)
    return method.input(network, method.problem(analysis))


def viewer_for(network: Any, analysis: Analysis) -> Callable[[Directions], Pictures]:
    """What `lfe` would show with this network."""
    method = LatticeLFE().with_choices(analysis)
    return method.viewer(network, method.problem(analysis))


@dataclass(frozen=True, kw_only=True)
class AnyPictureNetwork(LatticeLFE):
    """The same with the weights of the baselines too, for comparisons."""

    architectures = (*LatticeLFE.architectures, "unet3d", "denoiser")
