"""The shipped lidar weights, and the way to weights for another rig."""

import dataclasses
import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import trimesh
from bags import as_l515, write_bag
from scipy.spatial import KDTree

import relaywall
from relaywall import RelaywallError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.evaluation.metrics import depth_rmse, iou
from relaywall.io.realsense.exports import Hints
from relaywall.lidar.labels import read_recordings
from relaywall.lidar.method import Unfolding
from relaywall.lidar.remapping import Remapping
from relaywall.lidar.scenes import LidarScenes
from relaywall.simulate.lidar import record, trace
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.sampling import sample_surfaces
from relaywall.simulate.scenes.solids import ellipsoid

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def sofas():
    return LidarScenes(Rig(), classes=["sofa"])


def test_a_bag_gives_depth_a_mask_and_a_point_cloud(command, sofas):
    example, moved = sofas.draw("test", 0), LidarScenes(Rig(yaw=15)).draw("test", 0, empty=True)
    frames = [sofas.draw("test", 0, empty=True).frame, moved.frame, example.frame]
    write_bag("sofa.bag", map(as_l515, frames), lz4=True)
    status, out, _ = command("lidar", "reconstruct", "sofa.bag", "--out", "out")
    assert status == 0 and "3 frames, 1 of them refused" in out
    result = relaywall.load_result("out/result.h5")
    assert (
        iou(result.depth, example.depth) > 0.6
        and depth_rmse(result.depth, example.depth, 0) < 0.025
    )
    with h5py.File("out/frames.h5") as file:
        assert file["mask"][:].any((1, 2)).tolist() == [False, False, True]
        assert file["refused"][:].tolist() == [False, True, False]
        assert 0 < file["measured"][2].sum() < file["mask"][2].sum()
        np.testing.assert_array_equal(file["frame_x"][2], result.x)
    assert 0.2 < result.measured.sum() / np.isfinite(result.depth).sum() < 0.95
    cloud = trimesh.load("out/surface.ply").vertices
    assert (
        len(cloud) == np.isfinite(result.depth).sum()
        and abs(cloud[:, 0].mean() - Rig().window_x) < 0.08
    )


def test_live_runs_the_same_path(command, sofas, monkeypatch):
    from relaywall.io.realsense.maps import Maps

    depth, infrared, intrinsics = as_l515(sofas.draw("test", 1).frame)
    endless = (Maps(depth, infrared, 0.00025, intrinsics) for _ in iter(int, 1))
    monkeypatch.setattr("relaywall.io.realsense.device.stream", lambda recording: endless)
    status, out, _ = command("lidar", "live", "--frames", 3)
    assert status == 0 and "frame 1: an object" in out and "3 frames" in out


def test_gain_and_dropouts_leave_the_result_alone(sofas):
    frame, remapping = sofas.draw("test", 2).frame, Remapping()
    holes = np.where(np.random.default_rng(0).random(frame.depth.shape) < 0.02, np.nan, frame.depth)
    assert (
        iou(remapping(LidarFrame(holes, frame.intensity / 3)).depth, remapping(frame).depth) > 0.8
    )


@pytest.mark.parametrize(
    "change",
    [
        {"distance": 0.33},
        {"yaw": 31},
        {"pitch": 4},
        {"diffuse": 0.5, "glossy": 0, "gain": 50},
        {"roughness": 0.15, "gain": 200},
    ],
)
def test_the_papers_weights_refuse_another_rig(change):
    frame = LidarScenes(dataclasses.replace(Rig(), **change)).draw("test", 0, empty=True).frame
    with pytest.raises(RelaywallError, match="lidar adapt"):
        Remapping("shipped:lidar")(frame)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"distance": 0.6, "gain": 2000}, "--method unfolding"),
        ({"yaw": 15}, "lidar adapt"),
        ({"diffuse": 0.5, "glossy": 0, "gain": 50}, "no gloss"),
    ],
)
def test_a_rig_beyond_the_range_is_refused(change, words):
    with pytest.raises(RelaywallError, match=words):
        Remapping()(LidarScenes(Rig(**change)).draw("test", 0, empty=True).frame)


def lump(*centre):
    return ellipsoid(centre, np.diag([0.07, 0.06, 0.05]), np.full(3, 0.8), 24)


def seen(meshes, rig, method):
    """The result, and its points' distances from the meshes."""
    result = method(record(trace(meshes, rig), rig, np.random.default_rng(0)))
    points = np.stack([*np.meshgrid(result.x, result.y), result.depth], -1)
    points, samples = points[np.isfinite(result.depth)], sample_surfaces(meshes, 20000, False)[0]
    return result, points, KDTree(samples[:3].T).query(points)[0]


@pytest.mark.parametrize("method", [Remapping, Unfolding])
@pytest.mark.parametrize(
    ("rig", "centre"),
    [
        (Rig(distance=0.21, yaw=26, pitch=-6, gain=250), (0.36, -0.05, 0.17)),
        (Rig(distance=0.44, yaw=49, pitch=8, gain=1200, roughness=0.03), (0.95, 0.1, 0.52)),
        (Rig(yaw=-35, roughness=0.06), (-0.57, 0.03, 0.24)),
        (Rig(), (0.85, 0, 0.3)),
    ],
)
def test_one_model_finds_the_object_from_any_pose(method, rig, centre):
    result, points, errors = seen([lump(*centre)], rig, method())
    area = len(points) * (result.x[0] - result.x[1]) ** 2 / (np.pi * 0.07 * 0.06)
    blur = 0.008 if method is Remapping else 0.014
    assert np.median(errors) < blur and errors.max() < 0.05 and 0.5 < area < 1.5


def test_turning_left_gives_the_mirror_image(sofas):
    frame = sofas.draw("test", 3).frame
    right, left = (
        Remapping()(LidarFrame(frame.depth[:, ::k], frame.intensity[:, ::k])) for k in (1, -1)
    )
    assert np.isfinite(left.depth).sum() == pytest.approx(np.isfinite(right.depth).sum(), rel=0.05)
    means = [np.average(each.x, weights=np.isfinite(each.depth).sum(0)) for each in (right, left)]
    assert means[0] == pytest.approx(-means[1], abs=0.003)


def test_objects_too_far_apart_for_one_window_both_show():
    _, points, errors = seen([lump(0.5, -0.19, 0.24), lump(0.55, 0.19, 0.26)], Rig(), Remapping())
    assert 0.3 < (points[:, 1] > 0).mean() < 0.7 and np.median(errors) < 0.008


@pytest.mark.parametrize("weights", [None, "shipped:lidar"])
@pytest.mark.parametrize(("side", "brightness"), [(2, 1), (2, 5), (5, 1), (8, 0.5)])
def test_stray_beams_are_no_object(weights, side, brightness, sofas):
    frame = sofas.draw("test", 0, empty=True).frame
    frame.depth[30 : 30 + side, 52 : 52 + side] += 0.2
    frame.intensity[30 : 30 + side, 52 : 52 + side] *= brightness
    result = Remapping(weights)(frame)
    assert not result.found and "stray" in result.notes[1]


def test_the_papers_weights_draw_nothing_for_an_object_outside_their_window():
    _, _, errors = seen([lump(0.85, 0, 0.3)], Rig(), Remapping("shipped:lidar"))
    assert errors.max(initial=0) < 0.1


def test_unfolding_needs_no_weights(command):
    command("lidar", "simulate", "sofa", "--yaw=-20", "--at=-40cm,0m,24cm")
    status, out, _ = command(
        "lidar", "reconstruct", "out/lidar_frames/00000.npz", "--method", "unfolding"
    )
    assert status == 0 and "20.0° left" in out and "an object from 0." in out


def test_adapting_opens_a_new_rig(command):
    rig = "--distance", "28cm", "--yaw", 22, "--window-x", "42cm", "--adds-light"
    command("lidar", "simulate", "--count", 30, "--out", "frames", *rig)
    assert "lidar adapt" in command("lidar", "reconstruct", "frames/00000.npz")[2]
    status, out, _ = command("lidar", "adapt", "frames", "--steps", 12, "--out", "mine")
    assert status == 0 and "the lidar is 0.28" in out and "last_layer" in out
    assert "joint: best" in out
    assert (
        command(
            "lidar", "reconstruct", "frames/00000.npz", "--weights", "mine/weights.safetensors"
        )[0]
        == 0
    )


@pytest.mark.parametrize("weights", ["lidar_any_pose", "lidar"])
@pytest.mark.parametrize("flag", ["--tune-generator", "--no-tune-generator"])
@pytest.mark.acceptance
def test_adapting_tunes_the_generator_unless_told_not_to(command, weights, flag):
    command("lidar", "simulate", "--count", 12, "--out", "frames")
    start = f"shipped:{weights}"
    assert command("lidar", "adapt", "frames", "--steps", 3, "--weights", start, flag)[0] == 0
    generators = (
        Remapping(k).network.generator for k in (start, "runs/adapted/weights.safetensors")
    )
    same = all((a == b).all() for a, b in zip(*(k.parameters() for k in generators), strict=True))
    assert same == (flag == "--no-tune-generator")


@pytest.mark.parametrize(
    ("factor", "words"), [(4, "4 times too large"), (0.25, "4 times too small")]
)
def test_depths_in_the_wrong_unit_blame_the_unit(factor, words, sofas):
    frame = sofas.draw("test", 0).frame
    with pytest.raises(RelaywallError, match=f"{words}.*--depth-unit"):
        Remapping()(LidarFrame(factor * frame.depth, frame.intensity))


TABLE = "recording,mesh,size,x,y,z,turn\na.npz,crate.stl,10cm,57cm,0m,24cm,0\nb.npz,,,,,,\n"


@pytest.fixture
def folder(sofas):
    trimesh.creation.box().export("crate.stl")
    frame = sofas.draw("test", 0).frame
    for name in "ab":
        np.savez(name, depth=frame.depth, infrared=frame.intensity)
    return Path()


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.replace(",", ";").replace("10cm", "0,1 m").encode(),
        TABLE.replace(",", "\t").encode("utf-16"),
        (TABLE.replace("recording,mesh", "Recording, Mesh ") + ",,\n")
        .replace("\n", "\r\n")
        .encode("utf-8-sig"),
        b"Poses\nrecording,mesh,size (cm),x (cm),y (m),z (mm),turn (deg)\n"
        b'a.npz,crate.stl,"10,0",57,0,240,0\nb.npz\n',
    ],
)
def test_a_table_of_poses_is_rendered_into_labels(folder, content):
    Path("labels.csv").write_bytes(content)
    crate, empty = read_recordings(folder, Hints(), (0.57, 0, 0.24, 0.2)).examples
    assert (
        np.isfinite(crate.depth).mean() == pytest.approx(0.25, abs=0.02)
        and np.isnan(empty.depth).all()
    )
    assert np.nanmedian(crate.depth) == pytest.approx(0.19)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (TABLE.replace(",", ":"), "semicolons or tabs"),
        (TABLE.replace("10cm", "0.1"), "line 2.*unit"),
        (TABLE.replace("crate", "crat"), "line 2"),
        (None, "has no label"),
    ],
)
def test_bad_labels_are_named(folder, table, words):
    if table:
        Path("labels.csv").write_text(table)
    with pytest.raises(RelaywallError, match=words):
        read_recordings(folder, Hints())


def test_depth_maps_as_labels_need_their_window(folder):
    for name in "ab":
        np.save(f"{name}_label.npy", np.pad(np.full((64, 64), 0.2), 32))
    with pytest.raises(RelaywallError, match="--window"):
        read_recordings(folder, Hints())
    assert (
        np.isfinite(read_recordings(folder, Hints(), (0.5, 0, 0.2, 0.3)).examples[0].depth).mean()
        == 0.25
    )


@pytest.mark.acceptance
def test_every_stage_trains(command):
    small = ["task.count=8", "task.validation=4", "task.meshes=built-in", "task.classes=car"]
    flags = "--steps", 2, "--batch", 4, *(word for each in small for word in ("--set", each))
    before = ()
    for name in ("lidar_generator", "lidar_compressor", "lidar"):
        assert command("train", RECIPES / f"{name}.toml", *flags, *before)[0] == 0
        before = "--start-from", f"runs/{name}/weights.safetensors"
    assert command("train", RECIPES / "lidar_unet.toml", *flags)[0] == 0
    for name, more in (
        ("lidar_any_pose_generator", ()),
        ("lidar_any_pose", ("--start-from", "runs/lidar_any_pose_generator/weights.safetensors")),
        ("lidar_any_pose_unet", ("--set", "task.fresh=true")),
    ):
        assert command("train", RECIPES / f"{name}.toml", *flags, *more)[0] == 0
    matt = "--set", "network.glossy=0", "--set", "network.diffuse=0.5", "--out", "matt"
    assert "nothing to learn" in command("train", RECIPES / "lidar_unet.toml", *flags, *matt)[2]


@pytest.mark.acceptance
def test_the_suite_and_the_demo(command):
    figures = json.loads(command("evaluate", "lidar", "--count", 24, "--bank", 100, "--json")[1])
    assert (
        list(figures) == ["remapping", "unet", "paper", "unfolding", "nearest", "mean"]
        and figures["remapping"]["false_positives"] == 0
    )
    assert figures["remapping"]["iou"] > max(0.6, *(figures[k]["iou"] for k in list(figures)[2:]))
    assert command("lidar", "demo")[0] == 0 and Path("out/lidar_demo/objects.png").is_file()


@pytest.mark.acceptance
def test_the_adaptation_suite(command):
    figures = json.loads(
        command("evaluate", "adaptation", "--count", 1, "--steps", 24, "--json")[1]
    )
    assert figures["after"]["frame_rmse"] < figures["before"]["frame_rmse"]
