"""Learned feature embeddings (Chen et al., 2020): extract, propagate, abstract, project, render."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.options import option
from relaywall.networks.convolution import VolumeConv, convolve_and_halve, convolve_volume
from relaywall.networks.frame import Frame
from relaywall.networks.network import Network, Residual
from relaywall.networks.pictures import FrameDesign, PictureNetwork, Pictures
from relaywall.networks.propagation import ANY_LATTICE, PROPAGATORS, Propagator
from relaywall.networks.renderers import Renderers
from relaywall.networks.visibility import GEOMETRY_MAPS, Directions, Embedded, visible
from relaywall.operators.linear import require_device_memory

_ABSTRACT_STEP = 0.03


@dataclass(frozen=True, kw_only=True)
class LFEDesign(FrameDesign):
    features: int = option(
        "count", "Learned channels, beside the averaged ones.", 4, limits=(1, 64)
    )
    width: int = option("count", "Channels of the renderers.", 32, limits=(1, 512))
    propagator: str = option("choice", "The propagation unit.", "fk", choices=PROPAGATORS)
    scan: str = option("choice", "The kind of lattice.", "confocal", choices=("confocal", "fixed"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scan == "fixed" and self.propagator not in ANY_LATTICE:
            raise InputError(
                f"The {self.propagator} propagator is for confocal scans. With one end fixed, use "
                f"{' or '.join(ANY_LATTICE)}."
            )


class Embedding(nn.Module):
    """From histograms to the volume of features."""

    def __init__(self, design: LFEDesign) -> None:
        super().__init__()
        self.colours, self.stride = 3 if design.colour else 1, design.stride
        self.channels = self.colours + design.features
        self.average = nn.Parameter(torch.zeros(self.colours, self.colours, 3, 3, 3))
        self.down = nn.Parameter(torch.randn(design.features, self.colours, 3, 3, 3) * 0.02)
        self.refine = nn.Sequential(
            *(Residual(partial(VolumeConv, design.features, design.features)) for _ in range(2))
        )
        widths = [1.0] * self.colours + torch.logspace(-0.4, 0.6, design.features).tolist()
        self.blur = nn.Parameter(torch.tensor(widths).log())
        self.propagate = Propagator(design.propagator)
        self.abstract = nn.Parameter(torch.zeros(self.channels, self.channels, 3, 3, 3))
        with torch.no_grad():
            points, own = slice(1, 1 + design.stride), range(self.colours)
            self.average[own, own, points, points, 1:] = 1 / (2 * design.stride**2)
            # Opposite slopes along time: edges are what the average loses.
            signs = (-1) ** torch.arange(design.features).view(-1, 1, 1, 1, 1)
            slopes = signs * torch.tensor([-1.0, 0, 1]) / (self.colours * design.stride**2)
            self.down[:, :, points, points] += slopes

    def forward(self, frame: Frame) -> Embedded:
        histograms = frame.histograms
        copies = (30 if self.training else 10) * self.channels / self.colours / self.stride**2
        require_device_memory(copies * histograms.numel(), histograms.device, "This network")
        features = frame.halved(self._extracted(histograms), self.stride)
        volume = self.propagate(features)
        peaks = volume.flatten(1).max(1).values
        # The colours share one scale, which keeps their hue.
        peaks = torch.cat([peaks[: self.colours].max().expand(self.colours), peaks[self.colours :]])
        volume = volume / (peaks + 1e-6)[:, None, None, None]
        # The identity plus a scaled step: its many taps move together, and would soon put a
        # channel out for good.
        volume = volume + convolve_volume(volume, _ABSTRACT_STEP * self.abstract).float()
        ripple = histograms[:, ::2, ::2].diff(2).square().mean().sqrt()
        levels = ((peaks[self.colours - 1 :].detach() + 1e-3) / (ripple + 0.02)).log() / 2 - 0.5
        return Embedded(volume, Grid(features.lattice.x, features.lattice.y, features.z), levels)

    def _extracted(self, histograms: Tensor) -> Tensor:
        refined = self.refine(convolve_and_halve(histograms, self.down, self.stride))
        features = torch.cat([convolve_and_halve(histograms, self.average, self.stride), refined])
        # Not in the paper: a learned blur in time gives channels the long waves that few photons
        # need, which are beyond the reach of the convolutions.
        bins = torch.arange(features.shape[-1]).to(features)
        lags = (bins[:, None] - bins) / self.blur.exp()[:, None, None]
        kernels = (-0.5 * lags.square()).clamp_min(-30).exp() / self.blur.exp()[:, None, None]
        with torch.autocast(features.device.type, enabled=False):
            return (features.flatten(1, 2) @ kernels).view(features.shape)


class LFENetwork(PictureNetwork):
    name, Design = "lfe", LFEDesign

    def __init__(self, design: LFEDesign) -> None:
        super().__init__(design)
        self.embedding = embedding = Embedding(design)
        self.renderers = Renderers(
            embedding.channels, embedding.colours, design.width, design.stride
        )

    @property
    def is_confocal(self) -> bool:
        return bool(self.design.scan == "confocal")

    def embed(self, frame: Frame) -> Embedded:
        return self.embedding(frame)

    def render(self, embedded: Embedded, frame: Frame, directions: Directions) -> Pictures:
        return self.renderers(visible(embedded, directions), frame)

    def adopt(self, other: Network) -> None:
        """Grey weights start a colour network as one that treats its three colours alike."""
        if not (isinstance(other, LFENetwork) and self.design.colour and not other.design.colour):
            return super().adopt(other)
        state, channels = dict(other.state_dict()), other.embedding.channels
        grey = [0] * 3
        features = grey + list(range(1, channels))
        maps = [part * channels + each for part in range(3) for each in features]
        maps += range(3 * channels, 3 * channels + GEOMETRY_MAPS)
        shared = {"embedding.down": grey, "embedding.abstract": features}
        shared["renderers.image.join.weight"] = grey + list(range(1, 1 + other.design.width))
        for renderer in ("image", "depth"):
            shared[f"renderers.{renderer}.skip"] = features
            shared[f"renderers.{renderer}.first.weight"] = maps
        for key, sources in shared.items():
            copies = torch.tensor(sources).bincount()[sources]
            state[key] = (state[key].movedim(1, -1)[..., sources] / copies).movedim(-1, 1)
        repeated = {f"renderers.image.{key}": grey for key in ("skip", "last.weight", "last.bias")}
        for key, sources in (
            repeated | dict.fromkeys(("embedding.abstract", "embedding.blur"), features)
        ).items():
            state[key] = state[key][sources]
        own = torch.eye(3)[..., None, None, None]
        state["embedding.average"] = own * state["embedding.average"]
        # Each colour keeps to itself on the way to the image, so that there is a hue to learn from.
        state["embedding.abstract"][:3, :3] *= 3 * own
        state["renderers.image.skip"][:, :3] *= 3 * torch.eye(3)
        return self.take(state)
