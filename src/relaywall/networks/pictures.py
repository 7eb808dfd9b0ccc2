"""Networks that make pictures, and the paper's image and depth renderers, which they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.options import Options, option
from relaywall.networks.frame import LEAST_POINTS, Frame, frame_of
from relaywall.networks.network import Network, Residual
from relaywall.networks.visibility import FRONT, GEOMETRY_MAPS, Directions, Embedded, Visible


class Pictures(NamedTuple):
    """(view, channel, y, x): brightness from 0 to 1, metres, and the logit of a surface."""

    image: Tensor
    depth: Tensor
    mask: Tensor


@dataclass(frozen=True, kw_only=True)
class FrameDesign(Options):
    colour: bool = option("switch", "Take and give red, green and blue.", False)
    stride: int = option("count", "Scan points to a feature, along a side.", 1, limits=(1, 2))
    whole: bool = option("switch", "Take every time bin, with no cropping or merging.", False)
    views: bool = option("switch", "Learn tilted views as well as the front.", False)


class FrameNetwork(Network):
    """A network of lattice captures."""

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
        if self.design.colour and not capture.is_colour:
            raise InputError(
                "These weights are for colour, and the capture is grey. Leave out --weights to "
                "use the grey ones, or give a capture with red, green and blue channels."
            )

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


class Renderers(nn.Module):
    """Image and depth from what is visible of `channels` features, the first of them `colours`."""

    def __init__(self, channels: int, colours: int, width: int, stride: int) -> None:
        super().__init__()
        self.image = _Renderer(channels, width, stride, slice(0, channels), colours, colours)
        self.depth = _Renderer(channels, width, stride, slice(channels, 2 * channels), 1, 2)

    def forward(self, seen: Visible, frame: Frame) -> Pictures:
        # The product has the depths without the noise that they are wherever nothing is.
        maps = [seen.features, seen.depths, seen.features * seen.depths, seen.geometry]
        stacked = torch.cat(maps, 1).contiguous(memory_format=torch.channels_last)
        rows, columns = frame.histograms.shape[1:3]
        image, surface = (
            frame.on_scan(each(stacked)[..., :rows, :columns]) for each in (self.image, self.depth)
        )
        return Pictures(image, seen.metres(surface[:, :1]), 10 * surface[:, 1:] - 2)


class _Renderer(nn.Module):
    """A residual on a mix of the `skipped` maps, which starts as the first `copied` of them."""

    scales: Tensor

    def __init__(
        self, channels: int, width: int, stride: int, skipped: slice, copied: int, outputs: int
    ) -> None:
        super().__init__()
        maps, self.stride, self.skipped = 3 * channels + GEOMETRY_MAPS, stride, skipped

        def block(dilation: int) -> Residual:
            return Residual(
                partial(nn.Conv2d, width, width, 3, padding=dilation, dilation=dilation)
            )

        self.skip = nn.Conv2d(channels, outputs, 1, bias=False)
        # Without a stride, dilation gives these blocks the reach that they have in the paper.
        self.coarse = nn.Sequential(
            nn.Conv2d(maps, width, 3, padding=1), block(1), block(3 if stride == 1 else 1)
        )
        self.fine = nn.Sequential(
            nn.Conv2d(width + outputs, width, 3, padding=1),
            block(2 if stride == 1 else 1),
            block(1),
            last := nn.Conv2d(width, outputs, 3, padding=1),
        )
        # Depths are mostly noise, and would drown the features at the start.
        scales = torch.tensor([4, 0.3, 4, 1]).repeat_interleave(
            torch.tensor([channels] * 3 + [GEOMETRY_MAPS])
        )
        self.register_buffer("scales", scales[:, None, None], persistent=False)
        for parameter in (self.skip.weight, *last.parameters()):
            nn.init.zeros_(parameter)
        self.skip.weight.data[range(copied), range(copied)] = 1

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            skip = self.skip(maps[:, self.skipped])
        features = self.coarse(maps * self.scales)
        if self.stride > 1:
            skip, features = (
                interpolate(each, scale_factor=self.stride, mode="bilinear")
                for each in (skip, features)
            )
        # Scaled down, or each update of the last layer would shake the whole picture.
        return skip + 0.1 * self.fine(torch.cat([skip.to(features), features], 1)).float()
