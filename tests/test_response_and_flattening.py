"""A measured instrument response, and scans that are nearly a flat lattice."""

import dataclasses
from pathlib import Path

import h5py
import numpy as np
import pytest
from scatterers import render_scatterers
from scenes import TIME, bright_depth, ell, likeness

import relaywall
from relaywall import RelaywallError, Scan
from relaywall.core.scan import lattice_points
from relaywall.preprocess.flatten import flattening
from relaywall.simulate.detector import Detector

WALL = lattice_points(36, 40, (1.0, 0.9))
BINS = np.arange(96)
# A satellite 19 bins late, which is 9 cm of depth.
RESPONSE = 1e4 * sum(share * np.exp(-0.5 * (BINS - at) ** 2) for share, at in ((1, 20), (0.4, 39)))


def counted(scan, response=None):
    light = render_scatterers(ell(), scan, TIME)
    return Detector(photons=2000, ambient=50).record(light, 0, response)


def ghost(capture):
    result = relaywall.reconstruct(capture, "phasor", depths=(0.4, 0.7), wavelength=0.08, falloff=2)
    profile = result.volume.max((1, 2))
    return profile[np.abs(result.z - 0.59) < 0.015].max() / profile.max()


def test_a_satellite_peak_leaves_no_second_object():
    capture, plain = counted(Scan(WALL, WALL), RESPONSE), ghost(counted(Scan(WALL, WALL)))
    noisy = np.random.default_rng(0).poisson(RESPONSE + 100)
    measured = dataclasses.replace(capture, response=noisy)
    assert ghost(capture) > 0.3 and ghost(measured) < plain + 0.03
    result = relaywall.reconstruct(measured)
    assert bright_depth(result) == pytest.approx(0.5, abs=0.005)
    assert all(each.place[2] < 0.55 for each in result.surfaces)


@pytest.mark.parametrize("suffix", [".h5", ".mat"])
def test_a_capture_file_keeps_the_response(tmp_path, suffix):
    capture = dataclasses.replace(counted(Scan(WALL, WALL)), response=RESPONSE)
    relaywall.save(capture, tmp_path / f"with{suffix}")
    response = relaywall.load(tmp_path / f"with{suffix}").response
    assert np.array_equal(response.counts, RESPONSE) and response.bin_width == TIME.bin_width
    relaywall.save(dataclasses.replace(capture, response=None), tmp_path / "without.h5")
    with h5py.File(tmp_path / "without.h5") as file:
        assert file["relaywall_capture_version"][()] == 1


def test_a_response_is_read_as_labs_save_it(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    relaywall.save(counted(Scan(WALL, WALL), RESPONSE), "data/scan.h5")
    np.save("irf.npy", RESPONSE)
    np.savetxt("column.txt", RESPONSE)
    np.savetxt(
        "ns.csv", np.c_[BINS * 0.032, RESPONSE], delimiter=",", header="ns,counts", comments=""
    )
    np.savetxt("data/beside.csv", np.c_[BINS, RESPONSE], delimiter=";")
    for name in ("irf.npy", "column.txt", "ns.csv", "beside.csv"):
        np.testing.assert_allclose(
            relaywall.load("data/scan.h5", response=name).response.counts, RESPONSE
        )
    status, out, _ = command(
        "reconstruct", "data/scan.h5", "--method", "fk", "--response", "ns.csv"
    )
    assert status == 0 and "satellite" in out
    np.savetxt("finer.csv", np.c_[BINS * 0.004, RESPONSE], delimiter=",")
    np.save("flat.npy", np.ones(50))
    for name, words in (("finer.csv", "bins"), ("flat.npy", "no peak"), ("gone.npy", "gone.npy")):
        with pytest.raises(RelaywallError, match=words):
            relaywall.load("data/scan.h5", response=name)


def nearly_flat():
    rng, (x, y, _) = np.random.default_rng(0), np.moveaxis(WALL, -1, 0)
    bulge = np.stack([0 * x, 0 * x, 0.012 * np.cos(5 * x) * np.sin(4 * y + 1)], -1)
    keystone = np.stack([0.03 * x * y, 0.05 * x * y, 0 * x], -1)
    return {
        "rough": WALL + rng.uniform(-1, 1, WALL.shape) * (0.002, 0.002, 0.002),
        "bulging": WALL + bulge,
        "keystoned": WALL + keystone + bulge / 2,
        "shuffled": rng.permutation((WALL + bulge).reshape(-1, 3)),
    }


@pytest.mark.parametrize("name", nearly_flat())
@pytest.mark.parametrize("method", ["fk", "lct"])
@pytest.mark.one_case
def test_a_nearly_flat_scan_takes_the_fast_solvers(name, method):
    points = nearly_flat()[name]
    result, flat = (
        relaywall.reconstruct(counted(Scan(each, each)), method) for each in (points, WALL)
    )
    assert likeness(result.image, flat.image) > 0.98 and "flat lattice" in " ".join(result.notes)
    assert bright_depth(result) == pytest.approx(bright_depth(flat), abs=0.005)


def test_flattening_agrees_with_exact_backprojection():
    capture = counted(Scan(nearly_flat()["keystoned"], [0.1, 0.2, 0]))
    options = {
        "x_range": (-0.1, 0.4),
        "y_range": (-0.2, 0.4),
        "depths": (0.4, 0.6),
        "wavelength": 0.08,
    }
    fast, exact = (
        relaywall.reconstruct(capture, "phasor", flatten=k, **options) for k in (True, False)
    )
    assert fast.notes != exact.notes and likeness(fast.image, exact.image) > 0.995


def test_a_wall_too_far_from_flat_is_not_flattened():
    curved = WALL + np.array([0, 0, 0.4]) * WALL[..., :1] ** 2
    scattered = np.random.default_rng(0).uniform(-0.5, 0.5, (1440, 3)) * (1, 1, 0)
    assert not any(flattening(Scan(each, each)) for each in (curved, scattered))
    with pytest.raises(RelaywallError, match="needs a full, even"):
        relaywall.reconstruct(counted(Scan(curved, curved)), "fk")
