"""Safetensors files with a record: signed, versioned and checked. Opening one runs no code."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from relaywall.core.errors import InputError, require_version
from relaywall.core.signature import signature

VERSION = 1
KIND = "file of a training run"
_KEY = "relaywall"


def write_tensors(tensors: Mapping[str, Tensor], record: Mapping[str, Any], path: Path) -> None:
    plain = {key: tensor.detach().cpu().contiguous().clone() for key, tensor in tensors.items()}
    # One key, so that the signature always leads the file.
    whole = {
        "signature": signature(KIND),
        "format_version": VERSION,
        "relaywall_version": version("relaywall"),
        "sha256": _digest(plain, record),
        "record": record,
    }
    path.write_bytes(save(plain, {_KEY: json.dumps(whole)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the weights.safetensors of a training run.")
    try:
        with safe_open(path, "pt") as file:
            if _KEY not in (file.metadata() or {}):
                raise InputError(
                    f"{path} holds weights of another architecture: relaywall did not write it. "
                    "Give the weights.safetensors of a training run."
                )
            whole = json.loads(file.metadata()[_KEY])
            require_version(whole["format_version"], VERSION, path)
            # Copies, since Windows does not replace a file that is still mapped.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if _digest(tensors, whole["record"]) != whole["sha256"]:
            raise ValueError("its checksum is wrong")
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is no safetensors file ({str(error)[:120]}). Copy it again. "
            "Pickled .pt and .pth files are never opened."
        ) from error
    return tensors, whole["record"]


def _digest(tensors: Mapping[str, Tensor], record: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode())
    for key in sorted(tensors):
        digest.update(key.encode() + tensors[key].numpy().tobytes())
    return digest.hexdigest()
