"""What every method owes its user: the shipped ones, and one of the user's own."""

import dataclasses
import functools

import numpy as np
import pytest
from scatterers import render_scatterers
from scenes import TIME, bright_depth, ell, likeness, patch, peak_near, truth_of

import relaywall
from relaywall import Scan, TimeAxis
from relaywall.methods.learned import Learned
from relaywall.methods.registry import METHODS, OPTIONS
from relaywall.operators.backprojection import Backprojection
from relaywall.simulate.detector import Detector

SCAN = Scan.confocal(32, 32, 1.0)


def own(capture, grid):
    import torch

    sharpened = -np.gradient(np.gradient(capture.rows, axis=1), axis=1) * capture.time.paths**2
    return Backprojection(capture.scan, capture.time, grid)(torch.tensor(sharpened).float())


SLABS = Learned(weights="shipped:slabs")
every_method = pytest.mark.parametrize("method", [*METHODS, own, SLABS])


def counted(points, scan=SCAN, time=TIME, photons=300):
    return Detector(photons=photons, ambient=30).record(render_scatterers(points, scan, time), 0)


ELL = counted(ell())


@functools.cache
def of_the_ell(method):
    return relaywall.reconstruct(ELL, method)


@every_method
def test_the_object_is_upright_in_its_place(method):
    result = of_the_ell(method)
    truth = truth_of(ell(), result, 1.5)
    turned = truth[::-1], truth[:, ::-1], truth.T, *(np.roll(truth, 2, k) for k in (0, 1))
    assert likeness(result.image, truth) > max(0.7, *(likeness(result.image, k) for k in turned))
    assert bright_depth(result) == pytest.approx(0.5, abs=0.015)
    assert result.image.max() <= 1 or method not in ("multiband", "tv", "learned", "lfe", "surface")
    assert result.resolution > 0 and result.confidence[truth > 0.7 * truth.max()].mean() > 0.7


@every_method
@pytest.mark.one_case
def test_an_object_in_the_corner_is_as_bright_as_one_in_the_middle(method):
    places = (0.05, -0.05), (-0.38, 0.38)
    scene = np.concatenate([patch(*place, 0.5, 0.12) for place in places])
    result = relaywall.reconstruct(counted(scene, time=TimeAxis(32e-12, 320), photons=3000), method)
    middle, corner = (peak_near(result, *place) for place in places)
    assert 0.65 < corner / middle < 1.5
    assert result.image.max() <= 1 or method not in ("multiband", "tv", "learned", "lfe", "surface")


@every_method
@pytest.mark.parametrize("scale", [0.1, 5])
@pytest.mark.one_case
def test_the_same_histograms_give_the_same_picture_on_any_wall(method, scale):
    capture = (
        ELL
        if scale > 1
        else Detector(photons=300, ambient=30, wall=1e4).record(
            render_scatterers(ell(), SCAN, TIME), 0
        )
    )
    scaled = relaywall.Capture.confocal(
        capture.histograms, bin_width=scale * TIME.bin_width, wall_size=scale
    )
    usual = of_the_ell(method) if capture is ELL else relaywall.reconstruct(capture, method)
    result = relaywall.reconstruct(scaled, method)
    assert likeness(result.image, usual.image) > 0.99
    assert bright_depth(result) == pytest.approx(scale * bright_depth(usual), rel=0.01)


@every_method
@pytest.mark.one_case
def test_the_legs_are_honoured_and_the_settings_repeat_the_result(method):
    scan = dataclasses.replace(SCAN, laser_origin=[-1, 0, 0.6], sensor_origin=[-0.9, 0.2, 0.5])
    capture = counted(ell(), scan, TimeAxis(32e-12, 400, 6e-9, True), 30)
    first = relaywall.reconstruct(capture, method)
    assert bright_depth(first) == pytest.approx(0.5, abs=0.02)
    again = relaywall.reconstruct(capture, own if method is own else first.method, **first.settings)
    assert again.settings == first.settings
    np.testing.assert_array_equal(again.image, first.image)
    np.testing.assert_array_equal(again.depth, first.depth)


@pytest.mark.parametrize(
    "framing", [{"slices": 20}, {"pixels": 24}, {"x_range": (-0.1, 0.4)}, {"y_range": (-0.2, 0.4)}]
)
@pytest.mark.one_case
def test_framing_leaves_the_choice_to_auto(framing):
    result = relaywall.reconstruct(ELL, **framing)
    assert result.settings["checked"] and result.resolution and result.confidence.any()
    assert {name: result.settings[name] for name in framing} == framing
    assert likeness(result.image, truth_of(ell(), result, len(result.x) / 32)) > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_methods_that_share_a_flag_mean_the_same_by_it(method):
    own = METHODS[method].options()
    assert own == {name: OPTIONS[name] for name in own}


@pytest.mark.parametrize("name", ["learned", "lfe"])
def test_weights_name_their_method(name):
    assert relaywall.reconstruct(ELL, weights=f"shipped:{name}").method == name
