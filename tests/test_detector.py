"""Each effect against its known statistics."""

import numpy as np
import pytest

from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.simulate.detector import Detector

SCAN, TIME = Scan.confocal(41, 41, 0.4), TimeAxis(8e-12, 400)
FLASH = Capture(np.broadcast_to(np.arange(400) == 100, (41, 41, 400)), SCAN, TIME)
DELAYS = (np.arange(400) - 100) * 8


def counts(capture=FLASH, response=None, **effects):
    return Detector(**{"jitter": 0} | effects).record(capture, 0, response).rows


def moments(rows):
    mean = np.average(DELAYS, weights=rows.sum(0))
    return mean, np.average((DELAYS - mean) ** 2, weights=rows.sum(0))


def test_counts_are_poisson_and_seeded():
    totals = counts(photons=50).sum(1)
    assert totals.mean() == pytest.approx(50, rel=0.01) and totals.var() == pytest.approx(
        50, rel=0.1
    )
    first, same, other = (Detector().record(FLASH, seed).rows for seed in (1, 1, 2))
    assert (first == same).all() and (first != other).any()


def test_jitter_is_gaussian_with_an_exponential_tail():
    variance = (80 / 2.3548) ** 2
    assert moments(counts(jitter=80e-12)) == pytest.approx((0, variance), rel=0.01, abs=0.2)
    tailed = counts(jitter=80e-12, tail=200e-12, tail_share=0.25)
    assert moments(tailed) == pytest.approx((50, variance + 0.25 * 1.75 * 200**2), rel=0.03)


def test_a_measured_response_keeps_its_shape_and_its_peak_is_no_delay():
    shape = counts(response=[0, 1, 6, 2, 1], photons=1e4).mean(0)
    np.testing.assert_allclose(shape[98:104] / 1e4, [0, 0.1, 0.6, 0.2, 0.1, 0], atol=1e-3)
    with pytest.raises(RelaywallError, match="none negative"):
        counts(response=[1, -1])


def test_ambient_light_dark_counts_and_afterpulses_are_flat():
    assert counts(ambient=300, dark=100)[:, 101:].mean() == pytest.approx(1, rel=0.01)
    assert counts(photons=1e4, afterpulsing=0.02)[:, :100].mean() == pytest.approx(0.5, rel=0.02)


def test_pile_up_follows_coates():
    flat = FLASH.with_rows(np.ones_like(FLASH.rows))
    piled = counts(flat, photons=20_000, pulses=10_000)
    assert piled.sum(1).mean() == pytest.approx(10_000 * (1 - np.exp(-2)), rel=1e-3)
    means = piled.mean(0)
    corrected = -10_000 * np.log(1 - means / (10_000 - np.cumsum(means) + means))
    assert means[-1] < means[0] / 7
    np.testing.assert_allclose(corrected, 50, rtol=0.04)


@pytest.mark.parametrize("lift", [0, 0.005], ids=["lattice", "no lattice"])
def test_the_spot_spreads_light_over_the_wall(lift):
    one = np.zeros((41, 41, 2))
    one[20, 20] = 1
    points = SCAN.laser + np.array([0, 0, lift])
    spread = (
        Detector(spot=0.03).expected(Capture(one, Scan(points, points), TimeAxis(1e-9, 2))).sum(1)
    )
    assert np.average(SCAN.pairs[0][:, 0] ** 2, weights=spread) ** 0.5 == pytest.approx(
        0.03, rel=0.02
    )


def test_the_walls_return_comes_after_the_legs():
    scan = Scan(SCAN.laser, SCAN.sensor, [0, 0, 0.2], [0, 0, 0.2])
    capture = Capture(np.zeros((41, 41, 400)), scan, TimeAxis(16e-12, 400, includes_legs=True))
    rows = counts(capture, wall=1e5)
    assert rows.sum(1).mean() == pytest.approx(1e5, rel=0.01)
    assert (
        abs(capture.time.paths[(rows > 0).argmax(1)] - scan.legs()).max() < capture.time.bin_length
    )
