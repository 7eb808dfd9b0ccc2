"""What the networks of lattice captures share."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.grid import Grid
from relaywall.core.options import Options, option
from relaywall.networks.frame import LEAST_POINTS, Frame, frame_of
from relaywall.networks.network import Network
from relaywall.networks.visibility import FRONT, Directions, Embedded


class Pictures(NamedTuple):
    """(view, channel, y, x): brightness from 0 to 1, metres, and the logit of a surface."""

    image: Tensor
    depth: Tensor
    mask: Tensor

    def resampled(self, own: Grid, grid: Grid) -> "Pictures":
        """From their `own` pixels onto those of a grid."""

        def moved(maps: Tensor) -> Tensor:
            flat = [grid.resampled(each, own) for each in maps.flatten(0, 1).cpu().numpy()]
            return torch.from_numpy(np.stack(flat)).unflatten(0, maps.shape[:2])

        return Pictures(*map(moved, self))


@dataclass(frozen=True, kw_only=True)
class FrameDesign(Options):
    colour: bool = option("switch", "Take and give red, green and blue.", False)
    stride: int = option("count", "Scan points to a feature, along a side.", 1, limits=(1, 2))
    whole: bool = option("switch", "Take every time bin, with no cropping or merging.", False)
    views: bool = option("switch", "Learn tilted views as well as the front.", False)


class LatticeNetwork(Network):
    """A network of lattice captures, which takes either their bands or a `Frame`."""

    takes_bands: ClassVar[bool] = False

    @property
    def is_colour(self) -> bool:
        return False

    @property
    def is_confocal(self) -> bool:
        return True

    def require(self, capture: Capture) -> None:
        """Raise unless these weights can serve the capture."""
        scan, lattice = capture.scan, capture.scan.lattice
        fits = lattice is not None and min(lattice.order.shape) >= LEAST_POINTS
        if not fits or scan.is_confocal != self.is_confocal:
            kind = "confocal lattice" if self.is_confocal else "lattice with one end fixed"
            raise UnsupportedScanError(
                f"These {self.name} weights need a full, even {kind} of at least {LEAST_POINTS} x "
                f"{LEAST_POINTS} points, and this scan is not one: {scan.summary()}. Use auto, "
                "which takes any scan, or weights trained for this kind."
            )
        if self.is_colour and not capture.is_colour:
            raise InputError(
                "These weights are for colour, and the capture is grey. Leave out --weights to "
                "use the grey ones, or give a capture with red, green and blue channels."
            )


class FrameNetwork(LatticeNetwork):
    @property
    def is_colour(self) -> bool:
        return bool(self.design.colour)

    def frame(self, capture: Capture, depths: tuple[float, float], falloff: float) -> Frame:
        self.require(capture)
        capture = capture if self.design.colour else capture.grey()
        design = self.design
        return frame_of(capture, depths, falloff, design.stride, design.whole)


class PictureNetwork(FrameNetwork, ABC):
    @abstractmethod
    def embed(self, frame: Frame) -> Embedded:
        """The work that all views share."""

    @abstractmethod
    def render(self, embedded: Embedded, frame: Frame, directions: Directions) -> Pictures:
        """The pictures from each direction."""

    def forward(self, frame: Frame, directions: Directions = FRONT) -> Pictures:
        return self.render(self.embed(frame), frame, directions)

    def viewer(self, frame: Frame) -> Callable[[Directions], Pictures]:
        """For inference: the mean of the scene as it is and upside down.

        What the network makes up differs between them, and what the light shows does not.
        """
        plain = frame.unmerged()
        middle = np.array([frame.lattice.x.mean(), frame.lattice.y.mean(), 0])
        # By the axes of a (view, channel, y, x) picture. Only a confocal scan is symmetric.
        flips: list[tuple[int, ...]] = [(), (2, 3)] if self.is_confocal else [()]
        embedded = [
            self.embed(dataclasses.replace(plain, histograms=frame.histograms[None].flip(axes)[0]))
            for axes in flips
        ]

        def view(directions: Directions) -> Pictures:
            parts = []
            for axes, features in zip(flips, embedded, strict=True):
                mirror = np.diag([-1 if axis in axes else 1 for axis in (3, 2, None)])
                pivot = mirror @ (directions.pivot - middle) + middle
                mirrored = Directions(mirror @ directions.rotations @ mirror, pivot)
                parts.append([each.flip(axes) for each in self.render(features, plain, mirrored)])
            return Pictures(
                *(frame.on_scan(torch.stack(each).mean(0)) for each in zip(*parts, strict=True))
            )

        return view
