"""What real rooms and instruments add: patterns, things beside the scan, and several surfaces."""

import dataclasses

import h5py
import numpy as np
import pytest
import torch
from scatterers import render_scatterers
from scenes import bright_depth, brightest, ell, likeness, patch, pixel, truth_of

import relaywall
from relaywall import Capture, RelaywallError, Scan, Stream, TimeAxis
from relaywall.analysis.analysis import analyse
from relaywall.analysis.view import View
from relaywall.preprocess.cleaning import Cleaning, clean
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import Mesh, place

SCAN, TIME = Scan.confocal(32, 32, 1.0), TimeAxis(64e-12, 224)
CPU = torch.device("cpu")
BIN, DRIFT = np.arange(224), np.linspace(0.7, 1.3, 1024)[:, None]
OPENING = 30 + 40 * np.linalg.norm(SCAN.pairs[0] - [0.2, -0.7, 0], axis=1, keepdims=True)
PATTERNS = {
    "reflection": 1 + 4 * np.exp(-0.5 * ((BIN - 120) / 2.5) ** 2),
    "hot bin": 1 + 6.0 * (BIN == 90),
    "ripple": 1 + 0.08 * np.sin(BIN / 1.7),
    "afterpulsing": 1 + 0.6 * np.exp(-BIN / 70),
    "soft gate": 1.02 + np.tanh((BIN - 40) / 3),
    "gate by point": (BIN >= OPENING) * np.exp(-BIN / 900),
}


def counted(means, seed=0):
    counts = np.random.default_rng(seed).poisson(means, (1024, 224))
    return Capture(counts.reshape(32, 32, -1), SCAN, TIME)


def light(points, photons=400):
    rows = render_scatterers(points, SCAN, TIME).rows
    return rows * photons / rows.sum(1).mean()


def plate(x, z, side, albedo=1.0):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * side / 2 + [x, 0, z]
    return Mesh(corners, [[0, 1, 2], [0, 2, 3]], np.full(3, albedo))


def room(*meshes):
    means = relaywall.render(list(meshes), scan=SCAN, time=TIME)
    return Detector(photons=8000, ambient=300).record(means, 0)


def depth_at(result, x, y=0):
    return result.depth[pixel(result, x, y)]


SQUARE = light(patch(0.1, 0, 0.75, 0.15))


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("drift", [1, DRIFT], ids=["steady", "drifting"])
@pytest.mark.one_case
def test_an_instruments_pattern_is_no_object_and_hides_none(name, drift):
    for level in (0.5, 10, 1000):
        assert not relaywall.reconstruct(counted(level * drift * PATTERNS[name]), "fk").found
    result = relaywall.reconstruct(counted(SQUARE + 100 * drift * PATTERNS[name]), "phasor")
    (surface,) = result.surfaces
    np.testing.assert_allclose(surface.place, [0.1, 0, 0.75], atol=0.03)


def test_nor_is_it_one_to_a_stream_or_the_recognizer():
    empty = counted(50 * PATTERNS["reflection"])
    assert not Stream(empty)(empty).found and relaywall.recognize(empty).label == "nothing"


@pytest.mark.parametrize("depth", [0.5, 1.0, 1.6])
@pytest.mark.parametrize("side", [1, 4])
@pytest.mark.one_case
def test_a_wall_is_alike_at_every_point_and_is_kept_whole(depth, side):
    capture = room(plate(0, depth, side))
    kept, plain = (clean(capture, Cleaning(background=each)).light.rows for each in (True, False))
    assert kept.mean(0).max() > 0.9 * plain.mean(0).max()
    assert bright_depth(relaywall.reconstruct(capture, "phasor")) == pytest.approx(depth, abs=0.02)


@pytest.mark.acceptance
@pytest.mark.parametrize("wall", [0, 500, 50_000])
def test_a_floor_and_a_side_wall_at_the_scans_edge_are_not_the_walls_return(wall):
    floor = np.array([[-1, -0.5, 0.03], [1, -0.5, 0.03], [1, -0.5, 1.3], [-1, -0.5, 1.3]])
    planes = [Mesh(each, [[0, 1, 2], [0, 2, 3]]) for each in (floor, floor[:, [1, 0, 2]])]
    ideal = relaywall.render([plate(0, 0.6, 0.3), *planes], scan=SCAN, time=TIME, samples=8000)
    cleaned = clean(Detector(photons=20_000, ambient=500, wall=wall).record(ideal, 0), Cleaning())
    # The floor's light reaches the scan's middle half from a depth of a quarter of its width.
    assert cleaned.options.gate == (pytest.approx(0.22, abs=0.05) if wall else 0)
    if wall:
        opening = np.flatnonzero(cleaned.light.rows.any(0))[0]
        steps = (np.abs(each.rows[:, opening]).mean() for each in (cleaned.light, cleaned.raw))
        assert next(steps) < 0.2 * next(steps)


def test_a_capture_of_the_empty_room_takes_its_furniture_away(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    furniture = light(patch(-0.2, 0.2, 0.5, 0.2), 3000) + 2
    capture, empty = counted(furniture + SQUARE), counted(2.5 * furniture, 1)
    assert len(relaywall.reconstruct(capture, "phasor").surfaces) == 2
    result = relaywall.reconstruct(capture, background=empty)
    assert len(result.surfaces) == 1 and "at 0.4 times its exposure" in result.notes[0]
    assert (
        relaywall.reconstruct(capture, result.method, **result.settings).image == result.image
    ).all()
    relaywall.save_result(result, "saved.h5")
    seen = (
        relaywall.recognize(capture, background=empty),
        Stream(capture, background=empty)(capture),
    )
    assert (seen[0].distance, bright_depth(seen[1])) == pytest.approx((0.75, 0.75), abs=0.04)
    np.save("scan.npy", capture.histograms)
    np.save("empty.npy", empty.histograms)
    flags = "scan.npy", "--bin-width", "64ps", "--wall-size", "1m"
    assert command("reconstruct", *flags, "--background", "empty.npy")[0] == 0
    assert command("reconstruct", "scan.npy", "--repeat", "out/result.h5", "--out", "b")[0] == 0
    np.testing.assert_allclose(relaywall.load_result("b/result.h5").image, result.image, atol=1e-4)
    assert "background:" not in command("reconstruct", *flags, "--no-background", "--verbose")[1]
    with pytest.raises(RelaywallError, match="same settings"):
        relaywall.reconstruct(
            capture, background=dataclasses.replace(empty, time=TimeAxis(1e-10, 224))
        )


@pytest.mark.parametrize("middle", [(0.85, 0.1), (-0.1, -0.8)])
@pytest.mark.one_case
def test_an_object_beside_the_scan_is_shown_there_and_leaves_no_phantom(middle):
    capture = counted(light(patch(*middle, 0.6, 0.04), 2000) + 1)
    for result in (relaywall.reconstruct(capture), Stream(capture)(capture)):
        np.testing.assert_allclose(brightest(result), [*middle, 0.6], atol=0.05)
        assert not np.isfinite(result.depth[np.ix_(abs(result.y) < 0.5, abs(result.x) < 0.5)]).any()
    fixed = relaywall.reconstruct(capture, "fk")
    assert not fixed.found and "beside the scan" in " ".join(fixed.notes)


@pytest.mark.parametrize("x", [0.7, -0.87])
@pytest.mark.one_case
def test_an_object_beside_the_scan_is_found_at_the_depth_of_a_brighter_one_ahead(x):
    turned = place([plate(0, 0, 0.25)], turn=(0, np.sign(x) * 45, 0), centre=(x, 0, 0.62))
    scene = analyse(clean(room(*turned, plate(0, 0.75, 0.25)), Cleaning()), View(), CPU).scene
    ahead, *_, beside = sorted(scene.surfaces, key=lambda surface: abs(surface.x))
    assert (beside.x, ahead.x) == pytest.approx((x, 0), abs=0.13) and scene.depths[0] < 0.55


def test_the_survey_sees_the_same_within_the_depths_that_it_chose():
    cleaned = clean(counted(SQUARE + 1), Cleaning())
    whole = analyse(cleaned, View(), CPU).scene
    near, far = whole.depths
    assert analyse(cleaned, View((near - 0.01, far + 0.01)), CPU).scene.surfaces == whole.surfaces


def test_an_object_ahead_keeps_the_scans_own_frame():
    result = relaywall.reconstruct(counted(light(patch(0.4, 0.4, 0.6, 0.2), 5000) + 1))
    np.testing.assert_allclose(result.x[[0, -1]], SCAN.lattice.x[[0, -1]])


@pytest.mark.parametrize("method", ["auto", "phasor", "fk", "multiband"])
@pytest.mark.one_case
def test_a_dark_object_before_a_wall_is_the_nearest_surface(method):
    result = relaywall.reconstruct(room(plate(0.1, 0.8, 0.25, 0.15), plate(0, 1.25, 2)), method)
    assert (depth_at(result, 0.1), depth_at(result, -0.3)) == pytest.approx((0.8, 1.25), abs=0.02)
    assert not (np.abs(result.depth - 1.025) < 0.17).any()


def test_a_dim_object_behind_a_bright_one_is_listed_and_stored(tmp_path):
    result = relaywall.reconstruct(room(plate(0.2, 0.5, 0.25), plate(-0.2, 0.8, 0.25, 0.1)))
    near, far = result.surfaces
    np.testing.assert_allclose([near.place, far.place], [[0.2, 0, 0.5], [-0.2, 0, 0.8]], atol=0.03)
    np.testing.assert_allclose(np.subtract(far.high, far.low), [0.25, 0.25, 0], atol=0.07)
    assert min(near.significance, far.significance) > 5
    assert result.evened[pixel(result, -0.2)] > 0.7 > 0.2 > result.image[pixel(result, -0.2)]
    relaywall.save_result(result, path := tmp_path / "result.h5")
    assert relaywall.load_result(path).surfaces == result.surfaces
    with h5py.File(path, "r+") as file:
        del file.attrs["surfaces"]
    assert relaywall.load_result(path).surfaces == ()


def test_points_in_one_plane_ask_for_the_scenes_side():
    points = np.linspace([-0.5, 0.1, 0], [0.5, 0.1, 0], 48)
    capture = render_scatterers(patch(0.1, -0.2, 0.7, 0.02), Scan(points, points), TIME)
    with pytest.raises(RelaywallError, match=r"y = 0\.1 m.*up from down.*--y-range"):
        relaywall.reconstruct(capture)
    result = relaywall.reconstruct(capture, y_range=(-0.6, 0.1), depths=(0.68, 0.72))
    np.testing.assert_allclose(brightest(result)[:2], [0.1, -0.2], atol=0.06)


@pytest.mark.parametrize("jitter", [70e-12, 200e-12, 400e-12])
@pytest.mark.parametrize("method", ["auto", "phasor"])
@pytest.mark.one_case
def test_two_dots_a_resolution_apart_are_split_and_those_half_as_far_are_not(jitter, method):
    scan, time = Scan.confocal(48, 48, 1.0), TimeAxis(32e-12, 256)

    def seen(gap):
        dots = np.concatenate([patch(x, 0, 0.7, 0.016) for x in (-gap / 2, gap / 2)])
        detector = Detector(photons=100, ambient=20, jitter=jitter)
        result = relaywall.reconstruct(
            detector.record(render_scatterers(dots, scan, time), 0), method
        )
        line = result.image[np.abs(result.y).argmin()]
        return result.resolution, np.interp(0, -result.x, line) / line.max()

    resolution, _ = seen(0.3)
    assert seen(resolution)[1] < 0.8 < seen(resolution / 2)[1]


def test_confidence_falls_where_the_picture_does_not_explain_the_light():
    right = counted(light(ell(), 2000) + 1)
    scrambled = right.histograms.copy()
    scrambled[1::2] = scrambled[1::2, ::-1]
    halved = Capture.confocal(right.histograms, bin_width=64e-12, wall_size=0.5)
    good, *bad = (
        relaywall.reconstruct(each, calibrate=False)
        for each in (right, right.with_rows(scrambled), halved)
    )
    assert likeness(good.image, truth_of(ell(), good)) > 0.9
    assert good.confidence.max() > 0.8 > 0.6 > max(each.confidence.max() for each in bad)
