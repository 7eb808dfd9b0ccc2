"""A `LineBasis` in torch: between samples along the last axis and their coefficients."""

import torch
from scipy.sparse import sparray
from torch import Tensor, fft

from relaywall.kernels.lattice import LineBasis


def analyse(samples: Tensor, basis: LineBasis) -> Tensor:
    cells = _mixed(samples, basis.mixing)
    if basis.size is None:
        return cells
    return fft.fft(cells, basis.size)[..., basis.first : basis.first + basis.count]


def synthesise(coefficients: Tensor, basis: LineBasis) -> Tensor:
    """The adjoint of `analyse`."""
    cells = coefficients
    if basis.size is not None:
        spectrum = torch.nn.functional.pad(coefficients, (basis.first, 0))
        cells = fft.ifft(spectrum, basis.size, norm="forward")
    return _mixed(cells, basis.mixing.T)


def _mixed(lines: Tensor, matrix: sparray) -> Tensor:
    """The sparse product: a dense matrix would grow with the square of the bins."""
    entries = matrix.tocoo()
    rows, columns = (torch.from_numpy(each).to(lines.device, torch.long) for each in entries.coords)
    terms = lines[..., columns] * torch.from_numpy(entries.data).to(lines.real)
    return lines.new_zeros(*lines.shape[:-1], matrix.shape[0]).index_add_(-1, rows, terms)
