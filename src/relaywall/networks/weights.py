"""Weights files, which carry the design of their network and the recipe that trained it."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch

from relaywall.core.errors import InputError
from relaywall.networks.network import Network
from relaywall.networks.tensor_files import read_tensors, write_tensors

SHIPPED = "shipped:"
_FOLDER = Path(__file__).parent / "shipped"
# By name, so that a run imports only the network that it uses.
ARCHITECTURES = {
    "lfe": "lfe:LFENetwork",
    "lfe_bands": "lfe_bands:BandLFE",
    "refiner": "refiner:Refiner",
    "slabs": "slabs:SlabNetwork",
    "unet3d": "unet3d:UNet3D",
    "denoiser": "denoiser:Denoiser",
    "recognizer": "recognizer:Recognizer",
    "recognizer_bands": "recognizer_bands:BandRecognizer",
    "lidar": "lidar:LidarRemapper",
    "lidar_unet": "lidar:LidarUNet",
    "lidar_any_pose": "lidar:AnyPoseRemapper",
    "lidar_any_pose_unet": "lidar:AnyPoseUNet",
    "colour": "colour:ColourRemapper",
    "colour_spatial": "colour_spatial:SpatialColourRemapper",
}
_HALVED_FROM = 4096


def architecture(name: str) -> type[Network]:
    return resolve_name(f"relaywall.networks.{ARCHITECTURES[name]}")


def write_weights(network: Network, training: Mapping[str, Any], path: Path) -> None:
    """`training` says how they were made. Large tensors are kept as half floats."""
    tensors = {
        key: tensor.half() if tensor.numel() >= _HALVED_FROM and tensor.dim() > 1 else tensor
        for key, tensor in network.state_dict().items()
    }
    record = {"architecture": network.name, "design": dataclasses.asdict(network.design)}
    write_tensors(tensors, record | dict(training), path)


def load_network(path: str | Path, architectures: Sequence[str] = ()) -> Any:
    """The network in a weights file, or in one like "shipped:lfe", ready to run.

    If `architectures` are named it must be one of them. Callers share it, and must not train it.
    """
    name = str(path).removeprefix(SHIPPED)
    path = Path(path).expanduser() if name == str(path) else _FOLDER / f"{name}.safetensors"
    state = path.stat() if path.is_file() else None
    network = _built(path, state and (state.st_ino, state.st_mtime_ns, state.st_size))
    if architectures and network.name not in architectures:
        raise InputError(
            f"{path} holds weights of another architecture, {network.name}. "
            f"Give {' or '.join(architectures)} weights."
        )
    return network


@functools.lru_cache(maxsize=8)
def _built(path: Path, stamp: object) -> Network:
    tensors, record = read_tensors(path)
    if "architecture" not in record:
        raise InputError(f"{path} is a checkpoint. Give the weights.safetensors beside it.")
    if record["architecture"] not in ARCHITECTURES:
        raise InputError(
            f"{path} holds an unknown architecture, {record['architecture']}. Upgrade."
        )
    kind = architecture(record["architecture"])
    try:
        with torch.random.fork_rng([]), torch.inference_mode(False):
            network = kind(kind.Design(**record["design"]))
            network.take(tensors)
    except (InputError, TypeError) as error:
        raise InputError(f"{path}: {error}") from None
    return network.eval().requires_grad_(False)
