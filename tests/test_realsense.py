"""RealSense recordings and exports, on files that the SDK wrote."""

import shutil

import numpy as np
import pytest
from bags import write_bag
from conftest import missing
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from relaywall import RelaywallError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.io.realsense.exports import Hints
from relaywall.io.realsense.recordings import read_maps

STAMP = "1000.00000000000000"
ROWS, COLUMNS = np.indices((240, 320))


def assert_pattern(maps, frame):
    steps = (2000 + 4 * COLUMNS + frame) * ((ROWS >= 8) | (COLUMNS >= 8))
    np.testing.assert_allclose(maps.depth * maps.unit, steps * 0.00025, rtol=1e-6)
    np.testing.assert_array_equal(maps.infrared, ROWS + frame)


@pytest.mark.parametrize("name", ["l515_pattern.bag", "l515_pattern_lz4.bag"])
def test_bags(shared, name):
    frames = list(read_maps(shared / "realsense" / name))
    assert len(frames) == 3 and frames[0].intrinsics == (229, 229, 160, 120)
    for number, maps in enumerate(frames):
        assert_pattern(maps, number)


def test_playback_through_the_sdk_gives_the_same_frames(shared):
    from relaywall.io.realsense.device import stream

    try:
        import pyrealsense2  # noqa: F401
    except ImportError:
        missing("pyrealsense2 or libusb is not installed")
    frames = list(stream(shared / "realsense/l515_pattern_lz4.bag"))
    assert len(frames) == 3 and frames[0].intrinsics == (229, 229, 160, 120)
    for number, maps in enumerate(frames):
        assert_pattern(maps, number)


@pytest.mark.parametrize(
    ("name", "hints"),
    [("", Hints()), (f"s_Depth_{STAMP}.bin", Hints()), (f"s_Depth_{STAMP}.raw", Hints(0.00025))],
)
def test_rs_convert_exports(shared, name, hints):
    (maps,) = read_maps(shared / "realsense/exports" / name, hints)
    assert_pattern(maps, 0)


def test_the_viewers_snapshot_with_infrared_beside_it(shared, tmp_path):
    for path in (shared / "realsense/viewer").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    np.ones((480, 640), "u1").tofile(tmp_path / "1_Infrared.raw")
    (maps,) = read_maps(tmp_path, Hints(0.001))
    assert maps.depth.shape == (480, 640) and maps.intrinsics[0] == pytest.approx(600.863)


@pytest.mark.parametrize(
    ("name", "save", "hints"),
    [
        ("a_depth.png", lambda path, steps: Image.fromarray(steps).save(path), Hints(0.00025)),
        ("A_DEPTH.npy", np.save, Hints(0.00025)),
        ("a_depth.npy", lambda path, steps: np.save(path, steps * 0.00025), Hints()),
        (
            "a_depth.csv",
            lambda path, steps: np.savetxt(path, steps * 0.00025, "%.5f", ",", "\r\n"),
            Hints(),
        ),
    ],
)
def test_users_own_files(tmp_path, name, save, hints):
    save(tmp_path / name, ((2000 + 4 * COLUMNS) * ((ROWS >= 8) | (COLUMNS >= 8))).astype("u2"))
    np.save(tmp_path / "a_ir.npy", ROWS)
    assert_pattern(next(read_maps(tmp_path / name, hints)), 0)


def test_invalid_pixels_are_masked_and_never_averaged_in():
    depth = np.where(np.random.default_rng(0).random((480, 640)) < 0.4, 0, 2000)
    depth[:100, :100] = 0
    frame = LidarFrame.resampled(depth, np.ones_like(depth), unit=0.00025)
    assert np.isnan(frame.depth[:10, :10]).all() and np.isfinite(frame.depth).mean() > 0.95
    assert set(frame.depth[np.isfinite(frame.depth)]) == {0.5}


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        (f"exports/s_Depth_{STAMP}.png", [], "colourised"),
        ("viewer/1_Depth.png", [], "colourised"),
        (f"exports/s_Depth_{STAMP}.raw", [], "--depth-unit"),
        (
            f"exports/s_Depth_{STAMP}.raw",
            ["--size", "640x480", "--depth-unit", "1mm"],
            "Correct --size",
        ),
        ("viewer/1_Depth.raw", ["--depth-unit", "1mm"], "no infrared"),
        ("d435_real.bag", [], "no infrared stream"),
        ("l515_pattern.bag", ["--depth-unit", "1mm"], "0.25 mm"),
        ("l515_pattern.bag", [], "lidar adapt"),
        ("absent.bag", [], "does not exist"),
    ],
)
def test_bad_input_says_what_to_supply(shared, command, tmp_path, name, flags, words):
    status, _, errors = command(
        "lidar", "reconstruct", shared / "realsense" / name, "--out", tmp_path, *flags
    )
    assert (
        status == 1 and words in errors and errors.count("\n") == 1 and not list(tmp_path.iterdir())
    )


def test_what_a_file_leaves_out_is_never_guessed(tmp_path):
    np.ones((240, 320), "u2").tofile(tmp_path / "depth.raw")
    with pytest.raises(RelaywallError, match="--size"):
        next(read_maps(tmp_path / "depth.raw", Hints(0.001)))
    np.savez(tmp_path / "steps.npz", depth=np.full((240, 320), 2000.0), infrared=ROWS)
    write_bag(
        tmp_path / "a.bag", [(ROWS.astype("<u2"), ROWS.astype("u1"), (1, 1, 1, 1))], unit=None
    )
    for name in ("steps.npz", "a.bag"):
        with pytest.raises(RelaywallError, match="--depth-unit"):
            next(read_maps(tmp_path / name))


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_bag_is_refused(shared, tmp_path, share):
    content = (shared / "realsense/l515_pattern_lz4.bag").read_bytes()
    (tmp_path / "cut.bag").write_bytes(content[: int(share * len(content))])
    with pytest.raises(RelaywallError, match="truncated"):
        list(read_maps(tmp_path / "cut.bag"))
