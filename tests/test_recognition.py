"""Naming and locating, with the shipped weights and with a user's own classes."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

import relaywall
from relaywall import Capture, Scan, TimeAxis
from relaywall.datasets.objects import BUILT_IN, Objects
from relaywall.evaluation.located import box_iou
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.scenes.patterns import text

OWN_CLASSES = Path(__file__).parents[1] / "recipes/own_classes.toml"


def seen(meshes):
    clean = relaywall.render(meshes, scan=Scan.confocal(48, 48, 1.5), time=TimeAxis(48e-12, 320))
    return Detector(photons=2000, ambient=100).record(clean, 0)


@pytest.mark.acceptance
def test_objects_never_trained_on_are_named_and_boxed():
    objects, rng, right, overlaps = Objects([BUILT_IN]), np.random.default_rng(0), [], []
    for label in ("chair", "lamp", "table", "car", "boat", "sofa"):
        meshes = place(
            objects.pick("test", rng, label).make(rng),
            size=0.9,
            turn=(0, 25, 0),
            centre=(0.15, -0.1, 0.85),
        )
        found = relaywall.recognize(seen(meshes))
        assert sum(found.probabilities.values()) == pytest.approx(1)
        right.append(found.label == label)
        overlaps.append(box_iou(found.box, bounds(meshes)[:, :2]))
    assert sum(right) >= 5 and np.mean(overlaps) > 0.7


@pytest.mark.parametrize("letter", "hHLT")
@pytest.mark.one_case
def test_a_letter_is_none_of_the_classes(letter):
    found = relaywall.recognize(
        seen(place([text(letter, np.ones(3))], size=0.8, centre=(0, 0, 0.8)))
    )
    assert found.label == "other" and abs(found.distance - 0.8) < 0.03


@pytest.mark.parametrize(
    "shape",
    [trimesh.creation.icosphere(3), trimesh.creation.box((1, 0.7, 0.01))],
    ids=["ball", "plate"],
)
def test_a_plain_shape_is_none_of_the_classes(shape):
    meshes = place([Mesh(shape.vertices, shape.faces)], size=0.6, centre=(0.1, 0, 0.9))
    found = relaywall.recognize(seen(meshes))
    assert [each.label for each in found.objects] == ["other"]


def test_each_of_two_objects_gets_its_box(command, tmp_path):
    objects, rng = Objects([BUILT_IN]), np.random.default_rng(1)
    places = {"chair": (0.4, 0, 0.8), "car": (-0.35, -0.1, 0.9)}
    scene = {
        label: place(
            objects.pick("test", rng, label).make(rng), size=0.65, turn=(0, 15, 0), centre=at
        )
        for label, at in places.items()
    }
    relaywall.save(seen([*scene["chair"], *scene["car"]]), tmp_path / "in.h5")
    answer = json.loads(command("recognize", tmp_path / "in.h5", "--json", "--out", tmp_path)[1])
    assert {each["label"] for each in answer["objects"]} == set(scene)
    for each in answer["objects"]:
        box = np.transpose([each["box"]["x"], each["box"]["y"]])
        assert box_iou(box, bounds(scene[each["label"]])[:, :2]) > 0.6
    assert "2 objects" in command("recognize", tmp_path / "in.h5", "--out", tmp_path)[1]


def test_the_weights_of_the_papers_own_design_still_name_a_chair():
    rng = np.random.default_rng(0)
    chair = Objects([BUILT_IN]).pick("test", rng, "chair").make(rng)
    capture = seen(place(chair, size=0.9, turn=(0, 25, 0), centre=(0.15, -0.1, 0.85)))
    assert relaywall.recognize(capture, weights="shipped:recognizer").label == "chair"


def test_background_is_nothing(command, tmp_path):
    noise = np.random.default_rng(0).poisson(1, (32, 32, 256))
    relaywall.save(Capture.confocal(noise, bin_width=32e-12, wall_size=1.0), tmp_path / "in.h5")
    status, out, _ = command("recognize", tmp_path / "in.h5", "--json", "--out", tmp_path)
    assert status == 0 and (tmp_path / "recognition.png").is_file()
    assert json.loads(out) == {
        "found": False,
        "label": "nothing",
        "probabilities": {},
        "box": None,
        "distance": None,
        "objects": [],
    }


@pytest.mark.parametrize(
    ("path", "description", "distance"),
    [
        ("point_lists/statue/full", "point_lists", 1.06),
        ("stanford_lct/data_diffuse_s.mat", None, 0.50),
        ("cmu/2019_transient.mat", None, 1.08),
    ],
)
def test_the_box_encloses_a_real_object(shared, path, description, distance):
    capture = relaywall.load(shared / "captures" / path, description)
    found, classical = relaywall.recognize(capture), relaywall.reconstruct(capture)
    rows, columns = np.nonzero(classical.image > 0.5 * classical.image.max())
    points, slack = np.stack([classical.x[columns], classical.y[rows]], 1), capture.scan.spacing / 2
    inside = ((points > found.box[0] - slack) & (points < found.box[1] + slack)).all(1)
    assert (
        inside.mean() > 0.95 and box_iou(found.box, np.array([points.min(0), points.max(0)])) > 0.5
    )
    assert abs(found.distance - distance) < 0.03


@pytest.mark.acceptance
def test_the_recognition_suite(command, tmp_path):
    figures = json.loads(
        command("evaluate", "recognition", "--count", 6, "--json", "--out", tmp_path)[1]
    )
    assert set(figures) == {"end_to_end", "sequential_fk", "sequential_lfe", "true_image"}
    assert all(row["accuracy"] > 0.3 and row["iou"] > 0.5 for row in figures.values())


@pytest.fixture
def meshes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for label, shape in (
        ("ball", trimesh.creation.icosphere(1)),
        ("crate", trimesh.creation.box()),
    ):
        Path("meshes", label).mkdir(parents=True)
        for name in ("first", "second", "third"):
            shape.export(f"meshes/{label}/{name}_{label}.stl")
    return Path("meshes")


@pytest.mark.acceptance
def test_users_train_their_own_classes(command, meshes):
    Path("others.toml").write_text(
        'count = {train = 2, validation = 1}\nscan.points = 16\nscene.classes = "word"\nviews = 1'
    )
    small = [
        "scenes.count.train=4",
        "scenes.count.validation=2",
        "scenes.scan.points=16",
        "task.more_scenes=others.toml",
    ]
    flags = [word for each in small for word in ("--set", each)]
    assert (
        command("train", OWN_CLASSES, "--meshes", meshes, "--steps", 2, "--batch", 4, *flags)[0]
        == 0
    )
    weights = "runs/own_classes/weights.safetensors"
    live = "--set", "task.live=1", "--start-from", weights, "--out", "live"
    assert (
        command(
            "train", OWN_CLASSES, "--meshes", meshes, "--steps", 1, "--batch", 2, *flags, *live
        )[0]
        == 0
    )
    found = relaywall.recognize(
        seen(place([text("o", np.ones(3))], size=0.5, centre=(0, 0, 0.8))), weights=weights
    )
    assert set(found.probabilities) == {"ball", "crate", "other"}


def test_an_empty_or_tiny_class_is_refused(command, meshes):
    (meshes / "cone").mkdir()
    assert "class folder 'cone'" in command("train", OWN_CLASSES, "--meshes", meshes)[2]
    for number in (1, 2, 3):
        trimesh.creation.cone(1, 2).export(f"meshes/cone/traffic_cone_{number}.stl")
    assert (
        "class 'cone' has too few families" in command("train", OWN_CLASSES, "--meshes", meshes)[2]
    )
