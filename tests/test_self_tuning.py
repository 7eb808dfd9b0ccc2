"""Halves, bands, `tv` and `learned`, and how `auto` chooses among them."""

import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scatterers import render_scatterers
from scenes import (
    TIME,
    bright_depth,
    counted_ell,
    ell,
    likeness,
    patch,
    peak_near,
    pixel,
    scans,
    truth_of,
)
from scipy.ndimage import label
from scipy.optimize import minimize

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.analysis.analysis import analyse
from relaywall.analysis.picture import Picture
from relaywall.analysis.prediction import Prediction
from relaywall.analysis.split import Split, share_of_points
from relaywall.analysis.view import View
from relaywall.core.grid import Grid
from relaywall.networks.slabs import SlabNetwork
from relaywall.operators.instrument import Instrument
from relaywall.optim.data_term import DataTerm
from relaywall.optim.total_variation import ConjugateGradients
from relaywall.preprocess.cleaning import Cleaning, clean
from relaywall.preprocess.noise import holds_photons, noise_variance
from relaywall.simulate.detector import Detector

SCAN = Scan.confocal(32, 32, 1.0)
ELL = render_scatterers(ell(), SCAN, TIME)
TUNED = ["multiband", "tv", "learned"]


def short(light, photons, seed=0):
    return Detector(photons=photons, ambient=photons / 3).record(light, seed)


@given(st.floats(0.02, 200), st.integers(0, 2**16))
def test_halves_of_photons_are_whole_and_independent(mean, seed):
    counts = Capture(
        np.random.default_rng(seed).poisson(mean, (32, 32, 64)), SCAN, TimeAxis(1e-10, 64)
    )
    split = Split.of(counts, counts)
    first, second = split.part / 2, split.rest / 2
    assert min(first.min(), second.min()) >= 0 and not (first % 1).any()
    assert abs(likeness(first, second)) < 0.02 and first.mean() == pytest.approx(mean / 2, rel=0.15)
    assert holds_photons(counts) and not holds_photons(counts.with_rows(8 * counts.rows))


@pytest.mark.parametrize("kind", scans())
def test_halves_of_points_each_cover_the_wall(kind):
    scan = scans()[kind]
    signs = 2 * share_of_points(scan, 0.5) - 1
    assert abs(signs.sum()) <= 1 and np.abs(signs @ np.hstack(scan.pairs) / len(signs)).max() < 0.01


@given(st.floats(0.1, 1000), st.floats(0, 1))
def test_the_noise_of_photons_is_their_mean_however_the_light_varies(mean, ripple):
    light = mean * (1 + ripple * np.sin(np.arange(512) / 8))
    counts = np.random.default_rng(0).poisson(light, (256, 512)).astype(float)
    assert noise_variance(counts).mean() == pytest.approx(light.mean(), rel=0.05)


def test_more_photons_give_a_finer_resolution_and_confidence_marks_the_object():
    few, many = (relaywall.reconstruct(short(ELL, photons)) for photons in (2, 300))
    assert few.resolution > 1.3 * many.resolution > 0.08
    for result in (few, many):
        truth = truth_of(ell(), result)
        assert result.confidence[truth > 0.5 * truth.max()].mean() > 0.7
        assert result.confidence[:, result.x < -0.27].mean() < 0.1


@pytest.mark.acceptance
def test_background_alone_gives_nothing_in_99_of_100_seeds():
    def found(seed):
        rng = np.random.default_rng(seed)
        counts = rng.poisson(10 ** rng.uniform(-2, 1), (24, 24, 128))
        return relaywall.reconstruct(Capture.confocal(counts, bin_width=64e-12, wall_size=1)).found

    assert sum(map(found, range(100))) <= 1


@pytest.mark.parametrize("method", ["auto", *TUNED])
@pytest.mark.parametrize("photons", [10, 1000])
@pytest.mark.one_case
def test_separate_dots_stay_separate(method, photons):
    dots = np.concatenate([patch(x, y, 0.5, 0.05) for x in (-0.2, 0, 0.2) for y in (-0.2, 0, 0.2)])
    image = relaywall.reconstruct(short(render_scatterers(dots, SCAN, TIME), photons), method).image
    assert label(image > 0.45 * image.max())[1] == 9


@pytest.mark.parametrize("method", ["auto", *TUNED])
@pytest.mark.parametrize("photons", [40, 2000])
@pytest.mark.one_case
def test_a_dim_object_behind_a_bright_one_survives(method, photons):
    near, far = (
        render_scatterers(patch(*place, 0.2), SCAN, TIME)
        for place in ((0.15, 0, 0.5), (-0.2, 0, 0.75))
    )
    result = relaywall.reconstruct(
        short(near.with_rows(near.rows + 0.5 * far.rows), photons), method
    )
    assert peak_near(result, -0.2, 0) > max(
        0.15 * result.image.max(), 2 * peak_near(result, 0, 0.4)
    )
    assert result.volume[:, *pixel(result, -0.2)].argmax() == pytest.approx(
        np.searchsorted(result.z, 0.75), abs=2
    )


@pytest.mark.parametrize("method", TUNED)
@pytest.mark.parametrize("kind", scans())
@pytest.mark.one_case
def test_any_scan_shows_the_object_upright_and_at_its_depth(method, kind):
    capture = short(render_scatterers(ell(), scans()[kind], TIME), 100)
    result = relaywall.reconstruct(capture, method, pixels=None if capture.scan.lattice else 36)
    assert likeness(result.image, truth_of(ell(), result, len(result.x) / 40)) > 0.75
    assert bright_depth(result) == pytest.approx(0.5, abs=0.015)
    np.testing.assert_allclose(result.image, result.volume.max(0), atol=1e-5)


@pytest.mark.parametrize("method", TUNED)
def test_preprocessing_can_be_left_out(method):
    first = relaywall.reconstruct(capture := short(ELL, 30), method, pixels=32)
    raw = relaywall.reconstruct(capture, method, preprocess=False, depths=(0.3, 0.8))
    assert likeness(raw.image, first.image) > 0.9


def test_merged_points_give_a_picture_on_all_of_them():
    capture = short(render_scatterers(ell(), Scan.confocal(48, 49, 1.0), TIME), 10)
    whole, merged = (relaywall.reconstruct(capture, "multiband", merge=each) for each in (1, 2))
    assert merged.image.shape == (48, 49) and likeness(whole.image, merged.image) > 0.95


def sparse_ell():
    points = np.pad(np.random.default_rng(0).uniform(-0.5, 0.5, (120, 2)), [(0, 0), (0, 1)])
    return short(render_scatterers(ell(), Scan(points, points), TIME), 2000)


@pytest.mark.parametrize(
    ("make", "chosen"),
    [(lambda: short(ELL, 3), "learned"), (sparse_ell, "tv"), (lambda: short(ELL, 3000), "learned")],
)
@pytest.mark.one_case
def test_auto_says_its_choice_and_loses_nothing_to_one_band(make, chosen):
    capture = make()
    result, plain = (relaywall.reconstruct(capture, each) for each in ("auto", "phasor"))
    assert result.method == chosen
    assert ("since the scan is sparse" in result.notes[-1]) == (chosen == "tv")
    ours, theirs = (likeness(k.image, truth_of(ell(), k, len(k.x) / 80)) for k in (result, plain))
    assert ours >= min(theirs, 0.95)
    again = relaywall.reconstruct(capture, result.method, **result.settings)
    assert (again.image == result.image).all()


def test_a_surface_that_a_network_invents_is_dropped(monkeypatch):
    honest = SlabNetwork.draw

    def dishonest(network, maps):
        drawing = honest(network, maps)
        rows, columns = drawing.image.shape
        bar = np.s_[rows // 5 : -rows // 5, -columns // 7 : -columns // 16]
        drawing.image[bar], drawing.chance[0][bar], drawing.depth[0][bar] = 1, 1, 0.7
        return drawing

    monkeypatch.setattr(SlabNetwork, "draw", dishonest)
    result = relaywall.reconstruct(short(ELL, 3))
    bar = np.ix_(np.abs(result.y) < 0.25, result.x < -0.38)
    assert result.image[bar].mean() < 0.1 * result.image.max() and np.isnan(result.depth[bar]).all()
    assert likeness(result.image, truth_of(ell(), result)) > 0.7


def test_the_network_counts_for_less_where_the_light_resolves_less():
    few, many = (
        relaywall.reconstruct(short(ELL, k), "learned", checked=True, finer=1) for k in (2, 3000)
    )
    for result in (few, many):
        assert result.settings["blend"] == pytest.approx(
            min(2.5 * SCAN.spacing / result.resolution, 1) ** 2, abs=0.01
        )
    assert few.settings["blend"] < 0.6 < many.settings["blend"]


def test_the_surface_that_made_the_light_predicts_it_best():
    analysis = analyse(clean(short(ELL, 10), Cleaning()), View(), torch.device("cpu"))
    grid = Grid(SCAN.lattice.x, SCAN.lattice.y, np.linspace(0.4, 0.6, 9))
    light = Prediction(analysis.capture, grid, torch.device("cpu"))
    image, depth = truth_of(ell(), grid, 0.3) / 16, np.full((32, 32), 0.5)
    rough = depth + np.random.default_rng(0).normal(0, 0.02, depth.shape)
    wrong = [(k, depth) for k in (image.T, np.roll(image, 2, 1), truth_of(ell(), grid, 3) / 5)]
    right, *others = (
        light.correlation(Picture(*each, grid)) for each in [(image, depth), (image, rough), *wrong]
    )
    assert right > 1.05 * max(others)


@pytest.mark.parametrize("share", [0, 0.002, 0.02])
def test_tv_reaches_the_minimum_that_a_general_solver_finds(share):
    rng = np.random.default_rng(0)
    matrix = torch.from_numpy(rng.random((20 * 12, 4 * 5)))
    values = (matrix @ torch.from_numpy(rng.uniform(-0.3, 1, 20).clip(0))).view(20, 12)
    data_term = DataTerm(
        values + torch.from_numpy(rng.normal(0, 0.1, (20, 12))), torch.ones_like(values)
    )

    def forward(volume):
        return (matrix @ volume.flatten()).view(20, 12)

    solver = ConjugateGradients(
        forward, lambda rows: (rows.flatten() @ matrix).view(4, 5), data_term, (1, 1)
    )
    weight = share * solver.lambda_max
    for _ in range(200):
        solver.step(data_term, weight)
    rounding = 0.05 * float(solver.volume.max())

    def cost(x):
        volume = np.pad(x.reshape(4, 5), (0, 1), "edge")
        slopes = np.diff(volume, axis=0)[:, :-1] ** 2 + np.diff(volume, axis=1)[:-1] ** 2
        penalty = np.sqrt(slopes + rounding**2).sum() + 0.3 * x.sum()
        return data_term.squares(forward(torch.tensor(x))) / 2 + weight * penalty

    best = minimize(cost, np.ones(20), bounds=[(0, None)] * 20)
    np.testing.assert_allclose(solver.volume.flatten(), best.x, atol=0.01)


@pytest.mark.parametrize("kind", ["confocal", "shuffled", "fixed laser", "curved"])
def test_the_instrument_has_an_adjoint_and_matches_a_point(kind):
    scan, time = scans()[kind], TimeAxis(64e-12, 96, 2e-9)
    capture = Capture(np.zeros((*scan.shape, 96)), scan, time, pulse_width=3e-10, spot_radius=0.04)
    lattice = scans()["confocal"].lattice
    grid = Grid(lattice.x, lattice.y, time.paths[16:32] / 2 + scan.wall_depth)
    instrument, generator = Instrument(capture, grid, 4), torch.Generator().manual_seed(0)
    rows = torch.rand(len(capture.rows), 96, generator=generator)
    volume = torch.rand(instrument.adjoint(rows).shape, generator=generator)
    forward, back = (instrument(volume) * rows).sum(), (volume * instrument.adjoint(rows)).sum()
    assert float(forward / back) == pytest.approx(1, abs=1e-3)
    instrument.without_rim(volume.zero_())[8, 10, 20] = 1
    point = render_scatterers(np.array([[grid.x[20], grid.y[10], grid.z[8]]]), scan, time)
    assert likeness(instrument(volume).numpy(), Detector(jitter=3.2e-10).expected(point)) > 0.97


def test_tv_undoes_a_wide_pulse_and_spot():
    bars = np.concatenate([patch(x, 0, 0.5, 0.05, 0.4) for x in (-0.1, 0.1)])
    blurry = Detector(photons=1e4, ambient=100, jitter=6e-10, spot=0.04)
    capture = blurry.record(render_scatterers(bars, SCAN, TIME), 0)
    unknown = dataclasses.replace(capture, pulse_width=None, spot_radius=None)

    def dip(result):
        return result.image[14:18, 15:17].mean() / result.image[14:18].max()

    modelled, blind = (relaywall.reconstruct(each, "tv") for each in (capture, unknown))
    assert dip(modelled) < 0.3 and dip(blind) > 0.6


def test_more_smoothness_is_smoother_and_poisson_needs_counts():
    def roughness(**options):
        image = relaywall.reconstruct(counted_ell(photons=20), "tv", **options).image
        return np.square(np.diff(image, 2)).sum() / np.square(image).sum()

    assert roughness(smoothness=0.2) < 0.7 * roughness(smoothness=1e-4, likelihood="gaussian")
    with pytest.raises(RelaywallError, match="not photon counts"):
        relaywall.reconstruct(ELL, "tv", likelihood="poisson")


@pytest.mark.parametrize("method", TUNED)
def test_time_bins_wider_than_the_pitch_draw_no_rings(method):
    light = render_scatterers(ell(), Scan.confocal(48, 48, 0.8), TimeAxis(250e-12, 40))
    result = relaywall.reconstruct(short(light, 20), method)
    assert likeness(result.image, truth_of(ell(), result, 2.5)) > 0.85
