"""One contract for every operator, and the physics that ties them to each other."""

import copy
import importlib.util
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scatterers import render_scatterers
from scenes import TIME, ell, relative_error, scans

from relaywall import Capture, RelaywallError, Scan, TimeAxis
from relaywall.core.grid import Grid
from relaywall.core.scan import lattice_points
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.band import Band
from relaywall.operators.instrument import Instrument
from relaywall.operators.light_cone import LightCone
from relaywall.operators.migration import Migration
from relaywall.operators.patches import PatchLight
from relaywall.operators.plane_waves import ConfocalWaves, FixedPointWaves
from relaywall.operators.regridding import Regridding
from relaywall.operators.scan_waves import ScanWaves
from relaywall.operators.virtual_scan import remapped, with_delays
from relaywall.operators.virtual_waves import VirtualWaves

KINDS = [
    "fk",
    "lct",
    "dlct x",
    "dlct y",
    "patches",
    "confocal waves",
    "fixed waves",
    "bp",
    "phasor bp",
    "scan waves",
    "virtual confocal",
    "virtual array",
    "nearest cells",
    "instrument",
    "gram",
    "adjoint",
]


def build(kind, rows, columns, bins, start=3e-10):
    time = TimeAxis(64e-12, bins, start)
    points = lattice_points(rows, columns, (0.021 * columns, 0.017 * rows))
    confocal, fixed = Scan(points, points), Scan([0.02, -0.01, 0], points)
    lattice, band, gain = confocal.lattice, Band(0.09, 0.3), np.linspace(1, 2, bins)
    z = np.linspace(time.paths[0] / 2 + 0.005, time.paths[-1] / 2 + 0.02, 5)
    grid, part = Grid(lattice.x, lattice.y, z), slice(1, bins - 1)
    places = np.outer(z, (0.1, -0.2, 1))
    blurry = Capture(np.zeros((rows, columns, bins)), confocal, time, None, 2e-10, 0.02)

    def virtual(laser, sensor, groups):
        scan = Scan(laser, sensor)
        stand_in = with_delays(scan, remapped(scan, groups), places)
        return VirtualWaves(stand_in, scan.spacing, time, grid, band, gain)

    return {
        "fk": lambda: Migration((rows, columns), lattice.pitch, time, gain=gain, slices=part),
        "lct": lambda: LightCone(
            (rows, columns), lattice.pitch, time, snr=1, gain=gain, slices=part
        ),
        "dlct x": lambda: LightCone((rows, columns), lattice.pitch, time, snr=1, facing=(0, 0.4)),
        "dlct y": lambda: LightCone((rows, columns), lattice.pitch, time, snr=1, facing=(1, 0.4)),
        "patches": lambda: PatchLight(places, np.tile((0.6, 0, -0.8), (len(z), 1)), fixed, time),
        "confocal waves": lambda: ConfocalWaves(lattice, time, z, band, gain=gain),
        "fixed waves": lambda: FixedPointWaves(fixed.lattice, time, z, band, gain=gain),
        "bp": lambda: Backprojection(fixed, time, grid, gain=gain),
        "phasor bp": lambda: Backprojection(confocal, time, grid, band, gain=gain),
        "scan waves": lambda: ScanWaves(Scan(points[::-1], points[::-1]), time, grid, band, gain),
        "virtual confocal": lambda: virtual(0.9 * points, 0.9 * points + (0.06, 0, 0.004), 0),
        "virtual array": lambda: virtual(points[:, :1], 0.2 * points[:1], 2),
        "nearest cells": lambda: Regridding(
            np.random.default_rng(0).random((rows, 3)) * (2, columns - 1, 9) - (0, 0, 4),
            (3, columns),
            bins,
            (False,) * 3,
        ),
        "instrument": lambda: Instrument(blurry, Grid(grid.x, grid.y, time.paths[part] / 2), 2),
        "gram": lambda: (waves := build("fixed waves", rows, columns, bins, start)).H @ waves,
        "adjoint": lambda: build("bp", rows, columns, bins, start).H,
    }[kind]()


def random_pair(operator, batch=(), dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    histograms = torch.randn(*batch, *operator.input_shape, dtype=dtype, generator=generator)
    dtype = dtype.to_complex() if operator.is_complex else dtype
    return histograms, torch.randn(*batch, *operator.output_shape, dtype=dtype, generator=generator)


@pytest.mark.parametrize("kind", KINDS)
@given(
    st.integers(2, 37), st.integers(2, 37), st.integers(4, 90), st.sampled_from([0, 3e-10, 2e-9])
)
@pytest.mark.one_case
def test_kernels_equal_their_torch_twins_at_any_size(kind, rows, columns, bins, start):
    tuned = build(kind, rows, columns, bins, start)
    plain = copy.deepcopy(tuned)
    for part in plain.modules():
        part.tuned = False
    histograms, volume = random_pair(tuned)
    assert relative_error(tuned(histograms), plain(histograms)) < 1e-3
    assert relative_error(tuned.magnitude(histograms), plain(histograms).abs()) < 1e-3
    assert relative_error(tuned.adjoint(volume), plain.adjoint(volume)) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-12)])
def test_dot_product(kind, dtype, tolerance):
    operator = build(kind, 11, 18, 45)
    histograms, volume = random_pair(operator, (2,), dtype)
    forward = operator(histograms)
    gap = (forward.conj() * volume).real.sum() - (histograms * operator.adjoint(volume)).sum()
    assert abs(gap) < tolerance * forward.norm() * volume.norm()


@pytest.mark.parametrize("kind", KINDS)
def test_the_adjoint_is_the_dense_matrix_transposed(kind):
    operator = build(kind, 2, 3, 6)
    inputs, outputs = (
        torch.eye(np.prod(shape)).unflatten(1, shape)
        for shape in (operator.input_shape, operator.output_shape)
    )
    matrix = operator(inputs).flatten(1)
    assert relative_error(operator.adjoint(outputs).flatten(1).T, matrix.real) < 1e-4
    if operator.is_complex:
        assert relative_error(operator.adjoint(1j * outputs).flatten(1).T, matrix.imag) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_gradients(kind):
    operator = build(kind, 2, 3, 6)
    histograms, volume = (
        each.requires_grad_() for each in random_pair(operator, (), torch.float64)
    )
    assert torch.autograd.gradcheck(operator, histograms, fast_mode=True)
    assert torch.autograd.gradcheck(operator.adjoint, volume, fast_mode=True)
    assert torch.autograd.gradgradcheck(operator, histograms, fast_mode=True)


@pytest.mark.parametrize("kind", KINDS)
def test_leading_axes_are_a_batch(kind):
    operator = build(kind, 5, 4, 20)
    histograms, _ = random_pair(operator, (2, 3))
    assert relative_error(operator(histograms)[1, 2], operator(histograms[1, 2])) < 1e-5
    with pytest.raises(RelaywallError, match="end in"):
        operator(histograms[..., 1:])


@pytest.mark.parametrize("kind", KINDS)
def test_every_tensor_follows_the_input_to_its_device(kind):
    """The meta device refuses to mix with the CPU, as a GPU does."""
    operator = build(kind, 5, 4, 20)
    histograms, volume = (each.to("meta") for each in random_pair(operator))
    assert operator(histograms).is_meta and operator.adjoint(volume).is_meta


def test_operators_compose_and_train_inside_a_module():
    migrate, backproject = build("fk", 5, 4, 20), build("bp", 5, 4, 20)
    volume = random_pair(backproject)[1]
    chain = migrate @ backproject.H
    assert relative_error(chain(volume), migrate(backproject.adjoint(volume).view(5, 4, 20))) < 1e-6
    assert relative_error(chain.H.H(volume), chain(volume)) < 1e-6
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), chain).double()
    model(volume.double()).abs().sum().backward()
    assert model[0].weight.grad.abs().min() > 0 and len(model.state_dict()) == 2
    with pytest.raises(RelaywallError, match="cannot feed"):
        migrate @ migrate


def test_backprojection_of_a_ramp_is_the_path_length():
    scan = scans()["scattered"]
    grid = Grid(np.linspace(0.3, -0.3, 7), np.linspace(0.2, -0.2, 5), np.linspace(0.1, 0.4, 3))
    ramps = torch.from_numpy(np.tile(TIME.paths, (900, 1))).float()
    voxels = np.stack(np.meshgrid(grid.z, grid.y, grid.x, indexing="ij")[::-1], -1)[..., None, :]
    paths = sum(np.linalg.norm(voxels - ends, axis=-1) for ends in scan.pairs)
    assert relative_error(Backprojection(scan, TIME, grid)(ramps), paths.sum(-1)) < 1e-5


@pytest.mark.parametrize(
    ("name", "waves"), [("confocal", ConfocalWaves), ("fixed laser", FixedPointWaves)]
)
def test_the_fft_phasor_is_the_backprojected_one_in_scale_and_phase(name, waves):
    scan, z, band = scans()[name], np.linspace(0.3, 0.7, 17), Band(0.14, 0.28)
    histograms = torch.from_numpy(render_scatterers(ell(), scan, TIME).histograms)
    summed = Backprojection(scan, TIME, Grid(scan.lattice.x, scan.lattice.y, z), band)
    assert (
        relative_error(
            waves(scan.lattice, TIME, z, band)(histograms), summed(histograms.flatten(0, 1))
        )
        < 0.15
    )


def dense_scans():
    wall = lattice_points(48, 46, (1.0, 0.9))
    keystoned = wall * (1 + 0.15 * wall[..., :1])
    aside = np.array([0.06, 0, 0])
    bumpy = keystoned + (0, 0, 0.01) * np.sin(7 * wall[..., 1:2])
    return {
        "keystoned": Scan(keystoned, keystoned),
        "bistatic on a bumpy wall": Scan(bumpy - aside, bumpy + aside),
        "keystoned with one end fixed": Scan(keystoned, [0.3, 0.1, 0]),
        "lattice with one end fixed": Scan([0.3, 0.1, 0], wall),
        "detector array": Scan(
            wall[::3, ::3, None], lattice_points(4, 5, 0.16).reshape(-1, 3) + 3 * aside
        ),
    }


@pytest.mark.parametrize("name", dense_scans())
def test_a_dense_scans_fast_path_is_the_backprojection_of_every_pair(name, monkeypatch):
    scan, band = dense_scans()[name], Band(0.11, 0.28)
    grid = Grid(np.linspace(0.6, -0.3, 46), np.linspace(0.4, -0.4, 41), np.linspace(0.4, 0.7, 16))
    histograms = torch.from_numpy(render_scatterers(ell(), scan, TIME).rows)
    exact = Backprojection(scan, TIME, grid, band)(histograms)
    monkeypatch.setattr("relaywall.operators.scan_waves.Backprojection", None)
    fast = ScanWaves(scan, TIME, grid, band)(histograms)
    assert relative_error(fast, exact) < 0.15
    assert (fast.abs() - exact.abs()).abs().max() < 0.08 * exact.abs().max()


def test_a_scan_that_no_lattice_stands_for_is_backprojected():
    ends = np.pad(
        np.random.default_rng(0).uniform(-0.5, 0.5, (2, 2100, 2)), [(0, 0), (0, 0), (0, 1)]
    )
    scan, band = Scan(*ends), Band(0.06, 0.28)
    grid = Grid(np.linspace(0.3, -0.3, 9), np.linspace(0.3, -0.3, 9), np.linspace(0.4, 0.6, 4))
    rows = torch.from_numpy(render_scatterers(ell(), scan, TIME).rows)
    assert torch.equal(
        *(kind(scan, TIME, grid, band)(rows) for kind in (ScanWaves, Backprojection))
    )


@pytest.mark.parametrize("whose", ["ours", "the yardstick's"])
def test_fk_and_lct_give_the_textbook_volumes(whose, request):
    folder = Path(__file__).parents[1] / "benchmarks"
    folder = folder if whose == "ours" else request.getfixturevalue("shared") / "yardstick"
    specification = importlib.util.spec_from_file_location("textbook", folder / "textbook.py")
    textbook = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(textbook)
    histograms = torch.rand(32, 16, 256, generator=torch.Generator().manual_seed(0))
    geometry, distance = ((32, 16), (0.02, 0.02), TIME), (np.arange(256) + 0.5) / 256
    plain = histograms.shape, TIME.bin_length, 0.02
    # The textbook leaves in the dimming that its interpolation causes.
    fk = Migration(*geometry, gain=distance * np.sinc(np.arange(256) / 512) ** 2).intensity(
        histograms
    )
    lct = LightCone(*geometry, snr=0.1, gain=distance**4)(histograms).clamp_min(0)
    assert relative_error(fk.permute(1, 2, 0), textbook.plan_fk(*plain)(histograms)) < 1e-4
    assert relative_error(lct.permute(1, 2, 0), textbook.plan_lct(*plain)(histograms)) < 1e-4
