"""The cost of the networks: LFE against the textbook f-k in the same run, and the lidar's rate."""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from textbook import best_seconds, fk_seconds  # noqa: F401

import relaywall
from relaywall.io.realsense.recordings import read_frames
from relaywall.lidar.remapping import Remapping
from relaywall.lidar.scenes import LidarScenes
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.things import bike

ROOT = Path(__file__).resolve().parents[1]
TIME, WALL = relaywall.TimeAxis(32e-12, 512), 2.0
FRAMES = 150


def bike_capture(size):
    meshes = place(
        [bike(5, np.random.default_rng(0))], size=1.2, turn=(0, 30, 0), centre=(0, 0, 1.1)
    )
    clean = relaywall.render(
        meshes, scan=relaywall.Scan.confocal(size, size, WALL), time=TIME, samples=4000
    )
    return Detector(photons=500, ambient=50).record(clean, 0)


def measure_lfe(path, device):
    """In a process of its own: seconds with and without preprocessing, and the peak of both."""
    capture = relaywall.load(path)
    runs = 1 if len(capture.rows) > 128**2 else 3
    seconds = [
        best_seconds(
            lambda each=each: relaywall.reconstruct(capture, "lfe", preprocess=each, device=device),
            runs,
        )
        for each in (True, False)
    ]
    unit = 1 if sys.platform == "darwin" else 1024
    print(*seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9)


def elsewhere(call):
    """Each part has its own process, since a child's peak memory starts from its parent's size."""
    program = f"from networks import *; {call}"
    return subprocess.check_output(
        [sys.executable, "-B", "-c", program], cwd=ROOT / "benchmarks", text=True
    ).split()


def lidar_rate(folder, device):
    sys.path.append(str(ROOT / "tests"))
    from bags import as_l515, write_bag

    remapping = Remapping(device=device)
    scenes = LidarScenes(remapping.rig)
    frames = [as_l515(scenes.draw("test", index).frame, 8) for index in range(10)]
    write_bag(path := folder / "objects.bag", frames * (FRAMES // 10), lz4=True)
    return FRAMES / best_seconds(lambda: [remapping(frame) for frame in read_frames(path)], 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[32, 64, 128, 256])
    parser.add_argument(
        "--device", default="cpu", help="for the networks; the baseline uses the CPU"
    )
    arguments = parser.parse_args()
    print(
        "| size | lfe, seconds | without preprocessing | peak GB | textbook f-k, seconds | ratio |"
    )
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for size in arguments.sizes:
            path = f"{folder}/{size}.h5"
            elsewhere(f"relaywall.save(bike_capture({size}), {path!r})")
            whole, bare, peak = map(
                float, elsewhere(f"measure_lfe({path!r}, {arguments.device!r})")
            )
            # At 256 the baseline takes 15.6 GB; solvers.py measures it.
            theirs = float(elsewhere(f"print(fk_seconds({size}))")[0]) if size < 256 else np.nan
            print(
                f"| {size} | {whole:.2f} | {bare:.2f} | {peak:.2f} | {theirs:.2f} | "
                f"{whole / theirs:.2f} |",
                flush=True,
            )
        print(
            f"lidar: {lidar_rate(Path(folder), arguments.device):.0f} frames a second, from an "
            "LZ4 bag of 640 x 512 to depth maps"
        )


if __name__ == "__main__":
    main()
