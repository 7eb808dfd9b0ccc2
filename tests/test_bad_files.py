"""Broken and hostile files get one error, and nothing in them is run."""

import contextlib
import dataclasses
import pickle
import struct
import subprocess
import sys
from functools import partial

import h5py
import layouts
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csc_array

import relaywall
from relaywall import Capture, RelaywallError, Scan
from relaywall.core import memory
from relaywall.core.errors import TooBigError
from relaywall.core.scan import lattice_points
from relaywall.io.formats import native
from relaywall.io.writers import write_frames

GEOMETRY = {"bin_width": "32ps", "wall_size": "1m"}
LISTED = GEOMETRY | {"lattice": (4, 4)}
COUNTS = np.random.default_rng(0).poisson(3, (4, 4, 12))
CONFOCAL = Capture.confocal(COUNTS, bin_width=32e-12, wall_size=2.0)
FIXED = Capture(COUNTS, Scan([0, 0, 0], lattice_points(4, 4, 1.0)), CONFOCAL.time)
MAT_LAYOUTS = dict.fromkeys(["stanford_lct", "stanford_fk", "lfe", "long_range", "cmu"], CONFOCAL)
MAT_LAYOUTS |= dict.fromkeys(["rsd", "phasor_field"], FIXED)
SAMPLES = {
    f"{name} {save.__name__}": (
        lambda path, name=name, save=save: getattr(layouts, name)(path, MAT_LAYOUTS[name], save),
        {},
    )
    for name in MAT_LAYOUTS
    for save in (layouts.mat5, layouts.mat5_plain, layouts.mat73)
} | {
    "zaragoza": (lambda path: layouts.zaragoza(path, CONFOCAL), {}),
    "ytal": (lambda path: relaywall.save(CONFOCAL, path, "ytal"), {}),
    "native": (lambda path: relaywall.save(CONFOCAL, path), {}),
    "npy": (lambda path: path.write_bytes(layouts.in_memory(np.save, COUNTS)), GEOMETRY),
    "npz": (
        lambda path: path.write_bytes(layouts.in_memory(np.savez_compressed, COUNTS)),
        GEOMETRY,
    ),
    "tiff": (
        lambda path: tifffile.imwrite(path, COUNTS.T.astype("u2"), photometric="minisblack"),
        GEOMETRY,
    ),
    "binary": (COUNTS.astype("u2").tofile, GEOMETRY | {"shape": COUNTS.shape, "dtype": "uint16"}),
    "photon-hdf5": (lambda path: layouts.photon_hdf5(path, COUNTS), LISTED | {"time_zero": "0ps"}),
}
SAMPLES |= {
    f"{name} {save.__name__}": (partial(save, content={"counts": content}), keys)
    for name, content, keys in [
        ("cell", layouts.cells(COUNTS), GEOMETRY),
        ("struct array", layouts.structs(light=COUNTS), GEOMETRY),
        ("sparse", csc_array(COUNTS.reshape(16, -1).astype(float)), LISTED),
    ]
    for save in (layouts.mat5, layouts.mat5_plain, layouts.mat73)
}


def cut_and_corrupt(path, keys, examples, headers_end=None, opened=None):
    """A damaged copy may load or raise our error; anything else fails the test."""
    whole = path.read_bytes()
    assert relaywall.load(opened or path, **keys).histograms.any()

    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def check(seed):
        generator, content = np.random.default_rng(seed), bytearray(whole)
        if seed % 4 == 0:
            content = content[: generator.integers(len(whole))]
        else:
            for place in generator.integers(
                headers_end or len(whole), size=generator.integers(1, 5)
            ):
                content[place] = generator.choice([0, 127, 255, generator.integers(256)])
        path.write_bytes(content)
        with contextlib.suppress(RelaywallError):
            assert not np.isinf(relaywall.load(opened or path, **keys).histograms).any()

    check()


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.one_case
def test_cut_and_corrupt_files(name, tmp_path):
    write, keys = SAMPLES[name]
    write(tmp_path / "sample.h5")
    cut_and_corrupt(tmp_path / "sample.h5", keys, 100)


@pytest.mark.parametrize("name", ["beads.ptu", "FLIM.sdt"])
@pytest.mark.acceptance
def test_cut_and_corrupt_instrument_files(name, shared, tmp_path):
    (tmp_path / name).write_bytes((shared / "captures/tcspc" / name).read_bytes())
    cut_and_corrupt(
        tmp_path / name, {"wall_size": "1m", "time_zero": "0ps", "channel": 0}, 60, 8000
    )


@pytest.mark.parametrize("kind", ["table", "photon list", "folder"])
def test_cut_and_corrupt_text(kind, tmp_path):
    path, rows, keys = tmp_path / "point_9.csv", COUNTS.reshape(16, -1), LISTED
    if kind == "photon list":
        rows = np.transpose(layouts.photons(COUNTS))
        keys = keys | {"photon_list": "array", "photon_time_unit": "bins"}
    for index, row in enumerate(rows if kind == "folder" else ()):
        np.savetxt(tmp_path / f"point_{index}.csv", row, "%d")
    if kind != "folder":
        np.savetxt(path, rows, "%d", ";", header="a scan")
    cut_and_corrupt(path, keys, 150, opened=tmp_path if kind == "folder" else path)


def test_cut_and_corrupt_descriptions(tmp_path):
    np.savez(tmp_path / "scan.npz", counts=COUNTS, points=FIXED.scan.sensor)
    (tmp_path / "capture.toml").write_text(
        'file = "scan.npz"\nhistograms = "counts"\naxes = ["point", "point", "time"]\n'
        'bin_width = "32ps"\n'
        'laser = ["0m", "0m", "0m"]\nsensor = "points"\npoint_scale = "1m"\n'
        'time_zero = "2bins"\nbins = 10\n'
    )
    cut_and_corrupt(tmp_path / "capture.toml", {}, 100)


@pytest.mark.parametrize("name", SAMPLES)
def test_half_a_file_is_called_truncated(name, tmp_path):
    write, keys = SAMPLES[name]
    write(path := tmp_path / "sample.h5")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    with pytest.raises(RelaywallError, match=r"sample\.h5 .*is truncated"):
        relaywall.load(path, **keys)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"<html>404</html>", "is not a MAT"),
        (b"version https://git-lfs", "LFS pointer"),
    ],
)
def test_files_that_are_no_capture(content, message, tmp_path):
    if content is not None:
        (tmp_path / "scan.mat").write_bytes(content)
    with pytest.raises(RelaywallError, match=message):
        relaywall.load(tmp_path / "scan.mat")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("save", [np.save, np.savez, lambda file, array: pickle.dump(array, file)])
def test_pickles_are_never_loaded(save, tmp_path):
    (tmp_path / "scan.npy").write_bytes(
        layouts.in_memory(save, np.array([Trap(tmp_path / "sprung")]))
    )
    with pytest.raises(RelaywallError):
        relaywall.load(tmp_path / "scan.npy", **GEOMETRY)
    assert not (tmp_path / "sprung").exists()


def test_ytals_yaml_is_never_evaluated(tmp_path):
    relaywall.save(CONFOCAL, tmp_path / "scan.hdf5", "ytal")
    with h5py.File(tmp_path / "scan.hdf5", "r+") as file:
        file["scene_info"][()] = f"!!python/object/apply:os.mkdir ['{tmp_path / 'sprung'}']"
    assert relaywall.load(tmp_path / "scan.hdf5").histograms.any()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_data_in_other_files_is_never_followed(kind, tmp_path):
    layouts.hdf5(other := tmp_path / "private.h5", {"secret": COUNTS})
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        if kind == "link":
            file["counts"] = h5py.ExternalLink(other, "secret")
        elif kind == "storage":
            file.create_dataset("counts", COUNTS.shape, "u1", external=[(other, 0, COUNTS.size)])
        else:
            layout = h5py.VirtualLayout(COUNTS.shape, COUNTS.dtype)
            layout[:] = h5py.VirtualSource(other, "secret", COUNTS.shape)
            file.create_virtual_dataset("counts", layout)
    with pytest.raises(RelaywallError, match="never followed"):
        relaywall.load(tmp_path / "scan.h5", **GEOMETRY)


def test_a_small_file_that_declares_a_huge_array_is_refused(tmp_path):
    huge = 30_000, 30_000, 30_000
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("counts", huge, "f4", chunks=(8, 8, 8))
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"shape": huge, "descr": "<f4", "fortran_order": False}
        )
    layouts.mat5_plain(mat := tmp_path / "huge.mat", {"outer": {"counts": COUNTS}})
    mat.write_bytes(
        mat.read_bytes().replace(struct.pack("<3i", *COUNTS.shape), struct.pack("<3i", *huge))
    )
    for path in tmp_path.iterdir():
        with pytest.raises(RelaywallError, match=r"\(30000, 30000, 30000\)"):
            relaywall.load(path, **GEOMETRY)


@pytest.mark.parametrize("name", ["capture.h5", "capture.mat", "sequence.h5"])
def test_no_flipped_bit_changes_our_own_file_unnoticed(name, tmp_path):
    capture, path = dataclasses.replace(FIXED, pulse_width=7e-11), tmp_path / name
    frame = {"frame": 1} if name == "sequence.h5" else {}
    write_frames([capture] * 2, path) if frame else relaywall.save(capture, path)
    whole, expected = path.read_bytes(), native.arrays(relaywall.load(path, **frame))
    in_values = [whole.find(np.float64(each).tobytes()) + 3 for each in (32e-12, 7e-11, 0.5)]
    noticed = 0
    for place in (*in_values, *np.random.default_rng(0).integers(len(whole), size=120)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            np.testing.assert_equal(native.arrays(relaywall.load(path, **frame)), expected)
        except RelaywallError:
            noticed += 1
    assert noticed >= 3


def test_new_readers_refuse_what_would_not_fit(tmp_path, monkeypatch):
    np.savetxt(tmp_path / "far.csv", [[0, 5], [3, 7], [15, 1e13]], delimiter=",")
    with pytest.raises(TooBigError, match="unit of the times"):
        relaywall.load(tmp_path / "far.csv", photon_list="array", photon_time_unit="bins", **LISTED)
    layouts.mat5(tmp_path / "sparse.mat", {"counts": csc_array((2_000_000_000, 16))})
    with pytest.raises(TooBigError, match="2000000000, 16"):
        relaywall.load(tmp_path / "sparse.mat", **LISTED)
    monkeypatch.setattr(memory, "free_memory", lambda: 300)
    np.savetxt(tmp_path / "table.csv", COUNTS.reshape(16, -1))
    SAMPLES["tiff"][0](tmp_path / "stack.tif")
    for name, keys in (("table.csv", LISTED), ("stack.tif", GEOMETRY)):
        with pytest.raises(TooBigError):
            relaywall.load(tmp_path / name, **keys)


@pytest.mark.parametrize(
    ("listing", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/1",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_the_memory_check_honours_a_containers_cap(listing, folder, files, tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(listing)
    (group := tmp_path / "sys/fs/cgroup" / folder).mkdir(parents=True)
    for name, text in zip(
        (*files[:2], "memory.stat"), ("9000", "7000", f"{files[2]} 500"), strict=True
    ):
        (group / name).write_text(text)
    monkeypatch.setattr(memory, "SYSTEM", tmp_path)
    assert memory.free_memory() == 2500


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_the_memory_check_honours_ulimit():
    program = (
        "import psutil, resource; from relaywall.core.memory import free_memory\n"
        "cap = psutil.Process().memory_info().vms + 10**8\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap)); print(free_memory())"
    )
    assert 0.9e8 < int(subprocess.check_output([sys.executable, "-c", program])) <= 1e8
