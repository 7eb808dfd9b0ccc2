"""Where tensors are computed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relaywall.core.errors import InputError

if TYPE_CHECKING:
    import torch


def choose_device(name: str | torch.device) -> torch.device:
    """The named device; "auto" is CUDA where there is one."""
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    usable = ["cpu", *(["cuda"] * torch.cuda.is_available())]
    usable += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if str(name) not in usable:
        raise InputError(f"There is no device '{name}' here. Use auto or {' or '.join(usable)}.")
    return torch.device(name)
