"""Phasor-field imaging of a lattice by Rayleigh-Sommerfeld diffraction (Liu et al., 2020)."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import diags_array
from torch import Tensor

from relaywall.core.grid import Grid
from relaywall.core.lattice import Lattice
from relaywall.core.polynomials import cubic_spline, spline_response
from relaywall.core.progress import track
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels import propagation
from relaywall.kernels.lanes import LANES, padded
from relaywall.kernels.lattice import LineBasis, LineStep
from relaywall.kernels.planes import multiply, transpose
from relaywall.kernels.runtime import workspace
from relaywall.operators.band import Band, BandSpectrum, Gain
from relaywall.operators.lattice import LatticeOperator, padded_wall
from relaywall.operators.linear import LinearOperator, require_device_memory
from relaywall.operators.rays import Reach, carry, spacing_of, transfer

# Cycles from node to node at the largest delay: a cubic spline then leaves a ghost of 2 %.
_NODE_SPACING = 0.28


class ConfocalWaves(LatticeOperator):
    """Confocal (row, column, time) histograms to the complex field at evenly spaced depths `z`.

    It approximates `Backprojection` with the same band, in scale and phase too.
    """

    is_complex = True

    def __init__(
        self,
        lattice: Lattice,
        time: TimeAxis,
        z: np.ndarray,
        band: Band,
        *,
        gain: Gain = 1.0,
    ) -> None:
        x, y, self._z = lattice.x, lattice.y, z
        reach = Reach.within(np.ptp(y), np.ptp(x), z[0], (time.paths[-1] + band.pulse_reach) / 2)
        spectrum = BandSpectrum.plan(time, band, (2 * z[0], 2 * reach.longest(z[-1])), gain)
        height, width = padded_wall(len(y), len(x))
        ky, kx = map(np.fft.fftfreq, (height, width), lattice.pitch)
        self._wavenumbers, self._tables = 2 * spectrum.wavenumbers, reach.tables(ky, kx[:, None])
        area = height * width * math.prod(lattice.pitch)
        self._weights = 1j * spectrum.weights / (self._wavenumbers * area)
        depth = LineBasis(diags_array(z).tocsr(), len(z))
        super().__init__(len(y), len(x), spectrum.basis, depth)
        self._dark = np.abs(kx) > self._wavenumbers[-1] * reach.sine(z[0])

    @property
    def cost(self) -> float:
        """In voxels that one pair could be backprojected onto meanwhile."""
        frequencies, slices = len(self._wavenumbers), len(self._z)
        return math.prod(self.padded_shape) * (frequencies * (4 + slices / 12) + 3 * slices)

    def _map_lines(self, lines: Tensor, columns: slice, adjoint: bool) -> Tensor:
        weights = torch.from_numpy(self._weights).to(lines)
        k = torch.from_numpy(self._wavenumbers).to(lines.real)
        tables = torch.from_numpy(self._tables[:, columns]).to(k).mT[..., None]
        transfers = (transfer(k, tables[0], tables[1], depth) for depth in self._z)
        if not adjoint:
            weighted = lines * weights
            return torch.stack([(weighted * each).sum(-1) for each in transfers], -1)
        parts = (lines[..., k, None] * each.conj() for k, each in enumerate(transfers))
        return weights.conj() * sum(parts)

    def _make_step(self, adjoint: bool) -> LineStep:
        z, height = self._z, self.padded_shape[0]
        count, lanes = len(self._wavenumbers), padded(height)
        wavenumbers = np.pad(self._wavenumbers, (0, count % 2), "edge").astype(np.float32)
        weights = workspace(1, 2, padded(count))
        weights[0, :, :count] = self._weights.real, self._weights.imag
        weights = np.lib.stride_tricks.as_strided(
            weights, (height, *weights.shape[1:]), (0, *weights.strides[1:])
        )
        spectra, slices = (
            workspace(padded(n), 2, lanes + LANES)[..., :lanes] for n in (count, len(z))
        )
        tables, tile = workspace(2, lanes), workspace(LANES, LANES)
        waves = wavenumbers, *tables, *spacing_of(z), 0.0

        def step(slab: np.ndarray, column: int) -> None:
            tables[:, :height] = self._tables[:, column]
            if adjoint:
                transpose(slab, slices, tile)
                propagation.from_depths(slices[: len(z)], spectra, *waves)
                transpose(spectra, slab, tile)
                multiply(slab, weights, True)
            else:
                multiply(slab, weights, False)
                transpose(slab, spectra, tile)
                propagation.to_depths(spectra, slices[: len(z) + len(z) % 2], *waves)
                transpose(slices, slab, tile)

        return step


class FixedPointWaves(LinearOperator):
    """`ConfocalWaves` for a lattice scanned by one device while the other stays on one point.

    The pixels are the lattice's points, or the (x, y) axes `pixels`. With (n, 3) fixed points it
    takes (n, row, column, time) and sums their fields. `spline` undoes the blur of `Regridding`.

    The path to the fixed point differs from voxel to voxel, so frequencies cannot be summed before
    they are transformed back. But it differs little, so a few nodes along frequency stand for
    all. The wall's transform is a product with sines and cosines, since only its low frequencies
    travel, and the pixels may lie anywhere.
    """

    is_complex = True

    def __init__(
        self,
        lattice: Lattice,
        time: TimeAxis,
        z: np.ndarray,
        band: Band,
        *,
        gain: Gain = 1.0,
        pixels: tuple[np.ndarray, np.ndarray] | None = None,
        spline: bool = False,
    ) -> None:
        super().__init__()
        self._grid = grid = Grid(*pixels or (lattice.x, lattice.y), z)
        fixed = np.asarray(lattice.fixed_point)
        self.input_shape = *fixed.shape[:-1], *lattice.order.shape, time.bins
        self.output_shape, self._fixed = grid.shape, fixed.reshape(-1, 3)
        axes = (lattice.y, grid.y), (lattice.x, grid.x)
        y, x = (max(wall[0] - own[-1], own[0] - wall[-1]) for wall, own in axes)
        offsets = self._offsets()
        near, far = (np.hypot(k(offsets) ** 0.5, z - self._fixed[0, 2]) for k in (np.min, np.max))
        reach = Reach.within(y, x, z[0], time.paths[-1] + band.pulse_reach - near.min())
        paths = z[0] + near.min(), reach.longest(z[-1]) + far.max()
        spectrum = BandSpectrum.plan(time, band, paths, gain)
        # Most of the path to the fixed point grows evenly with depth, and goes with the waves.
        self._lead = float(np.ptp(near + far) / 2 / (np.ptp(z) or 1))
        rest = np.concatenate([near, far]) - self._lead * np.tile(z, 2)
        self._middle = float(rest.max() + rest.min()) / 2
        self._wavenumbers = k = spectrum.wavenumbers
        self._step = min(2 * _NODE_SPACING / (np.ptp(rest) + 1e-30), k[-1])
        self._is_splined = (np.ptp(k) / self._step + 4) * 1.5 < len(k)
        self._step = self._step if self._is_splined else 1 / spectrum.period
        count = int(np.ptp(k) / self._step) + 4 if self._is_splined else len(k)
        self._nodes = k[0] + self._step * (np.arange(count) - self._is_splined)
        self._sine, self._reach = reach.sine(z[0]), reach
        self._sides = [
            _Side(wall, own, 2 * shift + pitch, band.lateral_limit, pixels is None, spline)
            for (wall, own), shift, pitch in zip(axes, (y, x), lattice.pitch, strict=True)
        ]
        weights = 1j * spectrum.weights * np.exp(2j * np.pi * k * self._middle) / k
        self._basis, self._weights = spectrum.basis, weights

    @property
    def cost(self) -> float:
        """In voxels that one pair could be backprojected onto meanwhile."""
        slices, rows, columns = self.output_shape
        height, width = (0.8 * len(side.frequencies) for side in self._sides)
        carried = height * width * len(self._wavenumbers) * (1 + 3 * self._is_splined)
        back = len(self._nodes) * slices * columns * ((height * (width + rows)) / 40 + 2 * rows)
        return len(self._fixed) * (carried * (2 + slices / 12) + back) + 2e5 * len(self._nodes)

    def _offsets(self) -> np.ndarray:
        """(fixed point, y, x): squared metres between them, along the wall."""
        x, y, _ = self._fixed.T[..., None, None]
        return (self._grid.y[:, None] - y) ** 2 + (self._grid.x - x) ** 2

    def _phases(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """(z, fixed point, y, x): the turn from node to node, and the first node's factor."""
        size = len(self._fixed) * math.prod(self.output_shape)
        spectra = math.prod(len(side.frequencies) for side in self._sides) * len(self._fixed)
        copies = 24 if self._takes_kernels(like) else 48
        needed = 64 * size + copies * spectra * (len(self._wavenumbers) + len(self._grid.z))
        require_device_memory(needed, like.device, "This reconstruction")
        z = torch.from_numpy(self._grid.z).to(like)[:, None, None, None]
        ahead = z - torch.from_numpy(self._fixed[:, 2, None, None]).to(z)
        paths = (torch.from_numpy(self._offsets()).to(z) + ahead**2).sqrt()
        paths -= self._middle + self._lead * z
        gain = z / (self._step * paths).sinc().square().square() if self._is_splined else z
        turn, first = (2 * math.pi * k * paths for k in (self._step, self._nodes[0]))
        return torch.stack([turn.cos(), turn.sin()]), torch.complex(
            *(gain * k for k in (first.cos(), first.sin()))
        )

    def _shares(self, like: Tensor) -> Iterator[tuple[slice, Tensor, int, int]]:
        """For each node: its frequencies, their weights, and how many waves travel, each way."""
        for node in self._nodes:
            places = (self._wavenumbers - node) / self._step
            weights = cubic_spline(places) if self._is_splined else np.abs(places) < 0.5
            first, last = np.flatnonzero(weights)[[0, -1]] if weights.any() else (0, 0)
            height, width = (
                side.count(self._wavenumbers[last] * self._sine) for side in self._sides
            )
            own = slice(first, last + 1)
            yield own, torch.from_numpy(weights[own]).to(like).view(-1, 1, 1, 1, 1), height, width

    def _carried(self, planes: Tensor, own: slice, adjoint: bool) -> Tensor:
        """Of (frequency or depth, 2, fixed point, row frequency, column frequency)."""
        shape = planes.shape[2:]
        ky, kx = (side.frequencies[:n] for side, n in zip(self._sides, shape[1:], strict=True))
        tables = np.tile(self._reach.tables(ky[:, None], kx).reshape(2, -1), shape[0])
        waves = self._wavenumbers[own], tables, self._grid.z, self._lead
        carried = carry(planes.flatten(2), *waves, adjoint, self._takes_kernels(planes))
        return carried.unflatten(2, shape)

    def _matrices(self, like: Tensor) -> list[Tensor]:
        """Time to (frequency, part); the wall's rows and columns to waves; waves to the pixels'."""
        basis = self._basis
        assert basis.size
        cells, frequencies = np.arange(basis.mixing.shape[0]), basis.first + np.arange(basis.count)
        turns = np.exp(-2j * np.pi / basis.size * np.outer(cells, frequencies))
        in_time = np.ascontiguousarray(basis.mixing.T @ (turns * self._weights)).view(float).T
        sides = [side.from_wall for side in self._sides] + [side.to_pixels for side in self._sides]
        return [torch.from_numpy(each).to(like) for each in (in_time, *sides)]

    def _forward(self, batch: Tensor) -> Tensor:
        in_time, rows, columns, down, across = self._matrices(batch)
        (cosine, sine), first = self._phases(batch)
        shares, volumes = list(self._shares(batch))[::-1], []
        for histograms in batch:
            lines = in_time @ histograms.flatten(0, -2).T
            lines = lines.view(-1, 2, len(self._fixed), *self.input_shape[-3:-1])
            spectra, total = rows @ (lines @ columns.T), None
            for own, weights, height, width in track(shares, "Propagating"):
                slices = self._carried(spectra[own, ..., :height, :width] * weights, own, False)
                field = down[:, :height] @ (slices.contiguous() @ across[:, :width].T)
                if total is not None:  # Horner's rule
                    field[:, 0].addcmul_(total[:, 0], cosine).addcmul_(total[:, 1], sine, value=-1)
                    field[:, 1].addcmul_(total[:, 0], sine).addcmul_(total[:, 1], cosine)
                total = field
            volumes.append((torch.complex(*field.unbind(1)) * first).sum(1))
        return torch.stack(volumes)

    def _adjoint(self, batch: Tensor) -> Tensor:
        in_time, rows, columns, down, across = self._matrices(batch.real)
        (cosine, sine), first = self._phases(batch.real)
        turn, results = torch.complex(cosine, -sine), []
        for volume in batch:
            field = volume[:, None] * first.conj()
            shape = len(self._wavenumbers), 2, len(self._fixed), len(rows), len(columns)
            spectra = rows.new_zeros(shape)
            for own, weights, height, width in self._shares(rows):
                parts = torch.stack([field.real, field.imag], 1)
                slices = down[:, :height].T @ parts @ across[:, :width]
                spectra[own, ..., :height, :width] += self._carried(slices, own, True) * weights
                field = field * turn
            results.append((rows.T @ spectra @ columns).view(len(in_time), -1).T @ in_time)
        return torch.stack(results).view(-1, *self.input_shape)


class _Side:
    """The cosines and sines along one side of a wall, by rising frequency, that repeat past it."""

    def __init__(
        self,
        wall: np.ndarray,
        pixels: np.ndarray,
        period: float,
        highest: float,
        drops_aliases: bool,
        spline: bool,
    ) -> None:
        pitch = wall[0] - wall[1]
        highest = min(highest, 0.5 / pitch) if drops_aliases or spline else highest
        self.frequencies = (np.arange(max(round(highest * period), 1)).repeat(2) + 0.5) / period
        quarters = np.arange(len(self.frequencies)) % 2 / 4
        from_wall, self.to_pixels = (
            np.cos(2 * np.pi * (np.outer(axis - wall.mean(), self.frequencies) - quarters))
            for axis in (wall, pixels)
        )
        blur = spline_response(self.frequencies * pitch) if spline else 1
        self.from_wall = (from_wall * 2 / (period * blur)).T

    def count(self, highest: float) -> int:
        return max(int(np.searchsorted(self.frequencies, highest)), 2)
