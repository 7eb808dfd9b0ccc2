"""The bands of a capture as flat maps, which is all that the refiner sees.

Each map is a plain number at each pixel, so mirroring the maps is mirroring the scene.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relaywall.analysis.bands import Bands, power
from relaywall.analysis.gains import aperture_gains
from relaywall.analysis.shells import WAVELENGTHS
from relaywall.core.peaks import parabolic_offset
from relaywall.optim.smoothing import blurred

DEPTH_UNIT = 8.0  # pitches
PICTURE, DEPTHS = 0, slice(1, 7)
READINGS = 4
MAPS, FACTS = 20 + READINGS * len(WAVELENGTHS), 6 + 2 * len(WAVELENGTHS)
_POOLS = (1.5, 4.0)  # pixels over which light is pooled to find a surface
_NOISE_PEAK = 4.0  # deviations


@dataclass(frozen=True, eq=False)
class BandMaps:
    """(map, y, x) `maps` and a vector of `facts`. A depth d in them is `origin` + d * `unit`.

    `surfaces` are those that the bands find together, in slices, and `phases` undo their phase.
    """

    maps: Tensor
    facts: Tensor
    origin: float
    unit: float
    surfaces: list[Tensor]
    phases: list[Tensor]

    @classmethod
    def of(cls, bands: Bands, turn: Callable[[Tensor], Tensor] = lambda field: field) -> "BandMaps":
        """Each band is read off at its own peak, and on surfaces that all bands find together.

        `turn` shears a field, for a view from another side.
        """
        grid, (_, noise) = bands.grid, bands.levels
        tuned = turn(bands.tuned_field)
        energy = power(tuned) / power(tuned).max().clamp_min(1e-30)
        brightness, place = _peak(energy.sqrt())
        pooled = [_peak(blurred(energy, pool).sqrt()) for pool in _POOLS]
        surfaces = [where for _, where in pooled]
        slices = torch.arange(len(grid.z), device=place.device)[:, None, None]
        other = _peak((blurred(energy, 1) * ((slices - surfaces[0]).abs() > 5)).sqrt())
        # Against the phase of its surroundings, a band's noise is as often negative as positive.
        phases = [
            _around(blurred(tuned, pool), at).sgn().conj()
            for pool, at in zip(_POOLS, surfaces, strict=True)
        ]
        per_band, scales, places, spreads = [], [], [], []
        for field, level in zip(map(turn, bands.fields), noise, strict=True):
            magnitude = power(field).sqrt()
            scales.append((magnitude.max() ** 2 + _NOISE_PEAK**2 * level).sqrt())
            readings = read_off(field, magnitude, surfaces, phases)
            per_band += [each / scales[-1] for each in readings]
            if len(scales) <= 3:
                spreads.append(magnitude.square().sum(0).sqrt() / (3 * scales[-1]))
            if len(scales) in (2, 4):
                places.append(_peak(blurred(magnitude.square(), 1))[1])
        middle = float((place * brightness**4).sum() / (brightness**4).sum().clamp_min(1e-30))
        step, unit = grid.z[1] - grid.z[0], DEPTH_UNIT * grid.pitch
        depths = [(each - middle) * step / unit for each in (*surfaces, place, *places, other[1])]
        maps = [
            brightness,
            *depths,
            *(_at(energy.sqrt(), each) for each in surfaces),
            *(height for height, _ in (*pooled, other)),
            *_geometry(bands, surfaces[0]),
            *spreads,
            *per_band,
        ]
        origin = float(grid.z[0] + middle * step)
        facts = _facts(bands, torch.stack(scales), origin)
        return cls(torch.stack(maps), facts, origin, unit, surfaces, phases)


def read_off(
    field: Tensor, magnitude: Tensor, surfaces: list[Tensor], phases: list[Tensor]
) -> list[Tensor]:
    """`READINGS` maps of a field: its peak, and its size and signed value on the surfaces."""
    signed = [
        _between((_around(field, at) * turn).real, at)
        for turn, at in zip(phases, surfaces, strict=True)
    ]
    return [_peak(magnitude)[0], _at(magnitude, surfaces[0]), *signed]


def _around(volume: Tensor, place: Tensor) -> Tensor:
    """The three slices nearest to each pixel's place."""
    slices = place.round().long() + torch.arange(-1, 2, device=place.device)[:, None, None]
    return volume.gather(0, slices.clamp(0, len(volume) - 1))


def _between(three: Tensor, place: Tensor) -> Tensor:
    """The parabola through them, at that place."""
    (before, at, after), offset = three, place - place.round()
    return at + offset * (after - before + offset * (before + after - 2 * at)) / 2


def _at(volume: Tensor, place: Tensor) -> Tensor:
    return _between(_around(volume, place), place)


def _peak(volume: Tensor) -> tuple[Tensor, Tensor]:
    """The height of each pixel's peak, and its place between the slices."""
    nearest = volume.detach().max(0).indices.float()
    offset = parabolic_offset(*(three := _around(volume, nearest)).detach())
    place = (nearest + offset.clamp(-0.499, 0.499)).clamp(0, len(volume) - 1)
    return _between(three, place), place


def _geometry(bands: Bands, surface: Tensor) -> list[Tensor]:
    """How much of the wall a surface sees, how askew a fixed point, and the noise at its depth."""
    scan, grid = bands.scan, bands.grid
    index = surface.round().long().cpu().numpy()
    rows, columns = np.indices(index.shape)
    row_gain, column_gain = aperture_gains(scan, grid)
    ahead = np.maximum(grid.z[index] - scan.wall_depth, grid.pitch)
    fixed, askew = scan.fixed_point, np.zeros(index.shape)
    if fixed is not None:
        askew = np.arctan2(np.hypot(grid.y[:, None] - fixed[1], grid.x - fixed[0]), ahead)
    noise = (bands.noise[2] / bands.levels[1][2]).sqrt().clamp_max(3).cpu().numpy()
    maps = (
        np.log(row_gain[index, rows] * column_gain[index, columns]),
        np.log(ahead / (40 * grid.pitch)),
        askew,
        noise[index] - 1,
        np.ones(index.shape),
    )
    return [torch.from_numpy(each).to(surface) for each in maps]


def _facts(bands: Bands, scales: Tensor, depth: float) -> Tensor:
    """Each band's noise and strength, and the kind and proportions of the scan."""
    scan, grid = bands.scan, bands.grid
    noise = (bands.levels[1].sqrt() / scales).log().clamp_min(-6) / 2 + 1.5
    strengths = (scales / scales.max()).log().clamp_min(-5) / 2 + 0.5
    width = float(scan.size)
    plain = [
        scan.is_confocal,
        scan.fixed_point is not None,
        scan.lattice is not None,
        np.clip(math.log(scan.spacing / grid.pitch), 0, 2),
        np.clip(math.log(max(depth - scan.wall_depth, grid.pitch) / width), -1.5, 1),
        np.clip(math.log(width / (48 * grid.pitch)), -1, 0.3),
    ]
    return torch.cat([noise, strengths, torch.tensor(np.array(plain, float)).to(noise)])
