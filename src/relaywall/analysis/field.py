"""The `Field`: a capture's light, weighted by its variance and propagated once, in bands.

One broadband wave is carried into the volume, whose spectrum is then cut into shells. Lengths
follow the pitch of the pixels, so that a large wall and a small one give the same numbers.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from relaywall.analysis.echoes import Echoes
from relaywall.analysis.field_noise import SLAB, SLICES, FieldNoise
from relaywall.analysis.shells import (
    CENTRES,
    SHELL_WIDTH,
    WAVE,
    WAVELENGTHS,
    shell_gains,
    used_paths,
)
from relaywall.analysis.variance import Variance
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.operators.band import Band
from relaywall.operators.linear import require_device_memory
from relaywall.operators.pixel_waves import pixel_waves
from relaywall.preprocess.resample import at_pairs, between_paths, for_wavelength

_SAMPLED_PAIRS = 1024
_MARGIN = 6  # slices at either end, over which the volume fades out
_SHELL_REACH = math.exp(2.2 * SHELL_WIDTH)  # a shell has 1 % of its power's density left there


def slab_grid(scan: Scan, x: np.ndarray, y: np.ndarray, depths: tuple[float, float]) -> Grid:
    """The slices of the whole slabs that cover these depths, and one more at either end."""
    pitch = max(x[0] - x[1], y[0] - y[1])
    step, slabs = pitch * SLAB / SLICES, max(math.ceil(np.ptp(depths) / (SLAB * pitch) - 1e-6), 1)
    near = max(np.mean(depths) - slabs * SLAB * pitch / 2, scan.bounds[1, 2] + 2 * step)
    return Grid(x, y, near + step * (np.arange(-1, slabs * SLICES + 1) + 0.5))


@dataclass(frozen=True, eq=False)
class Field:
    """The (2, kz, ky, kx) real and imaginary `spectrum` of the phasor field on a `slab_grid`.

    Along the wall it is a cosine transform, since a Fourier transform would draw a frame. The
    light was divided by `scale`, to stay within single precision. `sample` is the
    light of some of the pairs, as the `wave` took it.
    """

    scan: Scan
    grid: Grid
    spectrum: Tensor
    noise: FieldNoise
    scale: float
    sample: Capture
    wave: Band
    _first: int  # the grid's first slice, among those that were transformed

    @classmethod
    def of(
        cls, light: Capture, counts: Capture | None, grid: Grid, device: torch.device
    ) -> "Field":
        """Of cleaned grey `light`, with the photon `counts` behind it if it has any."""
        scan, pitch, step = light.scan, grid.pitch, grid.z[1] - grid.z[0]

        def shortened(capture: Capture) -> Capture:
            used = between_paths(capture, used_paths(scan, grid))
            return for_wavelength(used, WAVE.wavelength * pitch)

        light, counts = shortened(light), counts and shortened(counts)
        before = int(np.clip((grid.z[0] - scan.bounds[1, 2]) / step - 1, 0, _MARGIN))
        z = grid.z[0] + step * np.arange(-before, len(grid.z) + _MARGIN)
        require_device_memory(100 * len(z) * len(grid.y) * len(grid.x), device, "This field")
        variance = Variance.of(light, counts, pitch, device)
        wave = Band(max(WAVE.wavelength * pitch, 2.01 * light.time.bin_length), WAVE.width)
        weighted = (variance.shares @ variance.weights).mul_(on_device(light.rows, device))
        scale = max(abs(float(each)) for each in weighted.aminmax()) or 1.0
        volume, is_aliased = pixel_waves(
            weighted.div_(scale), scan, light.time, Grid(grid.x, grid.y, z), wave
        )
        taper = np.concatenate([_rise(before), np.ones(len(grid.z)), _rise(_MARGIN)[::-1]])
        size = len(z) + _MARGIN
        in_depth = _planar(
            _waves(np.arange(len(z)), size, size).conj().T * taper / size, volume.real
        )
        parts = torch.view_as_real(volume).movedim(-1, 0).reshape(2 * len(z), -1)
        spectrum = (in_depth @ parts).view(2, size, *grid.shape[1:])
        rows, columns = (_cosines(count, count, 1, spectrum) for count in grid.shape[1:])
        noise = FieldNoise.of(variance, scale, light, grid, wave, is_aliased)
        some = sampled(len(weighted), _SAMPLED_PAIRS).copy()
        sample = at_pairs(light, some).with_rows(weighted[on_device(some, device)].cpu().numpy())
        return cls(scan, grid, rows.T @ (spectrum @ columns), noise, scale, sample, wave, before)

    @property
    def slabs(self) -> int:
        return len(self.grid.z) // SLICES

    @cached_property
    def _shells(self) -> list[Tensor]:
        """Each band's gains, on the corner of the spectrum that holds it."""
        size, rows, columns = self.spectrum.shape[1:]
        periods = (
            size * SLAB / SLICES,
            *(2 * np.multiply(self.grid.pitches, (rows, columns)) / self.grid.pitch),
        )
        kz, ky, kx = (
            torch.arange(count, device=self.spectrum.device).div(float(period)).square()
            for count, period in zip((size, rows, columns), periods, strict=True)
        )
        # A confocal wave of path frequency f has a spatial frequency of 2 f.
        logarithm = (kz[:, None, None] + (ky[:, None] + kx)).div_(4).clamp_min_(1e-12).log_()
        shells = []
        for wavelength in WAVELENGTHS:
            corner = tuple(slice(int(2 * _SHELL_REACH / wavelength * k) + 2) for k in periods)
            distance = logarithm[corner].add(2 * math.log(wavelength)).square_()
            shells.append(distance.mul_(-0.125 / SHELL_WIDTH**2).clamp_min_(-16).exp_())
        return shells

    def band(self, number: int, stride: int = 1) -> Tensor:
        """Its (2, z, y, x) real and imaginary part, at the middles of blocks of `stride` pixels."""
        return self._synthesised(self._shells[number], stride)

    def echoes(self, number: int, voxels: np.ndarray) -> Echoes:
        """What the pairs of the sample add to a band, at (voxel, xyz) places."""
        shell = WAVELENGTHS[number, None] * self.grid.pitch

        def response(frequencies: np.ndarray) -> np.ndarray:
            return shell_gains(frequencies, shell)[0] * self.wave.response(frequencies)

        return Echoes.of(self.sample, response, CENTRES[number] * self.grid.pitch, voxels)

    def mixed(self, shares: Tensor, stride: int = 1, blur: float = 0.0) -> Tensor:
        """The sum of the bands by their `shares`, with a Gaussian `blur` of so many pixels."""
        gains = torch.zeros_like(self._shells[0])
        for share, shell in zip(shares, self._shells, strict=True):
            gains[tuple(map(slice, shell.shape))].addcmul_(shell, share)
        if blur:
            down, across = (_blur_gains(count, blur, gains) for count in self.grid.shape[1:])
            gains = gains[:, : len(down), : len(across)]
            gains = gains * down[: gains.shape[1], None] * across[: gains.shape[2]]
        return self._synthesised(gains, stride)

    def _synthesised(self, gains: Tensor, stride: int) -> Tensor:
        (depth, height, width), (slices, *pixels) = gains.shape, self.grid.shape
        corner = self.spectrum[:, :depth, :height, :width] * gains
        rows, columns = (
            _cosines(count, kept, stride, corner)
            for count, kept in zip(pixels, (height, width), strict=True)
        )
        planes = rows @ (corner @ columns.T)
        waves = _waves(self._first + np.arange(slices), depth, self.spectrum.shape[1])
        return (_planar(waves, planes) @ planes.view(2 * depth, -1)).view(2, slices, len(rows), -1)


def _rise(count: int) -> np.ndarray:
    return np.sin(np.pi / 2 * np.arange(1, count + 1) / (count + 1)) ** 2


def _blur_gains(pixels: int, blur: float, like: Tensor) -> Tensor:
    """Of each cosine over so many pixels, out to three deviations."""
    spreads = torch.arange(0, 3, math.pi * blur / pixels)
    return spreads.square().mul(-0.5).exp().to(like)


def _waves(slices: np.ndarray, count: int, period: int) -> np.ndarray:
    """(slice, frequency). The wave only travels forwards, so every frequency is positive."""
    turns = np.exp(2j * np.pi * np.arange(period) / period)
    return turns[np.outer(slices, np.arange(count)) % period]


def _planar(matrix: np.ndarray, like: Tensor) -> Tensor:
    """A complex matrix, for vectors whose real parts all come before their imaginary ones."""
    blocks = np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
    return torch.from_numpy(blocks).to(like)


def _cosines(pixels: int, count: int, stride: int, like: Tensor) -> Tensor:
    """(place, frequency): the first orthonormal cosines over so many pixels."""
    places = (torch.arange(-(-pixels // stride)) + 0.5) * stride
    cosines = torch.outer(places, torch.arange(count) * math.pi / pixels).cos()
    cosines[:, 1:] *= 2**0.5
    return (cosines / pixels**0.5).to(like)
