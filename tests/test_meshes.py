"""Mesh files, ground truth and `relaywall simulate`."""

import contextlib
import json
import struct

import h5py
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import bright_depth, relative_error
from test_renderer import light, square

import relaywall
from relaywall import RelaywallError
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.mesh_files import SUFFIXES, load_meshes, parse_meshes
from relaywall.simulate.scenes.patterns import text
from relaywall.simulate.truth import ground_truth, view_rotations

AXIS = np.linspace(0.5, -0.5, 51)
BOX = trimesh.creation.box((0.3, 0.2, 0.1)).apply_translation((0.1, 0, 0.6))
QUAD = "v -.2 -.2 .5\nv .2 -.2 .5\nv .2 .2 .5\nv -.2 .2 .5\n"


def front(meshes):
    return ground_truth(meshes, AXIS, AXIS, views=1, colour=True).image[0].transpose(1, 2, 0)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_gives_the_same_light(suffix, tmp_path):
    BOX.export(tmp_path / f"box{suffix}")
    assert (
        relative_error(light(tmp_path / f"box{suffix}"), light(Mesh(BOX.vertices, BOX.faces)))
        < 0.03
    )


def test_a_glb_keeps_its_nodes_places(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(BOX, transform=trimesh.transformations.translation_matrix((0, 1, 0)))
    scene.export(tmp_path / "moved.glb")
    np.testing.assert_allclose(
        bounds(load_meshes(tmp_path / "moved.glb")).mean(0), [0.1, 1, 0.6], atol=1e-6
    )


def test_faces_repeated_with_the_other_winding_count_once(tmp_path):
    (tmp_path / "both.obj").write_text(QUAD + QUAD + "f 1 2 3\nf 3 4 1\nf 7 6 5\nf 5 8 7\n")
    assert light(tmp_path / "both.obj").sum() == pytest.approx(
        light(square(0, 0, 0.5, 0.4)).sum(), rel=0.01
    )


def test_colours_come_from_vertices_faces_materials_and_textures(tmp_path):
    for kind in ("vertex_colors", "face_colors"):
        trimesh.Trimesh(BOX.vertices, BOX.faces, **{kind: [255, 188, 0]}).export(
            tmp_path / "box.ply"
        )
        np.testing.assert_allclose(
            front(load_meshes(tmp_path / "box.ply"))[25, 20], [1, 0.5, 0], atol=0.01
        )
    corners = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], np.uint8)
    Image.fromarray(corners.repeat(8, 0).repeat(8, 1)).save(tmp_path / "paint.png")
    (tmp_path / "a.obj").write_text(
        f"mtllib a.mtl\nusemtl m\n{QUAD}vt 1 0\nvt 0 0\nvt 0 1\nvt 1 1\nf 1/1 2/2 3/3 4/4\n"
    )
    np.testing.assert_allclose(front(load_meshes(tmp_path / "a.obj"))[25, 25], 1, atol=1e-6)
    (tmp_path / "a.mtl").write_text("newmtl m\nKd 0.2 0.4 0.6\n")
    np.testing.assert_allclose(
        front(load_meshes(tmp_path / "a.obj"))[25, 25], [0.2, 0.4, 0.6], atol=0.01
    )
    (tmp_path / "a.mtl").write_text("newmtl m\nmap_Kd paint.png\n")
    np.testing.assert_allclose(
        front(load_meshes(tmp_path / "a.obj"))[20:31:10, 20:31:10], corners / 255, atol=0.01
    )


def test_published_meshes_keep_their_colours(shared):
    for name in ("ambulance.obj", "Chair_1.glb"):
        image = front(
            place(load_meshes(shared / "meshes/as_published" / name), size=0.8, centre=(0, 0, 1))
        )
        assert (image[..., 0] > 1.5 * image[..., 2]).sum() > 20


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.obj", "", "is empty"),
        ("a.obj", QUAD, "is empty"),
        ("a.obj", QUAD.replace(".5", "nan") + "f 1 2 3", "NaN"),
        ("a.glb", "not a mesh", "not a readable mesh"),
        ("a.fbx", "", "must end in"),
    ],
)
def test_bad_mesh_files(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(RelaywallError, match=message):
        light(tmp_path / name)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.integers(0, 2**32))
def test_a_corrupt_mesh_renders_or_raises_our_error(suffix, seed):
    whole, generator = BOX.export(file_type=suffix[1:]), np.random.default_rng(seed)
    content = bytearray(whole.encode() if isinstance(whole, str) else whole)
    content[generator.integers(len(content))] = generator.integers(256)
    with contextlib.suppress(RelaywallError):
        assert light(parse_meshes(f"box{suffix}", lambda name: bytes(content))).max() > 0


def test_the_front_view_is_as_seen_from_the_wall():
    truth = ground_truth(
        [square(0.3, 0.2, 0.5, 0.1), square(0.25, 0.2, 0.8, 0.2, colours=np.full(3, 0.5))],
        AXIS,
        AXIS,
    )
    assert (truth.image[0, 15, 10], truth.depth[0, 15, 10]) == pytest.approx((1, 0.5))
    assert (truth.image[0, 15, 15], truth.depth[0, 15, 15]) == pytest.approx((0.5, 0.8))
    assert not truth.mask[0, 25:].any() and truth.mask.shape == (26, 51, 51)
    np.testing.assert_allclose(truth.box, [[0.15, 0.1, 0.5], [0.35, 0.3, 0.8]])
    ell = ground_truth(
        place([text("L", np.ones(3))], size=0.8, centre=(0, 0, 1)), AXIS, AXIS, views=1
    ).mask[0]
    assert ell[10, 14] and ell[42, 35] and not ell[10, 35]


def test_the_tilted_views_are_the_papers():
    steps, turned = np.arange(76, 101), np.diag([-1, 1, -1])
    sine, around = np.sqrt(1 - (steps / 101) ** 2), 2 * np.pi * steps * (5**0.5 - 1) / 2
    axes = np.stack([sine * np.cos(around), sine * np.sin(around), steps / 101], 1)
    np.testing.assert_allclose((turned @ view_rotations() @ turned)[1:, :, 2], axes, atol=1e-12)
    truth, rotation = ground_truth([square(0, 0, 1, 0.6)], AXIS, AXIS), view_rotations()[1]
    normal = rotation[:, 2]
    plane = 1 - (normal[0] * AXIS + normal[1] * AXIS[:, None]) / normal[2]
    np.testing.assert_allclose(truth.depth[1, 20:30, 20:30], plane[20:30, 20:30], atol=1e-4)
    assert truth.image[1, 25, 25] == pytest.approx(76 / 101)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--laser", "-10cm,0m,0m", "--photons", "5000", "--ambient", "50", "--jitter", "50ps"],
        ["--pattern", "scattered", "--colour"],
        [
            "--pattern",
            "exhaustive",
            "--laser-position",
            "-1m,0m,50cm",
            "--sensor-position",
            "-1m,0m,50cm",
            "--start",
            "3ns",
        ],
    ],
)
@pytest.mark.one_case
def test_simulate_gives_a_capture_that_reconstructs_to_its_truth(flags, command, tmp_path):
    BOX.copy().apply_scale(1000).export(tmp_path / "box.stl")
    scan = "--points", "36", "--wall-size", "1m", "--out", tmp_path / "capture.h5"
    assert "millimetres" in command("simulate", tmp_path / "box.stl", *scan, *flags)[2]
    assert (
        command(
            "simulate",
            tmp_path / "box.stl",
            "--size",
            "30cm",
            "--at",
            "-10cm,0m,65cm",
            *scan,
            *flags,
        )[0]
        == 0
    )
    result = relaywall.reconstruct(relaywall.load(tmp_path / "capture.h5"))
    assert bright_depth(result) == pytest.approx(0.6, abs=0.02)
    with h5py.File(tmp_path / "capture_truth.h5") as truth:
        assert np.nanmedian(truth["depth"][0]) == pytest.approx(0.6)
        assert truth["x"][()][truth["mask"][0].any(0)].mean() == pytest.approx(-0.1, abs=0.02)


def test_simulate_places_several_objects_like_another_capture(command, tmp_path):
    command("simulate", "dots", "--points", "8", "--bins", "400", "--out", tmp_path / "first.h5")
    poses = (
        "--size",
        "30cm",
        "--at",
        "30cm,0m,50cm",
        "--at",
        "-30cm,0m,1m",
        "--turn",
        "0,0,0",
        "--turn",
        "0,-30,0",
    )
    status, output, _ = command(
        "simulate",
        "letter",
        "car",
        *poses,
        "--like",
        tmp_path / "first.h5",
        "--out",
        tmp_path / "two.mat",
    )
    assert status == 0 and "z = 0.50 to 1.1" in output
    assert relaywall.load(tmp_path / "two.mat").histograms.shape == (8, 8, 400)
    assert (
        "2 times for 3 objects"
        in command("simulate", "car", "car", "car", *poses, "--out", tmp_path / "no.h5")[2]
    )


@pytest.mark.parametrize("material", [True, False])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_glb_vertex_colours_multiply_their_material(dtype, material, tmp_path):
    tint = np.array([[1, 0.3, 0, 1]] * 3)
    stored = (tint if dtype == "f4" else np.rint(tint * np.iinfo(dtype).max)).astype(dtype)
    content = np.eye(3, dtype="f4").tobytes() + stored.tobytes()
    kind = {"u1": 5121, "u2": 5123, "f4": 5126}[dtype]
    primitive = {"attributes": {"POSITION": 0, "COLOR_0": 1}} | (
        {"material": 0} if material else {}
    )
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [0.5, 1, 1, 1]}}],
        "buffers": [{"byteLength": len(content)}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 36},
            {"buffer": 0, "byteOffset": 36, "byteLength": stored.nbytes},
        ],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"},
            {"bufferView": 1, "componentType": kind, "count": 3, "type": "VEC4"},
        ],
    }
    text = json.dumps(tree).encode().ljust(1000)
    chunks = (
        struct.pack("<I4s", 1000, b"JSON")
        + text
        + struct.pack("<I4s", len(content), b"BIN")
        + content
    )
    (tmp_path / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    (mesh,) = load_meshes(tmp_path / "a.glb")
    expected = [0.5 if material else 1, 0.3, 0]
    np.testing.assert_allclose(np.reshape(mesh.colours, (-1, 3))[0], expected, atol=0.004)
