"""The authors' bike set, on a small one that is written as their renderer writes it."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import relaywall
from relaywall import RelaywallError
from relaywall.datasets.bikes import BikeDataset
from relaywall.evaluation.bikes import published_metrics

RECIPE = Path(__file__).parents[1] / "recipes/lfe_bikes.toml"
POSE = "shine_0.0000-rot_-1.5_80.0_2.0-shift_-0.1_0.2_0.3"


@pytest.fixture(autouse=True)
def bikes(tmp_path, monkeypatch):
    """A dot up and to the right, 0.8 m from the wall. The model 001 has lost its files."""
    monkeypatch.chdir(tmp_path)
    (pose := Path("bike/0/000", POSE)).mkdir(parents=True)
    right, up = np.meshgrid((np.arange(32) + 0.5) / 16 - 1, 1 - (np.arange(32) + 0.5) / 16)
    paths = 200 * np.sqrt((right - right[8, 22]) ** 2 + (up - up[8, 22]) ** 2 + 0.8**2)
    name = str(pose / "video-confocalspad-gray-full.mp4")
    video = cv2.VideoWriter(name, cv2.VideoWriter_fourcc(*"mp4v"), 20, (32, 32))
    for frame in range(600):
        light = np.uint8(255 * np.exp(-0.5 * ((frame - paths) / 2) ** 2))
        video.write(light[..., None].repeat(3, 2))
    video.release()
    dot = np.zeros((32, 32, 3), np.float32)
    dot[8, 22] = 1
    cv2.imwrite(str(pose / "confocal-0-3.0-0.0.hdr"), 3 * dot)
    cv2.imwrite(str(pose / "depth-0-0.2--1.0.hdr"), 0.6 * dot)
    Path("bike/0/001", POSE).mkdir(parents=True)
    for model in range(2, 252):
        shutil.copytree(pose, Path(f"bike/0/{model:03}", POSE))


def test_the_layout_and_the_split():
    held_out = BikeDataset("bike", "test")
    assert (len(BikeDataset("bike")), len(held_out)) == (250, 2)
    example = held_out[0]
    result = relaywall.reconstruct(example.capture, "phasor")
    assert result.image.argmax() == example.truth.image.argmax() == 8 * 32 + 22
    assert (result.depth[8, 22], example.truth.depth[0, 8, 22]) == pytest.approx(
        (0.8, 0.8), abs=0.008
    )
    np.testing.assert_allclose([result.x, result.y], [example.truth.x, example.truth.y], atol=1e-9)
    with pytest.raises(RelaywallError, match="has no video"):
        held_out[1]


def test_summed_points_keep_their_places():
    example = BikeDataset("bike", "test", points=128)[0]
    np.testing.assert_allclose(example.capture.scan.lattice.x, example.truth.x, atol=1e-9)
    assert example.truth.depth[0, 4, 11] == pytest.approx(0.8, abs=0.008)
    assert example.truth.mask.sum() == 1


def test_one_recipe_trains_and_the_suite_scores_it(command):
    assert "does not exist" in command("train", RECIPE)[2]
    status, _, errors = command("train", RECIPE, "--set", "task.scenes=bike", "--steps", 2)
    assert status == 0, errors
    flags = "--weights", "runs/lfe_bikes", "--count", 1, "--json"
    figures = json.loads(command("evaluate", "bikes", "bike", *flags)[1])
    assert list(figures) == ["fk", "lct", "lfe_bikes"]
    assert all(set(row) == {"psnr", "ssim", "rmse", "mad"} for row in figures.values())
    assert figures["fk"]["psnr"] > 20 and figures["fk"]["mad"] < 0.05


def test_the_metrics_crop_as_the_published_tables_do():
    truth = np.zeros((128, 128))
    truth[50:60, 10:20] = 1
    wrong = truth.copy()
    wrong[10, 10], wrong[9, 10], wrong[55, 9] = 0.5, 1, 1  # only the first is within the crop
    pixels = (59 + 40 - 10) * (19 + 40 - 10)
    figures = published_metrics(wrong, wrong, truth, truth)
    assert figures["mad"] == pytest.approx(0.5 / pixels)
    assert figures["psnr"] == pytest.approx(-10 * np.log10(0.25 / pixels + 1e-8))
    assert published_metrics(truth, truth, truth, truth)["ssim"] == pytest.approx(1)
    truth[88, 19] = wrong[88, 19] = 1  # its margin ends just at the picture's edge
    pixels = (128 - 10) * (19 + 40 - 10)
    assert published_metrics(wrong, wrong, truth, truth)["mad"] == pytest.approx(0.5 / pixels)
