"""Every public function takes any memory layout, and leaves its arrays as they were."""

import dataclasses
import tempfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import TIME, counted_ell

import relaywall
from relaywall import Capture, Photons, Reconstruction, Scan
from relaywall.core.grid import Grid
from relaywall.core.lidar_frame import LidarFrame
from relaywall.lidar.remapping import Remapping
from relaywall.lidar.scenes import LidarScenes
from relaywall.methods.registry import METHODS
from relaywall.operators.backprojection import Backprojection
from relaywall.operators.migration import Migration
from relaywall.operators.patches import PatchLight
from relaywall.simulate.detector import Detector
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.truth import ground_truth

CAPTURE = counted_ell(16, 18, (0.6, 0.5))
BOX = trimesh.creation.box((0.3, 0.2, 0.1)).apply_translation((0.1, 0, 0.6))
AXIS, RNG = np.linspace(0.3, -0.3, 12), np.random.default_rng(0)
LAYOUTS = {
    "column-major": np.asfortranarray,
    "backwards": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.repeat(array, 2, -1)[..., ::2],
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "row-major": np.ascontiguousarray,
}


def capture(given):
    scan = Scan(given(CAPTURE.scan.laser), given(CAPTURE.scan.sensor))
    return Capture(given(CAPTURE.histograms), scan, TIME)


def mesh(given):
    return Mesh(
        given(BOX.vertices), given(BOX.faces), given(np.linspace(0.2, 1, 108).reshape(-1, 3, 3))
    )


def result(given):
    depth = np.where(np.abs(np.add.outer(AXIS, AXIS / 2)) < 0.2, 0.55 + AXIS / 10, np.nan)
    arrays = (
        np.nan_to_num(depth),
        depth,
        np.arange(288.0).reshape(2, 12, 12),
        AXIS,
        AXIS,
        [0.5, 0.6],
    )
    return Reconstruction(*(given(np.array(each)) for each in arrays), "mine")


def written(save, value, *names):
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            save(value, Path(folder, name))
        load = relaywall.load if save is relaywall.save else relaywall.load_result
        others = (Path(folder, name).read_bytes() for name in names[1:])
        return load(Path(folder, names[0])), [np.frombuffer(each, "u1") for each in others]


def stream(given):
    frames = relaywall.Stream(capture(given), calibrate=False, average=2)
    return [frames(given(CAPTURE.histograms)) for _ in range(2)]


def photons(given):
    ticks = np.arange(4 * 288)
    tags = Photons(given(100 + ticks % 9), given(0 * ticks), given(ticks), 1, {1: given(ticks[:1])})
    return list(relaywall.Stream(CAPTURE, "fk", preprocess=False).follow([tags], dwell=4))


def tracker(given):
    small = counted_ell(4, 4)
    room = small.with_rows(given(np.full_like(small.rows, 0.2)))
    track = relaywall.Tracker(small.with_rows(given(small.rows)), room)
    return [track(given(small.histograms)) for _ in range(4)]


def operators(given):
    grid = Grid(given(AXIS), given(AXIS), given(np.linspace(0.4, 0.6, 3)))
    gain, rows = given(np.linspace(1, 2, TIME.bins)), torch.tensor(CAPTURE.rows)
    normals = given(np.tile([0.0, 0, -1], (8, 1)))
    return (
        Backprojection(capture(given).scan, TIME, grid, gain=gain)(rows),
        Migration((16, 18), (0.05, 0.05), TIME, gain=gain)(rows.reshape(16, 18, -1)),
        PatchLight(given(BOX.vertices), normals, CAPTURE.scan, TIME)(torch.ones(8)),
    )


def lidar(given, frame=LidarScenes(Rig(), classes=["sofa"]).draw("test", 0).frame):  # noqa: B008
    return Remapping()(LidarFrame(given(frame.depth), given(frame.intensity)))


def method(name):
    return lambda given: relaywall.reconstruct(capture(given), name, calibrate=False)


USES = {
    "Capture": lambda given: (
        Capture.confocal(given(CAPTURE.histograms), bin_width=32e-12, wall_size=1),
        Capture.from_points(*map(given, (CAPTURE.rows, *CAPTURE.scan.pairs)), bin_width=32e-12),
    ),
    "Scan": lambda given: capture(given).scan.lattice,
    "Reconstruction": lambda given: result(given).surface_normals(),
    "reconstruct": lambda given: relaywall.reconstruct(
        dataclasses.replace(
            capture(given),
            illumination=given(np.linspace(1, 1.1, 288).reshape(16, 18)),
            response=given(np.array([0, 1, 9.0, 2, 1, 0])),
        ),
        "phasor",
        background=CAPTURE.with_rows(given(np.full_like(CAPTURE.rows, 0.2))),
    ),
    **{f"method {name}": method(name) for name in METHODS},
    "Method": method(lambda capture, grid: np.asfortranarray(np.indices(grid.shape).sum(0) % 5.0)),
    "calibrate": lambda given: relaywall.calibrate(capture(given)).capture,
    "recognize": lambda given: relaywall.recognize(capture(given), calibrate=False).picture,
    "render": lambda given: relaywall.render(mesh(given), like=capture(given), samples=300),
    "plan": lambda given: relaywall.plan([mesh(given)], points=16).capture,
    "score": lambda given: relaywall.score(result(given), mesh(given)).depth_errors,
    "save": lambda given: written(relaywall.save, capture(given), "a.h5", "a.mat"),
    "save_result": lambda given: written(
        relaywall.save_result, result(given), "a.h5", "a.ply", "a.glb", "a.nrrd", "a.tif"
    ),
    "synthetic_aperture": lambda given: relaywall.synthetic_aperture(
        [capture(given)] * 2, given(np.array([[0, 0, 0.5], [0.1, 0.02, 0.5]]))
    ),
    "Stream": stream,
    "Photons": photons,
    "Tracker": tracker,
    "place": lambda given: place(
        [mesh(given)], size=1, turn=given(AXIS[:3]), centre=given(AXIS[:3])
    ),
    "Detector": lambda given: Detector(photons=50).record(capture(given), 0, given(np.arange(3.0))),
    "ground_truth": lambda given: ground_truth([mesh(given)], given(AXIS), given(AXIS), views=2),
    "operators": operators,
    "Remapping": lidar,
}
# These take no array of the user's.
OTHERS = {"load", "load_frames", "load_result", "RelaywallError", "TimeAxis"}
OTHERS |= {"Calibration", "Plan", "Recognition", "Score", "Targets"}


def arrays_in(value):
    if isinstance(value, np.ndarray | torch.Tensor):
        return [np.asarray(value)]
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    is_list = isinstance(value, list | tuple)
    return [array for each in value for array in arrays_in(each)] if is_list else []


def test_every_public_name_is_tried():
    assert set(relaywall.__all__) <= USES.keys() | OTHERS


@pytest.mark.parametrize("name", USES)
@pytest.mark.one_case("render")
def test_any_layout_gives_the_same_and_stays_as_it_was(name, monkeypatch):
    monkeypatch.setattr("relaywall.surface.fit._STEPS", 1)
    monkeypatch.setattr("relaywall.pipeline.planning.reconstruct", Mock())  # which has its own case
    expected = arrays_in(USES[name](np.array))
    assert expected

    def check(layouts, is_writable):
        handed = []

        def laid_out(array):
            own = LAYOUTS[layouts[len(handed) % len(layouts)]](np.array(array))
            own.flags.writeable = is_writable
            handed.append((own, array))
            return own

        for got, wanted in zip(arrays_in(USES[name](laid_out)), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-12)
        for own, array in handed:
            np.testing.assert_array_equal(own, array)

    check(["row-major"], False)
    if not name.startswith("method"):  # which sees only the capture's own row-major array
        check(["column-major"], True)
        settings(max_examples=3)(given(st.permutations(list(LAYOUTS)), st.booleans())(check))()
