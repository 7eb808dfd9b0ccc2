"""A table's headings and a folder's numbers are used, or named in the error."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_containers import CAPTURE, COUNTS, FLAT, LISTED, POINTS, ROWS, assert_is_the_capture

import relaywall
from relaywall import RelaywallError
from relaywall.io.tracks import read_positions

BINS, TIMES = [f"bin{k}" for k in range(256)], 32 * np.arange(256)
WHOLE, PULSE = ROWS.astype(int), 1e3 * np.exp(-0.5 * (np.arange(-100, 200) / 30) ** 2)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(*lines, separator=",", name="a.csv"):
    Path(name).write_text("".join(separator.join(map(str, line)) + "\n" for line in lines), "utf-8")
    return name


@pytest.mark.parametrize(
    ("separator", "written"),
    [
        (",", lambda value: f'"{value:.2f}"'.replace(".", ",")),
        (",", lambda value: f'"{value:,.2f}"'),
        (";", lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,"))),
        ("\t", lambda value: f"{value:.3f}"),
        (" ", lambda value: f"{value:.2f}".replace(".", ",")),
    ],
)
def test_decimals_and_thousands_are_told_apart(separator, written):
    light = 1000.25 * ROWS
    path = table(*(map(written, row) for row in light.tolist()), separator=separator)
    np.testing.assert_allclose(relaywall.load(path, **FLAT).rows, light, rtol=1e-6)


@pytest.mark.parametrize("text", ["1.200;900\n3;4", "1.200\t900\n3\t4", '"1,200",900\n3,4'])
def test_a_mark_that_could_be_either_is_named(text):
    Path("a.csv").write_text(text)
    with pytest.raises(RelaywallError, match=r"line 1: in '1.200'.*decimals or thousands"):
        relaywall.load("a.csv", **FLAT)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("is_headed", [True, False])
@pytest.mark.parametrize(
    ("heading", "value", "place"),
    [
        ("Total counts", lambda k, row: row.sum(), 256),
        ("row", lambda k, row: k, 0),
        ("sum", lambda k, row: row.sum(), 0),
        ("timestamp", lambda k, row: 1.7e9 + k * k, 0),
        ("time (s)", lambda k, row: 0.5 * k, 0),
        ("Date", lambda k, row: f"2026-05-03 12:{k:02}:07", 0),
    ],
)
def test_totals_and_time_stamps_are_no_bins(heading, value, place, is_headed, separator):
    lines = [[*row[:place], value(k, row), *row[place:]] for k, row in enumerate(WHOLE)]
    headings = [[*BINS[:place], heading, *BINS[place:]]] * is_headed
    assert_is_the_capture(table(*headings, *lines, separator=separator), **FLAT)


@pytest.mark.parametrize("place", [0, 100, 256])
def test_an_unknown_heading_is_named(place):
    lines = ([*row[:place], 21 + k % 2, *row[place:]] for k, row in enumerate(WHOLE))
    with pytest.raises(RelaywallError, match="a column 'temperature' among those of light"):
        relaywall.load(table([*BINS[:place], "temperature", *BINS[place:]], *lines), **FLAT)


def test_a_slip_just_below_the_headings_is_not_taken_for_them():
    lines = np.c_[POINTS.reshape(-1, 3)[:, :2], ROWS].astype(object)
    lines[0, :2] = "n/a"
    with pytest.raises(RelaywallError, match="line 2: 'n/a' is no number"):
        relaywall.load(table(["x", "y", *BINS], *lines), **FLAT)
    with pytest.raises(RelaywallError, match="line 2: 'n/a' is no number"):
        relaywall.load(table(["ps", "counts"], ["n/a", 3], *np.c_[TIMES, ROWS[0]]), **FLAT)


def test_a_heading_over_an_empty_column_changes_nothing():
    lines = np.c_[POINTS.reshape(-1, 3)[:, :2], ROWS]
    assert_is_the_capture(table(["x", "y", *BINS, "remark"], *lines), **FLAT)


def test_the_description_that_info_offers_takes_only_the_light(command):
    lines = np.c_[POINTS.reshape(-1, 3)[::-1, :2], ROWS[::-1], ROWS[::-1].sum(1)]
    offer = command("info", table(["x", "y", *BINS, "total"], *lines))[1]
    filled = offer.replace("?ps", "32ps").replace("?cm", "1m,80cm").replace('"?", "?"', "6, 10")
    Path("capture.toml").write_text(filled)
    assert_is_the_capture("capture.toml")


def test_bins_sorted_as_words_are_named():
    with pytest.raises(RelaywallError, match=r"'bin0' to 'bin99' .* does not rise"):
        relaywall.load(table(sorted(BINS), *WHOLE), **FLAT)


@given(
    *[st.booleans()] * 4, st.sampled_from(["x,y", "X (mm),Y (mm)", "col,row", "pixel x,pixel y"])
)
def test_coordinates_give_the_order(by_column, snakes, up, leftwards, headings):
    order = np.arange(60).reshape(6, 10)[:: -1 if up else 1, :: -1 if leftwards else 1]
    order = (order.T if by_column else order).copy()
    order[1::2] = order[1::2, :: -1 if snakes else 1].copy()
    places = POINTS.reshape(-1, 3)[:, :2] * (1000 if "mm" in headings else 1)
    places = places if headings[0] in "xX" else np.c_[np.arange(60) % 10, np.arange(60) // 10]
    lines = ([*places[k].round(4), *WHOLE[k]] for k in order.ravel())
    assert_is_the_capture(table([*headings.split(","), *BINS], *lines), **FLAT)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"column_major": True}, "not a flat, even lattice"),
        ({"axes": "x,y,time"}, "not a flat, even lattice"),
        ({"lattice": (5, 12)}, "not a flat, even lattice"),
        ({"wall_size": 1.0}, r"'y \(m\)' spans 0.8 m, and --wall-size is 1 m"),
    ],
)
def test_flags_that_contradict_the_coordinates_are_refused(keys, message):
    lines = np.c_[POINTS.reshape(-1, 3)[:, :2], ROWS]
    with pytest.raises(RelaywallError, match=message):
        relaywall.load(table(["x (m)", "y (m)", *BINS], *lines), **FLAT | keys)


def test_points_in_any_order_open_as_the_error_advises():
    lines = np.random.default_rng(0).permutation(np.c_[POINTS.reshape(-1, 3)[:, :2], ROWS])
    with pytest.raises(RelaywallError, match="--laser x,y,0m --sensor x,y,0m"):
        relaywall.load(path := table(["x", "y", *BINS], *lines), **FLAT)
    assert_is_the_capture(path, **LISTED | {"laser": "x,y,0m", "sensor": "x,y,0m"})


@pytest.mark.parametrize(
    ("heading", "times", "message"),
    [
        ("time (ps)", TIMES, None),
        ("t [µs]", TIMES / 1e6, None),
        ("path_mm", TIMES * 0.29979, None),
        ("bin", TIMES / 32 + 1, None),
        ("time (ps)", TIMES / 32, "steps by 1 ps, and --bin-width is 32 ps"),
        ("time", TIMES / 2000, "steps by 0.016, and --bin-width is 32 ps"),
        ("ns", TIMES / 1000 + 2, "Add --start=2000ps"),
        ("ps", TIMES + 32 * (TIMES > 900), "does not rise in even steps"),
    ],
)
def test_a_column_of_times_is_held_against_the_bin_width(heading, times, message):
    path = table([heading, *["counts"] * 60], *np.c_[times, ROWS.T])
    if message is None:
        assert_is_the_capture(path, **FLAT)
        return
    with pytest.raises(RelaywallError, match=message):
        relaywall.load(path, **FLAT)


def test_a_row_of_times_is_too():
    assert_is_the_capture(table(TIMES / 1000, *WHOLE), **FLAT)
    with pytest.raises(RelaywallError, match="steps by 16 ps"):
        relaywall.load(table([f"{k // 2} ps" for k in TIMES], *WHOLE), **FLAT)


def test_lists_of_points_and_photons_in_another_order_are_named():
    np.save("a.npy", ROWS)
    table("zxy", *POINTS.reshape(-1, 3)[:, [2, 0, 1]], name="p.csv")
    keys = LISTED | {"laser": "p.csv", "sensor": "p.csv"}
    with pytest.raises(RelaywallError, match="--point-axes z,x,y"):
        relaywall.load("a.npy", **keys)
    assert_is_the_capture("a.npy", point_axes="z,x,y", **keys)
    table(["col", "row", "time"], [0, 5, 7], [9, 0, 3], [9, 0, 3], [2, 1, 0])
    with pytest.raises(RelaywallError, match="--photon-list row,col,time"):
        relaywall.load("a.csv", photon_list="array", photon_time_unit="bins", **FLAT)
    counted = relaywall.load("a.csv", photon_list="row,col,time", photon_time_unit="bins", **FLAT)
    assert counted.histograms[0, 9, 3] == 2


@pytest.mark.parametrize(
    ("heading", "step", "width"),
    [
        ("time (ps)", 1, 1),
        ("t_ns", 0.004, 4),
        ("bin", 1, 32),
        ("time", 0.032, 32),
        ("time", 1, None),
    ],
)
def test_a_response_has_the_bins_that_it_states(heading, step, width):
    relaywall.save(CAPTURE, "c.h5")
    path = table([heading, "counts"], *np.c_[step * np.arange(300), PULSE])
    if width is None:
        with pytest.raises(RelaywallError, match="may hold ps or numbers of bins"):
            relaywall.load("c.h5", response=path)
        return
    response = relaywall.load("c.h5", response=path).response
    assert response.width == pytest.approx(2.3548 * 30 * width * 1e-12, rel=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,z\n0,0.1,-0.2,1.25\n2,0.5,,1\n",
        "A walk\n\nZ (cm);X (cm);Y (cm);Frame\r\n125;10,0;-20;0\r\n100;50;;2\r\n;;;\r\n",
        'frame\tx_m\ty_m\tz_m\tnote\n0\t0.1\t-0.2\t1.25\t"a, b"\n2\t0.5\t\t1\n',
    ],
)
def test_a_track_as_spreadsheets_save_it(text):
    Path("track.csv").write_text(text, "utf-16")
    expected = [[0.1, -0.2, 1.25], [np.nan] * 3, [0.5, np.nan, 1]]
    np.testing.assert_allclose(read_positions(Path("track.csv"), 3), expected)


def folder(name, skipped=()):
    Path("scan").mkdir()
    for row, column in set(itertools.product(range(6), range(10))) - set(skipped):
        np.save(f"scan/{name(row, column)}.npy", COUNTS[row, column])
    return "scan"


NAMES = [
    lambda row, column: f"scan_{row + 1}.{column + 1}",
    lambda row, column: f"at_{(10 * row + column - 20) / 20:g}mm",
    lambda row, column: f"x{column}_y{row}",
    lambda row, column: f"x={POINTS[row, column, 0]:.3f}m y={POINTS[row, column, 1]:.3f}m",
    lambda row, column: f"p{10 * row + column}_{7 * column % 4}counts",
    lambda row, column: f"p{10 * row + column:03}_20260503_12{row}{column}07",
]


@pytest.mark.parametrize(
    "name", [*NAMES, lambda row, column: f"2026-05-03_1{row}-{column**2:02}-07"]
)
def test_files_come_in_the_order_of_their_numbers(name):
    assert_is_the_capture(folder(name), **FLAT)


@pytest.mark.parametrize("name", NAMES)
def test_a_gap_in_the_numbers_is_named(name):
    with pytest.raises(RelaywallError, match="have a gap between their numbers"):
        relaywall.load(folder(name, [(2, 4)]), **FLAT)


def test_a_sequence_says_that_a_frame_is_missing():
    for frame in (1, 2, 3, 5, 6):
        relaywall.save(CAPTURE, f"frame_{frame}.h5")
    assert "frame_3.h5 and frame_5.h5 have a gap" in relaywall.load_frames(".").first.notes[0]


def test_files_on_other_time_bins_are_named():
    for index, row in enumerate(ROWS):
        table(["ps", "counts"], *np.c_[TIMES + 64 * (index == 7), row], name=f"p{index}.csv")
    with pytest.raises(RelaywallError, match=r"p7\.csv, the column 'ps' is not as in p0\.csv"):
        relaywall.load(".", **FLAT)
