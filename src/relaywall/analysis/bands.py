"""A capture's phasor field in bands of spatial frequency, each with its own noise.

One broadband wave is propagated, and the volume's spectrum is cut into shells. Lengths follow
the pitch of the pixels, so that a large wall and a small one give the same numbers.
"""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.fft import dct, next_fast_len
from torch import Tensor, fft

from relaywall.analysis.gains import range_gain
from relaywall.analysis.shells import SHELL_WIDTH, STEP, WAVELENGTHS, used_paths
from relaywall.analysis.split import Split
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.operators.band import Band
from relaywall.operators.linear import require_device_memory
from relaywall.operators.scan_waves import ScanWaves
from relaywall.optim.smoothing import blurred, sideways
from relaywall.preprocess.resample import between_paths, for_wavelength

_WAVE, _SLICE, _MARGIN, _MASK_BLUR = 4.0, 0.7, 4.0, 1.5  # pitches
_CAUTION = 4.0  # a magnitude shows noise as light, so it counts several times
_TRACE = 0.001


def power(field: Tensor) -> Tensor:
    return field.real.square() + field.imag.square()


def finest_band(scan: Scan, x: np.ndarray, y: np.ndarray) -> int:
    """Only a confocal lattice, imaged on its own points, carries the first band."""
    return int(not (scan.is_confocal and scan.lattice and scan.lattice.lies_at(x, y)))


def band_grid(scan: Scan, x: np.ndarray, y: np.ndarray, depths: tuple[float, float]) -> Grid:
    """Slices as close as the finest band needs."""
    step = _SLICE * STEP ** finest_band(scan, x, y) * max(x[0] - x[1], y[0] - y[1])
    return Grid(x, y, np.linspace(*depths, max(3, math.ceil((depths[1] - depths[0]) / step) + 1)))


@dataclass(frozen=True, eq=False)
class Bands:
    """The `spectrum` of the field on `grid`, and that of the `difference` of its halves.

    `noise` is the power of the noise, by (band, slice). `capture` is the light that went into it.
    """

    scan: Scan
    grid: Grid
    shells: "_Shells"
    spectrum: Tensor
    difference: Tensor
    noise: Tensor
    capture: Capture
    falloff: float

    @classmethod
    def of(
        cls,
        split: Split,
        grid: Grid,
        falloff: float,
        device: torch.device,
    ) -> "Bands":
        """Of a cleaned capture that is split in halves, on a `band_grid`."""
        scan, step = split.capture.scan, grid.z[1] - grid.z[0]
        finest = finest_band(scan, grid.x, grid.y)
        unit = grid.pitch * STEP**finest

        def shortened(whole: Capture) -> Capture:
            return for_wavelength(between_paths(whole, used_paths(scan, grid)), _WAVE * unit)

        capture, noise = shortened(split.capture), shortened(split.noise)
        after = math.ceil(_MARGIN * grid.pitch / max(step, _SLICE * unit / 2))
        before = int(np.clip((grid.z[0] - scan.wall_depth) / step - 1, 0, after))
        voxels = (before + len(grid.z) + after) * len(grid.y) * len(grid.x)
        require_device_memory(200 * voxels, device, "These bands")
        wave = Band(max(_WAVE * unit, 2.01 * capture.time.bin_length), 0.5)
        gain = range_gain(capture, falloff - 2)
        shells = _Shells(grid, before, after, finest, device)
        propagate = ScanWaves(scan, capture.time, shells.padded, wave, gain)
        rows = np.stack([capture.rows, noise.rows])
        fields = propagate(on_device(rows / (np.abs(rows[0]).max() or 1), device))
        fields /= power(fields[0]).max().sqrt().clamp_min(1e-30)
        spectrum, difference_spectrum = shells.analyse(fields)
        noise_power = [
            power(shells.along_depth(difference_spectrum * gains)).mean((1, 2))
            for gains in shells.gains
        ]
        levels = torch.stack(noise_power) + 1e-12
        return cls(scan, grid, shells, spectrum, difference_spectrum, levels, capture, falloff)

    def noisier(self, share: float) -> "Bands":
        """With so much of the difference added. At 1 and -1 these are the two halves, doubled."""
        spectrum, noise = self.spectrum + share * self.difference, (1 + share**2) * self.noise
        return dataclasses.replace(self, spectrum=spectrum, noise=noise)

    @cached_property
    def fields(self) -> list[Tensor]:
        """The complex (z, y, x) field of each band, finest first."""
        return [self.shells.synthesise(self.spectrum * gains) for gains in self.shells.gains]

    @cached_property
    def levels(self) -> tuple[Tensor, Tensor]:
        """The power of the signal and of the noise in each band, where the scene is.

        Over the whole volume, which is mostly empty, noise would swamp a band that shows the
        surfaces well.
        """
        floors = self.noise + 0.3 * self.noise.mean(1, keepdim=True)
        powers = [power(field) for field in self.fields]
        ratios = (each / floor[:, None, None] for each, floor in zip(powers, floors, strict=True))
        evidence = sum(each * (1 - 1 / each.mean()).clamp_min(0.02) for each in ratios)
        assert isinstance(evidence, Tensor)
        evidence = blurred(evidence, _MASK_BLUR, (0, 1, 2))
        mask = (evidence - evidence.median()).clamp_min(0)
        mask = (mask / mask.max().clamp_min(1e-30)).square() + 1e-12
        mask /= mask.sum()
        noise = self.noise @ mask.sum((1, 2))
        total = torch.stack([(each * mask).sum() for each in powers])
        return (total - noise).clamp_min(0.01 * noise), noise

    @cached_property
    def weights(self) -> Tensor:
        """Gains that give the clean bands an even weight, and the noisy ones next to none."""
        signal, noise = self.levels
        tilt = torch.from_numpy(WAVELENGTHS**-0.3).to(noise)
        # A trace of a band, however clean, is mostly leakage from the others.
        return tilt * signal / (signal + _CAUTION * noise + _TRACE * signal.max()) ** 1.5

    @cached_property
    def tuned_field(self) -> Tensor:
        """The sum of the bands by their weights."""
        gains = torch.tensordot(self.weights, self.shells.gains, 1)
        return self.shells.synthesise(self.spectrum * gains)


class _Shells:
    """A volume's spectrum, and the (band, *spectrum) `gains` that cut it into bands.

    Along z the `padded` grid has a margin, which fades out. Sideways it has none, so a cosine
    transform mirrors it there: a Fourier transform would draw a frame around the picture.
    """

    def __init__(
        self, grid: Grid, before: int, after: int, finest: int, device: torch.device
    ) -> None:
        z = grid.z[0] + (grid.z[1] - grid.z[0]) * np.arange(-before, len(grid.z) + after)
        self.padded = dataclasses.replace(grid, z=z)
        taper = np.concatenate([_rise(before), np.ones(len(grid.z)), _rise(after)[::-1]])
        self._taper = torch.from_numpy(taper).float().to(device)[:, None, None]
        self._inner = slice(before, before + len(grid.z))
        self._size = next_fast_len(len(taper) + after)
        self._rows, self._columns = (
            torch.from_numpy(dct(np.eye(len(axis), dtype="f4"), norm="ortho", axis=0)).to(device)
            for axis in (grid.y, grid.x)
        )
        # The wave only travels forwards, so every frequency along z is positive.
        kz, ky, kx = (
            torch.arange(count, device=device) / float(count * abs(axis[1] - axis[0]) * mirrored)
            for count, axis, mirrored in (
                (self._size, grid.z, 1),
                (len(grid.y), grid.y, 2),
                (len(grid.x), grid.x, 2),
            )
        )
        radii = (kz[:, None, None] ** 2 + ky[:, None] ** 2 + kx**2).sqrt() * grid.pitch / 2
        centres = torch.from_numpy(np.log(WAVELENGTHS)).to(radii)[:, None, None, None]
        distances = (radii.clamp_min(1e-6).log() + centres) / SHELL_WIDTH
        self.gains = (-0.5 * distances.square_()).clamp_min_(-16).exp_()
        self.gains[:finest], self.gains[:, 0] = 0, 0

    def analyse(self, fields: Tensor) -> Tensor:
        return fft.fft(sideways(fields * self._taper, self._rows, self._columns), self._size, -3)

    def along_depth(self, spectrum: Tensor) -> Tensor:
        return fft.ifft(spectrum, dim=0)[self._inner]

    def synthesise(self, spectrum: Tensor) -> Tensor:
        return sideways(self.along_depth(spectrum), self._rows.T, self._columns.T)


def _rise(count: int) -> np.ndarray:
    return np.sin(np.pi / 2 * np.arange(1, count + 1) / (count + 1)) ** 2
