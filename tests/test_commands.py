import errno
import subprocess
import sys
import tomllib
from functools import partial

import h5py
import matplotlib.image
import nrrd
import numpy as np
import pytest
import tifffile
import trimesh
from scenes import counted_ell, likeness

import relaywall
from relaywall.cli import results

CAPTURE = counted_ell(wall=1e4)
FLAGS = "--bin-width", "32ps", "--wall-size", "1m,80cm"
FILES = {"result.h5", "image.png", "depth.png", "overview.png"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", CAPTURE.histograms)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_reconstruct_writes_a_result_and_says_what_it_chose(command, here):
    status, output, errors = command("reconstruct", "scan.npy", *FLAGS, "--out", "deep/out")
    assert (status, errors) == (0, "") and contents(here / "deep/out").keys() == FILES
    assert all(word in output for word in ("axes taken as", "gate", "0.50 m", "confidence: 0."))
    assert not any(word in output for word in ("background", "falloff", "low"))
    verbose = command("reconstruct", "scan.npy", *FLAGS, "--verbose")[1]
    assert all(word in verbose for word in ("background", "depths", "blend"))
    with h5py.File("deep/out/result.h5") as file:
        assert set(file) == {
            "image",
            "depth",
            "volume",
            "x",
            "y",
            "z",
            "confidence",
            "resolution",
            "normals",
            "measured",
        }
        image = file["image"][()]
    picture = matplotlib.image.imread("deep/out/image.png")[..., 0]
    tall, wide = np.array(picture.shape) // image.shape
    assert likeness(picture[::tall, ::wide], image) > 0.999


def test_a_picture_that_the_light_does_not_bear_out_is_called_so(command):
    scrambled = CAPTURE.histograms.copy()
    scrambled[1::2] = np.roll(scrambled[1::2], 12, 1)
    np.save("scan.npy", scrambled)
    output = command("reconstruct", "scan.npy", *FLAGS, "--method", "phasor", "--no-calibrate")[1]
    assert "which is low" in output


def test_a_result_file_repeats_itself(command):
    command(
        "reconstruct", "scan.npy", *FLAGS, "--method", "lct", "--snr", "2", "--depths", "40cm,0.7m"
    )
    assert command("reconstruct", "scan.npy", "--repeat", "out/result.h5", "--out", "again")[0] == 0
    first, again = (relaywall.load_result(f"{folder}/result.h5") for folder in ("out", "again"))
    assert (first.method, first.settings["snr"], first.settings["depths"]) == ("lct", 2, (0.4, 0.7))
    assert again.settings == first.settings and (again.volume == first.volume).all()


def test_exports_are_in_metres(command):
    assert (
        command("reconstruct", "scan.npy", *FLAGS, "--export", "nrrd,TIFF", "--export", "ply")[0]
        == 0
    )
    result = relaywall.load_result("out/result.h5")
    volume, header = nrrd.read("out/volume.nrrd")
    assert (result.volume[:, ::-1, ::-1] == volume.T).all()
    assert (header["space directions"] >= 0).all()  # VTK drops their signs
    corner = header["space origin"] + (np.array(volume.shape) - 1) @ header["space directions"]
    np.testing.assert_allclose(corner, [result.x[0], result.y[0], result.z[-1]])
    with tifffile.TiffFile("out/volume.tif") as tiff:
        assert (tiff.asarray() == result.volume).all() and tiff.imagej_metadata["unit"] == "m"
        assert tiff.pages[0].resolution == pytest.approx(
            ((len(result.x) - 1) / 1.0, (len(result.y) - 1) / 0.8)
        )
    points = trimesh.load("out/surface.ply").vertices
    assert len(points) == np.isfinite(result.depth).sum()
    np.testing.assert_allclose(np.median(points, 0), [0.19, 0.05, 0.5], atol=0.04)
    assert command("reconstruct", "scan.npy", *FLAGS, "--export", "nrrd,tiff,ply,mesh")[0] == 0
    cloud, mesh = (trimesh.load(f"out/{name}.ply", process=False) for name in ("surface", "mesh"))
    assert (cloud.colors == mesh.visual.vertex_colors).all()


def test_background_alone_is_reported(command):
    np.save("dark.npy", np.random.default_rng(0).poisson(1, (24, 24, 128)))
    status, output, _ = command("reconstruct", "dark.npy", *FLAGS, "--export", "ply")
    assert status == 0 and "nothing found" in output
    assert not relaywall.load_result("out/result.h5").found


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--bin-width"),
        (["--bin-width", "32", "--wall-size", "1m"], "with a unit"),
        (["--bin-width", "32ps", "--wall-size", "82m"], "implausible"),
        ([*FLAGS, "--gate", "30"], "--gate: '30' is not a length"),
        ([*FLAGS, "--laser", "-10cm,0m,0m", "--method", "fk"], "Use phasor"),
        ([*FLAGS, "--export", "nrd"], "Did you mean 'nrrd'"),
        ([*FLAGS, "--out", "scan.npy/below"], "not a folder"),
        ([*FLAGS, "--repeat", "scan.npy"], "not a relaywall result"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(flags, message, command, here):
    status, _, errors = command("reconstruct", "scan.npy", *flags)
    assert status == 1 and message in errors and errors.count("\n") == 1
    assert contents(here).keys() == {"scan.npy"}


@pytest.mark.parametrize("name", sorted(FILES))
def test_a_users_file_is_never_replaced(name, command, here):
    (here / "out").mkdir()
    if name == "result.h5":
        relaywall.save(CAPTURE, "out/result.h5")
    else:
        matplotlib.image.imsave(f"out/{name}", np.eye(3))
    before = contents(here / "out")
    status, output, errors = command("reconstruct", "scan.npy", *FLAGS)
    assert (
        (status, output) == (1, "") and "left alone" in errors and contents(here / "out") == before
    )


@pytest.mark.parametrize("accident", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.one_case
def test_an_accident_while_writing_keeps_the_old_result(accident, command, here, monkeypatch):
    command("reconstruct", "scan.npy", *FLAGS)
    before = contents(here / "out")

    def fail(result, source, path):
        path.write_bytes(b"half")
        raise accident

    monkeypatch.setattr(results, "write_result", fail)
    assert command("reconstruct", "scan.npy", *FLAGS, "--method", "bp")[0] in (1, 130)
    assert contents(here / "out") == before


@pytest.mark.parametrize(
    "line",
    [
        "reconstruct frames.npy --axes frame,row,column,time --bin-width 32ps --wall-size 1m",
        "simulate letter --points 16 --photons 1e4 --frames 30 --move 1cm,0m,0m --out out/a.h5",
        "view scan.npy --bin-width 32ps --wall-size 1m --method phasor",
    ],
)
@pytest.mark.acceptance
def test_a_disk_that_fills_up_gives_one_line_and_leaves_no_file(line, here):
    resource = pytest.importorskip("resource")
    np.save("frames.npy", [CAPTURE.histograms] * 3)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (90_000, 90_000))
    arguments = [sys.executable, "-B", "-m", "relaywall", *line.split()]
    outcome = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=limit)
    assert outcome.returncode == 1 and outcome.stderr.startswith("error: Could not write")
    assert outcome.stderr.count("\n") == 1 and not list((here / "out").iterdir())


def test_a_batch_goes_on_past_a_bad_file_and_skips_what_is_finished(command, here):
    (here / "other").mkdir()
    np.save("other/scan.npy", CAPTURE.histograms[::-1])
    (here / "bad.npy").write_bytes(b"")
    batch = "reconstruct", "scan.npy", "bad.npy", "other/scan.npy", *FLAGS
    status, output, errors = command(*batch)
    assert (
        status == 1
        and "2 done, 0 skipped, 1 failed: bad.npy" in output
        and "bad.npy is empty" in errors
    )
    assert contents(here / "out/scan").keys() == contents(here / "out/other/scan").keys() == FILES
    np.save("bad.npy", CAPTURE.histograms)
    status, output, _ = command(*batch)
    assert status == 0 and "1 done, 2 skipped, 0 failed" in output
    np.save("scan.npy", CAPTURE.histograms[:, ::-1])
    (here / "out/bad/image.png").unlink()
    assert "2 done, 1 skipped" in command(*batch)[1]
    assert "3 done, 0 skipped" in command(*batch, "--falloff", "1")[1]


def test_a_files_name_stays_text(command, here):
    name = r"[red]$\frac{$ " + "\x1b[2J.npy"
    (here / "scan.npy").rename(name)
    status, output, _ = command("reconstruct", name, *FLAGS)
    assert status == 0 and r"[red]$\frac{$ \x1b[2J.npy" in output


def test_info_reports_geometry_light_and_faults(command, here):
    histograms = CAPTURE.histograms.copy()
    histograms[3, 4:7] = 0
    np.save("scan.npy", histograms)
    status, output, _ = command("info", "scan.npy", *FLAGS, "--plot")
    assert status == 0 and matplotlib.image.imread("scan_info.png").std() > 0.05
    photons = f"{histograms.sum(dtype=float):,.0f} in all"
    for part in ("24 x 28 lattice", "32 ps = 0.009593 m", photons, "3 of 672", "masks: 3 dead"):
        assert part in output


def test_info_offers_a_description_that_works_once_filled_in(command, here):
    np.savez("odd.npz", **{'my "counts"': np.moveaxis(CAPTURE.histograms, -1, 0), "exposure": 2.0})
    status, output, _ = command("info", "odd.npz")
    assert status == 0 and "exposure ()" in output and tomllib.loads(output)["bin_width"] == "?ps"
    (here / "capture.toml").write_text(output.replace("?ps", "32ps").replace("?cm", "1m"))
    assert (relaywall.load("capture.toml").histograms == CAPTURE.histograms).all()


@pytest.mark.parametrize(
    "target", [["out.h5"], ["--out", "out.mat"], ["out.hdf5", "--to", "y-tal"]]
)
def test_convert(target, command):
    for _ in range(2):
        assert command("convert", "scan.npy", *target, *FLAGS)[0] == 0
    name = next(each for each in target if each.startswith("out."))
    capture = relaywall.load(name)
    assert (capture.scan.lattice.arrange(capture.histograms) == CAPTURE.histograms).all()
    assert "being converted" in command("convert", name, name, "--downsample", "2")[2]


def test_demo_finds_its_scene(command):
    assert command("demo")[0] == 0
    depth = relaywall.load_result("out/demo/result.h5").depth
    assert np.nanmedian(depth[60:]) == pytest.approx(0.7, abs=0.005)
    assert (
        np.nanmedian(depth[:55]) == pytest.approx(0.95, abs=0.04)
        and np.isfinite(depth[:55]).sum() > 300
    )


@pytest.mark.parametrize(
    "name",
    [
        "",
        "reconstruct",
        "view",
        "compare",
        "info",
        "convert",
        "fetch",
        "simulate",
        "dataset",
        "demo",
        "train",
        "recognize",
        "evaluate transient",
        "lidar simulate",
        "colour reconstruct",
    ],
)
@pytest.mark.one_case
def test_help_needs_no_torch(name):
    arguments = [sys.executable, "-X", "importtime", "-m", "relaywall", *name.split(), "--help"]
    outcome = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in outcome.stderr.splitlines()}
    assert "Usage" in outcome.stdout and "numpy" in imported and not {"torch", "numba"} & imported
