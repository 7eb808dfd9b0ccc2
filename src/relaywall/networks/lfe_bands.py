"""LFE at the scan's full resolution, whose abstraction cuts each propagated field into bands."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from relaywall.analysis.bands import Bands, power
from relaywall.analysis.gains import range_gain
from relaywall.analysis.shells import WAVELENGTHS
from relaywall.core.options import Options, option
from relaywall.networks.band_maps import MAPS, READINGS, BandMaps, read_off
from relaywall.networks.convolution import MirroredConv, convolve_and_halve
from relaywall.networks.network import Network, Residual
from relaywall.networks.pictures import LatticeNetwork, Pictures
from relaywall.networks.refiner import Refiner, RefinerDesign
from relaywall.networks.visibility import Directions, Sight
from relaywall.operators.band import Band
from relaywall.operators.linear import require_device_memory
from relaywall.operators.scan_waves import ScanWaves

_HIDDEN = 4  # channels, as many as the convolution's kernel takes at once
_FIRST_BANDS = (1, 3)
_VIEW_MAPS = 2
_WAVE = 9  # slices to the features' wavelength


@dataclass(frozen=True, kw_only=True)
class BandLFEDesign(Options):
    features: int = option("count", "Learned channels, beside the plain one.", 2, limits=(1, 64))
    width: int = option("count", "Channels of the renderer.", 48, limits=(4, 256))
    scan: str = option("choice", "The kind of lattice.", "confocal", choices=("confocal", "fixed"))
    views: bool = option("switch", "Learn tilted views as well as the front.", False)


class Fields(NamedTuple):
    """The `bands` of the plain histograms, and the complex (z, y, x) `learned` features."""

    bands: Bands
    learned: list[Tensor]


class Extractor(nn.Module):
    """(row, column, time) histograms to features of half as many bins. A mirror commutes with it.

    They start as the root of the light, in which a glint does not outshine the rest, and as its
    curvature along the wall, which favours light that comes at a slant.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.down, self.last = MirroredConv(2, _HIDDEN), MirroredConv(_HIDDEN, features)
        self.refine = Residual(partial(MirroredConv, _HIDDEN, _HIDDEN))
        signs = torch.tensor([[1.0], [-1]])  # of a pair, one always passes the rectifier
        with torch.no_grad():
            down, last = self.down.weight.mul_(0.1), self.last.weight.mul_(0.1)
            down[:2, 0, 1, 1, 1:] += signs / 2
            down[2:, 1, :, :, 1:] -= signs[..., None, None] / 18
            down[2:, 1, 1, 1, 1:] += signs / 2
            for feature in range(features):
                last[feature, 2 * (feature % 2) :, 1, 1, 1][:2] += signs[:, 0]

    def forward(self, histograms: Tensor) -> Tensor:
        light = histograms / histograms.abs().max().clamp_min(1e-30)
        light = light / light.square().mean().sqrt().clamp_min(1e-30)
        both = torch.stack([light.sign() * light.abs().sqrt(), light])
        return self.last(self.refine(convolve_and_halve(both, self.down.kernel, 1)))


class BandLFE(LatticeNetwork):
    name, Design = "lfe_bands", BandLFEDesign
    takes_bands = True

    def __init__(self, design: BandLFEDesign) -> None:
        super().__init__(design)
        self.extract = Extractor(design.features)
        bands = torch.arange(len(WAVELENGTHS))
        gains = torch.stack([(-((bands - each) ** 2) / 2.0).exp() for each in _FIRST_BANDS])
        self.abstract = nn.Parameter(gains.repeat(design.features, 1, 1))
        extra = READINGS * len(_FIRST_BANDS) * design.features
        self.feature_peaks = range(MAPS, MAPS + extra, READINGS)
        self.renderer = Refiner(RefinerDesign(width=design.width), extra + _VIEW_MAPS)

    @property
    def is_confocal(self) -> bool:
        return bool(self.design.scan == "confocal")

    def adopt(self, other: Network) -> None:
        """A refiner starts the renderer, which then takes no notice of the features at first."""
        if not isinstance(other, Refiner):
            return super().adopt(other)
        return self.renderer.take(self.renderer.state_dict() | other.state_dict())

    def embed(self, bands: Bands) -> Fields:
        """The work that all views share."""
        scan, time, grid = bands.scan, bands.capture.time, bands.shells.padded
        assert scan.lattice is not None
        gain = range_gain(bands.capture, bands.falloff - 2).astype(np.float32)
        light = bands.capture.rows[scan.lattice.order] * gain
        require_device_memory(4 * (60 if self.training else 24) * light.size, self.device, "LFE")
        halved = dataclasses.replace(time, bin_width=2 * time.bin_width, bins=(time.bins + 1) // 2)
        wave = Band(max(_WAVE * (grid.z[1] - grid.z[0]), 2.01 * halved.bin_length), 0.5)
        back = torch.from_numpy(scan.lattice.order.ravel().argsort()).to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            even = pad(torch.from_numpy(light).to(self.device), (0, time.bins % 2))
            features = self.extract(even).flatten(1, 2)[:, back]
            spectra = bands.shells.analyse(ScanWaves(scan, halved, grid, wave)(features))
            gains = torch.tensordot(self.abstract, bands.shells.gains, 1)
            fields = map(bands.shells.synthesise, (spectra[:, None] * gains).flatten(0, 1))
            peaks = ((each, power(each.detach()).max().sqrt()) for each in fields)
            return Fields(bands, [each / peak.clamp_min(1e-30) for each, peak in peaks])

    def project(
        self, fields: Fields, rotation: np.ndarray, pivot: np.ndarray
    ) -> tuple[Tensor, BandMaps, Sight]:
        """All the (map, y, x) that the renderer gets of one view, and how to read its depths."""
        grid = fields.bands.grid
        with torch.autocast(self.device.type, enabled=False):
            sight = Sight(grid, rotation, pivot, self.abstract.detach())
            made, maps = BandMaps.of(fields.bands, sight.turned), list[Tensor]()
            for field in map(sight.turned, fields.learned):
                maps += read_off(field, (power(field) + 1e-12).sqrt(), made.surfaces, made.phases)
            tilt = float(np.hypot(*rotation[2, :2]))
            maps += [sight.rise / (2 * made.unit), torch.full_like(sight.rise, 2 * tilt)]
            return torch.cat([made.maps, torch.stack(maps)]), made, sight

    def render(self, fields: Fields, directions: Directions, mirrorings: int = 1) -> Pictures:
        """The pictures from each direction, each the mean over so many mirrorings."""
        views = []
        for rotation in directions.rotations:
            maps, made, sight = self.project(fields, rotation, directions.pivot)
            image, depth, mask = self.renderer.infer(maps, made.facts, mirrorings)
            views.append((image, sight.depths(made.origin + made.unit * depth), mask))
        return Pictures(*map(torch.cat, zip(*views, strict=True)))

    def viewer(self, bands: Bands) -> Callable[[Directions], Pictures]:
        return partial(self.render, self.embed(bands), mirrorings=8)
