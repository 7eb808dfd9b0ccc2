"""The solvers against single points, and what they refuse."""

import dataclasses

import numpy as np
import pytest
import torch
from scatterers import render_scatterers
from scenes import TIME, brightest, counted_ell, patch, peak_near, scans

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.methods import registry
from relaywall.methods.solver import Solver

# Straight ahead of a scan point: seen askew, a sideways miss would count as a miss in depth too.
TARGET = np.array([[0.197, -0.134, 0.55]])
# Networks make no volume and know no single points: they have tests of their own.
METHODS = [name for name, kind in registry.METHODS.items() if issubclass(kind, Solver)]
ALL = ["auto", *METHODS]
CASES = [
    (method, kind)
    for method in ALL
    for kind in scans()
    if method not in ("fk", "lct", "dlct") or kind in ("confocal", "shuffled")
]


def assert_within_a_voxel(result):
    voxel = [abs(axis[1] - axis[0]) for axis in (result.x, result.y, result.z)]
    assert (abs(brightest(result) - TARGET[0]) <= voxel).all()


@pytest.mark.parametrize(("method", "kind"), CASES)
@pytest.mark.parametrize("preprocess", [True, False])
@pytest.mark.one_case("True-phasor-scattered")
def test_a_point_lands_within_a_voxel(method, kind, preprocess):
    capture = render_scatterers(TARGET, scans()[kind], TIME)
    assert_within_a_voxel(relaywall.reconstruct(capture, method, preprocess=preprocess))


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("preprocess", [True, False])
@pytest.mark.parametrize(
    "time",
    [
        TimeAxis(32e-12, 151, 2.71e-9),
        TimeAxis(32e-12, 300, -1.01e-9),
        TimeAxis(32e-12, 400, 6e-9, True),
    ],
)
@pytest.mark.one_case
def test_the_start_time_and_the_legs_are_honoured(method, time, preprocess):
    scan = dataclasses.replace(
        scans()["confocal"], laser_origin=[-1, 0, 0.6], sensor_origin=[-0.9, 0.2, 0.5]
    )
    capture = render_scatterers(TARGET, scan, time)
    assert_within_a_voxel(relaywall.reconstruct(capture, method, preprocess=preprocess))


@pytest.mark.parametrize("method", METHODS)
def test_mirrored_points_are_equally_bright(method):
    corners = np.array([[x, y, 0.5] for x in (-0.3, 0.3) for y in (-0.2, 0.2)])
    capture = render_scatterers(corners, Scan.confocal(20, 32, (1.0, 0.8)), TIME)
    result = relaywall.reconstruct(capture, method, preprocess=False)
    peaks = [peak_near(result, x, y) for x, y, _ in corners]
    assert min(peaks) > 0.99 * max(peaks)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [0.001, 0.06, 0.2])
@pytest.mark.parametrize("place", [(-0.2, 0, 1.0), (-0.38, 0.38, 0.5)], ids=["far", "off axis"])
@pytest.mark.one_case
def test_far_and_off_axis_objects_do_not_fade(method, size, place):
    scene = np.concatenate([patch(0.15, 0, 0.5, size), patch(*place, size)])
    capture = render_scatterers(scene, Scan.confocal(40, 40, 1.0), TimeAxis(32e-12, 360))
    result = relaywall.reconstruct(capture, method, preprocess=False)
    other = result.volume[abs(result.z - place[2]) < 0.1][..., result.x < -0.05].max()
    assert 0.5 < other / peak_near(result, 0.15, 0) < 2


@pytest.mark.parametrize("method", METHODS)
def test_without_preprocessing_there_is_a_slice_a_bin(method):
    capture = Capture.confocal(
        np.random.default_rng(0).random((51, 20, 223)), bin_width=64e-12, wall_size=1
    )
    before = capture.histograms.copy()
    result = relaywall.reconstruct(capture, method, preprocess=False)
    assert result.volume.shape == (223, 51, 20) and (result.image == result.volume.max(0)).all()
    np.testing.assert_allclose(result.z, (np.arange(223) + 0.5) * 64e-12 * 299_792_458 / 2)
    assert (capture.histograms == before).all()


@pytest.mark.parametrize("method", METHODS)
def test_threads_do_not_change_a_result(method):
    histograms = np.random.default_rng(0).random((48, 48, 512))
    capture, before = (
        Capture.confocal(histograms, bin_width=32e-12, wall_size=1),
        torch.get_num_threads(),
    )
    options, volumes = {"slices": 8} if "bp" in method else {}, []
    for threads in (3, 1):
        torch.set_num_threads(threads)
        volumes.append(relaywall.reconstruct(capture, method, preprocess=False, **options).volume)
    torch.set_num_threads(before)
    np.testing.assert_allclose(*volumes, atol=1e-5 * volumes[0].max())


def test_both_filters_sharpen_backprojection():
    capture = render_scatterers(patch(0, 0, 0.5, 0.15), Scan.confocal(32, 32, 1.0), TIME)

    def glow(method, **options):
        volume = relaywall.reconstruct(capture, method, preprocess=False, **options).volume
        return volume.mean() / volume.max()

    assert max(glow("fbp", filter="laplacian"), glow("fbp", filter="log")) < glow("bp") / 2


def test_an_object_beside_the_scan_can_be_viewed():
    capture = render_scatterers(
        np.array([[0.8, 0, 0.5]]), scans()["confocal"], TimeAxis(32e-12, 400)
    )
    result = relaywall.reconstruct(capture, x_range=(0.4, 1.2))
    np.testing.assert_allclose(brightest(result), [0.8, 0, 0.5], atol=0.02)


@pytest.mark.parametrize("method", ["fk", "lct"])
@pytest.mark.parametrize("kind", ["fixed laser", "scattered", "curved", "exhaustive"])
def test_a_solver_that_cannot_honour_a_scan_names_one_that_can(method, kind):
    with pytest.raises(RelaywallError, match="Use phasor"):
        relaywall.reconstruct(render_scatterers(TARGET, scans()[kind], TIME), method)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("phaser", {}, "Did you mean 'phasor'"),
        ("auto", {"wavelenght": 0.1}, "Did you mean 'wavelength'"),
        ("fk", {"snr": 1}, "use lct"),
        ("auto", {"depths": (1, 0.5)}, "the smaller first"),
        ("auto", {"depths": (50, 100)}, "reaches from"),
        ("auto", {"gate": 30}, "leaves nothing"),
        ("auto", {"rebin": 0}, "whole number"),
        ("auto", {"falloff": float("nan")}, "from 0 to 8"),
        ("auto", {"wavelength": 0.005}, "two time bins"),
        ("auto", {"device": "cuda:99"}, "no device"),
        ("fk", {"gate": 0.1, "preprocess": False}, "preprocessing is off"),
        ("bp", {"pixels": 8000, "slices": 60000}, "GB of memory"),
    ],
)
def test_bad_options_are_refused(method, options, message):
    with pytest.raises(RelaywallError, match=message):
        relaywall.reconstruct(counted_ell(), method, **options)


def test_a_far_start_is_refused_by_fk_before_it_is_allocated():
    capture = Capture.confocal(np.ones((64, 64, 16)), bin_width=1e-12, wall_size=1, start=9e-4)
    with pytest.raises(RelaywallError, match="GB of memory"):
        relaywall.reconstruct(capture, "fk", preprocess=False)
