"""Gaussian means of tensors, as matrix products, which are quick on any device."""

import torch
from torch import Tensor


def gaussian_matrix(count: int, deviation: float) -> Tensor:
    """(count, count): each row spreads one sample over its neighbours."""
    offsets = torch.arange(count)[:, None] - torch.arange(count)
    exponents = -0.5 * (offsets / max(deviation, 1e-3)) ** 2
    kernel = exponents.exp() * (exponents > -12)  # denormal numbers are slow
    return kernel / kernel.sum(1).max()


def blurred(maps: Tensor, deviation: float, axes: tuple[int, ...] = (-2, -1)) -> Tensor:
    """A Gaussian mean along some axes, with the deviation in samples."""
    if maps.is_complex():
        return torch.complex(*(blurred(part, deviation, axes) for part in (maps.real, maps.imag)))
    for axis in axes:
        kernel = gaussian_matrix(maps.shape[axis], deviation)
        maps = (maps.movedim(axis, -1) @ (kernel / kernel.sum(0)).to(maps)).movedim(-1, axis)
    return maps


def sideways(volume: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """rows @ volume @ columns.T, of a complex volume and real matrices."""
    rows, columns = rows.to(volume.real), columns.to(volume.real)
    parts = (rows @ (part.contiguous() @ columns.T) for part in (volume.real, volume.imag))
    return torch.complex(*parts)
