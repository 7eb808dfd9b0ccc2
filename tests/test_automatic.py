"""What `auto` chooses, on scenes with known answers."""

import numpy as np
import pytest
from scatterers import render_scatterers
from scenes import TIME, bright_depth, counted_ell, ell, likeness, patch, peak_near, pixel, scans
from scipy.ndimage import uniform_filter1d

import relaywall
from relaywall import Capture, Scan
from relaywall.simulate.detector import Detector

SCAN = Scan.confocal(32, 32, 1.0)
SHAPE = 32, 32, 256
BACKGROUNDS = {
    "poisson": lambda rng: rng.poisson(10 ** rng.uniform(-3, 3), SHAPE),
    "gaussian": lambda rng: rng.normal(size=SHAPE),
    "constant": lambda rng: np.full(SHAPE, rng.choice([0.3, 7])),
    "uneven": lambda rng: rng.poisson(rng.uniform(1, 5, (32, 32, 1)), SHAPE),
    "gated": lambda rng: rng.poisson(3, SHAPE) * (abs(np.arange(256) - 140) < 70),
    "sloping": lambda rng: rng.poisson(np.linspace(12, 8, 256), SHAPE),
    "smoothed": lambda rng: uniform_filter1d(rng.poisson(3, SHAPE).astype(float), 4, mode="wrap"),
    "wall": lambda rng: rng.poisson(
        0.3 + 10 ** rng.uniform(1, 5) * np.exp(-TIME.paths / 0.1), SHAPE
    ),
}


@pytest.mark.parametrize("kind", BACKGROUNDS)
@pytest.mark.one_case
def test_background_alone_gives_nothing(kind):
    for seed in range(6):
        histograms = BACKGROUNDS[kind](np.random.default_rng(seed))
        result = relaywall.reconstruct(Capture(histograms, SCAN, TIME))
        assert not result.found and not result.image.any() and "nothing found" in result.notes[-1]


@pytest.mark.parametrize("kind", ["fixed laser", "scattered", "exhaustive"])
def test_background_alone_gives_nothing_on_other_scans(kind):
    scan = scans()[kind]
    counts = np.random.default_rng(0).poisson(2, (*scan.shape, TIME.bins))
    assert not relaywall.reconstruct(Capture(counts, scan, TIME)).found


@pytest.mark.parametrize("z", [0.15, 0.3, 0.7, 1.17])
@pytest.mark.parametrize("detector", [None, Detector(photons=300, ambient=500)])
@pytest.mark.one_case
def test_an_object_is_not_taken_for_the_wall_or_the_records_end(z, detector):
    capture = render_scatterers(patch(0.1, 0, z, 0.15), SCAN, TIME)
    result = relaywall.reconstruct(detector.record(capture, 0) if detector else capture)
    assert result.settings["gate"] == 0 and bright_depth(result) == pytest.approx(z, abs=0.015)


def test_the_walls_return_and_sunlight_leave_the_picture_as_it_was():
    clean = render_scatterers(ell(), SCAN, TIME)
    dark = relaywall.reconstruct(Detector(photons=3000).record(clean, 0))
    lit = relaywall.reconstruct(Detector(photons=3000, ambient=3000, wall=1e6).record(clean, 0))
    assert 0.3 < lit.settings["gate"] < 0.5 and likeness(lit.image, dark.image) > 0.95


def test_fewer_photons_get_a_longer_wavelength():
    results = [relaywall.reconstruct(counted_ell(photons=count), "phasor") for count in (3000, 8)]
    assert results[1].settings["wavelength"] > 1.3 * results[0].settings["wavelength"]


@pytest.mark.parametrize("falloff", [2, 4])
def test_a_far_object_shows_beside_a_near_one_of_either_material(falloff):
    scene = np.concatenate([patch(0.2, 0, 0.4, 0.2), patch(-0.2, 0, 0.9, 0.2)])
    capture = Detector(photons=5000, ambient=100).record(
        render_scatterers(scene, SCAN, TIME, falloff), 0
    )
    result = relaywall.reconstruct(capture)
    assert 0.4 < peak_near(result, -0.2, 0) / peak_near(result, 0.2, 0) < 2.5
    assert result.depth[pixel(result, -0.2)] == pytest.approx(0.9, abs=0.015)
    assert np.isnan(result.depth[pixel(result, 0, 0.43)])


def spoil_dead(rows, points):
    rows[points] = 0


def spoil_hot(rows, points):
    rows[points] = 100 * rows[points] + np.random.default_rng(0).poisson(50, rows[points].shape)


def spoil_negative(rows, points):
    rows[points, 120] = -30_000


def spoil_missing(rows, points):
    rows[points] = np.nan


@pytest.mark.parametrize("spoil", [spoil_dead, spoil_hot, spoil_negative, spoil_missing])
@pytest.mark.one_case
def test_faulty_points_are_masked_reported_and_leave_the_picture(spoil):
    capture = counted_ell()
    rows = capture.rows.copy()
    spoil(rows, np.random.default_rng(1).permutation(len(rows))[:12])
    sound, mended = (relaywall.reconstruct(each) for each in (capture, capture.with_rows(rows)))
    assert mended.notes[0].endswith(f"12 {spoil.__name__.removeprefix('spoil_')}")
    assert "masked" not in sound.notes[0] and likeness(mended.image, sound.image) > 0.995


def test_histograms_that_are_empty_by_chance_are_not_dead():
    capture = Detector(photons=2).record(render_scatterers(ell(), SCAN, TIME), 0)
    assert (capture.rows.sum(-1) == 0).sum() > 100
    assert not any("masked" in note for note in relaywall.reconstruct(capture).notes)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_units_of_the_values_do_not_matter(scale):
    capture = counted_ell(wall=1e4)
    scaled = relaywall.reconstruct(capture.with_rows(capture.rows * scale))
    assert likeness(scaled.image, relaywall.reconstruct(capture).image) > 0.999


def test_each_choice_can_be_overridden():
    options = {
        "gate": 0.2,
        "background": False,
        "rebin": 2,
        "depths": (0.4, 0.6),
        "falloff": 1,
        "wavelength": 0.2,
    }
    result = relaywall.reconstruct(counted_ell(), **options)
    assert options.items() <= result.settings.items()
    assert (result.z[0], result.z[-1]) == (0.4, 0.6)


@pytest.mark.parametrize("method", ["auto", "fk", "phasor"])
@pytest.mark.parametrize("depths", [(0.595, 0.605), (0.598, 0.608), (0.4, 0.615), (0.595, 0.8)])
@pytest.mark.one_case
def test_depths_that_barely_hold_a_surface_show_it(method, depths):
    clean = render_scatterers(patch(0.1, 0, 0.6, 0.15), SCAN, TIME)
    result = relaywall.reconstruct(Detector(photons=100).record(clean, 0), method, depths=depths)
    assert bright_depth(result) == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("depths", [(0.3, 0.5), (0.49, 0.5)])
def test_a_surface_just_beyond_the_depths_is_not_drawn_into_them(depths):
    clean = render_scatterers(patch(0.1, 0, 0.6, 0.15), SCAN, TIME)
    assert not relaywall.reconstruct(Detector(photons=100).record(clean, 0), depths=depths).found


def test_stuck_points_do_not_make_normalised_data_look_free_of_noise():
    capture = counted_ell(photons=15)
    rows = capture.rows * 0.37
    sound = relaywall.reconstruct(capture.with_rows(rows), "phasor")
    rows[::150] = 50
    assert (
        relaywall.reconstruct(capture.with_rows(rows), "phasor").settings["wavelength"]
        == sound.settings["wavelength"]
    )


@pytest.mark.parametrize("wall_size", [1, 2, 4])
def test_an_objects_first_light_is_not_taken_for_a_wall_return(wall_size):
    scan = Scan.confocal(48, 48, wall_size)
    ranges = np.linalg.norm(scan.laser - [0.26, 0.07, 0.5], axis=-1, keepdims=True)
    means = (np.arange(512) == (2 * ranges / TIME.bin_length).astype(int)) * 200 / ranges**2
    capture = Capture.confocal(
        np.random.default_rng(0).poisson(means), bin_width=TIME.bin_width, wall_size=wall_size
    )
    assert relaywall.reconstruct(capture, "fk").settings["gate"] == 0
