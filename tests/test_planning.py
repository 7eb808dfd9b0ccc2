"""The photon budget against its closed form, and the exposure against its pictures."""

import numpy as np
import pytest
from scenes import likeness, resized
from scipy.constants import c, h

import relaywall
from relaywall.simulate.mesh import Mesh

SQUARE = Mesh(
    np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])
)


@pytest.mark.parametrize(("distance", "albedo", "power"), [(1.0, 0.5, 0.2), (2.0, 0.9, 1.0)])
@pytest.mark.one_case
def test_a_small_plates_photons_are_the_radar_equations(distance, albedo, power):
    rig = {"wall_size": 0.6, "points": 8, "wall_albedo": 0.7, "dwell": 2, "efficiency": 0.4}
    optics = {"laser_wavelength": 850e-9, "standoff": 3, "lens": 0.05, "spot": 0.01}
    found = relaywall.plan(
        SQUARE, size=0.02, distance=distance, albedo=albedo, power=power, **rig, **optics
    )
    ranges = np.linalg.norm(found.capture.scan.pairs[0] - (0, 0, distance), axis=1)
    squared_cosines = (distance / ranges) ** 2
    on_the_plate = (
        power * 2 / (h * c / 850e-9) * 0.7 / np.pi * 0.02**2 * squared_cosines / ranges**2
    )
    on_the_spot = on_the_plate * albedo / np.pi * np.pi * 0.005**2 * squared_cosines / ranges**2
    counted = on_the_spot * 0.7 / np.pi * np.pi * 0.025**2 / 3**2 * 0.4
    assert found.photons == pytest.approx(counted.mean(), rel=0.01)
    assert found.capture.rows.sum(-1).mean() == pytest.approx(
        found.photons + found.ambient, rel=0.02
    )


@pytest.mark.parametrize("setup", [{}, {"ambient": 2e7, "jitter": 150e-12, "distance": 0.9}])
def test_the_exposure_needed_gives_the_picture_and_far_less_does_not(setup):
    ample = relaywall.plan(dwell=3, **setup)
    enough, scant = (relaywall.plan(dwell=k * ample.dwell_needed, **setup) for k in (1, 0.01))
    assert enough.snr == pytest.approx(5)
    best, first, second = (resized(each.result.image, 32) for each in (ample, enough, scant))
    assert enough.result.found and likeness(first, best) > 0.8
    assert not scant.result.found or likeness(second, best) < 0.7


@pytest.mark.parametrize(
    "setup", [{}, {"jitter": 300e-12}, {"points": 48, "distance": 1.2, "wall_size": 0.6}]
)
@pytest.mark.one_case
def test_the_planned_resolution_is_the_one_that_an_ample_exposure_gives(setup):
    ample = relaywall.plan(dwell=1, **setup)
    assert ample.result.resolution == pytest.approx(ample.resolution, rel=0.15)


def test_the_command_says_what_it_assumed_and_refuses_what_cannot_be(command, tmp_path):
    status, output, _ = command(
        "plan", "chair", "--power", "20 mW", "--ambient", "3MHz", "--out", tmp_path
    )
    assert (
        status == 0 and "laser_wavelength 532nm" in output and "power" not in output.split("\n")[0]
    )
    assert "pile-up" in output and (tmp_path / "overview.png").is_file()
    assert "with a unit" in command("plan", "--power", "5")[2]
    assert "next pulse" in command("plan", "--repetition", "80MHz", "--distance", "3m")[2]
