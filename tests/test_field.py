"""The field against closed forms and against noise, and its maps against their own symmetries."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scatterers import render_scatterers
from scenes import TIME, counted_ell, patch, relative_error, scans

from relaywall import Capture, Scan, TimeAxis
from relaywall.analysis.field import SLICES, Field, slab_grid
from relaywall.analysis.sampling import Sampling
from relaywall.core.depth_maps import connected_parts, resampling
from relaywall.core.grid import Grid
from relaywall.networks.slab_maps import (
    BRIGHTNESS,
    IN_PHASE,
    OUT_OF_PHASE,
    PLACE,
    SlabMaps,
    mirrored,
)
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.operators.pixel_waves import pixel_waves
from relaywall.simulate.detector import Detector

CPU, AXIS = torch.device("cpu"), np.linspace(0.5, -0.5, 36)
SCANS = scans() | {"own pixels": Scan.confocal(36, 36, 1.0)}


def field_of(light, counts=None, axis=AXIS, depths=(0.35, 0.8)):
    return Field.of(light, counts, slab_grid(light.scan, axis, axis, depths), CPU)


@pytest.mark.parametrize("kind", SCANS)
def test_a_point_is_at_its_place_in_its_slab(kind):
    point = np.array([AXIS[12], AXIS[21], 0.583])
    made = SlabMaps.of(field_of(render_scatterers(point[None], SCANS[kind], TIME)), 4)
    brightness = made.maps[:, BRIGHTNESS].numpy()
    slab, row, column = np.unravel_index(brightness.argmax(), brightness.shape)
    within = (float(made.maps[slab, PLACE, row, column]) + 1) / 2
    assert (row, column) == (21, 12)
    assert made.near + made.thickness * (slab + within) == pytest.approx(point[2], abs=0.005)


@pytest.mark.parametrize("depth", [0.55, 0.56, 0.58])
def test_a_plate_has_all_its_bands_in_phase_wherever_it_lies_between_slices(depth):
    light = render_scatterers(patch(0, 0, depth, 0.5), SCANS["own pixels"], TIME)
    maps = SlabMaps.of(field_of(light), None).maps[:, :, 14:22, 14:22].mean((2, 3))
    own = maps[maps[:, BRIGHTNESS].argmax()]
    # It is free of noise, and its sharp first light must not be weighted down as if it were noise.
    assert (own[IN_PHASE] > 0.6).all() and (own[OUT_OF_PHASE].abs() < 0.55).all()


def test_noise_is_no_more_often_in_phase_with_a_plate_than_against_it():
    light = render_scatterers(patch(0, 0, 0.55, 2), SCANS["own pixels"], TIME)
    counts = Detector(photons=200, jitter=600e-12).record(light, 0)
    maps = SlabMaps.of(field_of(counts, counts), None).maps
    finest = maps[maps[:, BRIGHTNESS].mean((1, 2)).argmax(), IN_PHASE.start]
    assert finest.mean().abs() < 0.15 * finest.std()


@pytest.mark.parametrize("kind", ["own pixels", "scattered", "curved", "fixed laser", "exhaustive"])
@pytest.mark.parametrize("has_counts", [True, False])
def test_the_stated_noise_is_that_of_photons_whose_level_falls_a_hundredfold(kind, has_counts):
    scan, means = SCANS[kind], np.geomspace(300, 3, TIME.bins)
    counts = np.random.default_rng(0).poisson(means, (*scan.shape, TIME.bins))
    light = Capture(counts - means, scan, TIME)
    field = field_of(light, Capture(counts, scan, TIME) if has_counts else None)
    for band in (1, 2):
        power = field.band(band).square().sum(0)[1:-1].unflatten(0, (-1, SLICES)).mean(1)
        ratios = (power / field.noise.deviations(torch.eye(7)[band]).square()).mean((1, 2))
        assert ratios.min() > 0.6 and ratios.max() < 1.5


def test_a_coarse_band_on_coarse_pixels_is_the_same_band():
    field = field_of(counted_ell(36, 36, 1.0))
    blocks = torch.nn.functional.avg_pool2d(field.band(4), 2)
    assert relative_error(field.band(4, stride=2), blocks) < 0.05
    assert relative_error(field.mixed(2 * torch.eye(7)[4]), 2 * field.band(4)) < 1e-5


def test_a_coarser_lattice_among_the_pixels_is_its_backprojection():
    points = Scan.confocal(36, 36, 1.0).laser[4:30:2, 2:26:2]
    light = render_scatterers(np.array([[0.1, 0.05, 0.6]]), Scan(points, points), TIME)
    grid, band = Grid(AXIS, AXIS, np.linspace(0.5, 0.7, 9)), Band(0.15, 0.3)
    field, is_aliased = pixel_waves(rows := torch.tensor(light.rows), light.scan, TIME, grid, band)
    exact = Backprojection(light.scan, TIME, grid, band)(rows)
    assert not is_aliased and relative_error(field, exact) < 0.15


@pytest.mark.parametrize("scale", [0.1, 7])
def test_maps_are_the_same_at_any_scale_and_brightness(scale):
    usual = counted_ell(36, 36, 1.0)
    scaled = Capture.confocal(1e6 * usual.histograms, bin_width=scale * 32e-12, wall_size=scale)
    fields = field_of(usual), field_of(scaled, None, scale * AXIS, (0.35 * scale, 0.8 * scale))
    assert relative_error(*(SlabMaps.of(each, 4).maps for each in fields)) < 0.01


@settings(max_examples=6)
@given(st.tuples(st.booleans(), st.booleans()), st.booleans())
def test_the_maps_of_a_mirrored_scene_are_the_mirrored_maps(flips, is_turned):
    def maps(points, fixed):
        scan = Scan(fixed, SCANS["own pixels"].laser)
        light = render_scatterers(points, scan, TIME)
        return SlabMaps.of(field_of(light, light), 4).maps

    points = np.array([[0.2, -0.1, 0.5], [0.23, -0.1, 0.51], [-0.1, 0.3, 0.7], [0.15, 0.05, 0]])
    turned = points * [*np.where(flips, -1, 1), 1]
    turned = turned[:, [1, 0, 2]] if is_turned else turned
    expected = mirrored(maps(points[:-1], points[-1]), flips, is_turned)
    got = maps(turned[:-1], turned[-1])
    assert relative_error(got[:, :8], expected[:, :8]) < 0.03
    assert relative_error(got[:, BRIGHTNESS], expected[:, BRIGHTNESS]) < 0.1


def test_a_surface_is_one_part_across_layers_and_ends_at_a_jump():
    depths = np.full((2, 3, 7), np.nan)
    depths[0], depths[0, :, 2:4], depths[1, :, 2:4], depths[0, :, 6] = 2, 1, 2.05, np.nan
    parts = connected_parts(depths, 0.1)
    assert parts[0, 0].tolist() == [1, 1, 2, 2, 1, 1, 0] and parts[1, 0, 2] == 1


@given(st.integers(2, 40))
def test_resampled_depths_keep_their_slope_and_never_blend(count):
    own, wanted = (Grid(*[np.linspace(1, -1, k)] * 2, np.zeros(1)) for k in (16, count))
    depth = np.where(own.y[:, None] > 0.3, 1, 3) + 0.2 * own.x
    heights = resampling(depth, own, wanted, 0.1)(depth) - 0.2 * wanted.x
    assert set(heights.round(5).ravel()) == {1, 3}


@pytest.mark.parametrize(
    ("side", "points_a_wave", "pulse", "sampling"),
    [
        (32, 2, None, (1, 2, 3)),
        (64, 6, None, (1, 1, 1)),
        (128, 3, None, (1, 1, 1)),
        (256, 15, None, (4, 1, 1)),
        (64, 20, 7e-10, (3, 1, 1)),
    ],
)
def test_a_coarse_scan_gets_finer_pixels_and_a_dense_or_blurry_one_is_merged(
    side, points_a_wave, pulse, sampling
):
    scan = Scan.confocal(side, side, 1.0)
    capture = Capture(np.zeros((side, side, 2), "f4"), scan, TimeAxis(1e-10, 2), pulse_width=pulse)
    assert Sampling.of(capture, points_a_wave * scan.spacing, 0.3) == sampling


@given(st.integers(64, 512), st.floats(0.1, 5))
def test_the_field_of_a_deep_scene_stays_affordable(side, depth):
    scan = Scan.confocal(side, side, 2.0)
    capture = Capture(np.zeros((side, side, 2), "f4"), scan, TimeAxis(1e-10, 2))
    merge = Sampling.of(capture, 2 * scan.spacing, depth).merge
    cells = side**2 * depth / scan.spacing
    assert cells / merge**3 <= 3e6 and (merge == 1 or cells / (merge - 1) ** 3 > 3e6)
