"""A user's own method, as a function or a class, wherever a shipped one goes."""

import json
import sys
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
import torch
from scenes import bright_depth, counted_ell, likeness

import relaywall
from relaywall import Method, RelaywallError, Stream
from relaywall.core.options import option
from relaywall.operators.backprojection import Backprojection

CAPTURE = counted_ell()
MODULE = """
import torch
from relaywall.operators.backprojection import Backprojection

def squared(capture, grid):
    return Backprojection(capture.scan, capture.time, grid)(torch.tensor(capture.rows)) ** 2

def ahead(capture):
    return capture.histograms.transpose(2, 0, 1)
"""


def on_the_grid(capture, grid):
    return Backprojection(capture.scan, capture.time, grid)(torch.tensor(capture.rows)) ** 4


def straight_ahead(capture):
    return np.moveaxis(capture.histograms, -1, 0)


def another_method(capture):
    return relaywall.reconstruct(capture, "fk", preprocess=False)


@dataclass(frozen=True, kw_only=True)
class Powered(Method):
    power: float = option("number", "The power of the sum.", 2.0, limits=(1, 8))

    def solve(self, problem):
        operator = Backprojection(problem.capture.scan, problem.capture.time, problem.grid)
        return operator(torch.tensor(problem.capture.rows)) ** self.power


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    (tmp_path / "mine.py").write_text(MODULE)
    relaywall.save(CAPTURE, "capture.h5")


@pytest.mark.parametrize(
    "method", [on_the_grid, straight_ahead, another_method, Powered, Powered()]
)
def test_it_gets_cleaned_light_and_a_finished_result(method):
    gated = counted_ell(wall=1e5)
    for result in (
        relaywall.reconstruct(gated, method),
        Stream(gated, method, confidence=True)(gated),
    ):
        assert bright_depth(result) == pytest.approx(0.5, abs=0.03)
        assert result.confidence.shape == result.image.shape and result.resolution > 0


def test_a_class_has_options_like_any_other():
    weak, strong = (relaywall.reconstruct(CAPTURE, Powered, power=each) for each in (1, 6))
    assert (weak.method, strong.settings["power"]) == ("Powered", 6)
    assert strong.image.mean() / strong.image.max() < weak.image.mean() / weak.image.max() / 2
    with pytest.raises(RelaywallError, match="from 1 to 8"):
        relaywall.reconstruct(CAPTURE, Powered, power=9)


def test_a_wrapped_method_gives_that_methods_picture():
    wrapped, plain = (relaywall.reconstruct(CAPTURE, each) for each in (another_method, "fk"))
    assert likeness(wrapped.image, plain.image) > 0.95


@pytest.mark.parametrize("made", [np.ones((2, 3, 4)), None, "volume"])
def test_a_wrong_volume_is_named(made):
    with pytest.raises(RelaywallError, match="volume"):
        relaywall.reconstruct(CAPTURE, lambda capture, grid: made)


@pytest.mark.acceptance
def test_the_commands_take_it_by_module_and_name(module, command, monkeypatch):
    monkeypatch.setattr("relaywall.evaluation.transient.TUNING_SCENES", 1)
    assert command("reconstruct", "capture.h5", "--method", "mine:squared")[0] == 0
    assert relaywall.load_result("out/result.h5").method == "squared"
    status, printed, _ = command("compare", "capture.h5", "--methods", "fk,mine:squared")
    assert status == 0 and "squared" in printed
    arguments = "--count", 1, "--methods", "mine:ahead", "--out", "scores"
    assert "ahead" in command("evaluate", "transient", *arguments)[1]
    assert "cannot be loaded" in command("compare", "capture.h5", "--methods", "mine:cubed")[2]


def test_a_result_file_cannot_name_code_to_run(module, command):
    assert command("reconstruct", "capture.h5", "--method", "fk")[0] == 0
    with h5py.File("out/result.h5", "r+") as file:
        file.attrs.update(method="mine:squared", settings=json.dumps({}))
    assert command("reconstruct", "capture.h5", "--repeat", "out/result.h5", "--out", "b")[0] == 1
    assert "mine" not in sys.modules


@pytest.mark.parametrize("has_volume", [True, False])
def test_a_reconstruction_comes_back_as_it_was_drawn(has_volume):
    drawn = []

    def draw(capture, grid):
        volume = np.random.default_rng(0).normal(size=grid.shape).astype(np.float32)
        image, depth = volume[0], np.where(volume[1] > 0, 0.5 + volume[2] / 100, np.nan)
        volume = volume if has_volume else None
        drawn.append(relaywall.Reconstruction(image, depth, volume, grid.x, grid.y, grid.z, "mine"))
        return drawn[-1]

    result = relaywall.reconstruct(CAPTURE, draw)
    for name in ("image", "depth", "volume"):
        np.testing.assert_array_equal(getattr(result, name), getattr(drawn[-1], name))
