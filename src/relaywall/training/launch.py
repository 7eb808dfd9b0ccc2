"""Starting Fabric: alone, on several devices of one node, or among a launcher's processes."""

import logging
import os

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment, SLURMEnvironment

from relaywall.core.devices import choose_device
from relaywall.core.errors import InputError
from relaywall.core.ranks import local_rank, rank_and_size
from relaywall.training.settings import Settings

_FIRST_PORT, _PORTS, _STEPS_A_JOB = 15_000, 10_000, 16
# With any of these, Slurm shows each task only its own GPU.
_GPU_BINDINGS = "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_BIND"


class _Launched(LightningEnvironment):
    """Each process is a node with one device, so it matters not how the launcher spread them.

    Fabric's own Slurm class wants --ntasks-per-node, all of a node's GPUs, and no salloc.
    """

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        nodes = os.environ.get("SLURM_STEP_NODELIST") or os.environ.get("SLURM_NODELIST")
        first = SLURMEnvironment.resolve_root_node_address(nodes or "127.0.0.1")
        return os.environ.get("MASTER_ADDR", first)

    @property
    def main_port(self) -> int:
        job, step = (int(os.environ.get(f"SLURM_{each}_ID", 0)) for each in ("JOB", "STEP"))
        return int(
            os.environ.get("MASTER_PORT", _FIRST_PORT + (_STEPS_A_JOB * job + step) % _PORTS)
        )

    def local_rank(self) -> int:
        return 0

    def node_rank(self) -> int:
        return rank_and_size()[0]


def start_fabric(settings: Settings, named: str | torch.device) -> Fabric:
    """Join the processes that torchrun or srun started, or else start this node's others."""
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    devices, nodes, launched = settings.devices, settings.nodes, rank_and_size()[1]
    if named == "auto" and launched * devices > 1 and torch.cuda.is_available():
        named = "cuda"  # one rank that fell back to its CPU would hang all the others
    device = choose_device(named)
    if launched > 1:
        _require_fitting_launch(settings, device, named, launched)
        devices, nodes = 1, launched
    # The processes that Fabric starts must all count from the same GPU.
    first = 0 if named in ("auto", "cuda") and launched == 1 else device.index or 0
    if device.type == "cuda" and first + devices > torch.cuda.device_count():
        raise InputError(f"There are {torch.cuda.device_count()} GPUs here. Lower --devices.")
    fabric = Fabric(
        accelerator=device.type,
        strategy="ddp" if devices * nodes > 1 else "auto",
        devices=list(range(first, first + devices)) if device.type == "cuda" else devices,
        num_nodes=nodes,
        precision="bf16-mixed" if in_halves(settings, device) else "32-true",
        # A batch script runs alone, whatever its job's variables say.
        plugins=[_Launched() if launched > 1 else LightningEnvironment()],
    )
    fabric.launch()
    return fabric


def _require_fitting_launch(
    settings: Settings, device: torch.device, named: str | torch.device, launched: int
) -> None:
    if (asked := settings.devices * settings.nodes) not in (1, launched):
        raise InputError(
            f"The launcher started {launched} processes, and --devices times --nodes is {asked}. "
            "Leave both out."
        )
    if device.type != "cuda":
        return
    if str(named).startswith("cuda:"):
        raise InputError("Under a launcher each process takes its own GPU. Leave out --device.")
    is_bound = "RANK" not in os.environ and any(map(os.environ.get, _GPU_BINDINGS))
    if not is_bound and (local_rank() or 0) >= torch.cuda.device_count():
        raise InputError(
            f"This node has more processes than its {torch.cuda.device_count()} GPUs. Start one "
            "for each."
        )


def in_halves(settings: Settings, device: torch.device) -> bool:
    """Whether to compute in bfloat16."""
    if settings.precision != "auto":
        return settings.precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
