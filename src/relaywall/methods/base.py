"""What a method is: its options, `tuned` to fill them in, and one `solve`."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.gains import DIFFUSE
from relaywall.analysis.scene import THRESHOLD, Scene, threshold_for
from relaywall.analysis.split import RawCounts, Split
from relaywall.analysis.view import PIXELS, View, bin_depths
from relaywall.core.arrays import real_array
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.options import Options, option
from relaywall.methods.layers import Layer, layers_of, nearest_surfaces
from relaywall.methods.projection import front_view
from relaywall.preprocess.resample import bins_to_merge, rebin

if TYPE_CHECKING:
    import torch

Plans = Callable[[Hashable, Callable[[], Any]], Any]


@dataclass(frozen=True, eq=False)
class Problem:
    """What a method solves: a cleaned `capture`, timed from the wall, and the `grid` to fill.

    `rebin` of the analysis's time bins make one of the capture's. `plans(key, build)` gives what
    `build` returns, which a stream keeps from frame to frame.
    """

    analysis: Analysis
    capture: Capture
    grid: Grid
    rebin: int = 1
    plans: Plans = lambda _, build: build()

    @property
    def device(self) -> torch.device:
        return self.analysis.device

    @cached_property
    def raw(self) -> RawCounts:
        """The values behind the capture's bins, before anything was subtracted."""
        return self.analysis.raw.changed(partial(rebin, factor=self.rebin))

    @cached_property
    def split(self) -> Split:
        """The capture in two halves, in grey."""
        return self.analysis.split.changed(partial(rebin, factor=self.rebin))


@dataclass(frozen=True, eq=False)
class Solution:
    """A (z, y, x) `volume` of brightness on the problem's grid; or an `image` and its `depth`.

    A method that draws its own image also says where the surface is, by NaN in `depth`, and
    may give the `layers` of a scene with several.
    An `evened` volume needs no aperture gains. `chance` is a network's own, that each pixel's
    depth is right. `chosen` holds options that were settled while solving, and `extra` further
    fields of the result.
    """

    volume: np.ndarray | None = None
    image: np.ndarray | None = None
    depth: np.ndarray | None = None
    evened: bool = False
    chance: np.ndarray | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    layers: list[Layer] = field(default_factory=list)
    extra: Mapping[str, Any] = field(default_factory=dict)

    def picture(
        self, problem: Problem, threshold: float | None
    ) -> tuple[np.ndarray, np.ndarray, list[Layer]]:
        """The image, the depths of its pixels from `threshold` of the brightest, and its layers."""
        image, depth, layers = self.image, self.depth, self.layers
        if image is None or depth is None:
            assert self.volume is not None
            scan = None if self.evened else problem.capture.scan
            image, depth = front_view(self.volume, problem.grid, scan)
            layers = layers_of(self.volume, problem.grid, problem.analysis.scene)
        is_bright = image >= (threshold * image.max() if threshold else -np.inf)
        surface = is_bright & np.logical_not(problem.analysis.is_empty)
        return image, nearest_surfaces(np.where(surface, depth, np.float32(np.nan)), layers), layers


@dataclass(frozen=True, kw_only=True)
class Method(Options, ABC):
    """A frozen dataclass of options, of which those left None are chosen from the data.

    A subclass needs only `solve`. By default its voxels are a lattice's points by the time bins.
    """

    name: ClassVar[str]
    takes_colour: ClassVar[bool] = False
    makes_volume: ClassVar[bool] = True
    draws_mask: ClassVar[bool] = False
    depths: tuple[float, float] | None = option(
        "range", "Nearest and farthest depth to show, like 50cm,1.2m."
    )
    in_focus: tuple[float, float] | None = option(
        "range", "Solve only this part of the depths, and leave the rest of the volume dark."
    )
    falloff: float | None = option(
        "number",
        "Power of distance by which light fades: 4 for diffuse objects, 2 for retroreflective.",
        limits=(0, 8),
    )
    threshold: float | None = option(
        "number", "Share of the brightest pixel from which a pixel gets a depth.", limits=(0, 1)
    )
    confidence: bool | None = option(
        "switch", "Also give the resolution, and each pixel's confidence."
    )
    reason: str = field(default="", compare=False, repr=False)

    @abstractmethod
    def solve(self, problem: Problem) -> Solution | np.ndarray | torch.Tensor:
        """For tuned options. A bare array is the volume."""

    @classmethod
    def suits(cls, options: Mapping[str, Any]) -> bool:
        """Whether these options are all its own."""
        return options.keys() <= cls.options().keys()

    def for_its_weights(self) -> Method:
        """The method that runs the network which its options name."""
        return self

    def require(self, capture: Capture) -> None:
        """Raise unless this method honours the whole geometry of the scan."""
        return

    @property
    def label(self) -> str:
        return getattr(self, "name", type(self).__name__)

    @property
    def view(self) -> View:
        return View(self.depths)

    def tuned(self, analysis: Analysis) -> Method:
        """The method to run, with every option filled in."""
        return self.with_choices(analysis)

    def with_choices(self, analysis: Analysis) -> Self:
        """These options, with what the scene calls for, and then defaults, in place of None."""
        method, capture = self, analysis.capture
        if analysis.scene:
            method = self.framed(analysis.scene)
            method = method.filled(**method.choices(analysis.scene, capture))
        return method.filled(**method.defaults(capture)).filled(confidence=analysis.preprocessed)

    def framed(self, scene: Scene) -> Self:
        """With a view that takes in the whole scene, if it can choose its view."""
        return self

    def choices(self, scene: Scene, capture: Capture) -> dict[str, Any]:
        """Options that suit a scene."""
        (near, far), margin = scene.depths, capture.time.bin_length / 2
        return {
            "depths": (max(near - margin, near / 2), far + margin),
            "falloff": scene.falloff(),
            "threshold": threshold_for(scene.snr),
        }

    def defaults(self, capture: Capture) -> dict[str, Any]:
        """Options for when nothing is known of the scene."""
        return {"falloff": DIFFUSE, "threshold": THRESHOLD}

    def for_any_frame(self, capture: Capture, finest: float) -> Method:
        """With voxels that suit whatever this scan could show, down to a wavelength."""
        return self.filled(depths=bin_depths(capture)[[0, -1]].tolist())

    def bins_to_merge(self, capture: Capture, finest: float) -> int:
        """How many time bins may be one, if the scene shows no wavelength below `finest`."""
        near, far = self.depths or (0, np.inf)
        # Two bins must be left within the depths.
        return bins_to_merge(capture, min(finest, 8 * (far - near)))

    def problem(self, analysis: Analysis, plans: Plans | None = None) -> Problem:
        """What `solve` gets, for tuned options."""
        cleaned, scene = analysis.cleaned, analysis.scene
        factor = cleaned.options and cleaned.options.rebin
        factor = factor or (self.bins_to_merge(cleaned.capture, scene.wavelength) if scene else 1)
        in_colour = self.takes_colour and cleaned.given.is_colour
        capture = rebin(cleaned.in_colour() if in_colour else cleaned.capture, factor)
        problem = Problem(analysis, capture, self.view.grid(capture).within(self.in_focus), factor)
        return dataclasses.replace(problem, plans=plans) if plans else problem

    def filled(self, **choices: Any) -> Self:
        """These options, taking from `choices` those that they have and that are still None."""
        unset = {name for name, value in self.values().items() if value is None}
        return dataclasses.replace(self, **{k: v for k, v in choices.items() if k in unset})


def checked(made: Any, method: Method, grid: Grid) -> Solution:
    """What `solve` returned, which may be a bare volume from a user's code."""
    if isinstance(made, Solution):
        return made
    volume = real_array(made, f"The volume of {method.label}", np.float32)
    if volume.shape != grid.shape or not np.isfinite(volume).all():
        raise InputError(
            f"{method.label} must return a finite (z, y, x) volume on the grid, {grid.shape}; it "
            f"returned shape {volume.shape}."
        )
    return Solution(volume.copy())


def choices_for_a_network(scene: Scene, capture: Capture) -> dict[str, Any]:
    """A network draws its own mask, removes noise, and completes parts that the survey missed."""
    scan, (near, far) = capture.scan, scene.depths
    margin = 4 * (scan.spacing if scan.lattice else scan.size / PIXELS)
    return {
        "depths": (max(near - margin, near / 2), far + 2 * margin),
        "falloff": min(scene.falloff(denoised=True), scene.falloff() + 1),
        "threshold": 0,
    }
