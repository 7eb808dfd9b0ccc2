"""Carrying plane waves from the wall into the scene (Liu et al., 2020).

Backprojecting one frequency k to a depth z convolves the wall with exp(2 pi i k r). That
kernel's spectrum is known, i z exp(2 pi i kz z) / (k cos^2), with kz^2 = k^2 - kx^2 - ky^2 and
cos = kz / k, so no kernel is ever built or transformed. A plane wave fades out once it has moved
sideways by more than any true ray does, before it would wrap around the wall or the record.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from relaywall.kernels import propagation
from relaywall.kernels.lanes import LANES, padded
from relaywall.kernels.runtime import share_out

_HALF_FADED, _FADED = 1.25, 1.5  # of the reach
_LANES_A_TASK = 16 * LANES


@dataclass(frozen=True)
class Reach:
    """Metres that a ray moves sideways at most: along `y`, along `x`, and in any direction."""

    y: float
    x: float
    radius: float

    @classmethod
    def within(cls, y: float, x: float, nearest: float, longest: float) -> "Reach":
        """For rays no longer than the record allows, to depths from `nearest` on."""
        recorded = math.sqrt(max(longest**2 - nearest**2, (nearest / 2) ** 2, (min(y, x) / 8) ** 2))
        return cls(y, x, min(math.hypot(y, x), recorded))

    def longest(self, depth: float) -> float:
        """The length of a ray to a depth that has half faded."""
        return math.hypot(_HALF_FADED * self.radius, depth)

    def sine(self, depth: float) -> float:
        """That of the widest angle at which any wave arrives at a depth."""
        return _FADED * self.radius / math.hypot(_FADED * self.radius, depth)

    def tables(self, ky: np.ndarray, kx: np.ndarray) -> np.ndarray:
        """For frequencies that broadcast: their square, and their spread in reaches."""
        lateral = kx**2 + ky**2
        spread = np.maximum(np.abs(kx) / self.x, np.abs(ky) / self.y)
        return np.stack([lateral, np.maximum(spread, lateral**0.5 / self.radius)]).astype("f4")


def transfer(k: Tensor, lateral: Tensor, spread: Tensor, depth: float, lead: float = 0) -> Tensor:
    """What carrying to a depth multiplies a wave by, over i z / k, with `lead` * z more path."""
    squared = k**2 - lateral
    kz = squared.clamp_min(1e-12).sqrt()
    weight = (squared > 0) / (squared / k**2).clamp_min(propagation.LEAST_COSINE_SQUARED)
    reach = (3 - 2 * spread / kz * depth).clamp(0, 1)
    return torch.polar(weight * reach, 2 * math.pi * depth * (kz + lead * k))


def spacing_of(z: np.ndarray) -> tuple[float, float]:
    """The first of evenly spaced depths, and their step."""
    return z[0], (z[-1] - z[0]) / max(len(z) - 1, 1)


def carry(
    planes: Tensor,
    wavenumbers: np.ndarray,
    tables: np.ndarray,
    z: np.ndarray,
    lead: float,
    adjoint: bool,
    in_kernels: bool,
) -> Tensor:
    """(frequency, 2, wave) real and imaginary parts to their sums at each depth, or back."""
    if not in_kernels:
        k, (lateral, spread) = (torch.from_numpy(each).to(planes) for each in (wavenumbers, tables))
        waves = torch.complex(*planes.unbind(1))
        transfers = (transfer(k[:, None], lateral, spread, depth, lead) for depth in z)
        if adjoint:
            result = sum(wave * each.conj() for wave, each in zip(waves, transfers, strict=True))
        else:
            result = torch.stack([(waves * each).sum(0) for each in transfers])
        assert isinstance(result, Tensor)
        return torch.stack([result.real, result.imag], 1)
    count, lanes = len(wavenumbers if adjoint else z), planes.shape[-1]
    source = pad(planes, (0, -lanes % LANES, 0, 0, 0, len(planes) % 2)).numpy()
    target = torch.empty(count + count % 2, 2, padded(lanes))
    ks = np.pad(wavenumbers, (0, len(wavenumbers) % 2), "edge").astype(np.float32)
    tables = np.pad(tables, ((0, 0), (0, -lanes % LANES)), "edge")
    step = propagation.from_depths if adjoint else propagation.to_depths

    def work(items: Iterator[int]) -> None:
        for item in items:
            own = ..., slice(item * _LANES_A_TASK, (item + 1) * _LANES_A_TASK)
            step(source[own], target.numpy()[own], ks, *tables[own], *spacing_of(z), lead)

    share_out(work, -(-lanes // _LANES_A_TASK), size=len(ks) * len(z) * lanes)
    return target[:count, :, :lanes]
