import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import scans

from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.core.scan import lattice_points
from relaywall.core.units import parse_length, parse_time

GEOMETRY = {"bin_width": 32e-12, "wall_size": 1.0}


def test_x_falls_with_the_column_and_y_with_the_row():
    scan = Capture.confocal(np.ones((3, 5, 8)), bin_width=32e-12, wall_size=(2.0, 1.0)).scan
    assert scan.sensor[0, 0].tolist() == [1.0, 0.5, 0.0]
    assert scan.sensor[-1, -1].tolist() == [-1.0, -0.5, 0.0]
    assert scan.lattice.pitch == (0.5, 0.5)


@given(
    st.integers(2, 20), st.integers(2, 20), st.floats(0.1, 5), st.floats(0.1, 5), st.integers(0, 99)
)
def test_a_lattice_is_found_in_any_order(rows, columns, width, height, seed):
    points = lattice_points(rows, columns, (width, height)) + np.array([3.0, -1.0, 0])
    shuffled = np.random.default_rng(seed).permutation(points.reshape(-1, 3)).astype(np.float32)
    lattice = Scan(shuffled, shuffled).lattice
    np.testing.assert_allclose(lattice.arrange(shuffled), points, atol=1e-5)


@pytest.mark.parametrize("kind", ["scattered", "curved", "exhaustive"])
def test_other_scans_are_no_lattice(kind):
    assert scans()[kind].lattice is None


@pytest.mark.parametrize(
    "spoil",
    [lambda p: p[1:], lambda p: np.vstack([p[1], p[1:]]), lambda p: p + p**3, lambda p: p + 0.01],
)
def test_a_lattice_must_be_full_even_and_on_the_wall(spoil):
    points = spoil(lattice_points(6, 6, 1.0).reshape(-1, 3))
    assert Scan(points, points).lattice is None


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_small_integers_do_not_wrap(dtype):
    top = np.iinfo(dtype).max
    capture = Capture.confocal(np.full((2, 2, 4), top, dtype), **GEOMETRY)
    assert (capture.histograms + capture.histograms == 2 * int(top)).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_tensors_go_in(dtype):
    capture = Capture.confocal(torch.ones(2, 2, 4, dtype=dtype, requires_grad=True), **GEOMETRY)
    assert capture.histograms.dtype == np.float32


def spoilt(index, value):
    histograms = np.ones((5, 5, 8))
    histograms[index] = value
    return histograms


@pytest.mark.parametrize(
    ("histograms", "changes", "message"),
    [
        (spoilt((1, 2, 3), np.nan), {}, "Histogram 7 holds NaN"),
        (spoilt((1, 2), np.inf), {}, "infinite"),
        (spoilt((1, 2, 3), 1e300), {}, "infinite"),
        (spoilt(0, np.nan), {}, "5 of 25 histograms are NaN"),
        (np.ones((5, 5, 8)), {"bin_width": 32}, "32 s is implausible"),
        (np.ones((5, 5, 8)), {"bin_width": np.nan}, "implausible"),
        (np.ones((5, 5, 8)), {"wall_size": 82}, "82 m across is implausible"),
        (np.ones((5, 5, 8)), {"wall_size": -1}, "implausible"),
        (np.ones((5, 5, 8)), {"start": 2}, "start time"),
        (np.ones((25, 8)), {}, "from_points"),
        (np.ones((5, 5, 8), complex), {}, "real numbers"),
    ],
)
def test_bad_captures_are_refused(histograms, changes, message):
    with pytest.raises(RelaywallError, match=message):
        Capture.confocal(histograms, **GEOMETRY | changes)


def test_geometry_is_never_guessed():
    points = lattice_points(4, 4, 1.0).reshape(-1, 3)
    with pytest.raises(RelaywallError, match=r"does not face \+z"):
        Scan(*[points[:, [2, 0, 1]]] * 2)
    with pytest.raises(RelaywallError, match="positions of the laser"):
        Capture(np.ones((16, 8)), Scan(points, points), TimeAxis(32e-12, 8, includes_legs=True))
    with pytest.raises(RelaywallError, match="call for"):
        Capture.from_points(np.ones((8, 16)), points, points, bin_width=32e-12)


@pytest.mark.parametrize(
    "text", ["32ps", "32 ps", "32PS", " 0.032ns ", "3.2e-11s", "32\u00a0ps", "32e-6\u00b5s"]
)
def test_times_as_people_type_them(text):
    assert parse_time(text) == pytest.approx(32e-12, abs=1e-20)


@pytest.mark.parametrize("text", ["82", "0,82m", "82ps", "cm", "1e999m", ""])
def test_a_length_needs_its_unit(text):
    with pytest.raises(RelaywallError, match="with a unit"):
        parse_length(text)
