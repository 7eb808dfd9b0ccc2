"""The differentiable forward model: its light, its gradients and its two implementations."""

import numpy as np
import pytest
import torch

import relaywall
from relaywall import RelaywallError, Scan, TimeAxis
from relaywall.core.material import MATERIALS
from relaywall.operators.patches import Shadows, patch_light
from relaywall.simulate.mesh import Mesh

TIME = TimeAxis(64e-12, 60, 3.4e-9)


def scene(count, pairs, confocal, dtype=torch.float32):
    rng = np.random.default_rng(count)
    normals = rng.normal((0, 0, -1), 0.5, (count, 3))
    laser, sensor = rng.uniform(-0.5, 0.5, (2, pairs, 3)) * (1, 1, 0.02)
    arrays = (
        rng.uniform((-0.3, -0.3, 0.4), (0.3, 0.3, 1), (count, 3)),
        normals / np.linalg.norm(normals, axis=1, keepdims=True),
        rng.uniform(0.5, 1, count),
        laser,
        laser if confocal else sensor,
        rng.normal(0, 0.01, pairs),
    )
    return [torch.tensor(each, dtype=dtype, requires_grad=True) for each in arrays]


def test_one_patch_obeys_the_closed_form():
    point, normal = torch.tensor([[0.1, 0, 0.6]]), torch.tensor([[0.6, 0, -0.8]])
    laser, sensor = torch.tensor([[0.1, 0, 0]]), torch.tensor([[0.55, 0, 0]])
    light = patch_light(point, normal, torch.ones(1), laser, sensor, TIME, delay=0.03)[0].numpy()
    assert light.sum() == pytest.approx(0.8 * 1 * 1 * 0.8 / (np.pi * 0.6 * 0.75) ** 2, rel=1e-5)
    assert light @ TIME.paths / light.sum() == pytest.approx(0.6 + 0.75 + 0.03, abs=1e-5)
    assert not patch_light(point, -normal, torch.ones(1), laser, sensor, TIME).any()


@pytest.mark.parametrize("material", ["diffuse", "glossy", "retroreflective"])
def test_a_plate_of_patches_is_the_rendered_plate(material):
    edges, scan = np.array([[0.2, 0, 0.06], [0, 0.3, 0]]), Scan.confocal(4, 4, 1.0)
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ edges + (0, -0.1, 0.6)
    plate = Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]))
    rendered = relaywall.render(plate, scan=scan, time=TIME, material=material).rows
    points = (np.indices((50, 50)).reshape(2, -1).T + 0.5) / 50 @ edges + corners[0]
    area = np.cross(*edges[::-1])
    arrays = (
        points,
        0 * points + area / np.linalg.norm(area),
        np.full(2500, np.linalg.norm(area) / 2500),
    )
    tensors = (torch.tensor(each, dtype=torch.float32) for each in (*arrays, *scan.pairs))
    light = patch_light(*tensors, TIME, material=material).numpy()
    np.testing.assert_allclose(light.sum(1), rendered.sum(1), rtol=0.01)
    assert np.abs(light - rendered).cumsum(1).max() < 0.25 * rendered.sum(1).max()


@pytest.mark.parametrize("confocal", [True, False])
@pytest.mark.parametrize("material", MATERIALS)
def test_the_kernels_give_the_light_and_the_gradients_of_their_twin(material, confocal):
    *inputs, delay = scene(300, 70, confocal)
    draw = torch.Generator().manual_seed(0)
    corners = torch.randint(5, (70, 1 if confocal else 2, 4), generator=draw).expand(70, 2, 4)
    shadows = Shadows(torch.rand(5, 300, generator=draw), corners, torch.full((70, 2, 4), 0.25))
    pull, made = torch.linspace(0, 9, 70 * 60).view(70, 60).sin(), []
    for tuned in (True, False):
        light = patch_light(
            *inputs, TIME, delay=delay, material=material, shadows=shadows, tuned=tuned
        )
        made.append([light, *torch.autograd.grad((light * pull).sum(), [*inputs, delay])])
    for ours, twin in zip(*made, strict=True):
        assert (ours - twin).norm() < 5e-3 * twin.norm()


def test_the_gradients_are_those_of_the_light():
    def light(*inputs):
        return patch_light(*inputs[:-1], TIME, delay=inputs[-1], material="glossy")

    assert torch.autograd.gradcheck(
        light, scene(4, 3, False, torch.float64), eps=1e-8, fast_mode=True
    )


def test_bad_input_is_named():
    points, *rest, _ = scene(4, 3, True)
    with pytest.raises(RelaywallError, match="torch tensors"):
        patch_light(points.detach().numpy(), *rest, TIME)
    with pytest.raises(RelaywallError, match="NaN"):
        patch_light(points * np.nan, *rest, TIME)
    for scene_of in (lambda: points, lambda: Mesh(points, np.array([[0, 1, 2]]))):
        with pytest.raises(RelaywallError, match="patch_light"):
            relaywall.render(scene_of(), scan=Scan.confocal(4, 4, 1.0), time=TIME)
