"""Recordings as they leave an instrument: wrapped, cut short, or timed a little wrongly."""

from pathlib import Path

import numpy as np
import ptufile
import pytest
from scatterers import render_scatterers
from scenes import brightest, patch

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.preprocess.unscanned import scanned_points

BIN, PLACE = 64e-12, (0.22, 0.14, 0.55)
SCAN, GEOMETRY = Scan.confocal(24, 24, 1.0), {"bin_width": BIN, "wall_size": 1.0}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(wall_at, period=390.0, ambient=0.05, wall=1200, width=1.0):
    """Counts of a small plate and of the wall's own return, within one laser period."""
    bins, means = int(np.ceil(period)), 0
    for zero in (wall_at - period, wall_at, wall_at + period):
        light = render_scatterers(patch(*PLACE, 0.05), SCAN, TimeAxis(BIN, bins, -zero * BIN))
        pulse = wall * np.exp(-0.5 * ((np.arange(bins) + 0.5 - zero) / width) ** 2)
        means = means + 2 * light.histograms + pulse
    means = (means + ambient) * (period - np.arange(bins)).clip(0, 1)
    return np.random.default_rng(0).poisson(means).astype(np.uint16)


def write_ptu(counts, period=390.0):
    ptufile.imwrite(
        "a.ptu",
        counts,
        period * BIN,
        BIN,
        pixel_time=period * BIN * 8000,
        has_frames=counts.ndim > 3,
    )


def edit_ptu(share=1.0, **renamed):
    """Keep a share of the records, and rename tags so that they are as good as absent."""
    with ptufile.PtuFile("a.ptu") as file:
        offset, count = file.record_offset, int(share * file.number_records)
    content = bytearray(Path("a.ptu").read_bytes()[: offset + 4 * count])
    at = content.index(b"TTResult_NumberOfRecords") + 40
    content[at : at + 8] = count.to_bytes(8, "little")
    for old, new in renamed.items():
        content = content.replace(old.encode(), new.encode().ljust(len(old), b"\0"))
    Path("a.ptu").write_bytes(content)


def assert_in_place(capture):
    result = relaywall.reconstruct(capture)
    np.testing.assert_allclose(brightest(result)[:2], PLACE[:2], atol=0.035)
    lit = result.depth[result.image > 0.25 * result.image.max()]
    np.testing.assert_allclose(np.nanpercentile(lit, (5, 95)), PLACE[2], atol=0.015)


@pytest.mark.parametrize("period", [390.0, 390.625])
@pytest.mark.parametrize("wall_at", [0.4, 20, 350.3])
@pytest.mark.parametrize("zero", ["peak", "constant"])
@pytest.mark.one_case
def test_a_recording_that_covers_its_period_wraps_by_itself(period, wall_at, zero):
    write_ptu(recorded(wall_at, period, ambient=0), period)
    capture = relaywall.load(
        "a.ptu", wall_size=1.0, time_zero=zero if zero == "peak" else f"{wall_at}bins"
    )
    assert capture.time.bins == 390 and capture.rows[:, -20:].mean(0).max() < 0.05
    assert_in_place(capture)


def test_a_stray_photon_does_not_move_the_period():
    counts = np.pad(recorded(350), [(0, 0), (0, 0), (0, 16)])
    counts[5, 5, -1] = 1
    write_ptu(counts)
    assert_in_place(relaywall.load("a.ptu", wall_size=1.0, time_zero="peak"))


@pytest.mark.parametrize(
    "keys",
    [
        {"time_zero": "200bins"},
        {"start": -200 * BIN},
        {"time_zero": "peak"},
        {"time_zero": "200bins", "periodic": True},
        {"time_table": "zeros.npy", "time_table_unit": "bins"},
    ],
)
def test_bins_count_from_time_zero(keys):
    np.save("a.npy", recorded(200))
    np.save("zeros.npy", np.full((24, 24), 200))
    capture = relaywall.load("a.npy", bins=150, **GEOMETRY, **keys)
    assert (capture.time.bins, round(capture.time.start / BIN, 3)) == (150, 0)
    assert_in_place(capture)


@pytest.mark.parametrize("periodic", [False, True])
def test_bins_count_from_the_wall_when_times_include_the_legs(periodic):
    origin = np.array([-1, 0, 2.5 if periodic else 1])
    scan, time = Scan(SCAN.laser, SCAN.sensor, origin, origin), TimeAxis(BIN, 780, 0, True)
    light = render_scatterers(patch(*PLACE, 0.05), scan, time).histograms
    np.save("a.npy", light[..., :390] + light[..., 390:])
    devices = {"time_zero": "devices", "laser_position": origin, "sensor_position": origin}
    capture = relaywall.load("a.npy", bins=130, periodic=periodic, **GEOMETRY, **devices)
    assert capture.time.bins == 130
    assert_in_place(capture)


@pytest.mark.parametrize("saved", ["ptu", "zeros", "NaN", "by column"])
@pytest.mark.one_case
def test_a_scan_that_stopped_early_has_missing_points(saved):
    counts = recorded(20).astype(np.float32)
    if saved == "ptu":
        write_ptu(counts.astype(np.uint16))
        edit_ptu(0.65)
    else:
        order = counts.swapaxes(0, 1) if saved == "by column" else counts
        order[16:], order[15, 9:] = (np.nan,) * 2 if saved == "NaN" else (0, 0)
        np.save("a.npy", counts)
    capture = relaywall.load("a.ptu" if saved == "ptu" else "a.npy", time_zero="peak", **GEOMETRY)
    measured = ~np.isnan(capture.rows[:, 0])
    assert measured.sum() == (15 * 24 if saved == "ptu" else 15 * 24 + 9)
    assert capture.rows[measured].any(-1).all() and capture.scan.lattice.y[0] == 0.5
    assert_in_place(capture)


def test_a_last_part_of_a_frame_is_left_out():
    write_ptu(np.stack([counts := recorded(20)] * 3))
    edit_ptu(0.85)
    capture = relaywall.load("a.ptu", wall_size=1.0, time_zero="0ps", periodic=False)
    np.testing.assert_array_equal(capture.histograms, 2 * counts)


def test_an_old_style_header_is_read_by_its_markers_or_named():
    write_ptu(counts := recorded(20))
    edit_ptu(ImgHdr_LineStart="Gone", Measurement_SubMode="AlsoGone")
    keys = {"wall_size": 1.0, "time_zero": "0ps", "periodic": False}
    with pytest.raises(RelaywallError, match="--lattice"):
        relaywall.load("a.ptu", **keys)
    np.testing.assert_array_equal(
        relaywall.load("a.ptu", lattice=(24, 24), **keys).histograms, counts
    )
    edit_ptu(ImgHdr_LineStop="ImgHdr_TStartTo")
    with pytest.raises(RelaywallError, match="old-style image header"):
        relaywall.load("a.ptu", **keys)


@pytest.mark.parametrize("scale", [0.1, 1, 5])
@pytest.mark.parametrize(("late", "width"), [(3, 1), (5, 1), (8, 3), (40, 1), (150, 2), (-5, 1)])
def test_a_wall_return_off_time_zero_stops_the_run(late, width, scale):
    geometry = {"bin_width": scale * BIN, "wall_size": scale, "start": -10 * scale * BIN}
    capture = Capture.confocal(recorded(10 + late, width=width), **geometry)
    side = "after" if late > 0 else "before"
    with pytest.raises(RelaywallError, match=rf"{abs(late)}\.0 bins .* {side} time zero"):
        relaywall.reconstruct(capture)


def test_a_wall_return_that_was_never_aligned_stops_the_run():
    counts = recorded(30, ambient=1, wall=30_000)
    delays = np.rint(2 * np.linalg.norm(SCAN.laser - [-1, 0, 1], axis=-1) / (BIN * 3e8)).astype(int)
    np.save("a.npy", np.take_along_axis(counts, (np.arange(390) - delays[..., None]) % 390, -1))
    with pytest.raises(RelaywallError, match="--time-zero peak"):
        relaywall.reconstruct(relaywall.load("a.npy", **GEOMETRY))
    assert_in_place(relaywall.load("a.npy", time_zero="peak", periodic=True, **GEOMETRY))


@pytest.mark.parametrize("kind", ["at zero", "gated in its tail", "a wall behind", "told"])
def test_what_is_no_late_wall_return_runs(kind):
    counts, options = (
        recorded(5 if kind == "told" else 0, ambient=1, wall=1200 * (kind != "a wall behind")),
        {},
    )
    if kind == "gated in its tail":
        counts = counts + np.random.default_rng(1).poisson(
            3000 * np.exp(-np.arange(390) / 4), counts.shape
        )
        counts[..., :6] = 0
    if kind == "a wall behind":
        counts = counts + np.random.default_rng(1).poisson(
            40 * (np.arange(390) > 120) * (120 / np.arange(1, 391)) ** 7, counts.shape
        )
        options = {"depths": (0.4, 0.7)}
    if kind == "told":
        options = {"gate": 0.2}
    assert relaywall.reconstruct(Capture.confocal(counts, **GEOMETRY), **options).found


@pytest.mark.parametrize("pattern", ["every third", "scattered", "the middle"])
@pytest.mark.parametrize("unit", [1, 0.003])
@pytest.mark.one_case
def test_zeros_at_unscanned_points_are_a_sparse_scan(pattern, unit):
    counts, (row, column) = unit * recorded(0, wall=0), np.indices((24, 24))
    scanned = {
        "every third": (row % 3 == 0) & (column % 3 == 0),
        "scattered": np.random.default_rng(0).random((24, 24)) < 0.2,
        "the middle": np.hypot(row - 11, column - 11) < 8,
    }[pattern]
    stored = Capture.confocal(counts * scanned[..., None], **GEOMETRY)
    listed = Capture.from_points(counts[scanned], *[SCAN.laser[scanned]] * 2, bin_width=BIN)
    result = relaywall.reconstruct(stored, "phasor")
    assert result.notes[0].startswith(f"sparse scan: {scanned.sum()} of 576")
    np.testing.assert_array_equal(result.image, relaywall.reconstruct(listed, "phasor").image)
    first, second = (relaywall.Stream(k, calibrate=False)(k.histograms) for k in (stored, listed))
    np.testing.assert_array_equal(first.image, second.image)


@pytest.mark.parametrize("cause", ["few photons", "a short record"])
def test_points_that_are_dark_by_rights_stay(cause):
    counts = recorded(0, ambient=0, wall=0)
    few = np.random.default_rng(0).binomial(counts, 0.4 / counts.sum(-1).mean())
    dark = Capture.confocal(few if cause == "few photons" else 30 * counts[..., :68], **GEOMETRY)
    assert (~dark.rows.any(-1)).mean() > 0.5 and scanned_points(dark) is None
