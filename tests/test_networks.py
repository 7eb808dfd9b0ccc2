"""The networks' parts, before any long training."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import relative_error
from torch.nn.functional import conv3d

import relaywall
from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.core.grid import Grid
from relaywall.core.scan import lattice_points
from relaywall.datasets.drawing import Example
from relaywall.networks.convolution import convolve_and_halve, convolve_volume
from relaywall.networks.denoiser import Denoiser, DenoiserDesign
from relaywall.networks.lfe import LFEDesign, LFENetwork
from relaywall.networks.propagation import PROPAGATORS
from relaywall.networks.unet3d import UNet3D, UNet3DDesign
from relaywall.networks.visibility import Directions, Embedded, visible
from relaywall.networks.weights import load_network, write_weights
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text
from relaywall.simulate.truth import ground_truth, view_rotations
from relaywall.training.pictures import Target, picture_losses

DEPTHS = 0.35, 0.7


def letter_f(rows=20, columns=20, laser=None, colour=False):
    meshes = place([text("F", np.array([1, 0.5, 0.2]))], size=0.5, centre=(0.1, 0.05, 0.5))
    points = lattice_points(rows, columns, 1.0)
    scan = Scan(points if laser is None else laser, points)
    capture = relaywall.render(
        meshes, scan=scan, time=TimeAxis(64e-12, 128), colour=colour, samples=1000
    )
    return Example(
        capture, ground_truth(meshes, points[0, :, 0], points[:, 0, 1], views=1, colour=colour), ()
    )


@given(st.tuples(*[st.integers(1, 9)] * 5))
def test_the_tuned_convolution_is_torchs_with_its_gradients(sizes):
    generator = torch.Generator().manual_seed(0)
    volume = torch.randn(sizes[1:], generator=generator, requires_grad=True)
    weight = torch.randn(*sizes[:2], 3, 3, 3, generator=generator, requires_grad=True)
    ours, theirs = convolve_volume(volume, weight), conv3d(volume, weight, padding=1)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    slopes = [torch.autograd.grad(each.sin().sum(), (volume, weight)) for each in (ours, theirs)]
    torch.testing.assert_close(*slopes, atol=1e-3, rtol=1e-3)


def test_halving_is_a_strided_convolution():
    volume, weight = torch.randn(3, 40, 37, 50), torch.randn(2, 3, 3, 3, 3)
    expected = conv3d(volume, weight, stride=(1, 1, 2), padding=1)
    assert relative_error(convolve_and_halve(volume, weight, 1), expected) < 1e-5


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("propagator", PROPAGATORS)
def test_an_untrained_network_is_the_classical_picture(propagator, stride):
    example = letter_f(31, 40)
    network = LFENetwork(LFEDesign(propagator=propagator, stride=stride))
    with torch.no_grad():
        image, depth, _ = network(network.frame(example.capture, DEPTHS, 4))
    truth = example.truth.image[0]
    assert np.corrcoef(image.ravel(), truth.ravel())[0, 1] > 0.6
    assert abs(depth[0, 0][truth > 0.5].median() - 0.5) < 0.03 * stride


@pytest.mark.parametrize(
    ("kind", "design", "laser"),
    [
        *(
            (LFENetwork, LFEDesign(propagator=each, width=16, features=2), None)
            for each in PROPAGATORS
        ),
        (
            LFENetwork,
            LFEDesign(propagator="phasor", scan="fixed", width=16, features=1),
            [0.1, 0, 0],
        ),
        (LFENetwork, LFEDesign(colour=True, stride=2, width=16, features=1), None),
        (UNet3D, UNet3DDesign(side=32, channels=2, width=16), None),
        (Denoiser, DenoiserDesign(levels=4, solver="phasor"), None),
    ],
)
@pytest.mark.one_case
def test_each_network_overfits_one_scene(kind, design, laser):
    torch.manual_seed(0)
    example, network = letter_f(16, 16, laser, design.colour), kind(design)
    frame, target = (
        network.frame(example.capture, DEPTHS, 4),
        Target.of(example, [0], design.colour),
    )
    optimiser, errors = torch.optim.Adam(network.parameters(), 5e-3), []
    for step in range(60):
        pictures = network(frame)
        errors.append(float((pictures.image.detach().clamp_min(0) - target.image).square().mean()))
        optimiser.zero_grad()
        sum(picture_losses(pictures, target).values()).backward()
        if step == 2:
            assert all(each.grad.abs().sum() > 0 for each in network.parameters())
        optimiser.step()
    assert min(errors) < errors[0] / 4


@pytest.mark.parametrize("propagator", PROPAGATORS)
def test_gradients_stay_finite_on_empty_input(propagator):
    network = LFENetwork(LFEDesign(propagator=propagator, width=4))
    capture = Capture.confocal(np.zeros((12, 12, 96)), bin_width=64e-12, wall_size=1.0)
    target = Target(torch.zeros(1, 1, 12, 12), torch.full((1, 1, 12, 12), torch.nan), 0.1)
    sum(picture_losses(network(network.frame(capture, DEPTHS, 4)), target).values()).backward()
    assert all(each.grad.isfinite().all() for each in network.parameters())


def test_a_turned_volume_shows_a_point_where_the_truth_does():
    grid = Grid(np.linspace(1, -1, 61), np.linspace(0.8, -0.8, 49), np.linspace(0.6, 1.4, 41))
    point, pivot = np.array([0.3, -0.2, 0.8]), np.array([0.05, 0, 1.0])
    squares = (
        (grid.x - point[0]) ** 2
        + (grid.y[:, None] - point[1]) ** 2
        + (grid.z[:, None, None] - point[2]) ** 2
    )
    volume = torch.from_numpy(np.exp(-squares / 0.005)).float()[None]
    seen = visible(Embedded(volume, grid), Directions(view_rotations(), pivot))
    for features, depths, rotation in zip(
        seen.features, seen.metres(seen.depths), view_rotations(), strict=True
    ):
        row, column = divmod(int(features.argmax()), len(grid.x))
        found = grid.x[column], grid.y[row], depths[0, row, column]
        np.testing.assert_allclose(found, rotation @ (point - pivot) + pivot, atol=0.02)


def test_a_colour_network_grown_from_a_grey_one_sees_grey_alike():
    grey, colour = (LFENetwork(LFEDesign(colour=each, width=4)) for each in (False, True))
    for parameter in grey.parameters():
        parameter.data += 0.05 * torch.randn(
            parameter.shape, generator=torch.Generator().manual_seed(1)
        )
    colour.adopt(grey)
    capture = letter_f().capture
    tripled = Capture(np.stack([capture.histograms] * 3), capture.scan, capture.time)
    with torch.no_grad():
        one, three = grey(grey.frame(capture, DEPTHS, 4)), colour(colour.frame(tripled, DEPTHS, 4))
    assert relative_error(three.image, one.image.expand(-1, 3, -1, -1)) < 1e-3


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damaged_weights_are_refused(tmp_path, place, cut):
    torch.manual_seed(0)
    network, path = LFENetwork(LFEDesign(width=2, features=1)), tmp_path / f"{place}{cut}"
    write_weights(network, {}, path)
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= 4
    path.write_bytes(content[:at] if cut else content)
    try:
        loaded = load_network(path)
    except RelaywallError as error:
        assert str(path) in str(error)
    else:  # only words about the file can change unnoticed
        torch.testing.assert_close(loaded.state_dict(), network.state_dict())
