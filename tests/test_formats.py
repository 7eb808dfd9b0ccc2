"""Each layout gives the same picture of one capture."""

import dataclasses
import subprocess
import tracemalloc
from itertools import product

import layouts
import numpy as np
import pytest
from scatterers import render_scatterers
from scenes import TIME, bright_depth, brightest, counted_ell, ell, likeness, scans
from scipy.io import loadmat
from scipy.ndimage import gaussian_filter

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.core.scan import lattice_points
from relaywall.preprocess.resample import downsample

MAT_VERSIONS = pytest.mark.parametrize("save", [layouts.mat5, layouts.mat73])


@pytest.fixture(scope="module")
def statue(shared):
    """A real confocal capture over 2 m at 32 ps, which all the confocal layouts can hold."""
    listed = relaywall.load(shared / "captures/point_lists/statue/full", "point_lists")
    histograms = listed.scan.lattice.arrange(listed.histograms)
    capture = Capture.confocal(histograms, bin_width=32e-12, wall_size=2.0)
    return capture, relaywall.reconstruct(capture)


@pytest.fixture(scope="module")
def letter(shared):
    """A rendered capture with one end fixed, off centre."""
    capture = relaywall.load(shared / "rendered/F_single_offcentre_64.hdf5")
    lattice = capture.scan.lattice
    scan = relaywall.Scan(lattice.fixed_point, lattice.arrange(capture.scan.pairs[1]))
    capture = Capture(lattice.arrange(capture.histograms), scan, capture.time)
    result = relaywall.reconstruct(capture)
    assert "correction" not in result.settings
    return capture, result


def assert_same_picture(reference, *paths):
    """Closely under the same settings, and in its shapes under whichever `auto` chooses.

    The files hold one capture, so the first stands for all.
    """
    capture, *others = map(relaywall.load, paths)
    for other in others:
        np.testing.assert_allclose(other.rows, capture.rows, rtol=1e-5)
        np.testing.assert_array_equal(other.scan.pairs, capture.scan.pairs)
        assert other.time == capture.time
    repeated = relaywall.reconstruct(capture, reference.method, **reference.settings)
    automatic = relaywall.reconstruct(capture)
    assert likeness(repeated.image, reference.image) > 0.98
    assert likeness(gaussian_filter(automatic.image, 1), gaussian_filter(reference.image, 1)) > 0.95
    for result in (repeated, automatic):
        np.testing.assert_allclose([result.x, result.y], [reference.x, reference.y], atol=1e-4)
        assert bright_depth(result) == pytest.approx(bright_depth(reference), abs=0.01)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        *product(["stanford_lct", "stanford_fk", "lfe", "nlost", "long_range", "cmu"], ["statue"]),
        *product(["rsd", "phasor_field"], ["letter"]),
    ],
)
def test_matlab_layouts_in_both_versions(name, source, request, tmp_path):
    capture, reference = request.getfixturevalue(source)
    files = {tmp_path / "any name.dat": layouts.mat5, tmp_path / "capture.mat": layouts.mat73}
    for path, save in files.items():
        getattr(layouts, name)(path, capture, save)
    assert_same_picture(reference, *files)


@pytest.mark.parametrize("source", ["statue", "letter"])
@pytest.mark.parametrize("colour", [True, False])
def test_zaragoza_ranks(colour, source, request, tmp_path):
    capture, reference = request.getfixturevalue(source)
    files = {tmp_path / f"{reverse}.hdf5": reverse for reverse in (False, True)}
    for path, reverse in files.items():
        layouts.zaragoza(path, capture, colour, reverse)
    assert_same_picture(reference, *files)


@pytest.mark.parametrize("source", ["statue", "letter"])
def test_ytal_layout(source, request, tmp_path):
    capture, reference = request.getfixturevalue(source)
    relaywall.save(capture, tmp_path / "capture.hdf5", "ytal")
    assert_same_picture(reference, tmp_path / "capture.hdf5")


def test_a_bare_data_array_is_not_assumed_to_be_nlosts(tmp_path):
    capture = counted_ell(wall_size=2.0)
    layouts.mat5(tmp_path / "own.mat", {"data": capture.histograms.swapaxes(0, 1)})
    with pytest.raises(RelaywallError, match="--description nlost"):
        relaywall.load(tmp_path / "own.mat")
    described = relaywall.load(tmp_path / "own.mat", "nlost")
    assert (described.scan.lattice.arrange(described.histograms) == capture.histograms).all()


def test_stanford_fk_downsamples_and_needs_its_calibration(tmp_path):
    capture = counted_ell(wall_size=2.0)
    layouts.stanford_fk(tmp_path / "meas_10min.mat", capture, layouts.mat5)
    coarse = relaywall.load(tmp_path / "meas_10min.mat", downsample=2)
    assert (coarse.histograms[0, 0, :256] == capture.histograms[:2, :2].sum((0, 1))).all()
    np.testing.assert_allclose(coarse.scan.sensor[0, 0], capture.scan.sensor[:2, :2].mean((0, 1)))
    with pytest.raises(RelaywallError, match="at least 26 x 26"):
        downsample(capture, 13)
    (tmp_path / "tof.mat").unlink()
    with pytest.raises(RelaywallError, match=r"tof\.mat in the same folder"):
        relaywall.load(tmp_path / "meas_10min.mat")


def test_stanford_fk_sequences_need_a_frame(tmp_path):
    frames = np.arange(3.0)[:, None, None, None] * np.ones((32, 32, 16))
    layouts.mat5(tmp_path / "meas_32.mat", {"meas": frames})
    layouts.mat5(tmp_path / "tof_32.mat", {"tofgrid": np.zeros((32, 32))})
    assert (relaywall.load(tmp_path / "meas_32.mat", frame=2).histograms == 2).all()
    with pytest.raises(RelaywallError, match="--frame N, from 0 to 2"):
        relaywall.load(tmp_path / "meas_32.mat")


@MAT_VERSIONS
def test_stanford_fk_holds_its_array_once(save, tmp_path):
    raw = np.ones((64, 64, 2048), np.float32)
    save(tmp_path / "meas.mat", {"meas": raw})
    save(tmp_path / "tof.mat", {"tofgrid": np.full((64, 64), 3200.0)})
    tracemalloc.start()
    relaywall.load(tmp_path / "meas.mat")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert raw.nbytes < peak < 1.5 * raw.nbytes


def test_flags_cannot_contradict_a_known_layout_silently(tmp_path):
    layouts.lfe(tmp_path / "bike0.mat", counted_ell(), layouts.mat5)
    assert relaywall.load(tmp_path / "bike0.mat", wall_size="2m").scan.lattice.x[0] == 1
    assert (
        relaywall.load(
            tmp_path / "bike0.mat", histograms="measlr", bin_width="8ps", wall_size="1m"
        ).scan.lattice.x[0]
        == 0.5
    )
    layouts.long_range(tmp_path / "far.mat", counted_ell(), layouts.mat5)
    with pytest.raises(RelaywallError, match="Leave out bin_width"):
        relaywall.load(tmp_path / "far.mat", bin_width="8ps")


def test_a_known_layout_takes_corrections(tmp_path):
    """RSD's electrical delay, and a wall that was measured wrongly."""
    place, scan = np.array([[0.2, 0.1, 0.5]]), Scan([0.1, -0.2, 0], lattice_points(33, 33, 0.8))
    late = render_scatterers(place, scan, TimeAxis.from_paths(0.0096, 300, -0.1))
    wider = Scan(1.25 * scan.laser, 1.25 * scan.sensor)
    layouts.rsd(tmp_path / "a.mat", dataclasses.replace(late, scan=wider), layouts.mat5)
    capture = relaywall.load(tmp_path / "a.mat", time_zero="10cm", wall_size="80cm")
    assert capture.scan.fixed_point == pytest.approx([0.1, -0.2, 0])
    assert brightest(relaywall.reconstruct(capture)) == pytest.approx(place[0], abs=0.01)


@pytest.mark.parametrize(("unit", "stored"), [(1, "grid"), (1000, "by column"), (100, "by row")])
def test_stanfords_uneven_wall_has_its_own_points(unit, stored, tmp_path):
    points = lattice_points(24, 24, 1.0)
    points[..., 2] = 0.04 * np.cos(9 * points[..., 0]) * np.cos(5 * points[..., 1])
    points[..., 2] -= points[..., 2].mean()
    capture = render_scatterers(np.array([[0.2, 0.1, 0.5]]), Scan(points, points), TIME)
    pos = (points - [0.9, 0.2, 1.5]) * [-1, 1, -1]  # from the scanner, which looks along its z
    delays = np.rint(2 * np.linalg.norm(pos, axis=-1) / TIME.bin_length).astype(int)
    meas = np.zeros((24, 24, 1024), np.float32)
    np.put_along_axis(meas, delays[..., None] + np.arange(256), capture.histograms, 2)
    flat = pos if stored == "grid" else pos.reshape(-1, 3, order="CF"[stored == "by column"]).T
    layouts.mat5(tmp_path / "meas_150sec.mat", {"meas": meas})
    layouts.mat5(tmp_path / "tof.mat", {"tofgrid": 32.0 * delays, "pos": unit * flat})
    loaded = relaywall.load(tmp_path / "meas_150sec.mat")
    np.testing.assert_allclose(loaded.scan.laser, points, atol=1e-9)
    assert brightest(relaywall.reconstruct(loaded)) == pytest.approx([0.2, 0.1, 0.5], abs=0.02)


@pytest.mark.parametrize("compressed", [True, False])
def test_mat5_arrays_are_scipys(compressed, tmp_path):
    from relaywall.io.containers import open_container

    generator = np.random.default_rng(0)
    kinds = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", "?"]
    fields = {
        f"a{k}": generator.integers(0, 99, (k + 1, 1, 3)).astype(kind)
        for k, kind in enumerate(kinds)
    }
    others = {"text": "words", "cells": np.array([1, "a"], object), "none": np.zeros((0, 0))}
    save = layouts.mat5 if compressed else layouts.mat5_plain
    save(
        tmp_path / "all.mat", {**others, **fields, "outer": {**others, "inner": fields, "last": 7}}
    )
    file, expected = open_container(tmp_path / "all.mat"), loadmat(tmp_path / "all.mat")
    for name in fields:
        np.testing.assert_array_equal(file.array(name), expected[name], strict=True)
        np.testing.assert_array_equal(file.array(f"outer.inner.{name}"), expected[name])
    assert file.number("outer.last") == 7 and not file.has("text")


def full_capture(kind):
    scan = dataclasses.replace(
        scans()[kind], laser_origin=[-1, 0, 0.6], sensor_origin=[-1, 0.2, 0.5]
    )
    capture = render_scatterers(ell()[::20], scan, TimeAxis(64e-12, 200, 5e-9, True))
    lit = np.random.default_rng(0).uniform(1, 2, scan.shape)
    return dataclasses.replace(capture, illumination=lit, pulse_width=7e-11, spot_radius=0.01)


@pytest.mark.parametrize("kind", scans())
@pytest.mark.parametrize("name", ["capture.h5", "capture.mat"])
def test_our_capture_file_keeps_everything(kind, name, tmp_path):
    capture = full_capture(kind)
    relaywall.save(capture, tmp_path / name)
    again = relaywall.load(tmp_path / name)
    assert (again.time, again.pulse_width, again.spot_radius) == (capture.time, 7e-11, 0.01)
    np.testing.assert_array_equal(again.histograms, capture.histograms)
    np.testing.assert_array_equal(again.illumination, capture.illumination)
    np.testing.assert_array_equal(again.scan.pairs, capture.scan.pairs)
    np.testing.assert_array_equal(again.scan.legs(), capture.scan.legs())


@pytest.mark.parametrize("kind", scans())
def test_every_scan_survives_ytals_format(kind, tmp_path):
    capture = full_capture(kind)
    relaywall.save(capture, tmp_path / "capture.hdf5", "ytal")
    before, after = (
        relaywall.reconstruct(each, "bp", preprocess=False, pixels=12, slices=8).volume
        for each in (capture, relaywall.load(tmp_path / "capture.hdf5"))
    )
    assert likeness(after, before) > 0.9999


def test_a_newer_capture_file_asks_for_an_upgrade(tmp_path):
    layouts.hdf5(tmp_path / "new.h5", {"relaywall_capture_version": 3})
    with pytest.raises(RelaywallError, match=r"version is 3.*Upgrade"):
        relaywall.load(tmp_path / "new.h5")


@pytest.mark.parametrize(
    "kind", ["confocal", "fixed laser", "fixed sensor outside", "scattered", "exhaustive"]
)
def test_ytal_opens_our_files_and_finds_the_target(kind, ytal_python, tmp_path):
    target = [0.2, -0.1, 0.5]
    relaywall.save(
        render_scatterers(np.array([target]), scans()[kind], TIME), tmp_path / "ours.hdf5", "ytal"
    )
    program = (
        "import sys, numpy, tal\n"
        "capture = tal.io.read_capture(sys.argv[1])\n"
        "axis = numpy.arange(-2, 3) / 10\n"
        "voxels = numpy.stack(numpy.meshgrid(axis, axis, axis + 0.6), -1).reshape(-1, 3)\n"
        "volume = tal.reconstruct.bp.solve(capture, volume_xyz=voxels, progress=False)\n"
        "print(*voxels[volume.argmax()])"
    )
    output = subprocess.check_output(
        [ytal_python, "-c", program, tmp_path / "ours.hdf5"], text=True
    )
    np.testing.assert_allclose(np.array(output.splitlines()[-1].split(), float), target)


@pytest.mark.parametrize("name", ["stanford_lct", "stanford_fk", "lfe"])
def test_a_bin_width_that_is_not_in_the_file_can_be_corrected(name, tmp_path):
    getattr(layouts, name)(path := tmp_path / "a.mat", counted_ell(8, 8, 2.0), layouts.mat5)
    assert relaywall.load(path, bin_width="8ps").time.bin_width == 8e-12
