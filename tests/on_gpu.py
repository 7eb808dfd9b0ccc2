"""Every operator, method, stream and training task on a GPU, or where there is none a stand-in.

`make gpu` runs this file, and so does test_devices.py, in a process of its own.
"""

import contextlib
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scenes import TIME, counted_ell, likeness, relative_error, scans
from test_operators import KINDS, build, random_pair
from test_training import SCENES, SMALLEST

import relaywall
from relaywall.core.devices import choose_device
from relaywall.core.errors import DeviceFullError
from relaywall.methods.learned import Learned
from relaywall.methods.registry import METHODS, QUICK
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text
from relaywall.training.launch import start_fabric
from relaywall.training.loop import Trainer
from relaywall.training.recipe import TrainingRecipe

LETTER = place([text("F", np.ones(3))], size=0.4, centre=(0.1, 0, 0.5))


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    """Its count of memory, or None on a real GPU."""
    if torch.cuda.is_available():
        yield None
        return
    import stand_in_gpu

    with pytest.MonkeyPatch.context() as patch, stand_in_gpu.Dispatch():
        stand_in_gpu.install(patch)
        yield stand_in_gpu.MEMORY


@pytest.fixture
def peak(stand_in):
    """Runs some work, and gives the most bytes that it took on the device."""

    def measure(work):
        if stand_in:
            before = stand_in.peak = stand_in.held
            work()
            return stand_in.peak - before
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before

    return measure


@contextlib.contextmanager
def nearly_full(stand_in):
    def allow(more):
        if stand_in:
            stand_in.limit = stand_in.held + more
            return
        torch.cuda.empty_cache()
        share = (torch.cuda.memory_reserved() + more) / torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(min(share, 1.0))

    allow(1e5)
    try:
        yield
    finally:
        allow(math.inf)


@pytest.mark.parametrize("kind", KINDS)
def test_an_operator_equals_the_cpus(kind):
    operator, gpu = build(kind, 20, 33, 70), choose_device("auto")
    histograms, volume = random_pair(operator, (2,))
    assert relative_error(operator(histograms.to(gpu)).cpu(), operator(histograms)) < 1e-3
    assert relative_error(operator.adjoint(volume.to(gpu)).cpu(), operator.adjoint(volume)) < 1e-3


@pytest.mark.parametrize("kind", ["fk", "lct", "confocal waves", "fixed waves", "bp", "phasor bp"])
def test_an_operator_takes_about_the_memory_that_it_asks_for(kind, peak, monkeypatch):
    operator, asked = build(kind, 40, 48, 256), []
    for module in ("lattice", "plane_waves", "backprojection"):
        where = f"relaywall.operators.{module}.require_device_memory"
        monkeypatch.setattr(where, lambda needed, *_: asked.append(needed))
    histograms = random_pair(operator)[0].to(choose_device("auto"))
    taken = peak(lambda: operator(histograms))
    assert taken < max(asked) < 5 * taken


@pytest.mark.parametrize("method", [*METHODS, Learned(weights="shipped:slabs")])
def test_a_method_gives_the_cpus_picture(method, peak, stand_in, monkeypatch):
    if stand_in:  # it takes a tenth of a millisecond over each small operation
        monkeypatch.setattr("relaywall.surface.fit._STEPS", 2)
    capture, made = counted_ell(20, 20, 0.8, photons=400), []
    assert peak(lambda: made.append(relaywall.reconstruct(capture, method))) > 0
    assert (
        likeness(made[0].image, relaywall.reconstruct(capture, method, device="cpu").image) > 0.98
    )


@pytest.mark.parametrize("scan", ["fixed laser", "curved"])
def test_other_scans_are_rendered_and_imaged_alike(scan):
    light, plain = (
        relaywall.render(LETTER, scan=scans()[scan], time=TIME, samples=500, device=each)
        for each in ("auto", "cpu")
    )
    assert relative_error(light.histograms, plain.histograms) < 0.01
    capture = Detector(photons=500).record(plain, 0)
    images = (
        relaywall.reconstruct(capture, "phasor", calibrate=False, device=each).image
        for each in ("auto", "cpu")
    )
    assert likeness(*images) > 0.99


@pytest.mark.parametrize("method", QUICK)
def test_a_stream_finds_its_scene(method):
    capture = counted_ell(20, 20, 0.8, photons=400)
    assert relaywall.Stream(capture, method, calibrate=False)(capture.histograms).found


def test_calibration_and_recognition_run():
    capture = counted_ell(20, 20, 0.8)
    assert relaywall.calibrate(capture).notes == relaywall.calibrate(capture, device="cpu").notes
    assert relaywall.recognize(capture).label == relaywall.recognize(capture, device="cpu").label


def test_a_full_gpu_hands_over_to_the_cpu_unless_it_was_named(stand_in, caplog):
    capture = counted_ell(48, 48)
    stream = relaywall.Stream(capture, "fk", calibrate=False)
    with nearly_full(stand_in):
        assert relaywall.reconstruct(capture, "fk").found and "CPU takes over" in caplog.text
        assert stream(capture).found
        with pytest.raises(DeviceFullError, match="--device cpu"):
            relaywall.reconstruct(capture, "fk", device=choose_device("auto"))


def lone_fabric():
    """Fabric does not know the stand-in. This is what it does for one process."""
    return SimpleNamespace(
        device=choose_device("auto"),
        global_rank=0,
        world_size=1,
        is_global_zero=True,
        setup_module=lambda module: module,
        all_reduce=lambda figures: figures,
        backward=lambda loss: loss.backward(),
        barrier=lambda: None,
    )


@pytest.mark.parametrize("name", SMALLEST)
def test_a_task_trains_and_validates(name, stand_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenes.toml").write_text(SCENES)
    Path("any.toml").write_text(f'network.architecture = "{name}"\n{SMALLEST[name][0]}')
    values = {"training.steps": 1, "training.batch": 2}
    values |= {"training.precision": "float32"} if stand_in else {}
    recipe = TrainingRecipe.read(Path("any.toml"), values, Path("data"))
    fabric = lone_fabric() if stand_in else start_fabric(recipe.settings, choose_device("auto"))
    trainer = Trainer(recipe.make_task, recipe.settings, recipe.record(), Path("run"), fabric)
    (progress,) = trainer.run()
    assert np.isfinite(progress.history[0]["score"]) and trainer.average.device.type != "cpu"
