"""Time tags land on their points wherever the recording begins and ends."""

from pathlib import Path

import layouts
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import counted_ell
from test_raw_recordings import write_ptu

import relaywall
from relaywall import Photons, RelaywallError
from relaywall.io.counting import histograms_of, tagged_points
from relaywall.io.description import Description
from relaywall.io.time_tags import tagged_frames

ROWS, COLUMNS, DWELL = 10, 6, 10
COUNTS = counted_ell(ROWS, COLUMNS, photons=100).histograms
START, STOP, FRAME, POINT = 1, 2, 3, 4
KEYS = {"wall_size": "1m,80cm", "time_zero": "wall", "periodic": False}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scanned(frames=3, flyback=20, mark=-5, clock=(START, STOP, FRAME), idle=10, stray=0):
    """A frame is marked `mark` ticks after its start. `stray` photons fall between lines."""
    points, bins = layouts.photons(COUNTS)
    line = COLUMNS * DWELL + flyback
    starts = idle + line * np.arange(frames * ROWS)
    ticks = starts[::ROWS, None] + points // COLUMNS * line + points % COLUMNS * DWELL + DWELL // 2
    between = (starts[:, None] + np.linspace(COLUMNS * DWELL, line - 1, stray).astype(int)).ravel()
    ticks, bins = np.r_[ticks.ravel(), between], np.r_[np.tile(bins, frames), 0 * between]
    markers = {
        START: starts,
        STOP: starts + COLUMNS * DWELL,
        FRAME: starts[::ROWS] + mark,
        POINT: np.add.outer(starts, DWELL * np.arange(COLUMNS)),
    }
    return Photons(bins, 0 * bins, ticks, 1e-6, {name: markers[name] for name in clock})


def counted(photons, shape=(ROWS, COLUMNS), **keys):
    points = tagged_points(photons, shape, 1, Description.of(keys), lambda _: None)
    return histograms_of(points, photons.bins, np.prod(shape), 256).reshape(*shape, -1)


@settings(max_examples=100)
@given(
    st.integers(11, 799),
    st.integers(11, 799),
    st.sampled_from([-20, -5, 0, 2]),  # with the last line's end, between, with the start, late
    st.sampled_from([(START, STOP, FRAME), (POINT, START, FRAME), (POINT, FRAME)]),
)
def test_only_whole_frames_count(late, early, mark, clock):
    photons = scanned(4, mark=mark, clock=clock, idle=0).between(late, 3200 - 20 - early, late)
    np.testing.assert_array_equal(counted(photons), 2 * COUNTS)


@pytest.mark.parametrize("flyback", [0, 20, 200])
@pytest.mark.parametrize("clock", [(START, STOP), (START, STOP, FRAME)])
def test_light_during_the_flyback_is_left_out_however_slow_that_is(flyback, clock):
    photons = scanned(2, flyback, clock=clock, stray=20 * flyback)
    np.testing.assert_array_equal(counted(photons), 2 * COUNTS)


def test_the_end_of_one_frame_and_the_start_of_the_next_make_a_whole():
    np.testing.assert_array_equal(counted(scanned().between(250, 1300, 250)), COUNTS)


def test_a_lost_marker_costs_only_its_frame():
    photons = scanned()
    photons.markers[START] = np.delete(photons.markers[START], 14)
    np.testing.assert_array_equal(counted(photons), 2 * COUNTS)


@pytest.mark.parametrize(
    ("clock", "late", "first"),
    [((START, STOP), 200, 18), ((START, STOP), 320, 24), ([POINT], 200, 15)],
)
def test_without_a_frame_marker_the_first_point_is_said(clock, late, first):
    photons = scanned(clock=clock).between(late, 2400, late)
    np.testing.assert_array_equal(counted(photons, first_point=first), 2 * COUNTS)


@pytest.mark.parametrize("mark", [-20, -5, 0])
def test_frames_that_share_a_tick_with_a_line_are_a_sequence(mark):
    frames = list(tagged_frames([scanned(mark=mark, idle=30)], FRAME, None, print))
    lit = [counted(frame, first_point=0) for frame in frames if len(frame.ticks)]
    np.testing.assert_array_equal(lit, [COUNTS] * 3)


def test_a_dwell_time_counts_from_the_frame_marker():
    photons = scanned(4, flyback=0, mark=0, clock=[FRAME]).between(250, 2200, 250)
    np.testing.assert_array_equal(counted(photons, dwell=DWELL * 1e-6), 2 * COUNTS)


@pytest.mark.parametrize(
    ("photons", "shape", "message"),
    [
        (scanned(clock=(START, STOP)).between(200, 2400, 200), (10, 6), "--first-point"),
        (scanned(clock=(START, STOP)).between(320, 2400, 320), (10, 6), "--first-point"),
        (scanned().between(250, 900, 250), (10, 6), "begins in mid-frame"),
        (scanned(), (8, 6), "has 10 lines between its markers"),
        (scanned(), (12, 6), "has 10 lines between its markers"),
    ],
)
def test_a_place_that_cannot_be_known_is_refused(photons, shape, message):
    with pytest.raises(RelaywallError, match=message):
        counted(photons, shape)


@pytest.mark.parametrize("offset", [64, 16])
@pytest.mark.parametrize(
    "unit", ["photon_data/nanotimes_specs/tcspc_unit", "setup/detectors/tcspc_units"]
)
def test_photon_hdf5_as_phconvert_writes_it(offset, unit):
    photons = scanned(mark=0).between(250, 2500, 250)
    ticks = np.unique(np.concatenate(list(photons.markers.values())))
    ids = offset + sum(np.isin(ticks, each) << k - 1 for k, each in photons.markers.items())
    assert offset + 5 in ids
    content = {
        "photon_data/nanotimes": np.r_[photons.bins, 0 * ticks],
        "photon_data/timestamps": np.r_[photons.ticks, ticks],
        "photon_data/detectors": np.r_[photons.detectors, ids].astype("u1"),
        "photon_data/timestamps_specs/timestamps_unit": 1e-6,
        "photon_data/measurement_specs/detectors_specs/non_photon_id1": np.unique(ids),
        unit: [32e-12, 0] if "setup" in unit else 32e-12,
        f"{unit.rpartition('/')[0]}/tcspc_num_bins": 256,
    }
    layouts.hdf5("a.h5", content)
    capture = relaywall.load("a.h5", lattice=(ROWS, COLUMNS), **KEYS)
    np.testing.assert_array_equal(capture.histograms, 2 * COUNTS)
    assert capture.time.bin_width == 32e-12
    layouts.hdf5("a.h5", content | {unit: [32e-12, 16e-12]})
    with pytest.raises(RelaywallError, match="from 16 to 32 ps"):
        relaywall.load("a.h5", lattice=(ROWS, COLUMNS), **KEYS)


def test_lines_beyond_the_headers_count_need_a_word():
    write_ptu(np.stack([COUNTS.astype("u2")] * 3), 256.0)
    content = bytearray(Path("a.ptu").read_bytes())
    content[(at := content.index(b"ImgHdr_PixY") + 40) : at + 8] = (8).to_bytes(8, "little")
    Path("a.ptu").write_bytes(content)
    with pytest.raises(RelaywallError, match=r"10 lines a frame.*--lattice 10,6.*--rows 0,48"):
        relaywall.load("a.ptu", **KEYS)
    whole = relaywall.load("a.ptu", lattice=(10, 6), **KEYS)
    np.testing.assert_array_equal(whole.histograms, 3 * COUNTS)
    for frame, frames in ((None, 3), (1, 1)):
        part = relaywall.load("a.ptu", lattice=(8, 6), rows=(12, 60), frame=frame, **KEYS)
        np.testing.assert_array_equal(part.histograms, frames * COUNTS[2:])
