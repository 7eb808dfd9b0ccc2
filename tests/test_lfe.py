"""The shipped LFE weights, as a user meets them."""

import dataclasses
import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from scatterers import render_scatterers
from scenes import TIME, bright_depth, counted_ell, likeness, patch, peak_near, scans

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.networks.visibility import turned_about_y
from relaywall.networks.weights import load_network
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text
from relaywall.simulate.truth import ground_truth


def sign(words, colour=(1, 1, 1), scale=1.0, **pose):
    pose = {"centre": (0.1, 0.05, 0.6)} | pose
    return place(
        [text(words, np.array(colour))],
        size=0.5 * scale,
        **pose | {"centre": np.multiply(pose["centre"], scale)},
    )


def counted(meshes, scan, time, colour=False):
    return Detector(photons=2000, ambient=50).record(
        relaywall.render(meshes, scan=scan, time=time, colour=colour), 0
    )


@pytest.mark.parametrize(
    ("rows", "columns", "wall", "time"),
    [
        (40, 40, 1.0, TimeAxis(32e-12, 300)),
        (27, 35, 1.0, TimeAxis(16e-12, 500, 2e-9)),
        (128, 128, 3.0, TimeAxis(80e-12, 330)),
        (48, 48, 0.4, TimeAxis(8e-12, 480)),
    ],
)
@pytest.mark.one_case
def test_one_set_of_weights_serves_any_geometry(rows, columns, wall, time):
    meshes = sign("7%", scale=wall)
    result = relaywall.reconstruct(counted(meshes, Scan.confocal(rows, columns, wall), time), "lfe")
    truth = ground_truth(meshes, result.x, result.y, views=1)
    assert likeness(result.image, truth.image[0]) > 0.8 and result.volume is None
    assert abs(bright_depth(result) - 0.6 * wall) < 0.015 * wall
    assert result.image[~truth.mask[0]].mean() < 0.03


@pytest.mark.parametrize("fixed", ["laser", "sensor"])
@pytest.mark.one_case
def test_a_scan_with_one_end_fixed_gets_its_own_weights(fixed):
    meshes, lattice = sign("7%", scale=1.2), Scan.confocal(48, 48, 1.2).laser
    scan = Scan(**dict.fromkeys(("laser", "sensor"), lattice) | {fixed: np.array([0.2, -0.1, 0])})
    result = relaywall.reconstruct(counted(meshes, scan, TimeAxis(32e-12, 320)), "lfe", views=2)
    truth = ground_truth(meshes, result.x, result.y, views=1)
    assert likeness(result.image, truth.image[0]) > 0.8 and len(result.views.images) == 2
    assert abs(bright_depth(result) - 0.72) < 0.02


def test_the_features_of_a_mirrored_scene_are_mirrored():
    extract = load_network("shipped:lfe_bands").extract
    light = torch.rand(9, 9, 12, generator=torch.Generator().manual_seed(0))
    mirrored = extract(light.flip(0).transpose(0, 1).contiguous())
    torch.testing.assert_close(mirrored, extract(light).flip(1).transpose(1, 2), atol=1e-4, rtol=0)


@pytest.mark.parametrize("weights", ["shipped:lfe_bands", "shipped:lfe"])
def test_strokes_a_pixel_wide_stay_apart(shared, weights):
    from scipy.ndimage import label

    capture = relaywall.load(shared / "captures/cmu/2019_transient.mat")
    image = relaywall.reconstruct(capture, "lfe", weights=weights).image
    areas = np.bincount(label(image > 0.5 * image.max(), np.ones((3, 3)))[0].ravel())[1:]
    assert (areas >= 7).sum() >= 4 and areas.max() < 0.4 * areas.sum()  # no two digits join
    hole, rim = image[19:23, 28].mean(), image[19:23, [26, 30]].mean()  # of the 0
    assert hole < 0.6 * rim


def test_the_legs_are_honoured_and_the_result_repeats():
    scan = dataclasses.replace(
        scans()["shuffled"], laser_origin=[-1, 0, 0.6], sensor_origin=[-1, 0.2, 0.5]
    )
    capture = render_scatterers(
        patch(0.2, -0.1, 0.55, 0.15), scan, TimeAxis(32e-12, 400, 6e-9, True)
    )
    result = relaywall.reconstruct(capture, "lfe")
    assert (
        abs(bright_depth(result) - 0.55) < 0.015
        and peak_near(result, 0.2, -0.1) == result.image.max()
    )
    np.testing.assert_array_equal(
        relaywall.reconstruct(capture, "lfe", **result.settings).image, result.image
    )


@pytest.mark.parametrize("options", [{}, {"depths": (0.4, 0.8)}, {"views": 3}])
def test_an_empty_scene_gives_an_empty_picture(options):
    noise = np.random.default_rng(0).poisson(2, (24, 24, 256))
    result = relaywall.reconstruct(
        Capture.confocal(noise, bin_width=32e-12, wall_size=1.0), "lfe", **options
    )
    assert not result.found and not result.image.any()


def test_the_dim_u_survives_and_the_dots_stay_dots(shared):
    from scipy.ndimage import label

    folder = shared / "captures/stanford_lct"
    both, dots = (
        relaywall.reconstruct(relaywall.load(folder / f"data_{name}.mat"), "lfe", pixels=64)
        for name in ("s_u", "dot_chart_65cm")
    )
    far = np.abs(both.depth - 1.05) < 0.04
    assert far.sum() > 100 and both.image[far].mean() > 0.15
    sizes = np.bincount(label(dots.image > 0.5 * dots.image.max())[0].ravel())[1:]
    assert (sizes > 3).sum() == 9 and sizes.max() < 30


def test_views_turn_the_scene(command, tmp_path):
    meshes = [*sign("4", centre=(0.3, 0, 0.5)), *sign("7", centre=(-0.3, 0, 0.8))]
    relaywall.save(
        counted(meshes, Scan.confocal(48, 48, 1.4), TimeAxis(48e-12, 256)), tmp_path / "in.h5"
    )
    flags = "reconstruct", tmp_path / "in.h5", "--method", "lfe", "--out", tmp_path
    assert command(*flags, "--views", 5, "--export", "ply,nrrd")[0] == 0
    result = relaywall.load_result(tmp_path / "result.h5")
    views = result.views
    for angle, image, depth in zip(views.angles, views.images, views.depths, strict=True):
        rotation = turned_about_y(angle, views.pivot).rotations[0]
        turned = [
            dataclasses.replace(
                each, vertices=(each.vertices - views.pivot) @ rotation.T + views.pivot
            )
            for each in meshes
        ]
        truth = ground_truth(turned, result.x, result.y, views=1)
        assert likeness(image, truth.image[0]) > 0.75
        assert np.nanmedian(np.abs(depth - truth.depth[0])) < 0.03
    assert Image.open(tmp_path / "turntable.gif").n_frames == 8
    assert len(list(tmp_path.glob("view_*.png"))) == 10
    assert command(*flags)[0] == 0 and not list(tmp_path.glob("view_*"))


def test_a_colour_capture_gives_colour(command, tmp_path):
    meshes = [
        *sign("4", (1, 0.1, 0.1), centre=(0.3, 0, 0.6)),
        *sign("7", (0.1, 0.2, 1), centre=(-0.3, 0, 0.6)),
    ]
    relaywall.save(
        counted(meshes, Scan.confocal(40, 40, 1.4), TimeAxis(48e-12, 256), True), tmp_path / "in.h5"
    )
    assert (
        command(
            "reconstruct", tmp_path / "in.h5", "--method", "lfe", "--views", 2, "--out", tmp_path
        )[0]
        == 0
    )
    result, picture = (
        relaywall.load_result(tmp_path / "result.h5"),
        np.asarray(Image.open(tmp_path / "image.png")),
    )
    for image in (result.colour, result.views.images[0], picture[..., :3].astype(float)):
        left, right = (half.sum((0, 1)) for half in np.array_split(image, 2, 1))
        assert left[0] > 2 * left[2] and right[2] > 2 * right[0]


def test_what_the_weights_cannot_serve_is_refused(tmp_path):
    for kind, weights in (("fixed laser", "shipped:lfe_bands"), ("scattered", "shipped:lfe")):
        capture = render_scatterers(patch(0, 0, 0.5, 0.01), scans()[kind], TIME)
        with pytest.raises(RelaywallError, match=r"confocal lattice.*Use auto"):
            relaywall.reconstruct(capture, "lfe", weights=weights)
    save_file({"weight": torch.ones(3)}, tmp_path / "foreign.safetensors")
    torch.save({"weight": torch.ones(3)}, tmp_path / "pickled.pth")
    problems = {
        "shipped:lfe_colour": "capture is grey",
        "shipped:lidar": "another architecture",
        tmp_path / "foreign.safetensors": "another architecture",
        tmp_path / "pickled.pth": "never opened",
        tmp_path / "absent": "not a file",
    }
    for weights, words in problems.items():
        with pytest.raises(RelaywallError, match=words):
            relaywall.reconstruct(counted_ell(), "lfe", weights=weights)


@pytest.mark.acceptance
def test_the_transient_suite(command, tmp_path, monkeypatch):
    monkeypatch.setattr("relaywall.evaluation.transient.TUNING_SCENES", 1)
    flags = "--count", 2, "--seed", 1, "--methods", "fk", "phasor", "lfe", "--out", tmp_path
    figures = json.loads(command("evaluate", "transient", *flags, "--json")[1])
    assert (
        list(figures) == ["fk", "phasor", "lfe", "black"] and (tmp_path / "transient.png").is_file()
    )
    assert all(
        set(row) == {"psnr", "ssim", "depth_rmse", "iou", "seconds"} for row in figures.values()
    )
    assert figures["lfe"]["psnr"] > figures["fk"]["psnr"] > figures["black"]["psnr"]


@pytest.mark.acceptance
def test_the_multiview_suite(command, tmp_path, monkeypatch):
    monkeypatch.setattr("relaywall.evaluation.multiview.TUNING_SCENES", 1)
    figures = json.loads(
        command("evaluate", "multiview", "--count", 1, "--json", "--out", tmp_path)[1]
    )
    assert all(
        figures["lfe"][f"psnr_{tilt}"] > figures["fk"][f"psnr_{tilt}"] for tilt in range(0, 50, 10)
    )


def test_the_real_suite(command, tmp_path, shared):
    status, out, _ = command(
        "evaluate",
        "real",
        shared / "captures/stanford_lct/data_s_u.mat",
        "--json",
        "--out",
        tmp_path,
    )
    figures = json.loads(out)
    assert status == 0 and figures["classical"]["likeness"] == pytest.approx(1)
    assert figures["lfe"]["background"] < figures["fk"]["background"]
