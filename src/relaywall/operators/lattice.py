"""Operators that filter a confocal lattice in the Fourier domain of the wall."""

import math
from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor, fft

from relaywall.kernels.fourier import fast_size
from relaywall.kernels.lattice import Finish, LineBasis, LineStep, filter_lattice, spectrum_shape
from relaywall.operators.linear import LinearOperator, batch_axes, require_device_memory
from relaywall.operators.lines import analyse, synthesise

_SLAB_ON_CPU, _SLAB_ON_GPU = 2**18, 2**23
_SLABS_AT_ONCE = 12  # of complex numbers: the most that a step of the torch path holds


def slab_count(elements_each: int, device: torch.device) -> int:
    """How many slabs to take at once: a cache's worth on a CPU, enough to fill a GPU."""
    return max(1, (_SLAB_ON_CPU if device.type == "cpu" else _SLAB_ON_GPU) // elements_each)


def padded_wall(rows: int, columns: int) -> tuple[int, int]:
    """Transform lengths that leave no wrap-around between any two wall points."""
    return fast_size(2 * rows), fast_size(2 * columns)


class LatticeOperator(LinearOperator):
    """(row, column, time) to (z, y, x): transform time and the wall, map each line, go back.

    A subclass gives the bases of time and depth, and the map between their coefficients,
    once in torch and once as a kernel. No transform is normalised.
    """

    def __init__(self, rows: int, columns: int, time: LineBasis, depth: LineBasis) -> None:
        super().__init__()
        self.input_shape = rows, columns, time.samples
        self.output_shape = depth.samples, rows, columns
        self.padded_shape = padded_wall(rows, columns)
        self._time, self._depth = time, depth
        longest = max(max(each.size or 0, each.samples, each.count) for each in (time, depth))
        self._slab = max(self.padded_shape) * longest
        self._dark = np.zeros(self.padded_shape[1], bool)  # column frequencies that map to nothing

    @abstractmethod
    def _map_lines(self, lines: Tensor, columns: slice, adjoint: bool) -> Tensor:
        """Map (batch, row frequency, column frequency, coefficient) along its last axis."""

    @abstractmethod
    def _make_step(self, adjoint: bool) -> LineStep:
        """The same map as a kernel call, with work space for one thread."""

    def magnitude(self, histograms: Tensor) -> Tensor:
        return self._infer(histograms, "magnitude") if self.is_complex else self(histograms).abs()

    def _infer(self, histograms: Tensor, finish: Finish, take_root: bool = False) -> Tensor:
        batch = batch_axes(histograms, self.input_shape)
        flat = histograms.detach().reshape(-1, *self.input_shape)
        return self._filter(flat, False, finish, take_root).reshape(*batch, *self.output_shape)

    def _forward(self, histograms: Tensor) -> Tensor:
        return self._filter(histograms, False, "complex" if self.is_complex else "real")

    def _adjoint(self, volume: Tensor) -> Tensor:
        return self._filter(volume, True, "real")

    def _filter(
        self, batch: Tensor, adjoint: bool, finish: Finish, take_root: bool = False
    ) -> Tensor:
        bases = (self._depth, self._time) if adjoint else (self._time, self._depth)
        shape = len(batch), *(self.input_shape if adjoint else self.output_shape)
        kernels = self._takes_kernels(batch)
        spectrum = math.prod(spectrum_shape(self.input_shape[0], self.padded_shape[1], *bases))
        needed = 4 * spectrum + 8 * math.prod(shape)
        if not kernels:
            line = len(batch) * self._slab
            slabs = min(slab_count(line, batch.device), self.padded_shape[1])
            needed = 4 * spectrum * len(batch) + 8 * (_SLABS_AT_ONCE * slabs * line)
            needed = (needed + 8 * (batch.numel() + math.prod(shape))) * batch.real.itemsize // 4
        require_device_memory(needed, batch.device, "This reconstruction")
        # Either way round, the passes see (batch, row, sample, column).
        from_histograms, from_volume = (0, 1, 3, 2), (0, 2, 1, 3)
        source = batch.permute(from_volume if adjoint else from_histograms)
        if kernels:  # NumPy asks for huge pages, which fault in four times as fast
            result = torch.from_numpy(np.empty(shape, "c8" if finish == "complex" else "f4"))
        else:
            real = batch.dtype.to_real()
            result = batch.new_empty(
                shape, dtype=real.to_complex() if finish == "complex" else real
            )
        target = result.permute(from_histograms if adjoint else from_volume)
        if kernels:
            for one, out in zip(source.numpy(), target.numpy(), strict=True):
                steps = lambda: self._make_step(adjoint)  # noqa: E731
                filter_lattice(
                    one, out, bases, self.padded_shape, steps, self._dark, finish, take_root
                )
        else:
            source = source.clamp_min(0).sqrt() if take_root else source
            self._filter_in_torch(source, target, bases, adjoint, finish)
        return result

    def _filter_in_torch(
        self,
        source: Tensor,
        target: Tensor,
        bases: tuple[LineBasis, LineBasis],
        adjoint: bool,
        finish: Finish,
    ) -> None:
        count, rows, _, columns = source.shape
        height, width = self.padded_shape
        longest = max(basis.count for basis in bases)
        spectrum = source.new_empty(count, rows, width, longest, dtype=source.dtype.to_complex())
        step = slab_count(count * self._slab, source.device)
        for row in range(0, rows, step):
            lines = analyse(source[:, row : row + step].mT, bases[0])
            spectrum[:, row : row + step, :, : bases[0].count] = fft.fft(lines, width, dim=2)
        for column in range(0, width, step):
            part = slice(column, column + step)
            lines = fft.fft(spectrum[:, :, part, : bases[0].count], height, dim=1)
            lines = fft.ifft(self._map_lines(lines, part, adjoint), dim=1, norm="forward")
            spectrum[:, :, part, : bases[1].count] = lines[:, :rows]
        for row in range(0, rows, step):
            lines = spectrum[:, row : row + step, :, : bases[1].count]
            lines = fft.ifft(lines, dim=2, norm="forward")[:, :, :columns]
            samples = synthesise(lines, bases[1])
            target[:, row : row + step] = _finished(samples, finish).mT


def _finished(samples: Tensor, finish: Finish) -> Tensor:
    if finish in ("complex", "real"):
        return samples.real if finish == "real" else samples
    return samples.abs() ** (2 if finish == "power" else 1)
