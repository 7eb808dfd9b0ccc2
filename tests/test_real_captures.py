"""Other people's data: their scenes, at their depths."""

import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scenes import bright_depth, peak_near

import relaywall
from relaywall import RelaywallError
from relaywall.preprocess.cleaning import Cleaning, clean


@pytest.mark.parametrize(
    "check",
    [
        "pictures",
        "rendered",
        "renderer",
        "memory",
        "lfe",
        "lfe-fixed",
        "surfaces",
        "sparse",
        "empty",
        "rooms",
        "coverage",
        "files",
        "awkward",
        "released",
        "spoiled",
        "lidar",
    ],
)
def test_acceptance_checks(check, shared):
    if check == "memory" and sys.platform != "linux":
        pytest.skip("the check reads /proc")
    arguments = [sys.executable, "-B", shared / "yardstick/check.py", check]
    outcome = subprocess.run(arguments, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize(
    ("path", "description", "depths", "tolerance"),
    [
        ("stanford_lct/data_s_u.mat", None, [0.64, 1.05], 0.02),
        ("stanford_lct/data_resolution_chart_40cm.mat", None, [0.40], 0.02),
        ("stanford_lct/data_dot_chart_65cm.mat", None, [0.65], 0.02),
        ("stanford_lct/data_diffuse_s.mat", None, [0.50], 0.02),
        ("stanford_lct/data_outdoor_s.mat", None, [1.17], 0.02),
        ("cmu/2019_transient.mat", None, [1.08], 0.02),
        ("range_18m/2.mat", "range_18m", [0.69], 0.02),
        ("range_18m/3.mat", "range_18m", [0.69], 0.02),
        ("point_lists/statue/full", "point_lists", [1.06], 0.02),
        ("point_lists/figure_4/full", "point_lists_figure_4", [0.96], 0.02),
        ("raw_scan", "raw_scan", [0.73, 1.33, 1.55], 0.02),
        ("consumer_spad", "consumer_spad", [0.53], 0.05),
        ("zaragoza/T_confocal_64x64.hdf5", None, [0.48], 0.02),
        ("ytal_0.13/Z.hdf5", None, [0.51], 0.02),
        ("netf/zaragoza256_downto16_preprocessed.mat", "netf", [0.39], 0.03),
    ],
)
def test_each_scene_is_at_its_depth(
    path, description, depths, tolerance, shared, command, tmp_path
):
    flags = ["--description", description] if description else []
    assert command("reconstruct", shared / "captures" / path, "--out", tmp_path, *flags)[0] == 0
    result = relaywall.load_result(tmp_path / "result.h5")
    shown = result.depth[result.image > 0.3 * result.image.max()]
    nearest = np.abs(shown[:, None] - depths).argmin(1)
    measured = [np.nanmedian(shown[nearest == index]) for index in range(len(depths))]
    print(path, np.round(measured, 3))
    np.testing.assert_allclose(measured, depths, atol=tolerance)
    assert np.bincount(nearest).min() >= 30


def test_ten_photons_a_point_keep_more_detail_than_the_textbook_does(shared):
    arguments = [sys.executable, "-B", shared / "yardstick/check.py", "photons"]
    figure = subprocess.run(arguments, capture_output=True, text=True).stdout.splitlines()[-1]
    ours, _, textbook = map(float, re.findall(r"0\.\d+", figure))
    assert ours >= 0.79 > textbook


def test_the_zaragoza_t_is_upright(shared):
    image = relaywall.reconstruct(
        relaywall.load(shared / "captures/zaragoza/T_confocal_64x64.hdf5")
    ).image
    widths = (image > 0.5 * image.max()).sum(1)
    assert widths[:24].max() > 4 * widths[32:].max() > 0


@pytest.mark.parametrize(
    ("path", "description", "summary"),
    [
        (
            "cmu/toy_transient.mat",
            None,
            "26 x 26 lattice, confocal, 1 m wide and 1 m high; 223 bins of 64.04 ps",
        ),
        (
            "range_1430m/H.mat",
            None,
            "64 x 64 lattice, confocal, 0.85 m wide and 0.85 m high; 512 bins of 32 ps",
        ),
        ("range_18m/1.mat", "range_18m", "32 x 32 lattice, confocal, 0.82 m wide"),
        ("point_lists/pyramid/edge", "point_lists", "1,296 pairs of points, non-confocal"),
        ("point_lists/statue/random", "point_lists", "200 pairs of points, confocal"),
        (
            "point_lists/figure_4/random",
            "point_lists_figure_4",
            "one end fixed at (0.640, 0.550) m",
        ),
        ("consumer_spad", "consumer_spad_walking", "16 pairs of points, confocal, 0.763 m wide"),
    ],
)
def test_the_rest_load_with_their_geometry(path, description, summary, shared):
    assert summary in relaywall.load(shared / "captures" / path, description).summary()


def test_the_long_range_capture_keeps_its_instrument(shared):
    capture = relaywall.load(shared / "captures/range_1430m/H.mat")
    assert (round(capture.pulse_width * 1e12), round(capture.spot_radius, 3)) == (794, 0.099)


@pytest.mark.parametrize("preprocess", [True, False])
def test_a_wrong_leg_flag_never_gives_a_wrong_depth(preprocess, shared):
    path = shared / "rendered/F_single_8_wrong_leg_flag.hdf5"
    with pytest.raises(RelaywallError, match="timing contradicts its flag"):
        relaywall.reconstruct(relaywall.load(path), preprocess=preprocess)
    corrected = relaywall.reconstruct(relaywall.load(path, time_zero="wall"), preprocess=preprocess)
    assert bright_depth(corrected) == pytest.approx(0.5, abs=0.02)


def test_an_undescribed_file_lists_what_to_supply(shared):
    with pytest.raises(RelaywallError, match=r"\(32, 32, 256\).*--bin-width.*--wall-size"):
        relaywall.load(shared / "captures/undescribed/f1.mat")


def test_instrument_files_keep_their_counts(shared, command):
    folder, geometry = shared / "captures/tcspc", {"wall_size": "1m", "time_zero": "0ps"}
    flim = relaywall.load(folder / "FLIM.sdt", **geometry)
    assert flim.histograms.shape == (64, 64, 256) and flim.histograms.sum() == 1_005_602
    assert flim.time.bin_width * 1e12 == pytest.approx(48.87, abs=0.01)
    first, second, both = (
        relaywall.load(folder / "beads.ptu", channel=each, **geometry) for each in (0, 1, (0, 1))
    )
    assert both.scan.shape == (50, 50) and both.time.bin_width * 1e12 == pytest.approx(16)
    assert (first.histograms + second.histograms == both.histograms).all()
    # The scanner takes as long to come back as to scan a line, and the rest arrive then.
    assert both.histograms.sum() == 37_384
    assert "73,787 photons recorded" in command("info", folder / "beads.ptu")[1]
    with pytest.raises(RelaywallError, match=r"--channel.*0 \(26,870 photons\)"):
        relaywall.load(folder / "beads.ptu", **geometry)


def test_instrument_files_name_the_missing_extra(shared, monkeypatch):
    monkeypatch.setitem(sys.modules, "ptufile", None)
    with pytest.raises(RelaywallError, match="pip install"):
        relaywall.load(shared / "captures/tcspc/beads.ptu")


def test_the_keyhole_gives_its_k_once_the_side_is_known(shared):
    capture = relaywall.load(shared / "captures/keyhole/capture.toml")
    with pytest.raises(RelaywallError, match="up from down"):
        relaywall.reconstruct(capture)
    result = relaywall.reconstruct(capture, y_range=(-0.7, 0), depths=(0.76, 0.82))
    arms, between = ((-0.16, -0.18), (-0.12, -0.47)), (-0.2, -0.34)
    assert min(peak_near(result, *each, 0.03) for each in arms) > 3 * peak_near(
        result, *between, 0.03
    )


@pytest.mark.parametrize(("name", "near", "far"), [("H", 0.75, 0.82), ("mannequin", 0.6, 1.0)])
def test_long_range_captures_claim_no_surface_outside_their_depths(name, near, far, shared):
    result = relaywall.reconstruct(relaywall.load(shared / f"captures/range_1430m/{name}.mat"))
    assert all(near <= each.place[2] <= far for each in result.surfaces) and result.surfaces
    assert result.confidence[(result.depth < near) | (result.depth > far)].max(initial=0) < 0.5


def test_a_symmetric_scene_on_a_ring_of_points_is_no_pattern(shared):
    capture = relaywall.load(shared / "captures/point_lists/pyramid/edge", "point_lists")
    light = clean(capture, Cleaning()).light.rows
    assert np.abs(light - capture.rows).max() < 0.02 * capture.rows.mean(0).max()


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("real_captures")


def test_the_real_capture_benchmark_reads_through_the_cache(benchmarks, shared, tmp_path, capsys):
    (folder := tmp_path / "cmu_2019").mkdir()
    (folder / ".relaywall").touch()
    shutil.copy(shared / "captures/cmu/2019_transient.mat", folder)
    benchmarks.pictures(lambda name: benchmarks.fetched(name, tmp_path), ["cmu_2019"])
    likeness, centimetres = map(float, capsys.readouterr().out.splitlines()[-1].split("|")[2:4])
    assert likeness > 0.9 and centimetres < 1
