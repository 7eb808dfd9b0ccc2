"""GPUs that do not work, and the ways in which Slurm starts processes."""

from unittest.mock import Mock

import pytest
import torch
from scenes import counted_ell

import relaywall
from relaywall import RelaywallError
from relaywall.core import devices
from relaywall.core.ranks import rank_and_size
from relaywall.training.launch import start_fabric
from relaywall.training.settings import Settings

STEP = {"JOB_ID": 7, "STEP_ID": 0, "NTASKS": 4, "STEP_NUM_TASKS": 4, "PROCID": 3, "LOCALID": 3}


def listing(monkeypatch, count, fault=None):
    """torch lists so many GPUs. They fail with `fault`, or else compute."""

    def ones(*size, device=None, plain=torch.ones, **more):
        if fault and str(device).startswith("cuda"):
            raise fault
        return plain(*size, **more)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(devices, "_works_or_warns", devices._works_or_warns.__wrapped__)
    monkeypatch.setattr("relaywall.training.launch.Fabric", fabric := Mock())
    return fabric


def in_slurm(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


@pytest.mark.parametrize("cause", ["no kernel image is available", "device(s) is/are busy"])
def test_a_gpu_that_is_listed_but_unusable_leaves_the_work_to_the_cpu(cause, monkeypatch, caplog):
    listing(monkeypatch, 1, RuntimeError(f"CUDA error: {cause}\nFor debugging consider..."))
    assert relaywall.reconstruct(counted_ell(12, 12), "fk").found
    assert f"the CPU takes over: CUDA error: {cause}." in caplog.text
    with pytest.raises(RelaywallError, match=r"cannot be used.*--device cpu"):
        relaywall.reconstruct(counted_ell(12, 12), "fk", device="cuda")
    in_slurm(monkeypatch, STEP)
    with pytest.raises(RelaywallError, match="cannot be used"):
        start_fabric(Settings(), "auto")


@pytest.mark.parametrize(
    ("variables", "gpus", "taken"),
    [
        ({}, 4, 3),
        ({"GPUS_PER_TASK": 1}, 1, 0),
        ({"JOB_NAME": "interactive", "NTASKS": 16, "NNODES": 2, "LOCALID": 0}, 3, 0),
    ],
    ids=["srun -n 4", "gpus-per-task", "within salloc"],
)
def test_each_task_of_srun_takes_one_gpu(variables, gpus, taken, monkeypatch):
    fabric = listing(monkeypatch, gpus)
    in_slurm(monkeypatch, STEP | {"NODELIST": "n[1-4]", "STEP_NODELIST": "n[3-4]"} | variables)
    start_fabric(Settings(precision="float32"), "auto")
    asked = fabric.call_args.kwargs
    (cluster,) = asked["plugins"]
    assert (asked["devices"], asked["num_nodes"]) == ([taken], 4)
    assert (cluster.node_rank(), cluster.local_rank(), cluster.main_address) == (3, 0, "n3")


def test_tasks_that_would_share_a_gpu_are_refused(monkeypatch):
    listing(monkeypatch, 2)
    in_slurm(monkeypatch, STEP)
    with pytest.raises(RelaywallError, match="more processes than its 2 GPUs"):
        start_fabric(Settings(precision="float32"), "auto")


def test_the_shell_of_salloc_runs_alone(monkeypatch):
    in_slurm(monkeypatch, {"JOB_ID": 7, "STEP_ID": 4294967290, "NTASKS": 4, "PROCID": 0})
    assert rank_and_size() == (0, 1)


def test_the_gpus_are_counted_from_the_one_that_is_named(monkeypatch):
    fabric = listing(monkeypatch, 4)
    monkeypatch.setenv("LOCAL_RANK", "1")  # as in a process that Fabric has started
    for named, taken in (("cuda:2", [2, 3]), ("auto", [0, 1])):
        start_fabric(Settings(devices=2, precision="float32"), named)
        assert fabric.call_args.kwargs["devices"] == taken
    with pytest.raises(RelaywallError, match="4 GPUs"):
        start_fabric(Settings(devices=2), "cuda:3")
