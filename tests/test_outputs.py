"""No output loses a measurement, a result or a run."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import trimesh
from filelock import FileLock
from scenes import counted_ell

import relaywall
from relaywall.core.signature import signature
from relaywall.io.keeping import keep_earlier
from relaywall.io.outputs import write_whole

CAPTURE = counted_ell()
FLAGS = "--bin-width", "32ps", "--wall-size", "1m,80cm"
QUICK = *FLAGS, "--method", "phasor"
FILES = {"result.h5", "image.png", "depth.png", "overview.png"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", CAPTURE.histograms)
    np.save("b.npy", CAPTURE.histograms[::-1])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("line", "other"),
    [
        (f"convert a.npy out/c.h5 {' '.join(FLAGS)}", "--bins 100"),
        ("simulate letter --points 8 --photons 100 --out out/c.mat", "--seed 1"),
        ("lidar simulate sofa --out out", "--seed 1"),
        ("colour simulate picture.png --out out", "--seed 1"),
    ],
)
def test_a_capture_is_replaced_only_by_force(line, other, command):
    from matplotlib.image import imsave

    imsave("picture.png", np.eye(8))
    assert command(*line.split())[0] == command(*line.split())[0] == 0
    before = contents("out")
    status, _, errors = command(*line.split(), *other.split())
    assert status == 1 and "--force" in errors and contents("out") == before
    assert command(*line.split(), *other.split(), "--force")[0] == 0 and contents("out") != before


def test_saving_over_another_capture_keeps_it():
    relaywall.save(CAPTURE, "c.h5")
    relaywall.save(CAPTURE, "c.h5")
    with pytest.warns(UserWarning, match=r"c_earlier_1\.h5"):
        relaywall.save(CAPTURE.with_rows(2 * CAPTURE.rows), "c.h5")
    relaywall.save(CAPTURE.with_rows(3 * CAPTURE.rows), "c.h5", force=True)
    sums = {
        each.name: relaywall.load(each).rows.max() / CAPTURE.rows.max()
        for each in Path().glob("*.h5")
    }
    assert sums == {"c.h5": 3, "c_earlier_1.h5": 1}


@pytest.mark.parametrize("second", ["another file", "the same name", "a sequence", "recognize"])
@pytest.mark.one_case
def test_another_captures_files_are_moved_aside_together(second, command):
    command("reconstruct", "a.npy", *QUICK, "--export", "ply")
    command("view", "out")
    command("recognize", "a.npy", *FLAGS)
    command("compare", "a.npy", *FLAGS, "--methods", "phasor")
    before = contents("out")
    assert before.keys() == FILES | {"surface.ply", "view.html", "recognition.png", "compare.png"}
    Path("out/notes.txt").write_text("mine")
    np.save("frames.npy", [CAPTURE.histograms] * 2)
    if second == "the same name":
        Path("b.npy").replace("a.npy")
    line, made = {
        "another file": (["reconstruct", "b.npy", *QUICK], FILES),
        "the same name": (["reconstruct", "a.npy", *QUICK], FILES),
        "a sequence": (
            ["reconstruct", "frames.npy", *QUICK, "--axes", "frame,row,column,time"],
            {"sequence.h5", "animation.gif"},
        ),
        "recognize": (["recognize", "b.npy", *FLAGS], {"recognition.png"}),
    }[second]
    output = command(*line)[1]
    (kept,) = Path("out/earlier").iterdir()
    assert str(kept) in output and contents(kept) == before
    assert contents("out").keys() == made | {"notes.txt"}
    assert ("not at hand" in command("view", kept)[1]) == (second == "the same name")


def test_the_same_job_again_changes_nothing(command):
    line = "reconstruct", "a.npy", *QUICK, "--export"
    command(*line, "ply,nrrd,tiff,glb,obj")
    command("view", "out")
    before = contents("out")
    time.sleep(1)  # a date within a file would now differ
    for exports in ("ply,nrrd,tiff,glb,obj", "mesh"):
        assert "kept" not in command(*line, exports)[1] + command("view", "out")[1]
    assert before.items() < contents("out").items() and not Path("out/earlier").exists()


def test_other_settings_keep_the_result_with_its_exports(command):
    command("reconstruct", "a.npy", *QUICK, "--export", "ply")
    before = contents("out")
    command("recognize", "a.npy", *FLAGS)
    output = command("reconstruct", "a.npy", *QUICK, "--time-zero", "1bins")[1]
    (kept,) = Path("out/earlier").iterdir()
    assert contents(kept) == before and f"surface.ply in {kept}" in output
    assert contents("out").keys() == FILES | {"recognition.png"}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"calibrate a.npy {' '.join(FLAGS)} --out out", "rig.toml"),
        (f"track few.npy {' '.join(FLAGS)} --axes frame,row,column,time", "track.csv"),
        (f"reconstruct a.npy {' '.join(QUICK)} --export obj", "mesh.obj"),
        (f"info a.npy {' '.join(FLAGS)} --no-calibrate --out out/mine.png", "mine.png"),
    ],
)
@pytest.mark.one_case
def test_an_edit_is_kept(line, name, command):
    np.save("few.npy", [counted_ell(4, 4).histograms] * 3)
    command(*line.split())
    fresh = contents("out")
    Path("out", name).write_bytes(fresh[name] + b"# my edit\n")
    status, output, _ = command(*line.split())
    (kept,) = Path("out/earlier").iterdir()
    assert status == 0 and str(kept) in output and contents("out") == fresh
    assert contents(kept)[name].endswith(b"# my edit\n")


def test_another_evaluation_is_kept_and_json_stays_json(command):
    line = "evaluate", "surfaces", "--methods", "fk", "--count", 1, "--json", "--out", "out"
    command(*line)
    before = contents("out")
    _, output, errors = command(*line, "--seed", 1)
    (kept,) = Path("out/earlier").iterdir()
    assert contents(kept) == before and str(kept) in errors and json.loads(output)


def test_a_job_does_not_move_what_it_reads(command):
    command("calibrate", "a.npy", *FLAGS, "--out", "out")
    for name, photons in (("few", 2000), ("others", 1000)):
        np.save(name, [counted_ell(4, 4, photons=photons).histograms] * 3)
    flags = *FLAGS, "--axes", "frame,row,column,time"
    command("track", "few.npy", *flags)
    Path("out/track.csv").write_text(
        Path("out/track.csv").read_text().split("\n")[0] + "\n0,1,0,0,1"
    )
    assert command("reconstruct", "others.npy", *flags, "--motion", "out/track.csv")[0] == 0
    assert Path("out/track.csv").exists()
    assert command("reconstruct", "b.npy", "--description", "out/rig.toml")[0] == 0
    assert Path("out/rig.toml").exists()


def test_two_writers_do_not_mix_a_folder():
    def write(letter):
        def slowly(present, differing):
            keep_earlier(present, differing)
            time.sleep(0.02)

        text = f"{signature('result')} {letter}"
        writers = dict.fromkeys("abc", lambda path: path.write_text(text))
        write_whole(Path("out"), writers, "result", slowly)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, "uvwxyz"))
    sets = [contents(folder) for folder in ("out", *Path("out/earlier").iterdir())]
    assert [(len(each), len(set(each.values()))) for each in sets] == [(3, 1)] * 6


def test_a_result_is_saved_as_its_ending_says_and_over_no_other():
    first, second = (relaywall.reconstruct(CAPTURE, name) for name in ("fk", "lct"))
    relaywall.save_result(first, "r.PLY")
    assert len(trimesh.load("r.PLY", process=False).vertices) == np.isfinite(first.depth).sum()
    with pytest.raises(relaywall.RelaywallError, match=r"no \.mat file"):
        relaywall.save_result(first, "r.mat")
    relaywall.save_result(first, "r.h5")
    with pytest.warns(UserWarning, match=r"r_earlier_1\.h5"):
        relaywall.save_result(second, "r.h5")
    assert [relaywall.load_result(k).method for k in ("r_earlier_1.h5", "r.h5")] == ["fk", "lct"]


def test_batches_keep_namesakes_and_stay_within_their_folder(command):
    Path("other").mkdir()
    Path("other/a.npy").write_bytes(Path("b.npy").read_bytes())
    Path("b.npy").rename("...npy")
    for first in ("a.npy", "other/a.npy"):
        assert command("reconstruct", first, "...npy", *QUICK, "--out", "deep/out")[0] == 0
    results = list(Path().rglob("result.h5"))
    assert len(results) == 3 and all(
        each.parent.parent.is_relative_to("deep/out") for each in results
    )


@pytest.mark.skipif(os.name != "posix", reason="it kills by signal")
def test_what_a_killed_run_left_is_removed_and_a_live_runs_is_not():
    program = (
        "from pathlib import Path; from relaywall.io.outputs import write_whole\n"
        "write_whole(Path(), {'x.h5': lambda to: (to.touch(), print(flush=True), input())}, 'x')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as run:
        run.stdout.readline()
        relaywall.save(CAPTURE, "c.h5")
        assert list(Path().glob(".relaywall-*/x.h5"))
        run.send_signal(signal.SIGKILL)
    relaywall.save(CAPTURE, "c.h5")
    assert not list(Path().glob(".relaywall-*"))


def test_a_second_training_is_kept_out_of_a_folder(command):
    Path("run").mkdir()
    recipe = Path(__file__).parents[1] / "recipes/lfe_non_confocal.toml"
    with FileLock("run/.lock"):
        status, _, errors = command("train", recipe, "--out", "run")
    assert status == 1 and "Another training" in errors


def test_a_data_set_notices_that_its_meshes_changed(command):
    Path("meshes/box").mkdir(parents=True)
    trimesh.creation.box((1, 1, 1)).export("meshes/box/one.ply")
    Path("set.toml").write_text(
        "[count]\ntrain = 1\nvalidation = 0\ntest = 0\n"
        '[scan]\npoints = 8\n[scene]\nmeshes = ["meshes"]'
    )
    line = "dataset", "set.toml", "--out", "set"
    assert command(*line)[0] == command(*line)[0] == 0
    trimesh.creation.box((1, 2, 1)).export("meshes/box/one.ply")
    assert "other meshes" in command(*line)[2]
