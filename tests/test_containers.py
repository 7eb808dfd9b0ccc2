"""However a lab saves its counts, they come back exactly, or a message names the doubt."""

import tomllib
from pathlib import Path

import layouts
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scenes import counted_ell
from scipy.sparse import csc_array

import relaywall
from relaywall import RelaywallError
from relaywall.io.containers import open_container

CAPTURE = counted_ell(6, 10, photons=300)
COUNTS, ROWS, POINTS = CAPTURE.histograms, CAPTURE.rows, CAPTURE.scan.sensor
GEOMETRY = {"bin_width": "32ps", "wall_size": "1m,80cm"}
FLAT = GEOMETRY | {"lattice": (6, 10)}
LISTED = {"bin_width": "32ps", "laser": "p", "sensor": "p", "point_scale": "1m"}
MAT_VERSIONS = pytest.mark.parametrize("save", [layouts.mat5, layouts.mat5_plain, layouts.mat73])


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_is_the_capture(path, expected=CAPTURE, **keys):
    capture = relaywall.load(path, **keys)
    np.testing.assert_array_equal(
        capture.scan.lattice.arrange(capture.histograms), expected.histograms
    )
    np.testing.assert_allclose(capture.scan.bounds, expected.scan.bounds, atol=1e-6)


@MAT_VERSIONS
@pytest.mark.parametrize("kind", ["one cell", "cells", "cell row", "structs", "sparse", "padded"])
def test_matlabs_ways_to_hold_counts(kind, save):
    (one := np.empty((1, 1), object))[0, 0] = COUNTS
    content, keys = {
        "one cell": (one, GEOMETRY),
        "cells": (layouts.cells(COUNTS), GEOMETRY),
        "cell row": (layouts.cells(ROWS[None]), FLAT),
        "structs": (
            layouts.structs(light=COUNTS, place=POINTS),
            LISTED | {"laser": "scan.place", "sensor": "scan.place"},
        ),
        "sparse": (csc_array(ROWS.astype(float)), FLAT),
        "padded": (COUNTS[None, :, :, None], GEOMETRY),
    }[kind]
    save(
        Path("a.mat"),
        {"scan": content, "remark": "a long text " * 2000, "dark": np.ones((4, 4, 20))},
    )
    assert_is_the_capture("a.mat", **keys)
    assert not open_container(Path("a.mat")).has("remark")


@MAT_VERSIONS
def test_empty_cells_are_missing_points_and_unlike_cells_are_numbered(save):
    cells, unlike = layouts.cells(COUNTS), np.empty((1, 2), object)
    cells[2, 3], unlike[0, 0], unlike[0, 1] = np.zeros((0, 0)), np.ones((2, 5)), COUNTS
    save(Path("a.mat"), {"holed": cells, "unlike": unlike})
    holed = relaywall.load("a.mat", histograms="holed", **GEOMETRY).histograms
    assert np.argwhere(np.isnan(holed[..., 0])).tolist() == [[2, 3]]
    assert_is_the_capture("a.mat", histograms="unlike.2", **GEOMETRY)


@given(
    st.sampled_from([",", ";", "\t", " ", "   ", ", ", "|"]),
    st.sampled_from(
        ["", "# counts\n", "Scan of 3 May\n\nbins\n256\nwidth (µs)\n0.004\ncounts\n", "6 10 256\n"]
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["{:.0f}", "{:.3e}", '"{:.1f}"']),
    st.booleans(),
)
def test_text_as_people_save_it(separator, header, encoding, newline, number, time_first):
    lines = (separator.join(map(number.format, row)) for row in (ROWS.T if time_first else ROWS))
    text = header + "\n".join(lines) + "\n\n*END\n"
    if separator == ";":
        text = text.replace(".", ",").replace("\n", ";\n")
    Path("a.csv").write_text(text, encoding, newline=newline)
    assert_is_the_capture("a.csv", **FLAT)


@pytest.mark.parametrize("labels", ["pandas", "times", "lattice", "named"])
def test_labels_in_a_table_are_not_light(labels):
    table, header = {
        "pandas": (np.c_[np.arange(60), ROWS], "," + ",".join(map(str, range(256)))),
        "times": (np.c_[0.032 * np.arange(256), ROWS.T], "time (ns)" + ",counts" * 60),
        "lattice": (np.c_[POINTS.reshape(-1, 3)[:, :2], ROWS], ""),
        "named": (np.c_[POINTS.reshape(-1, 3), ROWS], "X (m),Y (m),Z (m)" + ",bin" * 256),
    }[labels]
    np.savetxt("a.csv", table, "%.9g", ",", header=header, comments="")
    named = LISTED | {"laser": "x,y,z", "sensor": "x,y,z"}
    assert_is_the_capture("a.csv", **named if labels == "named" else FLAT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,x5,6\n7,8,9", "line 2: 'x5' is no number"),
        ("1,2,3\n4,5,6\n4,5,6\n7,8", "line 4: it has 2 values, not 3"),
        ("1\n2\noops\n3\n4", "line 3: 'oops'"),
        ("1,234;5\n6;7,000", "decimals or thousands"),
    ],
)
def test_a_slip_in_a_table_names_its_line(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(RelaywallError, match=message):
        relaywall.load("a.csv", **FLAT)


@pytest.mark.parametrize(
    ("axes", "kind"),
    [("TYX", "imagej"), ("ZYX", "imagej"), ("TYX", "ome"), ("HYX", "ome"), ("XYT", "shaped")],
)
def test_a_tiffs_stated_axes_are_used_though_time_is_not_its_longest(axes, kind):
    counts = counted_ell(20, 40).histograms.reshape(20, 40, 32, 8).sum(-1)
    stored = counts.transpose(["YX".find(axis) for axis in axes]).astype("u2")
    tifffile.imwrite("a.tif", stored, metadata={"axes": axes}, **{kind: True})
    expected = relaywall.Capture.confocal(counts, bin_width=32e-12, wall_size=(1, 0.8))
    assert_is_the_capture("a.tif", expected, **GEOMETRY)


@pytest.mark.parametrize("kind", ["plain", "imagej", "appended", "packed", "lzw", "big-endian"])
def test_tiff_stacks(kind):
    pages = np.moveaxis(COUNTS, -1, 0).astype("u2")
    options = {
        "imagej": {"imagej": True},
        "packed": {"compression": "zlib"},
        "lzw": {"compression": "lzw", "predictor": True},
        "big-endian": {"byteorder": ">"},
    }
    for part in pages if kind == "appended" else [pages]:
        tifffile.imwrite("a.tif", part, append=kind == "appended", **options.get(kind, {}))
    assert_is_the_capture("a.tif", **GEOMETRY)


@pytest.mark.parametrize(("dtype", "order"), [("uint16", "C"), (">f4", "F"), ("double", "F")])
def test_raw_binary(dtype, order):
    Path("a.bin").write_bytes(b"header" + COUNTS.astype(dtype).tobytes(order))
    keys = GEOMETRY | {"shape": COUNTS.shape, "dtype": dtype, "column_major": order == "F"}
    assert_is_the_capture("a.bin", header_bytes=6, **keys)
    with pytest.raises(RelaywallError, match="--header-bytes"):
        relaywall.load("a.bin", **keys)
    with pytest.raises(RelaywallError, match="--shape and --dtype"):
        relaywall.load("a.bin", **GEOMETRY)


@pytest.mark.parametrize("name", ["p-{0}.txt", "Row{1}_Col{2}.npy", "at_{3:g}mm.mat"])
def test_a_file_a_point_in_natural_order(name):
    Path("scan").mkdir()
    for extra in ("notes.txt", "setup_1.npy", ".hidden_1.txt", ".hidden_2.txt"):
        Path("scan", extra).write_text("words")
    for index, row in enumerate(ROWS):
        path = Path("scan", name.format(index + 1, *divmod(index, 10), index / 4))
        if path.suffix == ".txt":
            np.savetxt(path, np.c_[0.032 * np.arange(256), row], header="ns counts")
        else:
            np.save(path, row) if path.suffix == ".npy" else layouts.mat5(path, {f"h{index}": row})
    assert_is_the_capture("scan", **FLAT)


def test_two_series_in_a_folder_need_a_pattern():
    for index, row in enumerate(ROWS):
        np.save(f"light_{index}.npy", row)
        np.save(f"dark_{index}.npy", row[: 256 - (index == 7)])
    with pytest.raises(RelaywallError, match=r"no single series.*light_\*\.npy \(60\)"):
        relaywall.load(".", **FLAT)
    assert_is_the_capture("light_*.npy", **FLAT)
    with pytest.raises(RelaywallError, match=r"dark_7\.npy holds an array of shape \(255,\)"):
        relaywall.load("dark_*.npy", **FLAT)


@pytest.mark.parametrize("kind", ["arrays", "ours", "own points", "one file"])
def test_frames_in_files_and_points_for_each(kind):
    frames, places = (
        [COUNTS + k for k in range(12)],
        [POINTS + np.array([k / 100, 0, 0]) for k in range(12)],
    )
    Path("scan").mkdir()
    for index, (counts, points) in enumerate(zip(frames, places, strict=True)):
        if kind == "ours":
            relaywall.save(CAPTURE.with_rows(counts), f"scan/{index}.h5")
        else:
            np.savez(f"scan/{index}.npz", counts=counts, p=points)
    np.savez("all.npz", counts=np.stack(frames, -1), p=np.stack(places, -1))
    path, keys = {
        "arrays": ("scan", GEOMETRY),
        "ours": ("scan", {}),
        "own points": ("scan", LISTED),
        "one file": ("all.npz", LISTED | {"axes": "point,point,time,frame"}),
    }[kind]
    read = list(relaywall.load_frames(path, **keys))
    np.testing.assert_array_equal([each.histograms for each in read], frames)
    np.testing.assert_allclose(read[10].scan.laser, places[10 * ("laser" in keys)], atol=1e-12)
    assert (relaywall.load(path, frame=10, **keys).histograms == frames[10]).all()


@pytest.mark.parametrize("kind", ["two arrays", "table", "matlab"])
def test_photon_lists(kind):
    points, bins = layouts.photons(COUNTS)
    if kind == "table":
        np.savetxt("a.dat", np.c_[*divmod(points, 10), 32 * bins + 7], "%d", header="row col ps")
        keys = {"photon_list": "array", "photon_time_unit": "1ps"}
    else:
        by_column = np.ravel_multi_index(divmod(points, 10), (6, 10), order="F") + 1
        layouts.mat5(Path("a.dat"), {"at": by_column if kind == "matlab" else points, "t": bins})
        keys = {"photon_list": "at,t", "photon_time_unit": "bins", "column_major": kind == "matlab"}
    expected = relaywall.Capture.confocal(
        COUNTS[..., : bins.max() + 1], bin_width=32e-12, wall_size=(1, 0.8)
    )
    assert_is_the_capture("a.dat", expected, **FLAT, **keys)


def test_photons_that_may_count_from_either_end_need_a_word():
    np.save("a.npy", [[1, 5], [2, 5], [58, 9]])
    keys = FLAT | {"photon_list": "array", "photon_time_unit": "bins"}
    with pytest.raises(RelaywallError, match="--first-index"):
        relaywall.load("a.npy", **keys)
    assert relaywall.load("a.npy", first_index=1, **keys).histograms[0, 0, 5] == 1


@pytest.mark.parametrize("clock", ["points", "lines", "detectors", "dwell"])
def test_photon_hdf5(clock):
    layouts.photon_hdf5("a.h5", COUNTS, clock)
    keys = {"wall_size": "1m,80cm", "lattice": (6, 10), "time_zero": "wall"}
    if clock == "dwell":
        with pytest.raises(RelaywallError, match="--dwell"):
            relaywall.load("a.h5", **keys)
        keys["dwell"] = "1ms"
    assert_is_the_capture("a.h5", **keys)


@pytest.mark.parametrize("other", ["larger noise", "smaller scene", "larger scene"])
def test_a_second_array_that_could_be_the_light_is_never_passed_over(other):
    rival = {
        "larger noise": np.random.default_rng(0).random((40, 40, 200)),
        "smaller scene": COUNTS[:2, :4],
        "larger scene": np.tile(COUNTS, (4, 4, 1)),
    }[other]
    np.savez("a.npz", sig=COUNTS, v=rival)
    with pytest.raises(RelaywallError, match="--histograms NAME"):
        relaywall.load("a.npz", **GEOMETRY)


@pytest.mark.parametrize("axis", range(3))
def test_a_cubes_time_axis_is_told_by_its_light(axis):
    counts = counted_ell(32, 32, 1.0).histograms.reshape(32, 32, 32, 8).sum(-1)
    expected = relaywall.Capture.confocal(counts, bin_width=256e-12, wall_size=1.0)
    np.save("a.npy", np.moveaxis(counts, -1, axis))
    assert_is_the_capture("a.npy", expected, bin_width="256ps", wall_size="1m")
    np.save("a.npy", np.random.default_rng(0).poisson(3, counts.shape))
    with pytest.raises(RelaywallError, match="--axes"):
        relaywall.load("a.npy", **GEOMETRY)


def test_transposed_points_are_turned_back_and_others_refused():
    np.savez("a.npz", counts=COUNTS, p=POINTS.swapaxes(0, 1))
    assert_is_the_capture("a.npz", **LISTED)
    np.savez("a.npz", counts=COUNTS, p=POINTS.reshape(4, 15, 3))
    with pytest.raises(RelaywallError, match=r"\(4, 15\), but the histograms call for \(6, 10\)"):
        relaywall.load("a.npz", **LISTED)


@pytest.mark.parametrize("flat", ["histograms", "points", "histograms beside points"])
def test_matlabs_order_is_offered_where_the_usual_one_scrambles(flat):
    counts = COUNTS if flat == "points" else COUNTS.reshape(60, -1, order="F")
    np.savez(
        "a.npz", counts=counts, p=POINTS.reshape(60, 3, order="F") if flat == "points" else POINTS
    )
    keys = FLAT if flat == "histograms" else LISTED
    with pytest.raises(RelaywallError, match="--column-major"):
        relaywall.load("a.npz", **keys)
    assert_is_the_capture("a.npz", column_major=True, **keys)


def test_a_flattened_lattice_takes_named_axes_and_columns_that_snake():
    snake = COUNTS[::-1, ::-1].copy()
    snake[:, 1::2] = snake[::-1, 1::2].copy()
    np.save("a.npy", snake.reshape(60, -1, order="F"))
    assert_is_the_capture("a.npy", axes="y,x,time", column_major=True, serpentine=True, **FLAT)


def test_zeros_are_no_measurement():
    np.save("a.npy", 0 * COUNTS)
    with pytest.raises(RelaywallError, match=r"Every value .* is zero"):
        relaywall.load("a.npy", **GEOMETRY)
    for work in (relaywall.reconstruct, relaywall.recognize):
        with pytest.raises(RelaywallError, match=r"Every value .* is zero"):
            work(CAPTURE.with_rows(0 * ROWS))


def test_info_shows_scalars_and_tells_the_axes_by_the_points(command):
    np.savez("a.npz", counts=ROWS[:, :40].T + 1, p=POINTS.reshape(-1, 3), step=3.2e-11)
    output = command("info", "a.npz")[1]
    offer = tomllib.loads(output)
    assert "step () float64 = 3.2e-11" in output
    assert (offer["axes"], offer["laser"], offer["sensor"]) == (["time", "point"], "p", "p")


@pytest.mark.parametrize(
    ("path", "description"),
    [
        ("foam/letter_u_50.mat", "foam"),
        ("keyhole/scan_10-15-19_21-12.mat", "keyhole"),
        ("netf/zaragoza256_downto16_preprocessed.mat", "netf"),
        ("range_18m/1.mat", "range_18m"),
        ("raw_scan", "raw_scan"),
        ("raw_scan/data_tuan.mat", "raw_scan"),
        ("point_lists/statue/full", "point_lists"),
        ("point_lists/figure_4/full/sub_Sig.mat", "point_lists_figure_4"),
        ("consumer_spad/letter_u.npz", "consumer_spad"),
        ("consumer_spad/hand_held", "consumer_spad_hand_held"),
    ],
)
def test_a_public_file_names_the_description_that_opens_it(path, description, shared):
    with pytest.raises(RelaywallError, match=rf"--description {description}\.") as refusal:
        relaywall.load(shared / "captures" / path)
    assert "tof.mat" not in str(refusal.value)
    assert next(
        iter(
            relaywall.load_frames(shared / "captures" / path, description)
            if "held" in path
            else [relaywall.load(shared / "captures" / path, description)]
        )
    ).histograms.any()


@pytest.mark.parametrize("slip", ["n/a", "", "#DIV/0!", "about 3"])
def test_a_first_row_with_a_slip_is_not_dropped_as_a_header(slip, tmp_path):
    rows = np.random.default_rng(0).poisson(3, (16, 24)).astype(str).astype(object)
    rows[0, 0] = slip
    np.savetxt(path := tmp_path / "scan.csv", rows, "%s", ",")
    with pytest.raises(relaywall.RelaywallError, match="line 1"):
        relaywall.load(path, lattice=(4, 4), bin_width=32e-12, wall_size=1)
