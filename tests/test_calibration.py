"""A wrong description is mended or refused, and a right one keeps its picture."""

import dataclasses
import functools
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scatterers import render_scatterers
from scenes import TIME, bright_depth, likeness, patch, truth_of
from scipy.spatial.transform import Rotation

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.analysis.calibration.lines import line_orders
from relaywall.core.scan import lattice_points
from relaywall.core.units import LIGHT_SPEED
from relaywall.preprocess.correction import LINES, Correction, delayed
from relaywall.simulate.detector import Detector
from relaywall.simulate.scenes.solids import box, ellipsoid

WALL = lattice_points(40, 40, 1.0)
SCANNER = np.array([-0.9, 0.1, 1.2])


def marks(z=0.6):
    """Strokes and dots with no symmetry, spread over half the wall."""
    strokes = [(0.2, 0.05, 0.03, 0.4), (0.08, -0.14, 0.2, 0.03), (-0.1, 0.2, 0.25, 0.03)]
    dots = [(x, y, 0.04, 0.04) for x, y in ((-0.2, -0.2), (-0.05, 0.03), (-0.23, 0), (0.05, -0.28))]
    return np.concatenate([patch(x, y, z, width, height) for x, y, width, height in strokes + dots])


@functools.cache
def counted(fixed=None, z=0.6):
    light = render_scatterers(marks(z), Scan(WALL, fixed or WALL), TIME)
    return Detector(photons=1000, ambient=50).record(light, seed=0)


def correction_of(capture, **options):
    return relaywall.reconstruct(capture, "phasor", **options).settings.get("correction", {})


@pytest.mark.parametrize("size", [(0.78, 0.78), (1.22, 1.22), (1.0, 0.82), (1.18, 0.88)])
@pytest.mark.one_case
def test_a_wall_size_and_its_aspect_are_mended_and_recorded(size):
    spoiled = Correction(resize=size)(counted())
    result = relaywall.reconstruct(spoiled, "phasor")
    assert result.settings["correction"]["resize"] == pytest.approx((1, 1), abs=0.02)
    assert "geometry mended: the wall is" in result.notes[0]
    assert likeness(result.image, relaywall.reconstruct(counted(), "phasor").image) > 0.97
    again = relaywall.reconstruct(spoiled, result.method, **result.settings)
    np.testing.assert_array_equal(again.image, result.image)
    kept = relaywall.reconstruct(spoiled, "phasor", calibrate=False)
    assert np.ptp(kept.x) == pytest.approx(size[0]) and "correction" not in kept.settings


@pytest.mark.parametrize("lines", ["odd rows", "odd columns"])
def test_serpentine_order_is_turned_round(lines):
    assert correction_of(Correction(reverse=lines)(counted())) == {"reverse": lines}


@pytest.mark.parametrize("lag", [0, 3])
def test_serpentine_order_shows_for_a_centred_object_too(lag):
    spine, arm = patch(0, 0, 0.6, 0.2, 0.4), patch(0.14, 0.15, 0.6, 0.08)
    light = render_scatterers(np.concatenate([spine, arm]), Scan(WALL, WALL), TIME)
    right = Correction(backlash=(lag, 0))(Detector(photons=500, ambient=50).record(light, seed=0))
    captures = right, Correction(reverse="odd rows")(right)
    assert [line_orders(each, 0.1)[0].reversed for each in captures] == [False, True]


def test_light_that_slants_in_from_beside_the_scan_is_no_serpentine_order():
    points = np.concatenate([patch(0, 0, 0.8, 0.2), *[patch(0.8, 0.2, 0.6, 0.02, 0.3)] * 8])
    counts = Detector(photons=3000).record(render_scatterers(points, Scan(WALL, WALL), TIME), 0)
    for wavelength in (0.05, 0.08, 0.12):
        assert not any(order.reversed for order in line_orders(counts, wavelength))


def test_the_first_line_stored_runs_forwards():
    upwards = Capture(counted().histograms[::-1].copy(), Scan(*[WALL[::-1]] * 2), TIME)
    upwards.histograms[1::2] = upwards.histograms[1::2, ::-1].copy()
    pictures = (relaywall.reconstruct(each, "phasor").image for each in (upwards, counted()))
    assert likeness(*pictures) > 0.999


@pytest.mark.parametrize("lags", [(2, 0), (0, -3)])
def test_backlash_is_taken_out(lags):
    found = correction_of(Correction(backlash=lags)(counted()))
    assert found == {"backlash": tuple(-each for each in lags)}


@pytest.mark.acceptance
def test_several_faults_at_once():
    spoiled = Correction(resize=(1.15,), backlash=(2, 0))(counted())
    found = correction_of(Correction(reverse="odd rows")(spoiled))
    assert (found["reverse"], found["backlash"]) == ("odd rows", (-2, 0))
    assert found["resize"] == pytest.approx((1, 1), abs=0.02)


@pytest.mark.acceptance
def test_a_misplaced_fixed_point_is_mended():
    light = render_scatterers(marks() * (1.5, 1.5, 1), Scan(WALL, (0.3, -0.1, 0)), TIME)
    capture = Detector(photons=1000).record(light, seed=0)
    found = correction_of(Correction(fixed_point=(-0.3, 0.1, 0))(capture))
    assert found["fixed_point"] == pytest.approx((0.3, -0.1, 0), abs=0.12)
    assert not correction_of(capture)


@pytest.mark.acceptance
def test_time_zero_changes_only_where_two_depths_tell_it_from_the_walls_size():
    points = np.concatenate([marks(0.35), marks(0.9) * (-1, -1, 1)])
    light = render_scatterers(points, Scan(WALL, WALL), TimeAxis(32e-12, 320), falloff=2)
    capture, late = Detector(photons=3000).record(light, seed=0), np.array(-0.2 / LIGHT_SPEED)
    found = correction_of(delayed(capture, late))
    assert list(found) == ["delay"] and LIGHT_SPEED * found["delay"] == pytest.approx(0.2, abs=0.03)
    assert list(correction_of(Correction(resize=(0.87,))(capture))) == ["resize"]
    assert not correction_of(delayed(counted(), late / 7))
    one_depth = relaywall.reconstruct(delayed(counted(z=0.35), late), "phasor")
    assert "delay" not in one_depth.settings["correction"] and "--delay" in " ".join(
        one_depth.notes
    )


def with_wrong_legs():
    near = np.array([-0.15, 0, 0.15])
    time = dataclasses.replace(TIME, includes_legs=True)
    return Capture(counted(z=1.0).histograms, Scan(WALL, WALL, near, near), time)


@pytest.mark.parametrize(
    ("spoiled", "words"),
    [
        (lambda: Correction(resize=(0.5,))(counted()), "half width.*--wall-size.*--bin-width"),
        (lambda: Correction(resize=(2,))(counted()), "--wall-size.*--bin-width"),
        (lambda: Correction(confocal=True)(counted((0.1, 0, 0))), "--fixed-point"),
        (lambda: Correction(fixed_point=(0, 0, 0))(counted()), "--confocal"),
        (with_wrong_legs, "--time-zero wall"),
    ],
)
@pytest.mark.one_case
def test_what_is_ambiguous_stops_and_names_its_flags(spoiled, words):
    for call in (relaywall.reconstruct, relaywall.calibrate, relaywall.Stream):
        with pytest.raises(RelaywallError, match=f"{words}.*--no-calibrate"):
            call(spoiled())
    assert relaywall.reconstruct(spoiled(), "phasor", calibrate=False).image.size


@pytest.mark.parametrize("photons", [5, 2000])
@pytest.mark.parametrize(
    "scene",
    [
        [ellipsoid((0.05, 0, 0.7), 0.2 * np.eye(3), np.ones(3), 48)],
        [box((0, 0, 0.6), (2, 2, 0.001), np.ones(3))],
        [],
    ],
    ids=["ball", "wall", "empty"],
)
@pytest.mark.one_case
def test_a_right_description_keeps_its_picture(scene, photons):
    light = relaywall.render(scene, scan=Scan(WALL, WALL), time=TIME, shadow_grid=3)
    capture = Detector(photons=photons, ambient=photons / 5).record(light, seed=1)
    pictures = (relaywall.reconstruct(capture, "phasor", calibrate=k).image for k in (True, False))
    np.testing.assert_array_equal(*pictures)
    found = relaywall.calibrate(capture)
    assert not found.correction and "cannot be told" in str(found.values["wall width"])


@pytest.mark.parametrize(
    "part", [slice(1, None, 8), slice(0, None, 7), slice(2, None, 7), slice(24, 40), slice(28, 44)]
)
def test_a_coarse_or_small_scan_of_a_real_statue_keeps_its_geometry(part, shared):
    whole = relaywall.load(shared / "captures/point_lists/statue/full", "point_lists")
    points = whole.scan.pairs[0][whole.scan.lattice.order][part, part]
    counts = whole.scan.lattice.arrange(whole.rows)[part, part]
    assert not correction_of(Capture(counts, Scan(points, points), whole.time))


def test_an_object_beside_the_scan_keeps_its_geometry():
    light = render_scatterers(
        patch(-0.85, 0.15, 0.55, 0.25), Scan(WALL, WALL), TimeAxis(32e-12, 400)
    )
    assert not correction_of(Detector(photons=1000).record(light, seed=0))


def test_a_stream_mends_every_frame_alike():
    spoiled = Correction(resize=(1.2,), reverse="odd rows")(counted())
    frame = relaywall.Stream(spoiled)(spoiled.histograms)
    assert likeness(frame.image, relaywall.Stream(counted())(counted()).image) > 0.97


def test_the_thorough_fit_mends_what_the_check_lets_pass():
    spoiled = Correction(resize=(1.045,))(counted())
    found = relaywall.calibrate(spoiled)
    width = found.values["wall width"]
    assert abs(width.value - 1) < 2 * width.error < 0.03 and width.stated == pytest.approx(1.045)
    assert found.capture.scan.size == pytest.approx(width.value) and not correction_of(spoiled)
    assert abs(found.values["time zero"].value) < 2 * found.values["time zero"].error


def test_a_curved_target_widens_the_error():
    x, y, _ = marks().T
    bent = marks() + np.outer(0.8 * (x**2 + y**2) + 0.03 * np.sin(15 * x), (0, 0, 1))
    capture = Detector(photons=1000).record(render_scatterers(bent, Scan(WALL, WALL), TIME), 0)
    curved, flat = (relaywall.calibrate(k).values["wall width"] for k in (capture, counted()))
    assert curved.error > 0.025 > 2 * flat.error


def on_a_real_wall(tilt=4.0, relief=0.008):
    """Times from the scanner, whose beams meet a wall that is turned about y and bulges."""
    beams = WALL - SCANNER

    def height(points):
        x, y, _ = np.moveaxis(points, -1, 0)
        return -x * np.tan(np.radians(tilt)) + relief * np.cos(2 * np.pi * x) * np.cos(
            2 * np.pi * y
        )

    points = WALL
    for _ in range(8):
        points = SCANNER + beams * ((height(points) - SCANNER[2]) / beams[..., 2])[..., None]
    true = Scan(points, points, SCANNER, SCANNER)
    time = TimeAxis.from_paths(TIME.bin_length, 480, 2.2, includes_legs=True)
    hidden = render_scatterers(marks(), true, time).rows
    after = time.paths - true.legs()[:, None]
    wall = np.exp(-0.5 * (after / 0.012) ** 2)
    means = 1000 * hidden / hidden.sum(1).mean() + 8000 * wall + 0.2
    counts = np.random.default_rng(0).poisson(means).reshape(40, 40, -1)
    return Capture(counts, Scan(WALL, WALL, SCANNER, SCANNER), time), points


def test_the_walls_return_gives_its_tilt_relief_and_response():
    capture, points = on_a_real_wall()
    found = relaywall.calibrate(capture)
    plane = np.c_[points.reshape(-1, 3)[:, :2], np.ones(1600)]
    relief = (
        points[..., 2].ravel() - plane @ np.linalg.lstsq(plane, points[..., 2].ravel())[0]
    ).std()
    assert found.values["wall tilt about y"].value == pytest.approx(4, abs=0.2)
    assert found.values["wall tilt about x"].value == pytest.approx(0, abs=0.2)
    assert found.values["wall relief"].value == pytest.approx(relief, rel=0.1)
    assert LIGHT_SPEED * found.response.width == pytest.approx(2.355 * 0.012, rel=0.15)
    true_delays = 2 * (
        np.linalg.norm(points - SCANNER, axis=-1) - np.linalg.norm(WALL - SCANNER, axis=-1)
    )
    assert np.abs(LIGHT_SPEED * found.delays - true_delays).max() < 0.003
    result = relaywall.reconstruct(found.capture, "phasor")
    assert bright_depth(result) == pytest.approx(0.6, abs=0.015)
    levelled = Rotation.from_euler("y", -4, degrees=True).apply(marks())
    assert likeness(result.image, truth_of(levelled, result)) > 0.75


def test_raw_times_give_delays_and_relief_but_no_tilt():
    capture, _ = on_a_real_wall(tilt=0)
    found = relaywall.calibrate(
        Capture(capture.histograms, Scan(WALL, WALL), TimeAxis(32e-12, 480))
    )
    assert "--laser-position" in found.values["wall tilt about y"].reason
    assert found.values["wall relief"].value == pytest.approx(0.004, abs=0.001)
    assert bright_depth(relaywall.reconstruct(found.capture, "phasor")) == pytest.approx(
        0.6, abs=0.015
    )


@pytest.mark.parametrize("spread", [0, 60e-12])
@pytest.mark.one_case
def test_each_pixel_of_an_array_gets_its_delay(spread):
    lasers, pixels = (lattice_points(n, n, size).reshape(-1, 3) for n, size in ((16, 1), (4, 0.15)))
    light = render_scatterers(marks(), Scan(lasers[:, None], pixels), TIME)
    late = spread * np.random.default_rng(0).normal(size=16)
    capture = Detector(photons=300).record(delayed(light, -np.tile(late, (256, 1))), seed=0)
    found = relaywall.calibrate(capture)
    assert (found.pixel_delays - (late - late.mean())).std() < 8e-12
    assert (found.delays is not None) == bool(spread)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(LINES), st.integers(3, 6), st.integers(3, 6), st.floats(0.5, 2))
def test_corrections_undo_each_other(lines, rows, columns, size):
    counts = np.random.default_rng(0).random((3, rows, columns, 4))
    capture = Capture(counts, Scan.confocal(rows, columns, 1.0), TimeAxis(1e-11, 4))
    first = Correction(reverse=lines, resize=(size,), delay=1e-10)
    second = Correction(reverse=lines, resize=(1.0,), delay=-1e-10)
    for back in (second(first(capture)), first.then(second)(capture)):
        np.testing.assert_array_equal(back.histograms, capture.histograms)
        assert back.scan.coincides_with(capture.scan) and back.time.start == 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.acceptance
def test_a_description_mends_the_rigs_other_captures(command, folder):
    for name, z in (("chart", 0.6), ("other", 0.8)):
        np.save(name, Correction(reverse="odd rows")(counted(z=z)).histograms)
    flags = "--bin-width", "32ps", "--wall-size", "115cm"
    status, out, _ = command("calibrate", "chart.npy", *flags, "--out", "rig")
    assert (
        status == 0 and "wall width" in out and "±" in out and Path("rig/calibration.png").is_file()
    )
    assert tomllib.loads(Path("rig/rig.toml").read_text("utf-8"))["reverse"] == "odd rows"
    other = relaywall.load("other.npy", "rig/rig.toml")
    np.testing.assert_array_equal(other.histograms, counted(z=0.8).histograms)
    assert other.scan.size == pytest.approx(1, abs=0.02)
    told = next(line.strip() for line in out.splitlines() if "wall width" in line)
    assert told in command("info", "chart.npy", *flags)[1]
    assert "wall width" not in command("info", "chart.npy", *flags, "--no-calibrate")[1]
    assert "rig.toml in rig/earlier" in command("calibrate", "other.npy", *flags, "--out", "rig")[1]
    assert len(list(Path("rig/earlier").glob("*/rig.toml"))) == 1


@pytest.mark.acceptance
def test_a_description_carries_the_walls_shape_wherever_it_is_moved(command, folder):
    capture, _ = on_a_real_wall()
    relaywall.save(capture, "scan.h5")
    assert command("calibrate", "scan.h5", "--out", "rig")[0] == 0
    Path("rig").rename("moved")
    mended, found = relaywall.load("scan.h5", "moved/rig.toml"), relaywall.calibrate(capture)
    assert mended.scan.coincides_with(found.capture.scan)
    np.testing.assert_allclose(mended.histograms, found.capture.histograms, atol=1e-3)


@pytest.mark.acceptance
def test_aligning_by_the_peaks_keeps_the_walls_shape(command, folder):
    np.save("raw", on_a_real_wall()[0].histograms)
    places = "--laser-position=-90cm,10cm,1.2m", "--sensor-position=-90cm,10cm,1.2m"
    flags = "--bin-width", "32ps", "--wall-size", "1m", "--time-zero", "peak", *places
    out = command("calibrate", "raw.npy", *flags)[1]
    assert float(out.split("wall tilt about y")[1].split()[0]) == pytest.approx(4, abs=0.2)


@pytest.mark.acceptance
def test_a_result_file_repeats_its_mend(command, folder):
    relaywall.save(Correction(resize=(1.15,), backlash=(2, 0))(counted()), "scan.h5")
    assert "geometry mended" in command("reconstruct", "scan.h5", "--method", "fk")[1]
    assert command("reconstruct", "scan.h5", "--repeat", "out/result.h5", "--out", "again")[0] == 0
    first, second = (relaywall.load_result(f"{each}/result.h5") for each in ("out", "again"))
    np.testing.assert_array_equal(first.image, second.image)
    assert command("view", "out/result.h5")[0] == 0


@pytest.mark.acceptance
def test_the_flags_of_a_refusal_mend_the_capture(command, folder):
    relaywall.save(Correction(confocal=True)(counted((0.1, 0, 0))), "scan.h5")
    status, _, errors = command("reconstruct", "scan.h5", "--method", "phasor")
    assert status == 1 and "--fixed-point" in errors and not Path("out").exists()
    assert "--fixed-point" in command("info", "scan.h5")[1]
    for flags in (["--fixed-point", "10cm,0m,0m"], ["--no-calibrate"]):
        assert command("reconstruct", "scan.h5", "--method", "phasor", *flags)[0] == 0
    assert "Give one of" in command("info", "scan.h5", "--confocal", "--fixed-point", "0m,0m,0m")[2]
