"""What all operators share: batches, and an adjoint that serves as the backward pass."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from relaywall.core.devices import GPU_IS_FULL
from relaywall.core.errors import DeviceFullError, InputError
from relaywall.core.memory import SMALLER_JOB, require_memory


class LinearOperator(nn.Module, ABC):
    """A linear map from `input_shape` to `output_shape`, as a module without parameters.

    Most take real histograms to a (z, y, x) volume, which `is_complex` or real. Tensors may have
    any leading batch axes, and stay on their device. `a @ b` applies b and then a, and `a.H` is
    the adjoint for the real inner product: Re <a(h), v> = <h, a.H(v)>.

    float32 on the CPU takes the numba kernels; every other
    tensor takes their torch twins, as does any tensor when `tuned` is False.
    """

    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    is_complex: bool
    takes_complex = False
    tuned = True

    def forward(self, histograms: Tensor) -> Tensor:
        return _Apply.apply(histograms, self, False)

    def __matmul__(self, first: "LinearOperator") -> "LinearOperator":
        return _Composition(self, first) if isinstance(first, LinearOperator) else NotImplemented

    @property
    def H(self) -> "LinearOperator":
        return _Adjoint(self)

    def adjoint(self, volume: Tensor) -> Tensor:
        return _Apply.apply(volume, self, True)

    def magnitude(self, histograms: Tensor) -> Tensor:
        """The absolute value of the output, for inference."""
        return self(histograms).abs()

    @abstractmethod
    def _forward(self, histograms: Tensor) -> Tensor:
        """With exactly one batch axis."""

    @abstractmethod
    def _adjoint(self, volume: Tensor) -> Tensor:
        """With exactly one batch axis."""

    def _takes_kernels(self, tensor: Tensor) -> bool:
        return self.tuned and tensor.is_cpu and tensor.dtype.to_real() == torch.float32

    def _output_type(self, tensor: Tensor) -> torch.dtype:
        return tensor.dtype.to_complex() if self.is_complex else tensor.dtype


class _Adjoint(LinearOperator):
    def __init__(self, operator: LinearOperator) -> None:
        super().__init__()
        self.operator = operator
        self.input_shape, self.output_shape = operator.output_shape, operator.input_shape
        self.takes_complex, self.is_complex = operator.is_complex, operator.takes_complex

    def _forward(self, volume: Tensor) -> Tensor:
        return self.operator.adjoint(volume)

    def _adjoint(self, histograms: Tensor) -> Tensor:
        return self.operator(histograms)


class _Composition(LinearOperator):
    def __init__(self, second: LinearOperator, first: LinearOperator) -> None:
        super().__init__()
        given, wanted = first.output_shape, second.input_shape
        # (pair, time) rows and a (row, column, time) lattice are the same histograms.
        if (math.prod(given), given[-1]) != (math.prod(wanted), wanted[-1]):
            raise InputError(f"An operator that gives {given} cannot feed one that takes {wanted}.")
        self.first, self.second = first, second
        self.input_shape, self.output_shape = first.input_shape, second.output_shape
        self.takes_complex, self.is_complex = first.takes_complex, second.is_complex

    def _forward(self, histograms: Tensor) -> Tensor:
        return self.second(self.first(histograms).reshape(-1, *self.second.input_shape))

    def _adjoint(self, volume: Tensor) -> Tensor:
        return self.first.adjoint(self.second.adjoint(volume).reshape(-1, *self.first.output_shape))


def require_device_memory(needed: float, device: torch.device, job: str) -> None:
    """Refuse a job that the device cannot hold."""
    if device.type == "cpu":
        require_memory(needed, job, SMALLER_JOB)
    elif needed > free_on(device):
        raise DeviceFullError(f"{job} needs {needed / 1e9:,.1f} GB. {GPU_IS_FULL}")


def free_on(device: torch.device) -> float:
    """Bytes that a GPU has left."""
    if device.type != "cuda":
        return math.inf
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def batch_axes(tensor: Tensor, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of `tensor` that come before `shape`."""
    if tensor.shape[-len(shape) :] != shape or not (
        tensor.is_floating_point() or tensor.is_complex()
    ):
        raise InputError(
            f"The operator takes floating-point tensors that end in {shape}, "
            f"not {tensor.dtype} of {tuple(tensor.shape)}."
        )
    return tuple(tensor.shape[: -len(shape)])


class _Apply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, operator: LinearOperator, adjoint: bool) -> Tensor:
        context.operator, context.adjoint, context.real = operator, adjoint, not tensor.is_complex()
        shape = operator.output_shape if adjoint else operator.input_shape
        batch = batch_axes(tensor, shape)
        flat = tensor.detach().resolve_conj().resolve_neg().reshape(math.prod(batch), *shape)
        if flat.itemsize < 4:  # FFTs take no half floats
            flat = flat.float()
        if operator.is_complex if adjoint else operator.takes_complex:
            flat = flat.to(flat.dtype.to_complex())
        else:
            flat = flat.real
        result = operator._adjoint(flat) if adjoint else operator._forward(flat)
        # A view made in here could not be changed in place by the caller.
        return result.reshape(*batch, *result.shape[1:]).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        result = _Apply.apply(gradient, context.operator, not context.adjoint)
        return result.real if context.real else result.to(result.dtype.to_complex()), None, None
