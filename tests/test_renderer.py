"""The renderer against closed forms, ray casting and its own torch twin."""

import dataclasses

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import TIME, relative_error, scans

import relaywall
from relaywall import RelaywallError, Scan, TimeAxis
from relaywall.core.material import MATERIALS
from relaywall.simulate.mesh import Material, Mesh, joined, place
from relaywall.simulate.sampling import sample_surfaces
from relaywall.simulate.scenes.library import BUILDERS
from relaywall.simulate.shadows import seen_in_kernels
from relaywall.simulate.transport import RETRO_SPOT, transport

LINE = Scan(*[np.array([[0.0, 0, 0], [0.3, 0, 0], [0.6, 0, 0]])] * 2)


def square(x, y, z, side, **looks):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * side / 2
    return Mesh(corners + np.array([x, y, z]), [[0, 1, 2], [0, 2, 3]], **looks)


def light(scene, scan=LINE, time=TIME, **options):
    return relaywall.render(scene, scan=scan, time=time, **options).rows


def thing(name, seed=0, **pose):
    mesh = BUILDERS[name](seed, np.random.default_rng(seed))
    return place([mesh], **{"size": 0.6, "turn": (20, 35, 0), "centre": (0.1, 0, 0.6)} | pose)


@pytest.mark.parametrize("kind", scans())
@pytest.mark.parametrize("legs", [False, True])
def test_a_small_patch_has_the_closed_forms_time_and_brightness(kind, legs):
    scan = dataclasses.replace(
        scans()[kind], laser_origin=[-1, 0, 0.5], sensor_origin=[-1, 0.2, 0.4]
    )
    time, centre = TimeAxis(32e-12, 700, 1e-9, legs), np.array([0.1, -0.2, 0.7])
    rows = light(square(*centre, 0.004), scan, time, samples=200)
    rays = [centre - ends for ends in scan.pairs]
    out, back = (np.linalg.norm(each, axis=1) for each in rays)
    expected = 0.004**2 / np.pi**2 * (rays[0][:, 2] * rays[1][:, 2]) ** 2 / (out * back) ** 4
    np.testing.assert_allclose(rows.sum(1), expected, rtol=2e-3)
    delays = rows @ time.paths / rows.sum(1) - (out + back + legs * scan.legs())
    assert (
        abs(delays).max() <= 0.501 * time.bin_length and abs(delays.mean()) < 0.05 * time.bin_length
    )


def test_a_wide_plane_gives_its_closed_form_transient():
    edges = np.clip(np.arange(TIME.bins + 1) * TIME.bin_length / 2, 0.5, None)
    expected = -np.diff(0.5**4 / (3 * np.pi * edges**6))
    assert relative_error(light(square(0, 0, 0.5, 2.6), samples=200_000)[0], expected) < 0.01


def test_a_sphere_shows_only_its_near_side():
    ball = trimesh.creation.icosphere(4, 0.2)
    cosines = np.linspace(0.2 / 0.8, 1, 20001)
    squared = 0.8**2 + 0.2**2 - 2 * 0.8 * 0.2 * cosines
    integrand = ((0.8 * cosines - 0.2) * (0.8 - 0.2 * cosines)) ** 2 / squared**4
    expected = 2 * 0.2**2 / np.pi * np.trapezoid(integrand, cosines)
    assert light(Mesh(ball.vertices + np.array([0, 0, 0.8]), ball.faces))[0].sum() == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize(
    ("material", "power"), [("diffuse", 4), ("specular", 4), ("retroreflective", 2)]
)
def test_falloff_with_distance(material, power):
    near, far = (light(square(0, 0, z, 0.002), material=material)[0].sum() for z in (0.5, 1.0))
    assert np.log2(near / far) == pytest.approx(power, abs=0.02)


def test_a_mirror_like_plane_falls_off_as_the_walls_image_would():
    mirror = Material(diffuse=0, glossy=1, roughness=0.03)
    total = light(square(0, 0, 0.5, 0.4), material=mirror, samples=100_000)[0].sum()
    assert total == pytest.approx(1 / (np.pi * 1.0**2), rel=0.03)


def test_a_retroreflector_returns_light_to_where_it_came_from():
    scan = Scan([0, 0, 0], [[0, 0, 0], [RETRO_SPOT, 0, 0], [0.3, 0, 0]])
    totals = light(
        square(0, 0, 1, 0.01), scan, material=Material(diffuse=0, retroreflective=1)
    ).sum(1)
    np.testing.assert_allclose(totals / totals[0], [1, np.exp(-0.5), 0], atol=2e-3)


@pytest.mark.parametrize("blocked_end", [0, 1])
def test_either_leg_can_be_blocked(blocked_end):
    ends = np.array([[-0.4, 0, 0], [0.4, 0, 0]])
    screen = square(ends[blocked_end, 0] / 2, 0, 0.4, 0.15, colours=np.zeros(3))
    scan = Scan(ends[[0, 1 - blocked_end]], ends[[1, 1 - blocked_end]])
    free, shaded = (light([square(0, 0, 0.8, 0.05), *more], scan).sum(1) for more in ([], [screen]))
    assert shaded[0] == 0 < free[0] and shaded[1] == pytest.approx(free[1], rel=1e-3)


@pytest.mark.parametrize("name", ["chair", "car", "shelf"])
def test_shadows_agree_with_ray_casting(name):
    meshes, eye = thing(name), np.array([-0.3, 0.2, 0])
    (vertices, faces), samples = joined(meshes), sample_surfaces(meshes, 1500, False)[0]
    a, b, c = vertices[faces].transpose(1, 0, 2)
    rays = samples[:3].T - eye
    systems = np.stack(np.broadcast_arrays(b - a, c - a, -rays[:, None]), -1)
    u, v, t = np.linalg.solve(systems, (eye - a)[..., None])[..., 0].transpose(2, 0, 1)
    cast = ~((u >= 0) & (v >= 0) & (u + v <= 1) & (t < 1 - 1e-4)).any(1)
    floats = [np.ascontiguousarray(each, np.float32) for each in (vertices, samples, eye[None])]
    seen = seen_in_kernels(floats[0], faces, *floats[1:])[0]
    weights = (rays * samples[3:6].T).sum(1) ** 2  # as the light is weighted
    assert 0.1 < cast.mean() < 0.6 and weights @ (seen != cast) < 0.08 * weights @ cast


def test_blended_shadows_are_near_exact_ones():
    scan = Scan.confocal(24, 24, 1.0)
    exact = light(thing("chair"), scan, shadow_grid=24)
    assert 0 < relative_error(light(thing("chair"), scan), exact) < 0.03


@settings(max_examples=8)
@given(st.sampled_from(sorted(BUILDERS)), st.sampled_from(sorted(MATERIALS)), st.integers(0, 999))
def test_winding_does_not_matter_and_paths_are_reversible(name, material, seed):
    (mesh,) = thing(name, seed, material=MATERIALS[material])
    flip = np.random.default_rng(seed).random((len(mesh.faces), 1)) < 0.5
    mixed = dataclasses.replace(mesh, faces=np.where(flip, mesh.faces[:, [0, 2, 1]], mesh.faces))
    scan = Scan(LINE.laser[:, None], LINE.laser)
    rows = light(mesh, scan, samples=200_000).reshape(3, 3, -1)
    assert relative_error(rows.swapaxes(0, 1), rows) < 1e-4
    if mesh.texture is None:
        assert (
            relative_error(light(mixed, scan, samples=200_000).sum(1), rows.sum(2).ravel()) < 0.05
        )


@pytest.mark.parametrize("kind", ["confocal", "fixed laser", "curved", "exhaustive"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.one_case
def test_the_kernels_equal_their_torch_twin(kind, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    meshes = thing("chair", material=Material(glossy=0.5, retroreflective=0.01))
    arguments = meshes, scans()[kind], TimeAxis(32e-12, 90, 3.5e-9), 1500, 3, True
    assert (
        relative_error(transport(*arguments, torch.device(device)), transport(*arguments, None))
        < 0.01
    )


def test_colour_channels_follow_the_albedo(tmp_path):
    red = square(0, 0, 0.5, 0.2, colours=np.array([1, 0.5, 0]))
    capture = relaywall.render(red, scan=Scan.confocal(24, 24, 1.0), time=TIME, colour=True)
    white = light(square(0, 0, 0.5, 0.2), capture.scan)
    np.testing.assert_allclose(
        capture.histograms.sum((1, 2, 3)) / white.sum(), [1, 0.5, 0], rtol=1e-3
    )
    relaywall.save(capture, tmp_path / "colour.h5")
    loaded = relaywall.load(tmp_path / "colour.h5")
    depth = relaywall.reconstruct(loaded, pixels=24).depth
    assert loaded.is_colour and depth[12, 12] == pytest.approx(0.5, abs=0.01)


def test_the_scale_is_mitransients(shared):
    capture = relaywall.load(shared / "rendered/two_confocal_32.hdf5")
    ours = relaywall.render(shared / "rendered/meshes/two.obj", like=capture)
    assert ours.histograms.sum() == pytest.approx(capture.histograms.sum(), rel=0.01)


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (square(0, 0, -0.5, 0.2), "behind the wall"),
        (thing("chair", centre=(0, 0, 0.1))[0], "through the wall"),
        (square(0, 0, 500, 200), "millimetres"),
        (square(0, 0, 5, 0.2), "outside the time window"),
        (square(0, 0, 0.5, 0.2, colours=np.zeros(3)), "black"),
        (square(0, 0, 0.5, 0), "empty"),
    ],
)
def test_a_mesh_that_would_give_zeros_says_why(mesh, message):
    with pytest.raises(RelaywallError, match=message):
        light(mesh)
