"""Histograms measured anywhere, spread onto lattices: the first step of a non-uniform FFT."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from relaywall.core.polynomials import cubic_spline
from relaywall.kernels.lanes import padded
from relaywall.kernels.regridding import spread
from relaywall.kernels.runtime import share_out, workspace
from relaywall.operators.linear import LinearOperator, require_device_memory

MARGIN = 2  # cells that the taps reach past a point
_BAND = 8  # rows; threads fill every other band, so that no two add to one cell


class Regridding(LinearOperator):
    """(pair, time) histograms to (*`shape`, time), each at its `places`, times any `gains`.

    A place is a row, a column, and the bins by which the light is moved later. Rows run on from
    one lattice to the next. Along each axis that is `splined`, a cubic B-spline shares out the
    light; along the others the nearest cell takes it all, so that counts stay counts.
    """

    is_complex = False

    def __init__(
        self,
        places: np.ndarray,
        shape: tuple[int, ...],
        bins: int,
        splined: tuple[bool, bool, bool],
        gains: np.ndarray | float = 1.0,
    ) -> None:
        super().__init__()
        self.input_shape, self.output_shape = (len(places), bins), (*shape, bins)
        places = places.clip(
            (-np.inf, -np.inf, 3 - padded(bins)), (np.inf, np.inf, padded(bins) - 3)
        )
        first = np.where(splined, np.floor(places) - 1, np.rint(places))
        self._weights = np.ones((len(places), 3, 4), np.float32)
        for axis in np.flatnonzero(splined):
            offsets = (first[:, axis] - places[:, axis]).astype(np.float32)
            self._weights[:, axis] = cubic_spline(offsets + np.arange(4, dtype="f4")[:, None]).T
        self._weights[:, 2] *= np.reshape(gains, (-1, 1))
        self._places, self._counts = first.astype(np.int32), np.where(splined, 4, 1)
        self._cells = math.prod(shape[:-1]), shape[-1]
        assert (first[:, :2] >= 0).all() and ((first + self._counts)[:, :2] <= self._cells).all()
        bands = self._places[:, 0] // _BAND
        order = bands.astype(np.uint16).argsort(kind="stable")
        self._bands = np.split(order, np.bincount(bands).cumsum()[:-1])

    def _forward(self, batch: Tensor) -> Tensor:
        needed = (
            4
            * len(batch)
            * (2 * math.prod(self.output_shape) + 6 * batch[0].numel() * (not batch.is_cpu))
        )
        require_device_memory(needed, batch.device, "This reconstruction")
        bins = self.input_shape[1]
        if self._takes_kernels(batch):
            cells = workspace(len(batch), *self._cells, padded(bins))
            for rows, own in zip(batch.contiguous().numpy(), cells, strict=True):
                self._spread(rows, own)
            return torch.from_numpy(cells)[..., :bins].unflatten(1, self.output_shape[:-2])
        lines, result = (
            self._shifted(batch, -1),
            batch.new_zeros(len(batch), math.prod(self._cells), bins),
        )
        for cell, weight in self._taps(batch):
            result.index_add_(1, cell, lines * weight)
        return result.view(-1, *self.output_shape)

    def _adjoint(self, batch: Tensor) -> Tensor:
        cells = batch.flatten(1, -2)
        lines = sum(cells[:, cell] * weight for cell, weight in self._taps(batch))
        assert isinstance(lines, Tensor)
        return self._shifted(lines, 1)

    def _spread(self, rows: np.ndarray, cells: np.ndarray) -> None:
        for bands in (self._bands[0::2], self._bands[1::2]):

            def work(items: Iterator[int], bands: list[np.ndarray] = bands) -> None:
                taps, lines = (
                    (self._places, self._weights, self._counts),
                    workspace(2, 3 * cells.shape[2]),
                )
                for item in items:
                    spread(rows, cells, bands[item], *taps, lines)

            share_out(work, len(bands), size=rows.size)

    def _taps(self, like: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The flat cell and the weight of each pair, for each tap along the wall."""
        places, weights = (
            torch.from_numpy(self._places).to(like.device).long(),
            torch.from_numpy(self._weights).to(like),
        )
        for i, j in itertools.product(*map(range, self._counts[:2])):
            cell = (places[:, 0] + i) * self._cells[1] + places[:, 1] + j
            yield cell, (weights[:, 0, i] * weights[:, 1, j])[:, None]

    def _shifted(self, lines: Tensor, sign: int) -> Tensor:
        """Through the taps along time: later for a `sign` of -1, and back for 1."""
        bins, weights = lines.shape[-1], torch.from_numpy(self._weights[:, 2]).to(lines)
        first, result = (
            torch.from_numpy(self._places[:, 2:]).to(lines.device),
            torch.zeros_like(lines),
        )
        for tap in range(self._counts[2]):
            at = torch.arange(bins, device=lines.device) + sign * (first + tap)
            weight = weights[:, tap, None] * ((at >= 0) & (at < bins))
            result += lines.gather(2, at.clamp(0, bins - 1).expand_as(lines)) * weight
        return result
