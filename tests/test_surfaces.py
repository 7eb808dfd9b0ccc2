"""Normals and whole surfaces: `surface`, `dlct`, the mesh and its score."""

import dataclasses
import json

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import relaywall
from relaywall import Capture, Reconstruction, RelaywallError, Scan, TimeAxis
from relaywall.core.depth_maps import normals_of, triangulated
from relaywall.core.grid import Grid
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.mesh_files import load_meshes
from relaywall.simulate.patterns import make_scan
from relaywall.simulate.scenes.curved import creature
from relaywall.surface.choices import fitted, supported
from relaywall.surface.light import Light
from relaywall.surface.sheets import Sheets

SCAN, TIME = Scan.confocal(32, 32, 1.0), TimeAxis(32e-12, 300)
AXIS = np.linspace(0.5, -0.5, 41)


def plate(x, y, z, side=0.3, slopes=(0, 0)):
    corners = side * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    vertices = np.column_stack([corners, corners @ slopes]) + np.array([x, y, z])
    return Mesh(vertices, np.array([[0, 1, 2], [0, 2, 3]]))


def counted(meshes, scan=SCAN, photons=3000, material=None):
    clean = relaywall.render(meshes, scan=scan, time=TIME, material=material)
    return Detector(photons=photons, ambient=100, jitter=120e-12).record(clean, 0)


def flat_result(depth):
    depth = np.asarray(depth, np.float32)
    image = np.isfinite(depth) * np.linspace(0.2, 1, len(AXIS), dtype="f4")
    return Reconstruction(image, depth, None, AXIS, AXIS, np.array([0.4, 1]), "drawn")


def two_steps():
    depth = np.full((41, 41), np.nan)
    depth[10:31, 10:20], depth[10:31, 20:31] = 0.5, 0.9 + 0.5 * AXIS[20:31]
    return flat_result(depth)


@pytest.mark.acceptance
def test_a_solid_comes_out_more_whole_than_by_auto():
    solid = place(creature(np.random.default_rng(5)), size=0.6, centre=(0, 0, 0.6))
    capture = counted(solid, Scan.confocal(48, 48, 1.0))
    result = relaywall.reconstruct(capture, "surface")
    ours, auto = (relaywall.score(k, solid) for k in (result, relaywall.reconstruct(capture)))
    assert ours.f_score > max(0.85, auto.f_score) and ours.normal_error < min(10, auto.normal_error)
    assert result.settings["material"] == "diffuse"
    width = next(each for each in result.notes if "instrument response" in each).split()[5]
    assert float(width) == pytest.approx(120, rel=0.15)
    np.testing.assert_array_equal(np.isnan(result.normals).any(-1), np.isnan(result.depth))
    again = relaywall.reconstruct(capture, "surface", **result.settings)
    np.testing.assert_array_equal(again.depth, result.depth)


@pytest.mark.parametrize(
    ("pattern", "material"),
    [("fixed", "diffuse"), ("scattered", "glossy"), ("confocal", "retroreflective")],
)
@pytest.mark.acceptance
def test_two_objects_keep_their_jump_on_any_scan(pattern, material):
    scene = [plate(0.1, 0, 0.45, 0.25, (0.3, 0)), plate(-0.12, 0.05, 0.75, 0.35, (0, -0.2))]
    scan = make_scan(pattern, 32, 1.0, np.random.default_rng(0))
    result = relaywall.reconstruct(counted(scene, scan, 10000, material), "surface")
    made = relaywall.score(result, scene, tolerance=0.015)
    assert made.f_score > 0.85 and made.normal_error < 8
    assert not (np.abs(result.depth - 0.6) < 0.08).any()
    if (material, result.settings["material"]) == ("retroreflective", "diffuse"):
        pytest.xfail("small plates tell these two apart by only 2.2 of the 2.5 errors needed")
    assert result.settings["material"] == material


@pytest.mark.acceptance
def test_a_missed_part_is_grown_and_an_invented_one_is_dropped():
    capture = counted([plate(0.2, 0, 0.5, 0.25), plate(-0.2, 0.1, 0.65, 0.25)])
    x, y = np.meshgrid(AXIS, AXIS)
    known = (np.abs(x - 0.2) < 0.13) & (np.abs(y) < 0.13)
    invented = (np.abs(x + 0.3) < 0.08) & (np.abs(y + 0.35) < 0.08)
    cleaned = capture.with_rows(capture.rows - 100 / TIME.bins)
    light = Light(cleaned, capture, 0.08, 0.025, torch.device("cpu"))
    maps = (light.tensor(each[None]) for each in (0 * x + 0.5, known | invented))
    start = Sheets(*maps, torch.ones(1), Grid(AXIS, AXIS, np.linspace(0.4, 0.8, 20)))
    fit = fitted(light, start, ["diffuse"], [1.0])
    depth = fit.sheets.front(supported(fit))[1]
    missed = (np.abs(x + 0.2) < 0.1) & (np.abs(y - 0.1) < 0.1)
    assert (np.abs(depth[missed] - 0.65) < 0.015).mean() > 0.8 and np.isnan(depth[invented]).all()


def test_too_little_light_says_so_and_an_empty_scene_gives_nothing():
    dim = relaywall.reconstruct(counted([plate(0, 0, 0.5)], photons=10), "surface")
    assert dim.found and any("too little" in note for note in dim.notes)
    noise = np.random.default_rng(0).poisson(2, (24, 24, 256))
    empty = relaywall.reconstruct(Capture.confocal(noise, bin_width=32e-12, wall_size=1), "surface")
    assert not (empty.found or empty.image.any())


def test_what_surface_cannot_do_is_refused():
    capture = counted([plate(0, 0, 0.5)])
    with pytest.raises(RelaywallError, match="cannot stream"):
        relaywall.Stream(capture, "surface")
    with pytest.raises(RelaywallError, match="preprocessing on"):
        relaywall.reconstruct(capture, "surface", preprocess=False)
    with pytest.raises(RelaywallError, match="held out"):
        relaywall.reconstruct(counted([plate(0, 0, 0.5)], Scan.confocal(3, 3, 1.0)), "surface")


@pytest.mark.parametrize("name", ["diffuse_s", "resolution_chart_40cm"])
def test_a_real_flat_target_is_flat(shared, name):
    capture = relaywall.load(shared / f"captures/stanford_lct/data_{name}.mat")
    result = relaywall.reconstruct(capture, "surface")
    points = triangulated(result.depth, result.x, result.y)[0]
    spread = np.linalg.svd(points - points.mean(0), compute_uv=False)[-1] / len(points) ** 0.5
    assert spread < 0.003 and any("explains" in note for note in result.notes)


@pytest.mark.parametrize("slopes", [(0.35, 0), (0, -0.35), (-0.2, 0.25)])
@pytest.mark.parametrize("z", [0.4, 0.7])
def test_dlct_gives_the_normal_of_a_tilted_plate(slopes, z):
    result = relaywall.reconstruct(counted([scene := plate(0, 0, z, 0.35, slopes)]), "dlct")
    assert relaywall.score(result, scene).normal_error < 6
    assert np.nanmax(result.normals[..., 2]) < 0
    np.testing.assert_array_equal(np.isnan(result.normals).any(-1), np.isnan(result.depth))


@given(st.floats(-2, 2), st.floats(-2, 2), st.integers(0, 99))
def test_a_plane_with_holes_keeps_its_normal(along_x, along_y, seed):
    depth = 2 + along_x * AXIS + along_y * AXIS[:, None]
    depth[np.random.default_rng(seed).random(depth.shape) < 0.1] = np.nan
    vertices, faces = triangulated(depth, AXIS, AXIS)
    true = np.array([along_x, along_y, -1]) / np.linalg.norm([along_x, along_y, 1])
    assert np.allclose(trimesh.Trimesh(vertices, faces, process=False).face_normals, true)
    assert np.allclose(normals_of(depth, AXIS, AXIS)[np.isfinite(depth)][faces], true, atol=1e-6)


@pytest.mark.parametrize("suffix", ["ply", "obj", "glb"])
def test_the_mesh_is_in_metres_and_cut_at_the_jump(tmp_path, suffix):
    from relaywall.io.meshes import write_mesh
    from relaywall.io.outputs import is_ours

    write_mesh(result := two_steps(), path := tmp_path / f"mesh.{suffix}")
    mesh = trimesh.load_mesh(path, process=False)
    if suffix == "glb":  # whose front faces +z
        assert (mesh.face_normals[:, 2] > 0).all()
        material = mesh.visual.material
        assert material.doubleSided and material.metallicFactor == 0
        mesh.apply_transform(np.diag([-1, 1, -1, 1]))
    assert len(mesh.faces) == 2 * 20 * (9 + 10) and is_ours(path, "result")
    np.testing.assert_allclose(mesh.bounds, [[-0.25, -0.25, 0.5], [0.25, 0.25, 0.9]], atol=1e-6)
    assert (mesh.face_normals[:, 2] < 0).all() and (mesh.vertex_normals[:, 2] < 0).all()
    albedo = load_meshes(path)[0].colours
    assert albedo.min() == pytest.approx(0.4 / result.image.max(), abs=0.01)
    write_mesh(flat_result(np.full((41, 41), np.nan)), path)
    assert is_ours(path, "result")


def test_the_score_of_a_known_surface():
    depth = np.full((41, 41), np.nan)
    depth[12:29, 12:21] = 0.503
    depth[:3, :17] = 0.8
    made = relaywall.score(flat_result(depth), plate(0, 0, 0.5, 0.4))
    assert made.coverage == pytest.approx(0.5, abs=0.04) and made.precision == pytest.approx(0.75)
    assert made.depth_error == pytest.approx(0.003, abs=1e-5) and made.normal_error < 0.1
    tilted = relaywall.score(flat_result(depth), plate(0, 0, 0.5, 0.4, (0, 0.2)), tolerance=0.02)
    assert tilted.normal_error == pytest.approx(np.degrees(np.arctan(0.2)), abs=0.01)
    assert relaywall.score(flat_result(depth * np.nan), plate(0, 0, 0.5)).f_score == 0
    with pytest.raises(RelaywallError, match="in metres"):
        relaywall.score(
            two_steps(), dataclasses.replace(k := plate(0, 0, 0.5), vertices=1e3 * k.vertices)
        )


def test_from_a_mesh_to_its_score_by_commands(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.icosphere(3, 0.25).apply_translation((0.1, 0, 0.8)).export("ball.obj")
    command("simulate", "ball.obj", "--points", 40, "--wall-size", "1m", "--bins", 300)
    assert command("reconstruct", "capture.h5", "--method", "dlct", "--export", "mesh,glb")[0] == 0
    assert relaywall.load_result("out/result.h5").normals.shape == (40, 40, 3)
    by_mesh, by_file = (
        json.loads(command("score", "out", each, "--json")[1])
        for each in ("ball.obj", "capture_truth.h5")
    )
    assert by_mesh["precision"] > 0.8 and by_mesh["normal_error"] < 10
    assert by_file == pytest.approx(by_mesh, rel=0.15, abs=0.002)
    assert {"mesh.ply", "mesh.glb", "score.png"} <= {k.name for k in (tmp_path / "out").iterdir()}
    status, _, errors = command("score", "out", "capture.h5")
    assert status == 1 and "neither a mesh nor a truth file" in errors


def test_the_surfaces_suite(command, tmp_path):
    flags = "--count", 1, "--methods", "lct,dlct", "--json", "--out", tmp_path
    figures = json.loads(command("evaluate", "surfaces", *flags)[1])
    assert all(row["precision"] > 0.7 and row["normal_error"] < 20 for row in figures.values())
