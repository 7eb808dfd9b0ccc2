"""Detector arrays, time tags, keeping up, and the live page."""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import urllib.error
import urllib.request
from functools import partial
from pathlib import Path

import numpy as np
import ptufile
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scatterers import render_scatterers
from scenes import bright_depth, ell, likeness
from t3_files import TICK, tagged, write_t3
from test_tracking import ROOM, STILL, echo, wandering
from test_view import colourful, picture

import relaywall
from relaywall import Photons, RelaywallError, Scan, Stream, TimeAxis
from relaywall.core.scan import lattice_points
from relaywall.io.time_tags import tagged_frames
from relaywall.io.writers import write_frames
from relaywall.preprocess.correction import Correction, delayed
from relaywall.simulate.detector import Detector

LASERS, PIXELS = (
    lattice_points(16, 16, 1.0).reshape(-1, 3),
    lattice_points(5, 5, 0.14).reshape(-1, 3),
)
SCAN, TIME, DEPTHS = Scan(LASERS[:, None], PIXELS), TimeAxis(48e-12, 192), (0.55, 0.65, 0.75)
LIGHT = [render_scatterers(ell(depth), SCAN, TIME) for depth in DEPTHS]
FRAMES = [Detector(photons=20, ambient=4).record(each, k) for k, each in enumerate(LIGHT)]
DWELL = 30
DESCRIPTION = f"""
file = "array.ptu"
axes = ["laser", "sensor", "time"]
laser = "lasers.npy"
sensor = "pixels.npy"
point_scale = "1m"
time_zero = "wall"
frame_marker = 1
dwell = "{DWELL * TICK * 1e6:g}us"
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(frames, share=1.0):
    photons = tagged([each.histograms for each in frames], DWELL)
    write_t3(Path("array.ptu"), photons.between(0, share * photons.last_tick + 1), TIME.bin_width)
    np.save("lasers.npy", LASERS)
    np.save("pixels.npy", PIXELS)
    Path("array.toml").write_text(DESCRIPTION)
    return "array.toml"


def exactly(frame, result, monkeypatch):
    """With the result's settings, by backprojection of every pair."""
    with monkeypatch.context() as patch:
        patch.setattr("relaywall.operators.scan_waves._LEAST_SAVING", np.inf)
        settings = result.settings | {"calibrate": False, "correction": None, "flatten": True}
        return relaywall.reconstruct(frame, "phasor", **settings)


@pytest.mark.parametrize("wavelength", [None, 0.15])
@pytest.mark.one_case
def test_an_arrays_stream_is_the_backprojection_of_every_pair(wavelength, monkeypatch):
    stream = Stream(FRAMES[0], wavelength=wavelength, calibrate=False)
    for frame, depth in zip(FRAMES, DEPTHS, strict=True):
        result = stream(frame.histograms)
        assert "remapped" in result.notes[0] and bright_depth(result) == pytest.approx(
            depth, abs=0.02
        )
    assert likeness(result.image, exactly(frame, result, monkeypatch).image) > 0.97


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.acceptance
def test_each_pixels_delay_and_gain_are_honoured_and_bad_ones_masked(streamed, monkeypatch):
    rng = np.random.default_rng(0)
    late, gains = np.tile(rng.normal(0, 150e-12, 25), (256, 1)), rng.uniform(0.5, 1.5, 25)
    light = delayed(LIGHT[1], -late)
    light = light.with_rows(light.histograms * gains[:, None])
    counts = Detector(photons=20, ambient=4).record(light, 0).histograms
    counts[:, 3] = 0
    counts[:, 7] += rng.poisson(40, counts[:, 7].shape)
    spoiled, options = (
        light.with_rows(counts),
        {"correction": Correction(delays=late), "calibrate": False},
    )
    result = (
        Stream(spoiled, **options)(spoiled)
        if streamed
        else relaywall.reconstruct(spoiled, "phasor", **options)
    )
    assert re.search(r"512 of hot or dead|256 dead, 256 hot", " ".join(result.notes))
    assert likeness(result.image, exactly(FRAMES[1], result, monkeypatch).image) > 0.95


def test_time_tags_give_what_their_histograms_do(caplog):
    photons = tagged([each.histograms for each in (*FRAMES, FRAMES[0])], DWELL, lag=9)
    cuts = np.linspace(0, 0.9 * photons.last_tick, 12)
    chunks = (photons.between(*ends) for ends in itertools.pairwise(cuts))
    stream = Stream(FRAMES[0], calibrate=False)
    scanner = {"frame_marker": 1, "dwell": DWELL * TICK, "scan_lag": 8.5 * TICK}
    results = list(stream.follow(chunks, drop=False, **scanner))
    for result, frame in zip(results, FRAMES, strict=True):
        np.testing.assert_allclose(
            result.image, stream(frame).image, atol=1e-3 * result.image.max()
        )
    assert "a part of a frame, after 3 whole ones" in caplog.text
    with pytest.raises(RelaywallError, match="frame_marker or dwell"):
        next(stream.follow([photons]))
    with pytest.raises(RelaywallError, match="whole numbers"):
        Photons([1, 2], [0], [5, 6], TICK)


@given(st.lists(st.integers(0, 400), max_size=6), st.booleans())
def test_frames_do_not_depend_on_how_the_tags_are_cut_into_chunks(cuts, marked):
    ticks = np.arange(400)
    photons = Photons(ticks % 7, 0 * ticks, ticks, 1.0, {1: [30, 150, 270, 390]})
    chunks = (photons.between(*ends) for ends in itertools.pairwise([0, *sorted(cuts), 400]))
    frames = list(tagged_frames(chunks, 1 if marked else None, 120, print))
    assert [each.ticks.tolist() for each in frames] == [list(range(120))] * 3
    assert [each.bins[0] for each in frames] == [(30 * marked + 120 * k) % 7 for k in range(3)]


def test_a_stream_that_lags_drops_whole_frames_and_says_so():
    small = render_scatterers(ell(), Scan.confocal(8, 8, 1.0), TIME)
    has_begun, has_all = threading.Event(), threading.Event()

    def source():
        yield small
        has_begun.wait()
        yield from [small.histograms] * 4
        has_all.set()
        raise RelaywallError("unplugged")

    stream = Stream(small, "fk", preprocess=False)
    next(results := stream.follow(source()))
    has_begun.set()
    has_all.wait()
    assert next(results).notes[-1].endswith("lags: 3") and (stream.number, stream.dropped) == (4, 3)
    with pytest.raises(RelaywallError, match="unplugged"):
        next(results)


def test_a_t3_file_is_replayed_frame_by_frame_and_its_last_part_left_out(command, monkeypatch):
    monkeypatch.setattr("relaywall.io.containers.tcspc._RECORDS_AT_ONCE", 20_011)
    frames = relaywall.load_frames(recorded([*FRAMES, FRAMES[0]], share=0.9))
    for read, frame in zip(frames, FRAMES, strict=True):
        np.testing.assert_array_equal(read.histograms[..., : TIME.bins], frame.histograms)
    status, out, _ = command("reconstruct", "array.toml", "--no-calibrate", "--no-confidence")
    assert status == 0 and "after 3 whole ones, is left out" in out and "a surface in 3" in out
    recorded(FRAMES[:1], share=0.5)
    assert "no whole frame" in command("reconstruct", "array.toml")[2]


def test_replay_takes_no_more_memory_for_a_longer_file(monkeypatch):
    monkeypatch.setattr("relaywall.io.containers.tcspc._RECORDS_AT_ONCE", 50_000)

    def peak(count):
        recorded(FRAMES[:1] * count)
        tracemalloc.start()
        assert sum(1 for _ in relaywall.load_frames("array.toml")) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(12) < 1.1 * peak(3)


def test_the_frames_of_picoquants_own_image_layout_are_a_sequence():
    counts = np.random.default_rng(0).poisson(0.3, (3, 6, 5, 40)).astype(np.uint16)
    ptufile.imwrite("a.ptu", counts, 4e-9, 1e-10, pixel_time=4e-6, has_frames=True)
    frames = relaywall.load_frames("a.ptu", wall_size=1.0, time_zero="0ps", periodic=False)
    np.testing.assert_array_equal([each.histograms for each in frames], counts)


def replayed(browser, *arguments):
    """Play to the end in a browser, and give the page, the output and the exit status."""
    line = [sys.executable, "-m", "relaywall", "live", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = next(each for each in process.stdout if each.startswith("Open")).split()[1]
            assert address.startswith("http://127.0.0.1:")
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(address.rsplit("/", 2)[0] + "/state")
            page, errors = browser.new_page(), []
            page.on("pageerror", errors.append)
            page.goto(address)
            page.wait_for_selector("body[data-ended]", timeout=120_000)
            assert not errors
            output = "".join(itertools.takewhile(lambda each: "Ctrl-C" not in each, process.stdout))
        finally:
            process.send_signal(signal.SIGINT)
    return page, output, process.returncode


@pytest.mark.acceptance
def test_the_live_page_plays_a_t3_file(browser):
    page, _, status = replayed(browser, recorded(FRAMES), "--no-calibrate", "--rate", 4)
    expect(page.locator("#progress")).to_contain_text("Frame 3 of 3")
    assert status == 0 and re.fullmatch(r"A surface at 0\.7[456] m", page.inner_text("#image-text"))
    assert (picture(page, "image").min(-1) > 0.9).sum() > 50


def test_the_live_page_shows_a_track_and_what_was_dropped(browser, shared):
    walking = shared / "captures/consumer_spad/person_walking.npz"
    page, output, status = replayed(browser, walking, "--rate", 1000)
    assert status == 0 and "dropped, since solving lags" in page.inner_text("#progress")
    assert page.inner_text("#top-text").startswith("Target 1 at") and "1 track" in output
    assert colourful(picture(page, "top")) > 100 and Path("out/track.csv").is_file()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a terminal to close")
@pytest.mark.parametrize("ending", ["Ctrl-C, again and again", "a closed terminal"])
@pytest.mark.one_case
def test_a_short_look_saves_its_track_and_keeps_the_finished_one(ending, command):
    import pty

    means = (STILL + (k >= 10) * echo(place) for k, place in enumerate(wandering(0, 60)))
    write_frames(map(ROOM.with_rows, map(np.random.default_rng(0).poisson, means)), Path("walk.h5"))
    command("track", "walk.h5")
    finished = Path("out/track.csv").read_bytes()
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "relaywall", "live", "walk.h5", "--rate", "1", "--no-calibrate"]
    # As in a background job, Ctrl-C starts out ignored.
    ignoring = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with subprocess.Popen(line, stdout=terminal, stderr=terminal, preexec_fn=ignoring) as process:
        try:
            os.close(terminal)
            with open(screen, closefd=False) as shown:
                address = next(each for each in shown if each.startswith("Open")).split()[1]
            while b"frame" not in urllib.request.urlopen(f"{address}state").read():
                time.sleep(0.02)
            if ending == "a closed terminal":
                os.close(screen)
                process.send_signal(signal.SIGHUP)
            while process.poll() is None and not Path("out/earlier").exists():
                process.send_signal(signal.SIGINT)
                time.sleep(0.01)
            process.wait(60)
        finally:
            process.kill()
    (kept,) = Path("out/earlier").iterdir()
    assert (kept / "track.csv").read_bytes() == finished
    assert 0 < len(Path("out/track.csv").read_bytes()) < len(finished)
