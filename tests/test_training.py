"""The loop, through the command."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

from relaywall.networks.tensor_files import read_tensors
from relaywall.networks.weights import ARCHITECTURES
from relaywall.training.recipe import TrainingRecipe

RECIPES = Path(__file__).parents[1] / "recipes"
SCENES = """
shard_size = 1
samples = 500
views = 2
count = {train = 4, validation = 2}
scan = {points = 12, bin_width = "128ps", bins = 128}
scene = {classes = ["letter", "board"]}
noise = {photons = [50, 500]}
"""
RECIPE = """
[network]
architecture = "lfe"
features = 1
width = 16
views = true
[task]
scenes = "scenes.toml"
[training]
steps = 6
checkpoint_steps = 2
optimiser = "muon"
"""


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenes.toml").write_text(SCENES)
    Path("tiny.toml").write_text(RECIPE)


def tensors(run, name="checkpoint"):
    return read_tensors(Path(run, f"{name}.safetensors"))[0]


def assert_equal(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_a_run_leaves_weights_that_carry_their_recipe_and_reconstruct(command, tmp_path):
    flags = "--set", "network.width=8", "--set", f"task.scenes={tmp_path / 'scenes.toml'}"
    status, out, _ = command("train", "tiny.toml", *flags, "--learning-rate", "0.002")
    assert status == 0 and "100% step 6" in out
    history = json.loads(Path("runs/tiny/metrics.json").read_text())["history"]
    record = read_tensors(Path("runs/tiny/weights.safetensors"))[1]
    assert record["validation"] == max(history, key=lambda row: row["score"])
    assert (record["design"]["width"], record["recipe"]["training"]["learning_rate"]) == (8, 0.002)
    assert tmp_path.name not in json.dumps(record) and Path("runs/tiny/samples.png").is_file()
    command("simulate", "letter", "--points", 20, "--bins", 400, "--out", "capture.h5")
    assert (
        command("reconstruct", "capture.h5", "--weights", "runs/tiny/weights.safetensors")[0] == 0
    )


@pytest.mark.acceptance
def test_a_killed_run_resumes_to_the_same_weights(command):
    flags = "--steps", "30", "--checkpoint-steps", "10"
    arguments = [sys.executable, "-m", "relaywall", "train", "tiny.toml", "--out", "killed", *flags]
    with subprocess.Popen(arguments) as process:
        while not Path("killed/checkpoint.safetensors").exists() and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert read_tensors(Path("killed/checkpoint.safetensors"))[1]["progress"]["step"] < 30
    assert "from step" in command("train", "tiny.toml", "--out", "killed", *flags)[1]
    command("train", "tiny.toml", "--out", "whole", *flags)
    for name in ("checkpoint", "weights"):
        assert_equal(tensors("killed", name), tensors("whole", name))


def test_a_time_budget_pauses_a_run(command):
    assert "budget is spent" in command("train", "tiny.toml", "--minutes", 1e-4)[1]
    assert "100% step 6" in command("train", "tiny.toml")[1]
    command("train", "tiny.toml", "--out", "whole")
    assert_equal(tensors("runs/tiny"), tensors("whole"))


@pytest.mark.filterwarnings("ignore:.*fork.*")
@pytest.mark.acceptance
def test_loader_workers_change_nothing(command):
    command("train", "tiny.toml", "--out", "alone")
    command("train", "tiny.toml", "--out", "helped", "--workers", 1)
    torch.testing.assert_close(tensors("alone"), tensors("helped"), rtol=0, atol=2e-3)


@pytest.mark.acceptance
def test_two_processes_keep_equal_weights(command):
    Path("spy.py").write_text(
        "import sys, torch\n"
        "from relaywall.cli import main\n"
        "train = sys.modules['relaywall.cli.train']\n"
        "run = train.run_and_report\n"
        "def spy(trainer):\n"
        "    run(trainer)\n"
        "    torch.save(trainer.task.network.state_dict(), f'{trainer.fabric.global_rank}.pt')\n"
        "train.run_and_report = spy\n"
        "main()\n"
    )
    arguments = [
        sys.executable,
        "spy.py",
        "train",
        "tiny.toml",
        "--devices",
        "2",
        "--device",
        "cpu",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    outcome = subprocess.run(
        arguments, capture_output=True, text=True, timeout=300, env=os.environ | loopback
    )
    assert outcome.returncode == 0 and outcome.stdout.count("on 2 x cpu") == 1, outcome.stderr
    first, second = torch.load("0.pt"), torch.load("1.pt")
    assert_equal(first, second)
    command("train", "tiny.toml", "--out", "alone")
    key = "renderers.image.last.weight"
    assert not torch.equal(first[key], tensors("alone")[f"modules/learning.network.{key}"])


@pytest.mark.acceptance
def test_a_launcher_gives_the_world():
    launcher = "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = f"--master-port={free.getsockname()[1]}"
    arguments = [sys.executable, "-m", *launcher, port, "-m", "relaywall", "train", "tiny.toml"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    outcome = subprocess.run(
        [*arguments, "--device", "cpu"],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | loopback,
    )
    assert outcome.returncode == 0 and outcome.stdout.count("on 2 x cpu") == 1, outcome.stderr


@pytest.mark.acceptance
def test_srun_gives_the_world():
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    meeting |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    # A plain `srun -n 2` within salloc, which states no count of tasks for each node.
    job = {"JOB_ID": 1, "JOB_NAME": "interactive", "STEP_ID": 0, "NODELIST": "127.0.0.1"}
    job |= {"NODEID": 0, "NNODES": 1, "NTASKS": 2, "STEP_NUM_TASKS": 2}
    tasks = [
        subprocess.Popen(
            [sys.executable, "-m", "relaywall", "train", "tiny.toml", "--device", "cpu"],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ
            | meeting
            | {f"SLURM_{k}": str(v) for k, v in (job | {"PROCID": rank, "LOCALID": rank}).items()},
        )
        for rank in range(2)
    ]
    first, second = (each.communicate(timeout=300)[0] for each in tasks)
    assert [each.returncode for each in tasks] == [0, 0]
    assert "on 2 x cpu" in first and "100% step 6" in first and not second


def test_a_batch_script_runs_alone(command, monkeypatch):
    for name, value in {"JOB_ID": 1, "NTASKS": 8, "PROCID": 0, "JOB_NAME": "mine"}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    status, out, _ = command("train", "tiny.toml", "--steps", 1)
    assert status == 0 and "on 1 x cpu" in out


ON_SCENES = 'task.scenes = "scenes.toml"\n'
ON_LIDAR = 'task = {count = 4, validation = 2, meshes = "built-in", classes = "car"}\n'
ON_SCREENS = 'task = {count = 4, pictures = "built-in"}\n'
SMALLEST = {
    "lfe": [
        f"{ON_SCENES}network.{each}"
        for each in ("features = 1", "stride = 2", 'propagator = "lct"', 'propagator = "learned"')
    ],
    "lfe_bands": [f"{ON_SCENES}network.width = 4\nnetwork.views = true\ntask.tilted = 1"],
    "slabs": ["network.width = 4\ntask = {pixels = 16, validation = 1, memory = 1, reuse = 1}"],
    "unet3d": [f"{ON_SCENES}network.side = 32\nnetwork.channels = 2"],
    "denoiser": [f"{ON_SCENES}network.levels = 4"],
    "refiner": [f"{ON_SCENES}task.count = 2\nnetwork.width = 4"],
    "recognizer": [f"{ON_SCENES}network.baselines = true"],
    "recognizer_bands": [f"{ON_SCENES}network.baselines = true\ntask.live = 1\ntask.pictures = 2"],
    **{name: [ON_LIDAR] for name in ARCHITECTURES if name.startswith("lidar")},
    **{name: [ON_SCREENS] for name in ARCHITECTURES if name.startswith("colour")},
}


@pytest.mark.parametrize(
    ("name", "keys"), [(name, keys) for name in ARCHITECTURES for keys in SMALLEST[name]]
)
@pytest.mark.one_case
def test_the_path_that_gpus_take_trains_in_bfloat16(command, monkeypatch, name, keys):
    monkeypatch.setattr("relaywall.networks.convolution._takes_kernel", lambda *_: False)
    monkeypatch.setattr("relaywall.operators.linear.LinearOperator.tuned", False)
    Path("any.toml").write_text(f'network.architecture = "{name}"\n{keys}')
    status, _, errors = command(
        "train", "any.toml", "--steps", 1, "--batch", 2, "--precision", "bfloat16"
    )
    assert status == 0, errors


@pytest.mark.parametrize(
    ("name", "optimiser"), [*((name, "adam") for name in ARCHITECTURES), ("lfe_bands", "muon")]
)
@pytest.mark.one_case("refiner-adam")
def test_two_steps_and_two_more_equal_four(command, name, optimiser):
    Path("any.toml").write_text(f'network.architecture = "{name}"\n{SMALLEST[name][0]}')
    flags = "--batch", 2, "--schedule", "constant", "--optimiser", optimiser
    for out, steps in (("resumed", 2), ("resumed", 4), ("whole", 4)):
        status, _, errors = command("train", "any.toml", "--out", out, "--steps", steps, *flags)
        assert status == 0, errors
    assert_equal(tensors("resumed"), tensors("whole"))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_checkpoint_that_was_read_is_not_left_mapped(command):
    command("train", "tiny.toml", "--steps", 1)
    held = tensors("runs/tiny")
    assert held and str(Path("runs/tiny").resolve()) not in Path("/proc/self/maps").read_text()


def test_a_task_reaches_a_spawned_worker():
    with zipfile.ZipFile("meshes.zip", "w") as archive:
        for name in "abcdefgh":
            archive.writestr(f"crate/{name}.stl", trimesh.creation.box().export(file_type="stl"))
    sources = {
        "scenes.scene.meshes": ["built-in", "meshes.zip"],
        "scenes.scene.classes": ["letter", "crate"],
    }
    task = TrainingRecipe.read(Path("tiny.toml"), sources, Path("data")).make_task()
    batches = [
        each.examples(2, np.random.default_rng(0))
        for each in (pickle.loads(pickle.dumps(task)), task)
    ]
    assert_equal(*(sum(task.losses(each).values()) for each in batches))


def test_a_diverging_loss_stops_and_keeps_the_checkpoint(command):
    command("train", "tiny.toml")
    before = {path: path.read_bytes() for path in Path("runs/tiny").iterdir()}
    status, _, errors = command("train", "tiny.toml", "--steps", 20, "--learning-rate", 1e6)
    assert status == 1 and "diverged" in errors and "step 6 is kept" in errors
    assert before == {path: path.read_bytes() for path in Path("runs/tiny").iterdir()}
    assert command("train", "tiny.toml", "--steps", 8)[0] == 0


def test_another_run_in_the_folder_is_left_alone(command):
    command("train", "tiny.toml")
    assert (
        "network.width is 16, not 8" in command("train", "tiny.toml", "--set", "network.width=8")[2]
    )
    Path("runs/tiny/checkpoint.safetensors").unlink()
    assert "weights without a checkpoint" in command("train", "tiny.toml")[2]


def test_real_captures_take_part_in_the_score(command, shared):
    command(
        "train",
        "tiny.toml",
        "--steps",
        1,
        "--set",
        f"task.real={shared}/captures/cmu/2019_transient.mat",
    )
    row = json.loads(Path("runs/tiny/metrics.json").read_text())["history"][0]
    assert row["real_likeness"] > 0.5 and row["score"] == pytest.approx(
        row["psnr"] + 20 * row["real_likeness"]
    )


def test_the_adversarial_loss_trains_a_critic_that_does_not_ship(command):
    status, out, _ = command("train", "tiny.toml", "--steps", 2, "--set", "task.adversarial=0.1")
    assert status == 0 and "loss_critic" in out
    assert [
        "critic" in "".join(tensors("runs/tiny", name)) for name in ("checkpoint", "weights")
    ] == [True, False]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("network.widht=8", "Did you mean 'width'"),
        ("network.architecture=lfe2", "Did you mean 'lfe'"),
        ("network.width=wide", "whole number"),
        ("network.scan=fixed", "phasor"),
        ("steps=4", "no section"),
        ("scenes.count.train=0", "data set is empty"),
        ("scenes.scan.pattern=scattered", "confocal lattice"),
        ("task.scenes=.", "not a data set"),
        ("training.start_from=shipped:lidar", "cannot start from lidar"),
        ("training.start_from=shipped:lfe", "do not fit"),
    ],
)
def test_a_bad_recipe_gets_one_message(command, setting, words):
    status, _, errors = command("train", "tiny.toml", "--set", setting)
    assert status == 1 and words in errors and errors.count("\n") == 1


def test_a_recipe_as_windows_saves_it_is_the_same():
    Path("saved.toml").write_bytes(RECIPE.replace("\n", "\r\n").encode("utf-8-sig"))
    clean, saved = (
        TrainingRecipe.read(Path(name), {}, Path()) for name in ("tiny.toml", "saved.toml")
    )
    assert clean == saved


@pytest.mark.parametrize(
    "path",
    sorted({*RECIPES.rglob("*.toml")} - {*RECIPES.glob("scenes/*")}),
    ids=lambda path: path.stem,
)
def test_every_committed_recipe_builds_its_network(path):
    assignment = TrainingRecipe.read(path, {}, Path()).assignment
    assert (
        sum(each.numel() for each in assignment.architecture(assignment.design).parameters()) > 1e4
    )
    assert Path(getattr(assignment.options, "scenes", path)).is_file() or path.stem == "lfe_bikes"


@pytest.mark.parametrize(
    ("name", "small"),
    [
        ("lidar_generator", ["task.count=4", "task.validation=2"]),
        ("colour_generator", ["task.count=4"]),
        (
            "learned",
            [
                "task.count=2",
                "scenes.count.train=2",
                "scenes.count.validation=1",
                "network.width=4",
            ],
        ),
    ],
)
@pytest.mark.one_case
def test_a_recipe_whose_data_is_absent_says_so_and_runs_without(command, name, small):
    recipe = shutil.copytree(RECIPES, "clone/recipes") + f"/{name}.toml"
    flags = "--steps", 1, "--batch", 2, *(word for each in small for word in ("--set", each))
    status, _, errors = command("train", recipe, *flags)
    assert status == 1 and "It should be" in errors and "--built-in" in errors
    status, _, errors = command("train", recipe, *flags, "--built-in")
    assert status == 0, errors
