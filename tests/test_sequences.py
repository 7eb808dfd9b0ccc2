"""Streams, and files of many frames."""

import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scatterers import render_scatterers
from scenes import bright_depth, brightest, patch
from scipy.io import savemat

import relaywall
from relaywall import RelaywallError, Scan, Stream, TimeAxis
from relaywall.io.containers import planes
from relaywall.methods.registry import QUICK
from relaywall.simulate.detector import Detector

SCAN, TIME = Scan.confocal(24, 24, 1.0), TimeAxis(64e-12, 160)
PLACES = [(0.2, 0, 0.5), (0, 0.1, 0.7), (-0.2, 0, 0.9)]
MOVING = [
    Detector(photons=200, ambient=30).record(render_scatterers(patch(*place, 0.12), SCAN, TIME), 0)
    for place in PLACES
]
EMPTY = Detector(photons=0, ambient=30).record(MOVING[0], 0)
FLAGS = "--bin-width", "64ps", "--wall-size", "1m", "--axes", "frame,row,column,time"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.one_case
def test_a_stream_follows_an_object_that_comes_moves_and_goes(method):
    stream = Stream(EMPTY, method)
    before, *seen, after = (stream(each.histograms) for each in (EMPTY, *MOVING, EMPTY))
    assert not (before.found or after.found or after.image.any())
    for result, place in zip(seen, PLACES, strict=True):
        np.testing.assert_allclose(brightest(result)[:2], place[:2], atol=0.08)
        assert bright_depth(result) == pytest.approx(place[2], abs=0.04)
        assert all(np.array_equal(getattr(result, axis), getattr(before, axis)) for axis in "xyz")


@pytest.mark.parametrize("method", ["fk", "lct", "phasor", "fbp"])
def test_a_plan_gives_what_reconstruct_does(method):
    planned = Stream(MOVING[0], method, preprocess=False)(MOVING[1])
    alone = relaywall.reconstruct(MOVING[1], method, preprocess=False)
    np.testing.assert_array_equal(planned.volume, alone.volume)


def test_frames_are_summed_even_from_one_buffer():
    stream, buffer = Stream(EMPTY, "bp", preprocess=False, average=2), EMPTY.histograms.copy()
    for frame in MOVING:
        buffer[:] = frame.histograms
        result = stream(buffer)
    both = EMPTY.with_rows(MOVING[1].rows + MOVING[2].rows)
    assert (result.image == relaywall.reconstruct(both, "bp", preprocess=False).image).all()


@pytest.mark.parametrize("method", ["auto", "fk", "multiband"])
@pytest.mark.one_case
def test_a_streams_settings_repeat_its_results(method):
    stream = Stream(MOVING[0], method)
    result = stream(MOVING[1])
    again = Stream(MOVING[0], result.method, **stream.settings)(MOVING[1])
    alone = relaywall.reconstruct(MOVING[1], result.method, **result.settings)
    for each in (again, alone):
        np.testing.assert_allclose(each.volume, result.volume, atol=1e-5 * result.volume.max())


def test_frames_of_a_moving_sensor_make_one_larger_scan():
    rng = np.random.default_rng(0)
    scans = [
        Scan(k, k) for k in np.pad(rng.uniform(-0.5, 0.5, (8, 25, 2)), [(0, 0), (0, 0), (0, 1)])
    ]
    frames = [render_scatterers(patch(0.1, -0.2, 0.6, 0.05), each, TIME) for each in scans]
    stream = Stream(frames[0])
    *_, last = map(stream, frames)
    np.testing.assert_allclose(brightest(last), [0.1, -0.2, 0.6], atol=0.03)


def test_a_frame_of_another_kind_is_refused():
    stream = Stream(MOVING[0], "fk")
    with pytest.raises(RelaywallError, match="stands still"):
        stream(relaywall.Capture(EMPTY.histograms, Scan.confocal(24, 24, 1.1), TIME))
    with pytest.raises(RelaywallError, match="time bins"):
        stream(relaywall.Capture(EMPTY.histograms, SCAN, TimeAxis(32e-12, 160)))
    with pytest.raises(RelaywallError, match="shape"):
        stream(EMPTY.histograms[1:])


@given(
    st.lists(st.integers(1, 6), min_size=2, max_size=4),
    st.integers(0, 3),
    st.booleans(),
    st.sampled_from([8, 100, 10**6]),
    st.sampled_from([np.s_[:], np.s_[::-1], np.s_[-1:]]),
)
def test_any_axis_of_an_array_can_be_streamed(shape, axis, fortran, block, part):
    array, axis = np.arange(np.prod(shape), dtype=">u2").reshape(shape), axis % len(shape)
    content, wanted = array.tobytes("F" if fortran else "C"), range(shape[axis])[part]
    storage = planes.Storage(
        lambda: (content[k : k + 7] for k in range(0, len(content), 7)), fortran
    )
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(planes, "BLOCK", block)
        frames = list(planes.planes(storage, array.shape, array.dtype, axis, wanted))
    np.testing.assert_array_equal(np.stack(frames, axis), array.take(wanted, axis))


def test_a_simulated_sequence_gives_an_animation_and_every_result(command, tmp_path):
    scene = "letter", "--size", "40cm", "--at", "0m,0m,60cm", "--move", "0m,0m,30cm", "--frames", 4
    scan = "--points", 24, "--wall-size", "1m", "--bins", 300, "--photons", 300
    assert command("simulate", *scene, *scan)[0] == 0
    assert "frame 0 of 4" in command("info", "capture.h5")[1]
    assert "a surface in 4" in command("reconstruct", "capture.h5")[1]
    depths = [bright_depth(relaywall.load_result("out/sequence.h5", frame)) for frame in range(4)]
    np.testing.assert_allclose(depths, [0.6, 0.7, 0.8, 0.9], atol=0.015)
    assert Image.open("out/animation.gif").n_frames == 4
    stored = relaywall.load_result("out/sequence.h5", 2)
    alone = relaywall.reconstruct(
        relaywall.load("capture.h5", frame=2), stored.method, **stored.settings
    )
    assert stored.resolution == pytest.approx(alone.resolution)
    np.testing.assert_allclose(stored.confidence, alone.confidence, atol=1e-3)
    assert "--frame N" in command("view", "out/sequence.h5")[2]
    assert "--capture" not in command("view", "out/sequence.h5", "--frame", 2)[1]
    assert command("reconstruct", "capture.h5", "--repeat", "out/sequence.h5", "--out", "b")[0] == 0
    assert bright_depth(relaywall.load_result("b/sequence.h5", 3)) == pytest.approx(depths[3])
    assert command("reconstruct", "capture.h5", "--frame", 2)[0] == 0
    assert bright_depth(relaywall.load_result("out/result.h5")) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_stanfords_interactive_layout_is_a_sequence(version, tmp_path):
    frames = np.random.default_rng(0).poisson(2, (5, 6, 6, 1100)).astype(np.float32)
    savemat("tof_6.mat", {"tofgrid": np.full((6, 6), 320.0)})
    if version == "5":
        savemat("meas_6.mat", {"meas": frames}, do_compression=True)
    else:
        with h5py.File("meas_6.mat", "w", userblock_size=512) as file:
            file.create_dataset("meas", data=frames.T, compression="gzip")
        with (tmp_path / "meas_6.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    sequence = relaywall.load_frames("meas_6.mat")
    for _ in range(2):
        read = np.stack([each.histograms for each in sequence])
        np.testing.assert_array_equal(read, frames[..., 10:1034])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.acceptance
def test_memory_does_not_grow_with_the_frames(order, command, monkeypatch):
    monkeypatch.setattr(planes, "BLOCK", 2**16)

    def peak(count):
        np.save("frames.npy", np.asarray([MOVING[0].histograms] * count, order=order))
        tracemalloc.start()
        assert command("reconstruct", "frames.npy", *FLAGS, "--method", "fk")[0] == 0
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(30) - peak(5) < 4 * MOVING[0].histograms.nbytes


def test_a_sequence_that_breaks_off_keeps_the_frames_before(command, tmp_path):
    np.save("frames.npy", [each.histograms for each in MOVING])
    with (tmp_path / "frames.npy").open("r+b") as file:
        file.truncate(int(2.5 * EMPTY.histograms.nbytes))
    status, _, errors = command("reconstruct", "frames.npy", *FLAGS)
    assert status == 1 and "truncated" in errors and "2 frames before it are kept" in errors
    assert bright_depth(relaywall.load_result("out/sequence.h5", 1)) == pytest.approx(0.7, abs=0.04)


def test_a_walking_person_is_where_the_authors_put_them(shared, command):
    path = shared / "captures/consumer_spad/person_walking.npz"
    assert command("reconstruct", path, "--pixels", 16)[0] == 0
    with h5py.File("out/sequence.h5") as file:
        found = np.flatnonzero(file["found"])
        depths = file["z"][()][file["volume"][found].max((2, 3)).argmax(1)]
    theirs = np.load(path)["authors_estimate"][(found - 4).clip(0), 2]
    assert len(found) > 100 and np.median(np.abs(depths - theirs)) < 0.12


def test_a_hand_held_sensor_finds_a_target_that_stays_put(shared, command):
    folder = shared / "captures/consumer_spad/hand_held"
    assert command("reconstruct", folder, "--description", "consumer_spad_hand_held")[0] == 0
    results = [relaywall.load_result("out/sequence.h5", frame) for frame in range(8, 40)]
    depths = [bright_depth(each) for each in results if each.found]
    assert len(depths) > 24 and np.std(depths) < 0.1
