"""The settings of the training loop. Each is a key under [training], and a flag."""

from dataclasses import dataclass

from relaywall.core.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    steps: int | None = option(
        "count", "Steps to train for. The learning rate then follows the steps.", limits=(1, 1e10)
    )
    minutes: float | None = option(
        "number",
        "The time budget in minutes. Without steps the learning rate follows it; with them it "
        "pauses the run, which the same command continues.",
        limits=(1e-4, 1e6),
    )
    batch: int = option("count", "Examples a step in each process.", 1, limits=(1, 1e5))
    optimiser: str = option("choice", "adam or muon.", "adam", choices=("adam", "muon"))
    learning_rate: float = option("number", "The highest learning rate.", 1e-3, limits=(0, 1e12))
    schedule: str = option(
        "choice",
        "falling, to zero at the end, or constant.",
        "falling",
        choices=("falling", "constant"),
    )
    momentum: float = option("number", "Adam's first beta.", 0.9, limits=(0, 0.999))
    weight_decay: float = option("number", "Decoupled weight decay.", 0.0, limits=(0, 10))
    averaging: float = option(
        "number",
        "Decay of the running average that is saved; 0 for none.",
        0.99,
        limits=(0, 0.99999),
    )
    checkpoint_steps: int = option(
        "count", "Steps between validations and checkpoints.", 500, limits=(1, 1e10)
    )
    seed: int = option("count", "The seed of the weights and the examples.", 0, limits=(0, 2**31))
    start_from: str | None = option("path", "Weights to start from.")
    precision: str = option(
        "choice",
        "float32, bfloat16, or auto for bfloat16 where the processor has it.",
        "auto",
        choices=("auto", "float32", "bfloat16"),
    )
    devices: int = option("count", "GPUs, or CPU processes, on each node.", 1, limits=(1, 1024))
    nodes: int = option("count", "Nodes, started by torchrun or srun.", 1, limits=(1, 65536))
    workers: int = option(
        "count", "Processes that prepare examples, for each device.", 0, limits=(0, 256)
    )
