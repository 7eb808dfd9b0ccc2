"""A hidden screen: its simulator, its pictures and the shipped weights."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from safetensors.torch import load_file, save_file

from relaywall import RelaywallError
from relaywall.cli.colour import described_rig
from relaywall.colour.fitting import fit_screen
from relaywall.colour.photographs import read_photograph
from relaywall.colour.pictures import load_pictures, screen_picture
from relaywall.colour.remapping import ColourRemapping
from relaywall.evaluation.metrics import psnr
from relaywall.networks.compressors import Compressor
from relaywall.simulate.screen import ScreenRig, photograph, transport

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quarters():
    colours = np.array([[[255, 30, 30], [30, 255, 30]], [[30, 30, 255], [0, 0, 0]]], np.uint8)
    return Image.fromarray(colours).resize((64, 64), Image.Resampling.NEAREST)


def test_a_matt_wall_follows_the_form_factor_of_the_screen():
    rig = ScreenRig(glossy=0)
    x, y, _ = np.moveaxis(rig.wall_points(), -1, 0)

    def corner(a, b):
        a, b = a / rig.screen_distance, b / rig.screen_distance
        return sum(p / np.hypot(1, p) * np.arctan(q / np.hypot(1, p)) for p, q in ((a, b), (b, a)))

    exact = sum(
        (-1) ** (i + j) * corner(rig.screen_x[i] - x, rig.screen_y[j] - y)
        for i, j in np.ndindex(2, 2)
    )
    np.testing.assert_allclose(transport(rig).sum(1), 0.9 * exact.ravel() / exact.max(), rtol=2e-3)


def test_an_occluder_casts_the_shadow_of_similar_triangles():
    rig = ScreenRig(glossy=0, occluder="square", occluder_distance=0.15, occluder_x=0.15)
    dark = transport(rig)[:, 15 * 32 + 16].reshape(64, 64) == 0
    source = np.array([0.25 - 0.00625, 0.00625])
    np.testing.assert_allclose(
        rig.wall_points()[dark][:, :2].mean(0), 2 * np.array([0.19, 0]) - source, atol=0.004
    )
    assert dark.mean() == pytest.approx((0.16 / 0.4) ** 2, rel=0.08)


def test_the_camera_has_shot_noise():
    rig, grey = ScreenRig(electrons=2000, read_noise=0), np.full((40, 3, 64, 64), 0.7)
    walls = photograph(grey, rig, np.random.default_rng(0)) * 2000
    assert walls.var(0, ddof=1).mean() == pytest.approx(walls.mean(), rel=0.02)


def test_the_real_photograph_fits_its_rig(shared):
    path = shared / "captures/wall_photo/pair.npz"
    truth = np.asarray(
        Image.fromarray(np.load(path)["truth"]).resize((64, 64), Image.Resampling.NEAREST)
    )
    rig = described_rig(RECIPES / "colour_wall_photo.toml", None)
    ours = photograph(np.moveaxis(truth, -1, 0)[None] / 255, rig, np.random.default_rng(0))[0]
    assert (
        min(
            np.corrcoef(a.ravel(), b.ravel())[0, 1]
            for a, b in zip(ours, read_photograph(path), strict=True)
        )
        > 0.93
    )


def test_the_real_photograph_shows_the_mushroom_and_its_red(command, shared):
    path, recipe = shared / "captures/wall_photo/pair.npz", RECIPES / "colour_wall_photo.toml"
    assert command("colour", "reconstruct", path, "--method", "linear", "--recipe", recipe)[0] == 0
    picture = screen_picture(Path("out/colour/picture.png")) / 255
    truth = np.asarray(Image.fromarray(np.load(path)["truth"]).resize((64, 64), 0)).transpose(
        2, 0, 1
    )
    assert np.corrcoef(picture.ravel(), truth.ravel())[0, 1] > 0.65
    red, white = (truth[0] > 200) & (truth[1] < 50), truth[2] > 200
    redness = picture[0] - picture[1]
    assert redness[red].mean() > redness[white].mean() + 0.08


@pytest.mark.acceptance
def test_a_misplaced_occluder_is_fitted_under_stray_light():
    rig = described_rig(RECIPES / "colour_wall_photo.toml", None)
    shown = np.pad(
        np.moveaxis(np.asarray(quarters())[::2, ::2], -1, 0), [(0, 0), (16, 16), (16, 16)]
    )
    rng = np.random.default_rng(0)
    # A real screen's cells are no points, which shaking the occluder stands in for.
    shaken = (
        dataclasses.replace(rig, occluder_x=rig.occluder_x + x, occluder_y=rig.occluder_y + y)
        for x, y in rng.uniform(-1, 1, (20, 2)) * (0.0022, 0.0017)
    )
    wall = np.mean([photograph(shown[None] / 255, each, rng)[0] for each in shaken], 0)
    stated = dataclasses.replace(rig, occluder_distance=0.385, occluder_size=0.07)
    fitted = fit_screen(wall + wall.mean() * np.linspace(0.2, 0.6, 64), stated)
    # The photograph tells the size of the shadow, and hardly the occluder's distance.
    true, found = (
        k.occluder_size / (k.screen_distance - k.occluder_distance) for k in (rig, fitted.rig)
    )
    assert found == pytest.approx(true, rel=0.015)
    assert np.corrcoef(fitted.picture.ravel(), shown.ravel())[0, 1] > 0.85


def test_letters_come_back_with_their_strokes():
    font = ImageFont.truetype(findfont("DejaVu Sans:bold"), 52)
    pictures = [Image.new("RGB", (64, 64)) for _ in "EFHKRS"]
    for picture, letter in zip(pictures, "EFHKRS", strict=True):
        ImageDraw.Draw(picture).text((32, 32), letter, "orange", font, "mm")
    shown, remapping = np.moveaxis(np.array(pictures), -1, 1) / 255, ColourRemapping()
    made = remapping(photograph(shown, remapping.rig, np.random.default_rng(0)))
    matches = np.array([[psnr(each, other) for other in shown] for each in made])
    assert (matches.argmax(1) == np.arange(6)).all() and matches.diagonal().min() > 19


@pytest.mark.parametrize(
    "flags",
    [
        ["wall.npz"],
        ["wall.png"],
        ["wall.npz", "--weights", "shipped:colour"],
        ["wall.npz", "--depth", "wall.npz"],
        ["wall.npz", "--method", "linear", "--glossy", 0.4],
    ],
)
@pytest.mark.one_case
def test_a_picture_comes_back_the_right_way_round(command, flags):
    quarters().save("shown.png")
    assert command("colour", "simulate", "shown.png", "--out", ".")[0] == 0
    assert command("colour", "reconstruct", *flags, "--out", ".")[0] == 0
    assert psnr(*(screen_picture(Path(name)) / 255 for name in ("picture.png", "shown.png"))) > 13


def test_a_photograph_of_something_else_is_refused(command, shared):
    quarters().save("direct.png")
    for path in ("direct.png", shared / "captures/wall_photo/pair.npz"):
        status, _, errors = command("colour", "reconstruct", path)
        assert status == 1 and "Train for this rig" in errors


def test_stl10_and_folders_give_the_same_pictures():
    picture = np.asarray(quarters().resize((96, 96)))
    Path("stl").mkdir()
    Path("folder").mkdir()
    np.tile(picture.T.ravel(), 12).tofile("stl/train_X.bin")
    for index in range(12):
        Image.fromarray(picture).convert("RGBA").save(f"folder/{index}.PNG")
    first, second = (load_pictures([name], "train", 3, Path()) for name in ("stl", "folder"))
    np.testing.assert_array_equal(first, second)
    Path("stl/train_X.bin").write_bytes(b"cut")
    with pytest.raises(RelaywallError, match="truncated"):
        load_pictures(["stl"], "train", 3, Path())


def test_the_splits_of_a_zip_share_no_picture(shared):
    splits = [
        load_pictures([str(shared / "images/trashnet.zip")], each, 150, Path())
        for each in ("train", "test")
    ]
    assert len({each.tobytes() for each in np.concatenate(splits)}) == 300


def test_users_train_on_their_own_pairs(command):
    for side in ("wall", "screen"):
        Path("pairs", side).mkdir(parents=True)
        for index in range(30):
            quarters().rotate(12 * index).save(f"pairs/{side}/{index}.png")
    flags = (
        "train",
        RECIPES / "colour.toml",
        "--start-from",
        "shipped:colour",
        "--steps",
        1,
        "--batch",
        2,
        "--set",
        "task.pairs=pairs",
    )
    assert command(*flags)[0] == 0
    assert (
        command(
            "colour",
            "reconstruct",
            "pairs/wall/0.png",
            "--weights",
            "runs/colour/weights.safetensors",
        )[0]
        == 0
    )
    Path("pairs/screen/7.png").unlink()
    assert "'7' is in only one" in command(*flags)[2]


def imagenet_like():
    """A file with the names and shapes of torchvision's ResNet-50, each filled with its number."""
    shapes, inputs = [("conv1", "bn1", (64, 3, 7, 7))], 64
    for layer, (width, repeats) in enumerate(((64, 3), (128, 4), (256, 6), (512, 3)), 1):
        for at in (f"layer{layer}.{index}" for index in range(repeats)):
            sizes = (width, inputs, 1, 1), (width, width, 3, 3), (4 * width, width, 1, 1)
            shapes += [(f"{at}.conv{k}", f"{at}.bn{k}", size) for k, size in enumerate(sizes, 1)]
            if at.endswith(".0"):
                shapes += [(f"{at}.downsample.0", f"{at}.downsample.1", (4 * width, inputs, 1, 1))]
            inputs = 4 * width
    state = {}
    for number, (convolution, norm, shape) in enumerate(shapes, 1):
        state[f"{convolution}.weight"] = torch.full(shape, number / 1000)
        state |= {f"{norm}.{k}": v for k, v in torch.nn.BatchNorm2d(shape[0]).state_dict().items()}
    save_file(state, "imagenet.safetensors")
    return "imagenet.safetensors"


def test_imagenet_weights_reach_every_layer():
    compressor = Compressor("resnet50", 1, (13, 32, 32), 512)
    compressor.take_resnet50(state := load_file(imagenet_like()))
    layers = [each.weight for each in compressor.modules() if isinstance(each, torch.nn.Conv2d)]
    assert [round(1000 * each.max().item()) for each in layers[:-1]] == list(range(1, 54))
    assert not layers[0][:, 3:].any()
    del state["layer3.2.conv2.weight"]
    with pytest.raises(RelaywallError, match=r"layer3\.2\.conv2"):
        compressor.take_resnet50(state)


@pytest.mark.acceptance
def test_the_default_weights_recipes_train(command):
    flags = "--steps", 1, "--batch", 2, "--set", "task.pictures=built-in", "--set", "task.count=4"
    assert command("train", RECIPES / "colour_spatial_generator.toml", *flags)[0] == 0
    flags += "--start-from", "shipped:colour_spatial", "--set", "network.roughness=0.15"
    assert command("train", RECIPES / "colour_spatial.toml", *flags)[0] == 0
    pairs = "--set", "task.pairs=pairs", "--out", "pairs"
    assert (
        "recipes/colour.toml"
        in command("train", RECIPES / "colour_spatial.toml", *flags, *pairs)[2]
    )


@pytest.mark.acceptance
def test_the_resnet_recipe_trains(command):
    small = ["task.pictures=built-in", "task.count=4", "network.width=4"]
    flags = (
        "--steps",
        1,
        "--batch",
        2,
        "--workers",
        0,
        *(word for each in small for word in ("--set", each)),
    )
    assert (
        command("train", RECIPES / "colour_resnet50_generator.toml", *flags, "--out", "first")[0]
        == 0
    )
    assert (
        command(
            "train",
            RECIPES / "colour_resnet50.toml",
            *flags,
            "--start-from",
            "first/weights.safetensors",
            "--set",
            f"task.pretrained={imagenet_like()}",
        )[0]
        == 0
    )


@pytest.mark.acceptance
def test_the_suite_and_the_demo(command, shared):
    figures = json.loads(
        command(
            "evaluate",
            "colour",
            "--pictures",
            shared / "images/flowers.zip",
            "--count",
            20,
            "--json",
        )[1]
    )
    assert figures["remapping"]["psnr"] > figures["linear"]["psnr"] > figures["mean"]["psnr"] + 5
    assert command("colour", "demo")[0] == 0 and Path("out/colour_demo/pictures.png").is_file()
