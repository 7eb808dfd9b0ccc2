"""The slab network: its scenes, its losses, and its shipped weights on things it never saw."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from scenes import TIME, counted_ell

import relaywall
from relaywall import RelaywallError, Scan, TimeAxis
from relaywall.core.grid import Grid
from relaywall.datasets.drawing import SceneSource
from relaywall.datasets.hidden_scenes import HiddenScene, true_layers
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.datasets.recipe import Recipe
from relaywall.evaluation.transient import evaluate_transient, weights_rows
from relaywall.networks.slab_maps import FACTS, MAPS
from relaywall.networks.slab_views import Patches, sighted
from relaywall.networks.slabs import SlabDesign, SlabNetwork
from relaywall.networks.visibility import turned_about_y
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.scenes.solids import stencil
from relaywall.training.slab_examples import draw_exposures
from relaywall.training.slab_losses import slab_losses

SLABS = {"calibrate": False, "confidence": False}


def plate(x, y, z, size, turn=0):
    return place(
        [stencil(np.ones((1, 1)), np.ones(3))], size=size, turn=(0, turn, 0), centre=(x, y, z)
    )


def recorded(meshes, side=48, photons=3000):
    scan, time = Scan.confocal(side, side, 1.0), TimeAxis(32e-12, 320)
    return Detector(photons=photons, ambient=100).record(
        relaywall.render(meshes, scan=scan, time=time), 0
    )


def test_the_true_layers_are_the_nearest_part_and_the_next():
    scene = HiddenScene(
        [plate(0, 0, 1, 0.8), plate(0.2, 0, 0.5, 0.2, 30), plate(0, 0, 2, 2)], False, 4
    )
    truth = true_layers(scene, *[np.linspace(0.6, -0.6, 13)] * 2)
    np.testing.assert_allclose(
        truth.depth[:, 6, [0, 4, 8]], [[2, 0.5, 1], [np.nan, 1, 2]], atol=1e-4
    )
    np.testing.assert_allclose(truth.normals[0, 6, 4], [-0.5, 0, -(0.75**0.5)], atol=1e-4)


def test_a_data_set_draws_rooms_around_its_objects():
    table = {"count": {"train": 4}, "views": 1, "samples": 500, "scan": {"points": 12, "bins": 512}}
    lone, rooms = (
        SceneSource(Recipe.parse(table | {"scene": {"size": "60cm", **keys}}))
        for keys in ({}, {"room": 1})
    )
    covered = [np.mean([k.draw("train", n).truth.mask for n in range(4)]) for k in (lone, rooms)]
    assert covered[0] < 0.2 and covered[1] > 0.5


def test_a_data_set_draws_people_who_stand():
    scene = {"meshes": ["built-in-people"], "size": "1m", "tilt": 0, "empty": 0, "second_object": 0}
    truth = SceneSource(Recipe.parse({"count": {"test": 1}, "scene": scene})).draw_truth("test", 0)
    assert truth.label == "person" and np.ptp(truth.box, axis=0).argmax() == 1


@pytest.mark.parametrize("degrees", [0, 25, -35])
def test_a_turned_view_moves_shades_and_hides_as_the_true_one_does(degrees):
    axis, pivot = np.linspace(0.6, -0.6, 96), np.array([0, 0, 0.7])
    scene = HiddenScene([plate(0.1, 0.1, 0.5, 0.3, 10), plate(0, 0, 0.8, 0.7)], False, 4)
    true = true_layers(scene, axis, axis)
    places = np.stack(np.broadcast_arrays(axis, axis[:, None], true.depth), -1)
    parts = places, true.normals, np.ones_like(true.depth), true.image[..., None]
    patches = Patches(*(each[np.isfinite(true.depth)] for each in parts))
    (turn,) = turned_about_y(degrees, pivot).rotations
    seen = sighted(patches, Grid(axis, axis, axis), turn, pivot, 0.05)
    turned = [
        dataclasses.replace(mesh, vertices=(mesh.vertices - pivot) @ turn.T + pivot)
        for mesh in scene.meshes
    ]
    wanted = true_layers(HiddenScene([turned], False, 4), axis, axis)
    assert np.abs(seen.image[0] - wanted.image[0]).mean() < 0.015
    assert np.nanquantile(np.abs(seen.depth - wanted.depth[0]), 0.97) < 0.01


def test_lfe_shows_the_slabs_of_a_fixed_end_scan_from_other_sides():
    scan = Scan(Scan.confocal(40, 40, 1.0).laser, np.zeros(3))
    meshes = [*plate(0.15, 0, 0.5, 0.2), *plate(-0.15, 0, 0.8, 0.2)]
    capture = Detector(photons=5000).record(relaywall.render(meshes, scan=scan, time=TIME), 0)
    result = relaywall.reconstruct(capture, "lfe", views=3, **SLABS)
    np.testing.assert_allclose(result.views.images[1], result.image, atol=0.1)
    for angle, depth in zip(np.radians(result.views.angles), result.views.depths, strict=True):
        ahead = 0.5 - result.views.pivot[2]
        column = np.abs(result.x - 0.15 * np.cos(angle) - ahead * np.sin(angle)).argmin()
        wanted = result.views.pivot[2] + ahead * np.cos(angle) - 0.15 * np.sin(angle)
        assert depth[len(depth) // 2, column] == pytest.approx(wanted, abs=0.02)


def test_meshes_that_are_left_out_take_their_families_along():
    objects = Objects(["built-in"], ["letter"], left_out=["letter/3"])
    names = {item.name for split in objects.splits.values() for item in split["letter"]}
    assert "letter/4" in names and "letter/3" not in names


def test_scenes_in_one_batch_do_not_hear_each_other():
    torch.manual_seed(0)
    network, counts = SlabNetwork(SlabDesign(width=8)), [3, 1, 5]
    maps, facts = torch.randn(9, MAPS, 16, 24), torch.randn(9, FACTS)
    together = network(maps, facts, counts)[0]
    for k, own in enumerate(zip(maps.split(counts), facts.split(counts), strict=True)):
        alone = network(*own, [counts[k]])[0]
        torch.testing.assert_close(
            [each[k] for each in together], [each[0] for each in alone], atol=1e-4, rtol=0
        )


def test_it_learns_one_scene_in_any_mirror_image():
    torch.manual_seed(0)
    drawn = draw_exposures(
        Objects(list(PROCEDURAL)), "train", (16, 16), 0, np.random.default_rng(3)
    )
    example, network = (
        next(drawn).example().mirrored((True, False), True),
        SlabNetwork(SlabDesign(width=8)),
    )
    optimiser, history = torch.optim.Adam(network.parameters(), 3e-3), []
    for _ in range(60):
        made = network(example.maps.float(), example.facts, [len(example.maps)])
        (loss := sum(slab_losses(*made, example.truth[None]).values())).backward()
        optimiser.step()
        optimiser.zero_grad()
        history.append(loss.item())
    assert example.truth[0, 0].isfinite().any() and history[-1] < history[0] / 3


@pytest.mark.parametrize("pixels", [None, 95])
def test_a_plate_before_a_wall_keeps_its_jump_and_its_normal(pixels):
    capture = recorded([*plate(0.15, 0.1, 0.5, 0.3, 20), *plate(0, 0, 0.9, 2)], photons=20_000)
    result = relaywall.reconstruct(capture, "learned", pixels=pixels, **SLABS)
    on_plate = np.hypot(*np.meshgrid(result.x - 0.15, result.y - 0.1)) < 0.1
    plane = 0.5 - np.tan(np.radians(20)) * (result.x - 0.15)
    assert np.abs(result.depth - plane)[on_plate].max() < 0.01 and result.measured[on_plate].all()
    assert (np.abs(result.depth - 0.9) < 0.02).mean() > 0.8
    assert not ((result.depth > 0.62) & (result.depth < 0.82)).any()
    normal = result.normals[on_plate].mean(0)
    assert (
        np.degrees(np.arccos(normal @ [-np.sin(np.radians(20)), 0, -np.cos(np.radians(20))])) < 10
    )
    assert [each.place[2] for each in result.surfaces] == pytest.approx([0.5, 0.9], abs=0.02)
    np.testing.assert_allclose(result.volume.max(0)[on_plate], result.image[on_plate])


@pytest.fixture(scope="module")
def ring():
    mesh = trimesh.creation.torus(0.16, 0.06).apply_translation((0, 0.05, 0.5))
    capture = recorded([Mesh(mesh.vertices, mesh.faces)])
    result = relaywall.reconstruct(capture, "learned", depths=(0.2, 1.4), **SLABS)
    return result, relaywall.score(result, Mesh(mesh.vertices, mesh.faces), tolerance=0.02)


def test_a_lone_solid_gets_no_wall_however_deep_the_view(ring):
    result, score = ring
    assert score.coverage > 0.8 and np.nanmax(result.depth) < 0.6 and len(result.surfaces) == 1


def test_a_ring_keeps_its_hole(ring):
    assert ring[1].precision > 0.95


def test_a_colour_capture_gives_each_surface_its_colour():
    tints = {(0.2, 0.5): (1, 0.2, 0.2), (-0.2, 0.7): (0.1, 0.5, 1)}
    meshes = [
        dataclasses.replace(plate(x, 0, z, 0.25)[0], colours=tint) for (x, z), tint in tints.items()
    ]
    light = relaywall.render(meshes, like=counted_ell(48, 48, 1.0), colour=True)
    result = relaywall.reconstruct(Detector(photons=2000).record(light, 0), "learned", **SLABS)
    for (x, _), tint in tints.items():
        colour = result.colour[len(result.y) // 2, np.abs(result.x - x).argmin()]
        np.testing.assert_allclose(colour / colour.max(), tint, atol=0.1)


def test_noise_that_is_never_cleaned_shows_nothing():
    noise = np.random.default_rng(0).normal(size=(40, 40, TIME.bins))
    capture = relaywall.Capture.confocal(noise, bin_width=TIME.bin_width, wall_size=1)
    result = relaywall.reconstruct(capture, "learned", preprocess=False, weights="shipped:slabs")
    assert not result.found and not result.surfaces


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checked": True}, "checked is for slab weights, not refiner"),
        ({"finer": 2}, "finer is for slab weights"),
    ],
)
def test_options_of_the_other_architecture_are_refused(options, message):
    with pytest.raises(RelaywallError, match=message):
        relaywall.reconstruct(counted_ell(), "learned", weights="shipped:learned", **options)


@pytest.mark.acceptance
def test_the_transient_suite_scores_slab_weights_on_the_truths_pixels():
    report = evaluate_transient(1, 0, torch.device("cpu"), {}, weights=[Path("shipped:slabs")])
    truth, drawn = report.sheet.columns[-1][1]
    assert drawn.shape == truth.shape and np.abs(drawn - truth).mean() < truth.mean()


def test_an_evaluation_gives_slab_weights_a_row_of_learned():
    assert [row.name for row in weights_rows([Path("shipped:slabs")]).values()] == ["learned"]
