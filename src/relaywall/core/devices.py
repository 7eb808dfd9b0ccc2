"""Where tensors are computed."""

from __future__ import annotations

import functools
import logging
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from relaywall.core.errors import DeviceFullError, InputError
from relaywall.core.memory import SMALLER_JOB

if TYPE_CHECKING:
    import torch

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
GPU_IS_FULL = f"The GPU's memory ran out. Use --device cpu. {SMALLER_JOB}"


def default_gpu() -> torch.device | None:
    """Each of the processes that torchrun or srun started on a node takes its own."""
    import torch

    if not torch.cuda.is_available():
        return None
    rank = os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or ""
    return torch.device(
        f"cuda:{int(rank) % torch.cuda.device_count()}" if rank.isdecimal() else "cuda"
    )


def choose_device(name: str | torch.device) -> torch.device:
    """The named device; "auto" is CUDA where there is one."""
    import torch

    if name == "auto":
        return default_gpu() or torch.device("cpu")
    usable = ["cpu", *(["cuda"] * torch.cuda.is_available())]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if str(name) not in usable and name != default_gpu():
        raise InputError(f"There is no device '{name}' here. Use auto or {' or '.join(usable)}.")
    return torch.device(name)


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
    logging.getLogger("relaywall").warning("The GPU's memory is too small, so the CPU takes over.")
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
