"""Sharing work among processes that a launcher started."""

import os

from relaywall.core.errors import InputError


def rank_and_size() -> tuple[int, int]:
    """This process's place among those that torchrun or srun started."""
    # A batch script has SLURM_NTASKS too, though it runs alone; only a step's count is of peers.
    counted = "SLURM_STEP_NUM_TASKS" if "SLURM_STEP_NUM_TASKS" in os.environ else "SLURM_NTASKS"
    alone = (
        counted == "SLURM_NTASKS"
        and "SLURM_JOB_ID" in os.environ
        and "SLURM_STEP_ID" not in os.environ
    )
    for names in (("RANK", "WORLD_SIZE"), *[("SLURM_PROCID", counted)] * (not alone)):
        rank, size = (os.environ.get(name, "") for name in names)
        if rank and size:
            if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
                raise InputError(
                    f"{names[0]}={rank} is no rank among {names[1]}={size}. Correct or unset them."
                )
            return int(rank), int(size)
    return 0, 1
