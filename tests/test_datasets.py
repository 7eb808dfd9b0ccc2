import pickle
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scenes import bright_depth, relative_error

import relaywall
from relaywall import RelaywallError
from relaywall.core.ranks import rank_and_size
from relaywall.datasets.drawing import SceneSource
from relaywall.datasets.reading import TransientDataset
from relaywall.datasets.recipe import Recipe
from relaywall.simulate.mesh import bounds
from relaywall.simulate.scenes.collection import collection
from relaywall.simulate.scenes.library import built_in, split_by_family

RECIPE = """shard_size = 4
views = 2
[count]
train = 14
test = 3
[scan]
points = [10, 14]
wall_size = ["1m", "2m"]
pattern = ["confocal", "fixed", "exhaustive", "scattered"]
bin_width = ["100ps", "160ps"]
bins = 160
[noise]
photons = [10, 1000]
[scene]
empty = 0.15
second_object = 0.4
material = ["diffuse", "glossy"]
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("recipe.toml").write_text(RECIPE)


def files(folder):
    found = (path for path in Path(folder).rglob("*") if path.suffix in (".h5", ".json"))
    return {
        path.relative_to(folder): path.read_bytes()
        for path in found
        if ".relaywall-" not in str(path)
    }


@pytest.mark.acceptance
def test_the_set_is_the_same_for_any_workers_and_ranks(command, monkeypatch):
    assert (
        "wrote 5 shards" in command("dataset", "recipe.toml", "--out", "one", "--workers", "1")[1]
    )
    command("dataset", "recipe.toml", "--out", "five", "--workers", "5")
    for names, rank, wrote in (
        (("RANK", "WORLD_SIZE"), 1, 2),
        (("SLURM_PROCID", "SLURM_NTASKS"), 0, 3),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(names[0], str(rank))
            patch.setenv(names[1], "2")
            assert f"wrote {wrote} shards" in command("dataset", "recipe.toml", "--out", "ranks")[1]
    assert files("one") == files("five") == files("ranks") and len(files("one")) == 6
    Path("recipe.toml").write_text(f"seed = 1\n{RECIPE}")
    assert "another recipe" in command("dataset", "recipe.toml", "--out", "one")[2]
    command("dataset", "recipe.toml", "--out", "other")
    assert not set(files("other").values()) & set(files("one").values())


def test_a_batch_script_without_srun_works_alone(monkeypatch):
    for name, value in {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}.items():
        monkeypatch.setenv(name, value)
    assert rank_and_size() == (0, 1)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert rank_and_size() == (0, 4)


@pytest.mark.acceptance
def test_a_killed_run_resumes_to_the_same_set(command):
    Path("recipe.toml").write_text(RECIPE.replace("train = 14", "train = 60"))
    with subprocess.Popen(
        [sys.executable, "-m", "relaywall", "dataset", "recipe.toml", "--out", "killed"]
    ) as run:
        while run.poll() is None and not Path("killed/train/00000.h5").exists():
            time.sleep(0.005)
        run.kill()
    with pytest.raises(RelaywallError, match="unfinished"):
        TransientDataset("killed")
    command("dataset", "recipe.toml", "--out", "killed")
    command("dataset", "recipe.toml", "--out", "whole")
    assert files("killed") == files("whole")


@pytest.mark.parametrize("colour", ["false", "true"])
def test_examples_come_back_with_fresh_noise(colour, command):
    Path("recipe.toml").write_text(f"colour = {colour}\n{RECIPE}")
    command("dataset", "recipe.toml", "--out", "set")
    stored, source = TransientDataset("set"), SceneSource(Recipe.read(Path("recipe.toml")))
    examples = [stored.clean(index) for index in range(len(stored))]
    assert {len(each.objects) for each in examples} == {0, 1, 2}
    assert len({each.capture.time.bin_width for each in examples}) == len(list(stored)) == 14
    for index, example in enumerate(examples):
        drawn = source.draw("train", index)
        assert (
            example.capture.is_colour == (colour == "true")
            and example.truth.label == drawn.truth.label
        )
        np.testing.assert_allclose(example.truth.depth, drawn.truth.depth, atol=1e-3)
        np.testing.assert_array_equal(example.capture.scan.pairs, drawn.capture.scan.pairs)
        if example.objects:
            assert relative_error(example.capture.histograms, drawn.capture.histograms) < 0.01
            lit = index
    first, again = (each[lit].capture.rows for each in (stored, pickle.loads(pickle.dumps(stored))))
    stored.epoch = 1
    assert (
        (first == again).all()
        and (first != stored[lit].capture.rows).any()
        and not (first % 1).any()
    )


def test_a_reconstruction_lands_on_the_truth():
    table = {
        "count": {"test": 1},
        "scan": {"points": 48},
        "scene": {"classes": "letter", "empty": 0, "second_object": 0, "tilt": 0, "turn": 0},
    }
    example = SceneSource(Recipe.parse(table)).draw("test", 0)
    result, mask = relaywall.reconstruct(example.capture, pixels=48), example.truth.mask[0]
    assert bright_depth(result) == pytest.approx(np.nanmedian(example.truth.depth[0]), abs=0.01)
    assert mask[result.image > 0.5 * result.image.max()].mean() > 0.8


def test_every_built_in_class_makes_objects():
    for item in built_in()[::37]:
        assert 0.2 < np.ptp(bounds(item.make(np.random.default_rng(0))), axis=0).max() < 6


@pytest.mark.parametrize("source", ["built-in", "objects.zip"])
def test_no_family_is_in_two_splits(source, request):
    items = (
        built_in()
        if source == "built-in"
        else collection(request.getfixturevalue("shared") / "meshes/objects.zip")
    )
    splits = split_by_family(items)
    families = [{item.family for item in each} for each in splits.values()]
    assert sum(map(len, families)) == len(set.union(*families))
    assert (
        sum(map(len, splits.values())) == len(items)
        and 0.08 < len(splits["test"]) / len(items) < 0.16
    )
    assert all(
        {item.label for item in each} == {item.label for item in items} for each in splits.values()
    )


def test_every_mesh_of_the_shared_collection_is_read(shared):
    items = collection(shared / "meshes/objects.zip")
    sizes = [np.ptp(bounds(item.make(None)), axis=0).max() for item in items]
    assert len(items) == 831 and np.median(sizes) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("wrapper", [None, "", "Collection/"])
def test_shapenet_and_modelnet_layouts_with_a_bad_mesh(wrapper, command):
    box = trimesh.creation.box()
    contents = {
        f"0123/{k:032x}/models/model_normalized.obj": box.export(file_type="obj") for k in range(4)
    }
    contents |= {
        f"desk/train/desk_{k:04}.off": box.export(file_type="off") if k % 2 else "OFF\nbroken"
        for k in range(8)
    }
    if wrapper is None:
        for name, content in contents.items():
            Path("meshes", name).parent.mkdir(parents=True, exist_ok=True)
            Path("meshes", name).write_text(content)
    else:
        with zipfile.ZipFile("meshes", "w") as archive:
            for name, content in contents.items():
                archive.writestr(wrapper + name, content)
    assert len({item.family for item in collection(Path("meshes"))}) == 12
    Path("recipe.toml").write_text(f'{RECIPE}meshes = "meshes"\nup = "z"')
    status, output, _ = command("dataset", "recipe.toml", "--out", "set")
    assert status == 0 and "skipped: " in output and ".off is not a readable mesh" in output
    assert TransientDataset("set").classes == ("0123", "desk")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wall_size", "wallsize", "Did you mean 'scan.wall_size'"),
        ('["1m", "2m"]', "[1, 2]", "with a unit"),
        ("[10, 14]", "[14, 10]", "[least, most]"),
        ('"glossy"', '"shiny"', "diffuse or glossy"),
        ("bins = 160", "bins = 16", "past the last time bin"),
        ("empty = 0.15", 'classes = ["chairs"]', "Did you mean 'chair'"),
        ("empty = 0.15", 'meshes = "gone.zip"', "does not exist"),
        ("train = 14\ntest = 3", "", "no scenes"),
    ],
)
def test_a_bad_recipe_names_the_cause_and_leaves_nothing(old, new, message, command):
    Path("recipe.toml").write_text(RECIPE.replace(old, new))
    status, _, errors = command("dataset", "recipe.toml", "--out", "set")
    assert status == 1 and message in errors and not Path("set").exists()


def test_the_shipped_recipe_draws_scenes():
    source = SceneSource(Recipe.read(Path(__file__).parents[1] / "recipes/scenes/built_in.toml"))
    assert source.draw("validation", 0).capture.histograms.shape == (64, 64, 256)
