"""Where tensors are computed."""

from __future__ import annotations

import functools
import logging
import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from relaywall.core.errors import DeviceFullError, InputError
from relaywall.core.memory import SMALLER_JOB
from relaywall.core.ranks import local_rank

if TYPE_CHECKING:
    import torch

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
GPU_IS_FULL = f"The GPU's memory ran out. Use --device cpu. {SMALLER_JOB}"
_LOG = logging.getLogger("relaywall")


def default_gpu() -> torch.device | None:
    """Each of the processes that torchrun or srun started on a node takes its own."""
    import torch

    if not torch.cuda.is_available():
        return None
    rank = local_rank()
    return torch.device("cuda" if rank is None else f"cuda:{rank % torch.cuda.device_count()}")


def choose_device(name: str | torch.device) -> torch.device:
    """The named device; "auto" is CUDA where there is a GPU that works."""
    import torch

    gpu = None if str(name) == "cpu" else default_gpu()
    if name == "auto":
        return gpu if gpu and _works_or_warns(gpu) else torch.device("cpu")
    listed = ["cpu", *(["cuda"] * bool(gpu))]
    listed += [f"cuda:{index}" for index in range(torch.cuda.device_count() if gpu else 0)]
    if str(name) not in listed and name != gpu:
        raise InputError(f"There is no device '{name}' here. Use auto or {' or '.join(listed)}.")
    device = gpu if gpu and name == "cuda" else torch.device(name)
    if device.type == "cuda" and (fault := _fault_of(device)):
        raise InputError(f"The GPU {device} cannot be used: {fault}. Use --device cpu.")
    return device


@functools.cache
def _works_or_warns(gpu: torch.device) -> bool:
    if fault := _fault_of(gpu):
        _LOG.warning("The GPU cannot be used, so the CPU takes over: %s.", fault)
    return not fault


def _fault_of(gpu: torch.device) -> str | None:
    """torch also lists a GPU that is too old for its build, or that another process holds."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # it says the same, at length
            (torch.ones(1, device=gpu) + 1).item()
    except Exception as error:  # of many kinds, from the driver, the runtime or the start-up
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def is_gpu_full(error: Exception) -> bool:
    """By our own estimate, or as torch, cuFFT and cuBLAS say it."""
    said = isinstance(error, RuntimeError) and re.search("out of memory|ALLOC_FAILED", str(error))
    return isinstance(error, DeviceFullError) or bool(said)


def on_either(name: object, on_gpu: Callable[[], Value], on_cpu: Callable[[], Value]) -> Value:
    """Work that the GPU cannot hold goes to the CPU, unless the device was named."""
    try:
        return on_gpu()
    except (DeviceFullError, RuntimeError) as error:
        if not is_gpu_full(error):
            raise
        if name != "auto":
            raise DeviceFullError(GPU_IS_FULL) from None
    _LOG.warning("The GPU's memory is too small, so the CPU takes over.")
    return on_cpu()


def falls_back(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """`on_either`, for a function with the keyword `device`."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        work = functools.partial(function, *arguments, **keywords)
        return on_either(
            keywords.get("device", "auto"), work, functools.partial(work, device="cpu")
        )

    return call
