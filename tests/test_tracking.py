"""The tracker, on closed-form echoes and on real sequences; and pictures from motion."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scatterers import render_scatterers
from scenes import TIME, ell, likeness, truth_of

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis, Tracker
from relaywall.core.scan import lattice_points
from relaywall.tracking.clutter import darkest

ZONES, BINS = lattice_points(4, 4, (0.7, 0.6)).reshape(-1, 3), TimeAxis(250e-12, 72)
FLAGS = "--bin-width", "250ps", "--wall-size", "70cm,60cm", "--axes", "frame,row,column,time"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def echo(place, photons=200, width=0.07, falloff=4, points=ZONES):
    distances = np.linalg.norm(points - place, axis=1, keepdims=True)
    pulse = (
        np.exp(-0.5 * ((BINS.paths - 2 * distances) / width) ** 2) * BINS.bin_length / width / 2.5
    )
    return photons * pulse / distances**falloff


STILL = 80 + echo((0.3, -0.2, 1.6), 600)
ROOM = Capture(STILL, Scan(ZONES, ZONES), BINS)


def wandering(seed, count=100):
    rng = np.random.default_rng(seed)
    turns = np.arange(count)[:, None] * rng.uniform(0.02, 0.04, 3) + rng.uniform(0, 6.3, 3)
    return np.array([0, 0, 0.95]) + (0.8, 0.15, 0.3) * np.sin(turns)


def tracked(means, seed=0, room=ROOM):
    tracker, rng = Tracker(ROOM, room), np.random.default_rng(seed)
    return [tracker(rng.poisson(each)) for each in means]


@pytest.mark.acceptance
def test_the_regions_hold_the_truth_as_often_as_they_say():
    held, errors = [], []
    for seed in range(8):
        places = wandering(seed)
        seen = tracked([STILL + echo(each) for each in places], seed)
        assert all(each.ids.tolist() == [1] for each in seen[6:])
        held += [each.holds(k)[0] for each, k in zip(seen[6:], places[6:], strict=True)]
        errors += [each.positions[0] - k for each, k in zip(seen[6:], places[6:], strict=True)]
    assert 0.9 < np.mean(held) < 0.99 and np.linalg.norm(errors, axis=1).mean() < 0.015


@pytest.mark.parametrize(("width", "falloff"), [(0.05, 2), (0.2, 4)])
def test_the_pulse_and_the_falloff_are_estimated(width, falloff):
    last = tracked([STILL + echo(each, 800, width, falloff) for each in wandering(1)])[-1]
    assert last.pulse_widths * 3e8 / 2.355 == pytest.approx([width], rel=0.1)
    assert last.falloffs == pytest.approx([falloff], abs=0.6)


@pytest.mark.parametrize("seed", range(3))
def test_two_targets_that_cross_stay_two(seed):
    steps = np.linspace(-1, 1, 90)[:, None]
    ways = [np.array([0, 0, 1]) + steps * way for way in ((0.5, 0, 0.25), (-0.5, 0.05, -0.25))]
    seen = tracked([STILL + echo(a, 300) + echo(b, 300) for a, b in zip(*ways, strict=True)], seed)
    assert all(each.ids.tolist() == [1, 2] for each in seen[10:])
    for way in ways:
        own = np.linalg.norm(seen[10].positions - way[10], axis=1).argmin()
        assert np.linalg.norm(seen[-1].positions[own] - way[-1]) < 0.06


@pytest.mark.parametrize("room", [ROOM, ROOM.with_rows(40 * STILL), None])
@pytest.mark.one_case
def test_an_empty_room_has_no_track_even_when_a_lamp_comes_on(room):
    for seed in range(4):
        seen = tracked([STILL + 60 * (frame > 60) for frame in range(120)], seed, room)
        assert not any(seen) and seen[-1].positions.shape == (0, 3)


def test_without_a_room_a_target_is_found_once_it_moves_and_kept_when_it_stops():
    places = np.r_[np.linspace((-0.5, 0, 0.7), (0.4, 0, 1.1), 40), [(0.4, 0, 1.1)] * 200]
    seen = tracked([STILL + echo(each) for each in places], room=None)
    assert all(len(each) == 1 for each in seen[25:])
    assert np.linalg.norm(seen[-1].positions[0] - places[-1]) < 0.02


def test_a_moving_sensor_keeps_a_still_target_beside_it_in_place():
    place, rng, tracker = np.array([1.1, 0.1, 0.8]), np.random.default_rng(0), Tracker(ROOM)
    for shift in np.linspace(0, 0.4, 40):
        points = ZONES * (1 + shift / 4) + (shift, 0, 0)
        counts = rng.poisson(50 + echo(place, 1500, points=points))
        seen = tracker(Capture(counts, Scan(points, points), BINS))
    assert np.linalg.norm(seen.positions - place) < 0.03


@settings(max_examples=6)
@given(st.floats(0.1, 10), st.floats(1e-3, 1e3))
def test_neither_the_rigs_size_nor_the_unit_of_light_matters(scale, unit):
    counts = np.random.default_rng(0).poisson([STILL + echo(each) for each in wandering(0, 12)])
    room = Capture(unit * STILL, Scan(*[scale * ZONES] * 2), TimeAxis(scale * 250e-12, BINS.bins))
    *_, scaled = map(Tracker(room, room), unit * counts)
    *_, plain = map(Tracker(ROOM, ROOM), counts)
    np.testing.assert_allclose(scaled.positions, scale * plain.positions, atol=2e-3 * scale)


def test_a_dense_scan_with_a_fixed_laser_and_no_daylight_is_tracked():
    scan, rng = Scan([0.1, 0, 0], lattice_points(20, 20, 1.0)), np.random.default_rng(0)
    places = np.linspace((-0.2, 0, 0.5), (0.2, 0.1, 0.7), 30)
    frames = [render_scatterers(each[None], scan, TIME) for each in places]
    tracker = Tracker(frames[0])
    tracker(0 * frames[0].histograms)
    *_, last = (tracker(rng.poisson(8000 * k.histograms / k.rows.sum())) for k in frames)
    assert np.linalg.norm(last.positions - places[-1]) < 0.02


def test_what_cannot_be_tracked_is_refused_and_the_track_goes_on():
    tracker, frames = Tracker(ROOM, ROOM), [STILL + echo(each) for each in wandering(0, 8)]
    for frame in frames:
        tracker(frame)
    with pytest.raises(RelaywallError, match="shape"):
        tracker(frames[0][1:])
    with pytest.raises(RelaywallError, match="planned for 16"):
        tracker(Capture(STILL[:9], Scan(ZONES[:9], ZONES[:9]), BINS))
    assert tracker(frames[-1]).ids.tolist() == [1]
    with pytest.raises(RelaywallError, match="not in one line"):
        Tracker(Capture(STILL[:4], Scan(ZONES[:4], ZONES[:4]), BINS))


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_command_keeps_the_track_up_to_a_bad_frame(command, tmp_path):
    places, rng = wandering(2, 30), np.random.default_rng(0)
    counts = rng.poisson([STILL + echo(each) for each in places]).reshape(30, 4, 4, -1) * 1.0
    counts[20, 0, 0, 3] = np.inf
    np.save("walk.npy", counts)
    np.save("room.npy", rng.poisson([STILL] * 30).reshape(30, 4, 4, -1))
    status, _, errors = command("track", "walk.npy", "--background", "room.npy", *FLAGS)
    assert status == 1 and "Frame 20" in errors and "20 frames before it are kept" in errors
    last = rows_of(tmp_path / "out/track.csv")[-1]
    assert last["frame"] == "19" and (tmp_path / "out/track.png").is_file()
    np.testing.assert_allclose([float(last[k]) for k in "xyz"], places[19], atol=0.05)
    status, out, _ = command("track", "room.npy", *FLAGS, "--out", "empty")
    assert status == 0 and "nothing found" in out and not rows_of(tmp_path / "empty/track.csv")
    assert command("reconstruct", "walk.npy", *FLAGS, "--out", "part")[0] == 1
    assert relaywall.load_result("part/sequence.h5", 19).image.shape


def test_the_walking_person_is_one_track_without_jumps(shared, command, tmp_path):
    path = shared / "captures/consumer_spad/person_walking.npz"
    assert command("track", path)[0] == 0
    rows = rows_of(tmp_path / "out/track.csv")
    places = np.array([[float(row[k]) for k in "xyz"] for row in rows])
    theirs = np.load(path)["authors_estimate"][[int(row["frame"]) for row in rows]]
    assert {row["target"] for row in rows} == {"1"} and len(rows) > 0.9 * 475
    assert np.linalg.norm(np.diff(places, axis=0), axis=1).max() < 0.3
    assert np.median(np.linalg.norm(places - theirs, axis=1)) < 0.13


def test_a_recording_that_starts_with_the_person_there_gives_one_track(shared):
    path = shared / "captures/consumer_spad/person_walking.npz"
    frames = list(relaywall.load_frames(path))[200:]
    seen = list(map(Tracker(frames[0], darkest(frames)), frames))
    assert np.mean([len(each) == 1 for each in seen]) > 0.9


def test_the_hand_held_target_stays_put(shared):
    folder = shared / "captures/consumer_spad/hand_held"
    frames = list(relaywall.load_frames(folder, "consumer_spad_hand_held"))
    places = np.concatenate([each.positions for each in map(Tracker(frames[0]), frames)])
    assert len(places) > 35 and places.std(0).max() < 0.08


def test_frames_of_a_moving_object_make_one_aperture(command, tmp_path):
    scan, rng = Scan.confocal(4, 4, 0.25), np.random.default_rng(0)
    moves = rng.uniform(-1, 1, (60, 3)) * (0.4, 0.4, 0.05)
    moves -= moves.mean(0)
    frames = [render_scatterers(ell() + each, scan, TIME) for each in moves]
    result = relaywall.reconstruct(relaywall.synthetic_aperture(frames, moves + 0.5), "phasor")
    assert likeness(result.image, truth_of(ell(), result, 1.5)) > 0.8
    assert np.nanmedian(result.depth) == pytest.approx(0.5, abs=0.02)
    with pytest.raises(RelaywallError, match="60 frames and 59 positions"):
        relaywall.synthetic_aperture(frames, moves[1:])
    np.save("moving.npy", [each.histograms for each in frames])
    np.savetxt(
        "stage.csv", np.c_[range(60), moves], delimiter=",", header="Frame,X,Y,Z", comments=""
    )
    flags = "--bin-width", "32ps", "--wall-size", "25cm", *FLAGS[4:], "--method", "phasor"
    assert command("reconstruct", "moving.npy", "--motion", "stage.csv", *flags)[0] == 0
    assert likeness(relaywall.load_result("out/result.h5").image, result.image) > 0.999
    (tmp_path / "stage.csv").write_text("frame,x,y,z\n1,0,0,1\n1,0,0,2")
    assert "comes twice" in command("reconstruct", "moving.npy", "--motion", "stage.csv", *flags)[2]
