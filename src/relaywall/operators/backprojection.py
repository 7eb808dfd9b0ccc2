"""Backprojection of any scan onto any grid, in bounded memory."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, fft
from torch.nn.functional import pad

from relaywall.core.grid import Grid
from relaywall.core.progress import track
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels.backprojection import SLACK, TILE, accumulate, distribute
from relaywall.kernels.fourier import fast_size
from relaywall.kernels.lanes import padded
from relaywall.kernels.runtime import share_out, workspace
from relaywall.operators.band import Band, BandSpectrum
from relaywall.operators.lattice import slab_count
from relaywall.operators.linear import LinearOperator, require_device_memory
from relaywall.operators.lines import analyse, synthesise

_SAMPLES_A_WAVE = 6
_PAIRS_AT_ONCE = 512
_PAIRS_IN_CACHE = 64


class Backprojection(LinearOperator):
    """(pair, time) histograms to the sum, at each voxel, of every pair's light at its path.

    Histograms are weighted by `gain` and interpolated linearly. With a `band` they are
    filtered first, and the volume is the complex phasor field.
    """

    def __init__(
        self,
        scan: Scan,
        time: TimeAxis,
        grid: Grid,
        band: Band | None = None,
        *,
        gain: np.ndarray | float = 1.0,
    ) -> None:
        super().__init__()
        self.input_shape, self.output_shape = (len(scan.pairs[0]), time.bins), grid.shape
        self.is_complex = band is not None
        self._gain = torch.from_numpy(gain * np.ones(time.bins))
        self._spectrum = None
        first, step, self._samples = time.paths[0], time.bin_length, time.bins
        if band is not None:
            first, last = grid.path_range(scan.bounds)
            self._spectrum = spectrum = BandSpectrum.plan(time, band, (first, last), gain)
            self._size = fast_size(math.ceil(_SAMPLES_A_WAVE * spectrum.period / band.wavelength))
            step = spectrum.period / self._size
            self._samples = math.ceil((last - first) / step) + 2
            turned = spectrum.weights * np.exp(2j * np.pi * spectrum.wavenumbers * first)
            # Linear interpolation dims a frequency by sinc^2.
            self._weights = torch.from_numpy(turned / np.sinc(spectrum.wavenumbers * step) ** 2)
        # Centred, so that float32 keeps its precision in a frame whose origin is far away.
        centre = scan.bounds.mean(0)
        self._points = (np.stack(scan.pairs, 1) - centre) / step
        self._axes = [
            (axis - at) / step for axis, at in zip((grid.x, grid.y, grid.z), centre, strict=True)
        ]
        self._origin = first / step - 1

    def _tables(self, histograms: Tensor) -> Tensor:
        """(batch, pair, time) to the (batch, pair, part, sample) that voxels look up."""
        if self._spectrum is None:
            return pad(histograms * self._gain.to(histograms), (1, SLACK))[:, :, None]
        basis = self._spectrum.basis
        lines = analyse(histograms, basis)
        wave = fft.ifft(
            pad(lines * self._weights.to(lines), (basis.first, 0)), self._size, norm="forward"
        )
        wave = wave[..., torch.arange(self._samples, device=wave.device) % self._size]
        return pad(torch.view_as_real(wave).mT, (1, SLACK))

    def _histograms(self, tables: Tensor) -> Tensor:
        """The adjoint of `_tables`."""
        tables = tables[..., 1:-SLACK]
        if self._spectrum is None:
            return tables[:, :, 0] * self._gain.to(tables)
        basis = self._spectrum.basis
        wave = pad(torch.complex(*tables.unbind(2)), (0, -self._samples % self._size))
        lines = fft.fft(wave.unflatten(-1, (-1, self._size)).sum(-2))
        lines = lines[..., basis.first : basis.first + basis.count] * self._weights.conj().to(lines)
        return synthesise(lines, basis).real

    def _chunks(self, batch: Tensor, label: str) -> Iterator[slice]:
        voxels = len(batch) * math.prod(self._tiled_shape())
        pairs = min(_PAIRS_AT_ONCE, self.input_shape[0])
        needed = 16 * voxels + 64 * len(batch) * pairs * max(self._samples, self.input_shape[1])
        if not self._takes_kernels(batch):
            needed += 64 * voxels * min(slab_count(voxels, batch.device), pairs)
        require_device_memory(needed, batch.device, "This backprojection")
        for start in track(range(0, self.input_shape[0], _PAIRS_AT_ONCE), label):
            yield slice(start, start + _PAIRS_AT_ONCE)

    def _forward(self, histograms: Tensor) -> Tensor:
        sums = None
        for pairs in self._chunks(histograms, "Backprojecting"):
            tables = self._tables(histograms[:, pairs]).contiguous()
            if sums is None:
                sums = tables.new_zeros(len(tables), *self._tiled_shape())
            self._couple(tables, sums, pairs, adjoint=False)
        assert sums is not None
        parts = _untile(sums, *self.output_shape[1:])
        return torch.complex(*parts.unbind(2)) if self.is_complex else parts[:, :, 0].contiguous()

    def _adjoint(self, volume: Tensor) -> Tensor:
        parts = (
            torch.stack([volume.real, volume.imag], 2) if self.is_complex else volume[:, :, None]
        )
        sums = _tile(parts)
        histograms = sums.new_empty(len(volume), *self.input_shape)
        for pairs in self._chunks(volume, "Projecting"):
            shape = len(self._points[pairs]), parts.shape[2], 1 + self._samples + SLACK
            tables = sums.new_zeros(len(volume), *shape)
            self._couple(tables, sums, pairs, adjoint=True)
            histograms[:, pairs] = self._histograms(tables)
        return histograms

    def _tiled_shape(self) -> tuple[int, int, int, int]:
        depths, rows, columns = self.output_shape
        return (
            math.ceil(rows / TILE) * math.ceil(columns / TILE),
            depths,
            1 + self.is_complex,
            TILE**2,
        )

    def _couple(self, tables: Tensor, sums: Tensor, pairs: slice, adjoint: bool) -> None:
        """Add the tables to the tiled voxels, or the voxels to the tables."""
        x, y, z = self._axes
        lateral = np.meshgrid(*(np.pad(axis, (0, -len(axis) % TILE), "edge") for axis in (x, y)))
        tiles = _tile(torch.from_numpy(np.stack(lateral))[None, None])[0, :, 0].to(tables)
        points, depths = (torch.from_numpy(each).to(tables) for each in (self._points[pairs], z))
        if not self._takes_kernels(tables):
            _couple_in_torch(tables, points, tiles, depths, self._origin, sums, adjoint)
            return
        for table, total in zip(tables.numpy(), sums.numpy(), strict=True):
            geometry = points.numpy(), tiles.numpy(), depths.numpy()
            _couple_in_kernels(table, *geometry, self._origin, total, adjoint)


def _tile(parts: Tensor) -> Tensor:
    """(batch, z, part, y, x) to (batch, tile, z, part, lane)."""
    whole = pad(parts, (0, -parts.shape[-1] % TILE, 0, -parts.shape[-2] % TILE))
    split = whole.unflatten(4, (-1, TILE)).unflatten(3, (-1, TILE)).permute(0, 3, 5, 1, 2, 4, 6)
    return split.flatten(5).flatten(1, 2).contiguous()


def _untile(sums: Tensor, rows: int, columns: int) -> Tensor:
    split = sums.unflatten(4, (TILE, TILE)).unflatten(1, (math.ceil(rows / TILE), -1))
    return split.permute(0, 3, 4, 1, 5, 2, 6).flatten(5).flatten(3, 4)[..., :rows, :columns]


def _couple_in_kernels(
    tables: np.ndarray,
    points: np.ndarray,
    tiles: np.ndarray,
    depths: np.ndarray,
    origin: float,
    sums: np.ndarray,
    adjoint: bool,
) -> None:
    # Threads split whichever side is written to.
    count = len(tables if adjoint else tiles)
    step = math.ceil(count / (4 * torch.get_num_threads()))

    def work(items: Iterator[int]) -> None:
        space = workspace(len(depths)), workspace(len(depths), TILE**2)
        for item in items:
            own = slice(item * step, (item + 1) * step)
            if adjoint:
                ends = workspace(2, 3, padded(len(points[own])))
                ends[..., : len(points[own])] = points[own].transpose(1, 2, 0)
                distribute(
                    tables[own], ends, tiles, depths, origin, sums, workspace(*ends.shape[::2])
                )
                continue
            for start in range(0, len(tables), _PAIRS_IN_CACHE):
                pairs = slice(start, start + _PAIRS_IN_CACHE)
                accumulate(
                    tables[pairs], points[pairs], tiles[own], depths, origin, sums[own], *space
                )

    share_out(work, math.ceil(count / step))


def _couple_in_torch(
    tables: Tensor,
    points: Tensor,
    tiles: Tensor,
    depths: Tensor,
    origin: float,
    sums: Tensor,
    adjoint: bool,
) -> None:
    batch, tile_count, _, parts, lanes = sums.shape
    voxels = sums.permute(0, 3, 1, 2, 4)
    step = slab_count(sums.numel(), sums.device)
    for start in range(0, len(points), step):
        ends, table = points[start : start + step], tables[:, start : start + step]
        sideways = (tiles - ends[:, :, None, :2, None]).square().sum(3)
        ahead = (depths - ends[:, :, 2:]).square()
        paths = (sideways[:, :, :, None] + ahead[:, :, None, :, None]).sqrt().sum(1)
        places = (paths - origin).clamp(0, tables.shape[-1] - SLACK).flatten(1)[:, None]
        below, fraction = places.long().expand(batch, -1, parts, -1), places.frac()
        if adjoint:
            values = voxels.flatten(2)[:, None]
            table.scatter_add_(3, below, values * (1 - fraction))
            table.scatter_add_(3, below + 1, values * fraction)
        else:
            values = torch.lerp(table.gather(3, below), table.gather(3, below + 1), fraction)
            voxels += values.sum(1).unflatten(2, (tile_count, -1, lanes))
