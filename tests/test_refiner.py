"""Training the network of `learned`, and the suite that cuts real exposures."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import counted_ell

import relaywall
from relaywall.networks.band_maps import FACTS, MAPS
from relaywall.networks.refiner import Refiner, RefinerDesign

RECIPE = """
[network]
architecture = "refiner"
width = 8

[task]
scenes = "scenes.toml"
other_scenes = "others.toml"
other_share = 0.3
flawed = 0.4
count = 24
real = ["real.h5"]

[training]
steps = 60
checkpoint_steps = 30
batch = 6
learning_rate = 0.004
"""
SCENES = """
samples = 1500
views = 1
count = { train = 6, validation = 1 }
scan = { points = [22, 26], wall_size = "1.4m", bin_width = "96ps", bins = 160, pattern = "%s" }
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relaywall.save(counted_ell(photons=200), "real.h5")


@pytest.mark.acceptance
def test_a_short_run_learns_and_its_weights_reconstruct(command):
    Path("mine.toml").write_text(RECIPE)
    Path("scenes.toml").write_text(SCENES % "confocal")
    Path("others.toml").write_text(SCENES % "fixed")
    status, _, errors = command("train", "mine.toml")
    assert (status, errors) == (0, "")
    first, last = json.loads(Path("runs/mine/metrics.json").read_text())["history"]
    assert last["loss_image"] < first["loss_image"] and last["real_detail"] > 0.6
    own, shipped = (
        relaywall.reconstruct(relaywall.load("real.h5"), "learned", weights=each).image
        for each in ("runs/mine/weights.safetensors", "shipped:learned")
    )
    assert own.any() and not np.allclose(own, shipped, atol=0.05)
    flags = "--method", "lfe", "--weights", "runs/mine/weights.safetensors"
    assert "another architecture" in command("reconstruct", "real.h5", *flags)[2]


def test_a_mirrored_scene_gives_the_mirrored_picture():
    torch.manual_seed(0)
    network = Refiner(RefinerDesign(width=8)).eval().requires_grad_(False)
    maps, facts = torch.rand(MAPS, 13, 18), torch.rand(FACTS)
    for plain, turned in zip(
        network.infer(maps, facts), network.infer(maps.flip(1).mT, facts), strict=True
    ):
        torch.testing.assert_close(plain.flip(2).mT, turned)


@pytest.mark.acceptance
def test_detail_grows_with_the_photons(command):
    output = command("evaluate", "photons", "real.h5", "--methods", "auto,phasor", "--json")[1]
    curves = json.loads(output)
    assert list(curves["auto"]) == ["1", "3", "10", "30", "100"]
    assert curves["phasor"]["1"] < curves["phasor"]["100"] > 0.95
    assert curves["auto"]["3"] > curves["phasor"]["3"]
    capture = relaywall.load("real.h5")
    relaywall.save(capture.with_rows(0.37 * capture.rows), "real.h5", force=True)
    assert "cannot be thinned" in command("evaluate", "photons", "real.h5")[2]
