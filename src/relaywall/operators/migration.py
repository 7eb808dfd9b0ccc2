"""f-k migration (Lindell, Wetzstein and O'Toole, 2019)."""

import math

import numpy as np
import torch
from scipy.sparse import diags_array
from torch import Tensor

from relaywall.core.memory import SMALLER_JOB, require_memory
from relaywall.core.time_axis import TimeAxis
from relaywall.kernels.fourier import fast_size
from relaywall.kernels.lanes import padded
from relaywall.kernels.lattice import LineBasis, LineStep
from relaywall.kernels.runtime import workspace
from relaywall.kernels.stolt import demigrate, migrate
from relaywall.operators.lattice import LatticeOperator, padded_wall


class Migration(LatticeOperator):
    """A wave's amplitude on the wall, (row, column, time), to the complex field that sent it.

    The spectrum is read at f = sqrt(kx^2 + ky^2 + kz^2) and weighted by kz / f. Slice k lies
    at half the path of bin k, and `slices` picks those to return. `pitch` is metres between
    rows and between columns, and `gain` weights each time bin. Times must be positive.
    """

    is_complex = True

    def __init__(
        self,
        shape: tuple[int, int],
        pitch: tuple[float, float],
        time: TimeAxis,
        *,
        gain: np.ndarray | float = 1.0,
        slices: slice = slice(None),
    ) -> None:
        lead = max(0, math.ceil(time.start_length / time.bin_length - 1e-6))
        cells = lead + time.bins
        size = fast_size(2 * cells)
        height, width = padded_wall(*shape)
        require_memory(
            4 * shape[0] * width * size, "f-k, which counts time from zero,", SMALLER_JOB
        )
        # Linear interpolation in frequency dims late bins by sinc^2.
        gain = gain / np.sinc(np.arange(lead, cells) / size) ** 2 / (size * height * width)

        def placed(weights: np.ndarray) -> LineBasis:
            matrix = diags_array(weights, offsets=-lead, shape=(cells, time.bins)).tocsr()
            return LineBasis(matrix, size // 2, size)

        chosen = placed(np.ones(time.bins)).mixing[:, slices]
        super().__init__(*shape, placed(gain), LineBasis(chosen, size // 2, size))
        period = size * time.bin_length / 2
        ky, kx = np.fft.fftfreq(height, pitch[0]) * period, np.fft.fftfreq(width, pitch[1]) * period
        self._lateral = (kx[:, None] ** 2 + ky**2).astype(np.float32)

    def intensity(self, histograms: Tensor) -> Tensor:
        """The squared field from the root of the histograms, fused, for inference."""
        return self._infer(histograms, "power", take_root=True)

    def _map_lines(self, lines: Tensor, columns: slice, adjoint: bool) -> Tensor:
        count = self._time.count
        kz = torch.arange(count).to(lines.real)
        frequency = (torch.from_numpy(self._lateral[columns].T).to(kz)[..., None] + kz**2).sqrt()
        weight = (frequency < count - 1) * kz / frequency.clamp_min(1)
        upper = weight * frequency.frac()
        below = frequency.long().clamp_max(count - 1).expand(lines.shape)
        above = (below + 1).clamp_max(count - 1)
        if not adjoint:
            return lines.gather(3, below) * (weight - upper) + lines.gather(3, above) * upper
        spread = torch.zeros_like(lines).scatter_add_(3, below, lines * (weight - upper))
        return spread.scatter_add_(3, above, lines * upper)

    def _make_step(self, adjoint: bool) -> LineStep:
        count = self._time.count
        ramp = np.arange(padded(count), dtype=np.float32)
        if adjoint:
            work = workspace(5, len(ramp))
            return lambda slab, column: demigrate(slab, self._lateral[column], ramp, work, count)
        return lambda slab, column: migrate(slab, self._lateral[column], ramp, count)
