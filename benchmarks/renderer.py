"""The renderer's time, error and memory, each beside its baseline from the same run."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import textbook
import torch
import trimesh

import relaywall
from relaywall.core.scan import lattice_points
from relaywall.simulate.mesh import Mesh, place
from relaywall.simulate.mesh_files import load_meshes
from relaywall.simulate.scenes.collection import collection

SCAN, TIME = relaywall.Scan.confocal(64, 64, 2.0), relaywall.TimeAxis(64e-12, 256)
POSE = {"size": 1.0, "turn": (10, 40, 0), "centre": (0.1, 0, 1.0)}


def best(work, runs=4):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def error(histograms, reference):
    a, b = histograms.ravel().astype(float), reference.ravel().astype(float)
    return np.linalg.norm(a * (a @ b) / (a @ a) - b) / np.linalg.norm(b)


def torus(sections):
    shape = trimesh.creation.torus(0.35, 0.12, sections, sections)
    return place([Mesh(shape.vertices, shape.faces)], **POSE | {"turn": (50, 0, 0)})[0]


def timed_render(meshes, device, scan=SCAN, time=TIME):
    def work():  # on copies, so that nothing cached on a mesh is left out of the time
        fresh = [Mesh(mesh.vertices, mesh.faces, mesh.colours) for mesh in meshes]
        relaywall.render(fresh, scan=scan, time=time, device=device)

    return best(work)


def largest(device):
    scan, bins = relaywall.Scan.confocal(256, 256, 2.0), relaywall.TimeAxis(33.3e-12, 600)
    seconds = timed_render([torus(32)], device, scan, bins)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"256 x 256 x 600: {seconds:.2f} s, and a peak of {peak / 1e9:.2f} GB for the process")


def face_counts(device):
    few, many = (timed_render([torus(sections)], device) for sections in (32, 320))
    print(f"2,048 faces: {few:.3f} s; 204,800 faces: {many:.3f} s; ratio {many / few:.1f}")


def typical(shared, device):
    solve, data = textbook.plan_fk((32, 32, 256), TIME.bin_length, 2 / 31), torch.rand(32, 32, 256)
    rows = []
    for item in collection(shared / "meshes/objects.zip")[::40]:
        meshes, options = (
            place(item.make(None), **POSE),
            {"scan": SCAN, "time": TIME, "device": device},
        )
        fine = relaywall.render(meshes, samples=200_000, shadow_grid=32, **options).histograms
        seconds, baseline = timed_render(meshes, device), best(lambda: solve(data))
        rows.append(
            [
                seconds,
                baseline,
                seconds / baseline,
                error(relaywall.render(meshes, **options).histograms, fine),
            ]
        )
    seconds, baseline, ratio, off = np.median(rows, 0)
    print(
        f"median of {len(rows)} meshes at 64 x 64 x 256: {seconds:.3f} s, "
        f"which is {ratio:.1f} textbook "
        f"solves of {baseline:.3f} s; {off:.1%} from a render with 200,000 samples and 32 x 32 eyes"
    )


def exact_letter(path, points, time):
    """The flat letter's transient by the midpoint rule on a 0.25 mm grid."""
    (mesh,) = load_meshes(path)
    boxes = {(*corners.min(0), *corners.max(0)) for corners in mesh.vertices[mesh.faces].round(6)}
    grids = [
        np.meshgrid(np.arange(x0 + 1.25e-4, x1, 2.5e-4), np.arange(y0 + 1.25e-4, y1, 2.5e-4))
        for x0, y0, _, x1, y1, _ in boxes
    ]
    x, y = (np.concatenate([grid[axis].ravel() for grid in grids]) for axis in (0, 1))
    z = mesh.vertices[0, 2]
    out, rows = np.sqrt(x**2 + y**2 + z**2), []
    for px, py, _ in points:
        back = np.sqrt((x - px) ** 2 + (y - py) ** 2 + z**2)
        rows.append(
            np.bincount(
                ((out + back) / time.bin_length).astype(int), (out * back) ** -4.0, time.bins
            )
        )
    return np.array(rows)


def against_mitransient(shared, python, device):
    mesh, bins = shared / "rendered/meshes/F.obj", relaywall.TimeAxis.from_paths(0.006, 512)
    points = lattice_points(64, 64, 63 / 64)[::-1, ::-1]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("path_traced.py")
        subprocess.run([python, script, mesh, "30000", f"{folder}/out.npz"], check=True)
        theirs = dict(np.load(f"{folder}/out.npz"))

    some = np.s_[1::5, 1::5]
    exact = exact_letter(mesh, points[some].reshape(-1, 3), bins)
    print(
        f"the F, by mitransient: {theirs['seconds']:.1f} s, "
        f"error {error(theirs['transient'][some], exact):.1%}"
    )
    for samples in (None, 2000):
        scan = relaywall.Scan([0, 0, 0], points)
        ours = partial(relaywall.render, mesh, scan=scan, time=bins, samples=samples, device=device)
        seconds = best(ours, 10)
        print(
            f"the F, with {samples or 'the default'} samples: {seconds:.3f} s, error "
            f"{error(ours().histograms[some], exact):.1%}, "
            f"{theirs['seconds'] / seconds:.0f} times as fast"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--shared",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "shared",
        help="the folder of meshes/objects.zip and rendered/meshes/F.obj",
    )
    parser.add_argument("--mitransient", metavar="PYTHON", help="a Python that has mitransient")
    arguments = parser.parse_args()
    largest(arguments.device)  # first, so that the peak is its own
    face_counts(arguments.device)
    if not arguments.shared.is_dir():
        sys.exit(f"The other figures need {arguments.shared}.")
    typical(arguments.shared, arguments.device)
    if arguments.mitransient:
        against_mitransient(arguments.shared, arguments.mitransient, arguments.device)


if __name__ == "__main__":
    main()
