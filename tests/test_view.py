"""The web page, in a real browser; the comparison figure; and notebooks."""

import dataclasses
import io
import re

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import expect
from scatterers import render_scatterers
from scenes import TIME, counted_ell, ell, scans

import relaywall
from relaywall.methods.registry import QUICK
from relaywall.view.overview import write_overview

CAPTURE = counted_ell()
CANVASES = "volume", "image", "depth", "slices", "light"
MARKUP = """<img src=x onerror="document.title='run'"><script>document.title='run'<!--$x.h5"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relaywall.save(CAPTURE, "scan.h5")


@pytest.fixture
def opened(browser, tmp_path):
    """Open a page offline. It may ask for nothing else, and log no error."""
    context, events = browser.new_context(offline=True, has_touch=True), []

    def open_page(name="out/view.html"):
        page, address = context.new_page(), (tmp_path / name).as_uri()
        page.on("request", lambda request: request.url == address or events.append(request.url))
        page.on("console", lambda message: message.type != "error" or events.append(message.text))
        page.on("pageerror", events.append)
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    context.close()
    assert not events


def picture(page, name):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return matplotlib.image.imread(io.BytesIO(page.locator(f"#{name}").screenshot()))[..., :3]


def colourful(image):
    """Pixels that are neither the grey of the labels nor the dark background."""
    return int((np.ptp(image, axis=-1) > 0.2).sum())


def test_the_page_draws_and_its_controls_change_it(command, opened):
    assert command("reconstruct", "scan.h5")[0] == command("view", "out/result.h5")[0] == 0
    page = opened()
    first = {name: picture(page, name) for name in CANVASES}
    assert all(colourful(first[name]) > 200 for name in CANVASES if name != "image")
    assert (first["image"].min(-1) > 0.9).sum() > 50
    assert "depths" in page.inner_text("#settings")
    assert float(page.inner_text("#slice-text").split()[0]) == pytest.approx(0.5, abs=0.015)
    page.fill("#threshold", "95")
    thinned = picture(page, "volume")
    assert 0 < colourful(thinned) < colourful(first["volume"]) / 2
    page.drag_and_drop("#volume", "#volume", target_position={"x": 30, "y": 40})
    assert (picture(page, "volume") != thinned).any()
    for slider, name in (("slice", "slices"), ("time", "light")):
        label = page.inner_text(f"#{slider}-text")
        page.fill(f"#{slider}", "0")
        assert (picture(page, name) != first[name]).any()
        assert page.inner_text(f"#{slider}-text") != label
    page.click("#play")
    expect(page.locator("#time")).not_to_have_value("0")


def test_the_pointer_reads_the_distance_where_the_object_is(command, opened):
    assert command("view", "scan.h5", "--method", "F-K")[0] == 0
    page = opened()
    image = picture(page, "image").sum(-1)
    row, column = np.unravel_index(image.argmax(), image.shape)
    assert column < image.shape[1] / 2  # x falls with the column, and the L is at x > 0
    page.hover("#depth", position={"x": int(column) + 2, "y": int(row) + 2})
    distance, x, y, _ = map(float, re.findall(r"-?\d\.\d+", page.inner_text("#depth-text")))
    assert distance == pytest.approx(0.5, abs=0.01)
    assert np.linalg.norm(ell()[:, :2] - (x, y), axis=1).min() < 0.03
    page.hover("#depth", position={"x": 0.8 * image.shape[1], "y": image.shape[0] / 2})
    assert page.inner_text("#depth-text").startswith("No surface")


@pytest.mark.acceptance
def test_a_tap_and_the_keys_read_a_distance_and_leave_a_marker(command, opened):
    assert command("view", "scan.h5", "--method", "dlct")[0] == 0
    page = opened()
    assert page.inner_text("p").startswith("scan.h5: 24 x 28") and page.is_visible("#shaded")
    image = picture(page, "image")
    row, column = np.unravel_index(image.sum(-1).argmax(), image.shape[:2])
    page.tap("#image", position={"x": int(column) + 2, "y": int(row) + 2})
    assert re.match(r"Distance 0\.(49|50).*normal", page.inner_text("#depth-text"))
    assert colourful(picture(page, "image")) > colourful(image) + 20
    page.tap("#image", position={"x": 0.8 * image.shape[1], "y": image.shape[0] / 2})
    assert page.inner_text("#depth-text").startswith("No surface")
    page = opened()
    page.press("#depth", "ArrowLeft")
    first = page.inner_text("#depth-text")
    page.press("#depth", "Shift+ArrowRight")
    assert first.startswith("Distance") and page.inner_text("#depth-text") != first


@pytest.mark.acceptance
def test_zoom_slices_and_units(command, opened):
    assert command("view", "scan.h5", "--method", "phasor")[0] == 0
    page = opened()
    assert re.search(r"wavelength\s+[\d.]+ cm", page.inner_text("#settings"))
    page.tap("#reset")
    whole = colourful(picture(page, "volume"))
    page.press("#volume", "-")
    page.tap("#zoom-out")
    assert colourful(picture(page, "volume")) < 0.9 * whole
    page.press("#volume", "0")
    assert colourful(picture(page, "volume")) == pytest.approx(whole, rel=0.02)
    page.fill("#slice", "0")
    thin = picture(page, "slices").sum()
    page.fill("#thickness", page.get_attribute("#thickness", "max"))
    assert picture(page, "slices").sum() > thin and "cm" in page.inner_text("#thickness-text")


@pytest.mark.acceptance
def test_the_page_fits_a_phone(command, opened):
    assert command("view", "scan.h5", "--method", "fk")[0] == 0
    page = opened()
    page.set_viewport_size({"width": 320, "height": 640})
    widths = set()
    for moment in ("0", "90"):
        page.fill("#time", moment)
        widths.add(page.locator("#time").bounding_box()["width"])
    assert len(widths) == 1 and widths.pop() > 240
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    page.click("#time-text")
    assert page.inner_text("#play") == "Play"
    page.set_viewport_size({"width": 640, "height": 320})
    page.hover("#volume")
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 200)
    page.wait_for_function(f"() => scrollY > {before}")
    assert page.locator("#volume").bounding_box()["height"] < 320


def test_another_capture_is_never_shown_as_a_results_own(command, tmp_path):
    command("reconstruct", "scan.h5", "--method", "fk")
    (tmp_path / "scan.h5").rename("moved.h5")
    relaywall.save(counted_ell(photons=10), "other.h5")
    assert command("view", "out", "--capture", "moved.h5")[0] == 0
    status, _, errors = command("view", "out", "--capture", "other.h5")
    assert status == 1 and "not made from other.h5" in errors


def test_an_inferred_depth_is_pale_on_the_page_and_in_the_overview(command, opened):
    plain = relaywall.reconstruct(CAPTURE, "fk")
    depth, measured = np.full(plain.image.shape, 0.5), np.ones(plain.image.shape)
    pale = []
    for rows in (0, len(measured) // 2):
        measured[:rows] = 0
        result = dataclasses.replace(plain, depth=depth, measured=measured)
        relaywall.save_result(result, f"{rows}.h5")
        assert command("view", f"{rows}.h5", "--out", f"{rows}.html")[0] == 0
        write_overview(result, "", f"{rows}.png", dpi=60)
        shown = picture(opened(f"{rows}.html"), "depth"), matplotlib.image.imread(f"{rows}.png")
        veiled = 0.65 + 0.35 * np.array(matplotlib.colormaps["viridis_r"](0.5)[:3])
        pale.append([(np.abs(each[..., :3] - veiled).max(-1) < 0.02).sum() for each in shown])
    assert max(pale[0]) < 200 and min(pale[1]) > 5000


def test_markup_in_a_name_or_a_note_stays_text(command, opened, tmp_path):
    result = relaywall.reconstruct(CAPTURE, "lfe")
    marked = type(result)(**vars(result) | {"notes": (MARKUP,), "settings": {MARKUP: MARKUP}})
    relaywall.save_result(marked, MARKUP)
    assert "--capture" in command("view", MARKUP, "--out", "page.html")[1]
    page = opened("page.html")
    assert page.title() == page.inner_text("h1") == page.inner_text("li") == MARKUP
    assert page.locator("img").count() == 0 and page.is_hidden("#wall")
    assert page.is_visible("#no-light") and "no volume" in page.inner_text("h2")
    assert colourful(picture(page, "volume")) > 100


@pytest.mark.parametrize("kind", ["exhaustive", "dark"])
def test_other_captures_get_a_page(kind, command, opened):
    dark = CAPTURE.with_rows(0 * CAPTURE.rows + 1)
    capture = dark if kind == "dark" else render_scatterers(ell(), scans()[kind], TIME)
    relaywall.save(capture, "scan.h5", force=True)
    assert command("view", "scan.h5", "--method", "phasor")[0] == 0
    page = opened()
    assert page.is_visible("#verdict") == (kind == "dark")
    assert kind == "dark" or colourful(picture(page, "light")) > 200


def test_a_page_never_takes_the_light_of_a_changed_capture_or_a_users_file(command, tmp_path):
    command("reconstruct", "scan.h5", "--method", "fk")
    assert "--capture" not in command("view", "out")[1]
    relaywall.save(counted_ell(photons=10), "scan.h5", force=True)
    assert "--capture" in command("view", "out")[1]
    assert "finished result" in command("view", "out", "--method", "lct")[2]
    (tmp_path / "mine.html").write_text("mine")
    assert "left alone" in command("view", "out", "--out", "mine.html")[2]


@pytest.mark.acceptance
def test_compare_draws_every_method_that_suits_the_scan(command):
    status, output, _ = command("compare", "scan.h5")
    assert status == 0 and re.findall(r"(?m)^  (\w+) +[\d.]+ s$", output) == list(QUICK)[1:]
    wide = matplotlib.image.imread("out/compare.png").shape[1]
    relaywall.save(render_scatterers(ell(), scans()["fixed laser"], TIME), "fixed.h5")
    output = command("compare", "fixed.h5", "--depths", "45cm,55cm")[1]
    assert re.findall(r"(\w+) +skipped", output) == ["fk", "lct", "dlct"]
    assert matplotlib.image.imread("out/compare.png").shape[1] < 0.8 * wide
    assert "Use phasor" in command("compare", "fixed.h5", "--methods", "bp,F-K")[2]
    assert "None of these" in command("compare", "scan.h5", "--methods", "fk", "--snr", "1")[2]


def test_a_capture_and_a_result_show_themselves_in_a_notebook():
    for each in (CAPTURE, relaywall.reconstruct(CAPTURE)):
        assert colourful(matplotlib.image.imread(io.BytesIO(each._repr_png_()))[..., :3]) > 1000
