import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import relaywall
from relaywall.kernels.fourier import Transform, fast_size
from relaywall.kernels.projection import weigh_and_project
from relaywall.kernels.runtime import share_out, workspace
from relaywall.networks.tile_convolution import TileConv


@given(st.integers(1, 700), st.booleans(), st.data())
def test_the_transform_is_numpys(least, inverse, data):
    size = fast_size(least)
    first_input, first_output = (data.draw(st.integers(0, size - 1)) for _ in range(2))
    source = workspace(data.draw(st.integers(1, size - first_input)), 2, 32)
    target = workspace(data.draw(st.integers(1, size - first_output)), 2, 32)
    source[:] = np.random.default_rng(least).normal(size=source.shape)
    Transform(size)(
        source, target, inverse=inverse, first_input=first_input, first_output=first_output
    )
    lines = np.pad(source[:, 0] + 1j * source[:, 1], [(first_input, 0), (0, 0)])
    whole = np.fft.ifft(lines, size, 0, norm="forward") if inverse else np.fft.fft(lines, size, 0)
    expected = whole[first_output : first_output + len(target)]
    assert size >= least
    np.testing.assert_allclose(target[:, 0] + 1j * target[:, 1], expected, atol=2e-4)


def test_projection_is_numpys():
    generator = np.random.default_rng(0)
    volume = generator.normal(size=(9, 37, 21)).astype(np.float32)
    rows, columns = generator.random((9, 37)), generator.random((9, 21))
    expected = volume.clip(0) * rows[..., None] * columns[:, None]
    image, index = weigh_and_project(volume, rows, columns)
    np.testing.assert_allclose(volume, expected, rtol=1e-5)
    assert (image == volume.max(0)).all() and (index == volume.argmax(0)).all()


def test_each_item_is_shared_out_once_and_errors_come_back():
    seen = []
    share_out(seen.extend, 1000)
    assert sorted(seen) == list(range(1000))
    with pytest.raises(ZeroDivisionError):
        share_out(lambda items: [1 / (item - 5) for item in items], 10)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="picks x86 instruction sets")
@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", "+sse4.1"])
@pytest.mark.acceptance
def test_kernels_agree_on_narrower_processors(features, tmp_path):
    program = (
        "import torch, relaywall\n"
        "from relaywall.operators.migration import Migration\n"
        "migrate = Migration((9, 12), (0.03, 0.02), relaywall.TimeAxis(32e-12, 70))\n"
        "data = torch.rand(9, 12, 70)\n"
        "print(float((migrate(data) - migrate(data.double())).norm() / migrate(data).norm()))"
    )
    target = {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    assert (
        float(subprocess.check_output([sys.executable, "-c", program], env=os.environ | target))
        < 1e-4
    )


@pytest.mark.acceptance
def test_a_changed_helper_outdates_the_cached_kernels(tmp_path):
    package = shutil.copytree(
        Path(relaywall.__file__).parent,
        tmp_path / "relaywall",
        ignore=shutil.ignore_patterns("__pycache__", "*.safetensors"),
    )
    (package / "kernels/user.py").write_text(
        "from relaywall.kernels.runtime import kernel\nfrom relaywall.kernels.helper import value\n"
        "@kernel('f8[::1]')\ndef fill(out):\n    out[0] = value()\n"
    )
    program = "import numpy, relaywall.kernels.user as u; u.fill(x := numpy.ones(1)); print(x[0])"
    for value in (2.0, 30.0):
        (package / "kernels/helper.py").write_text(
            "from relaywall.kernels.runtime import inline\n"
            f"@inline\ndef value():\n    return {value}\n"
        )
        printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
        assert float(printed) == value and list(package.rglob("user.fill*.nbi"))


@pytest.mark.parametrize("shape", [(5, 16, 13, 18), (60, 48, 2, 3), (1, 32, 40, 44)])
def test_winograds_tiles_give_the_direct_convolution_and_its_gradients(shape):
    torch.manual_seed(0)
    tiled = TileConv(shape[1])
    pictures, gradient = torch.randn(shape, requires_grad=True), torch.randn(shape)
    ours, direct = tiled(pictures), torch.nn.Conv2d.forward(tiled, pictures)
    assert ours.grad_fn.name() != direct.grad_fn.name()
    results = (
        (out, *torch.autograd.grad(out, (pictures, tiled.weight), gradient))
        for out in (ours, direct)
    )
    for found, wanted in zip(*results, strict=True):
        assert (found - wanted).norm() < 1e-5 * wanted.norm()
