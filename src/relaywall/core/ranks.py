"""Sharing work among processes that a launcher started."""

import os

from relaywall.core.errors import InputError


def rank_and_size() -> tuple[int, int]:
    """This process's place among those that torchrun or srun started."""
    # The shell of sbatch or salloc has SLURM_NTASKS too, though it runs alone. Only srun's own
    # count is of peers.
    is_in_a_job = "SLURM_JOB_ID" in os.environ or "SLURM_STEP_NUM_TASKS" in os.environ
    counted = "SLURM_STEP_NUM_TASKS" if is_in_a_job else "SLURM_NTASKS"
    for names in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", counted)):
        rank, size = (os.environ.get(name, "") for name in names)
        if rank and size:
            if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
                raise InputError(
                    f"{names[0]}={rank} is no rank among {names[1]}={size}. Correct or unset them."
                )
            return int(rank), int(size)
    return 0, 1


def local_rank() -> int | None:
    """Its place among those on this node, if a launcher started it."""
    rank = os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or ""
    return int(rank) if rank.isdecimal() else None
