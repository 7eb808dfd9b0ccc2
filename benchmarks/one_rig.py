"""The networks of recipes/one_rig, on that rig's test scenes and on real captures scaled to it.

python benchmarks/one_rig.py RUNS CAPTURE... writes out/one_rig.png too.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.interpolate import interp1d
from skimage.transform import resize, resize_local_mean

from relaywall import Capture
from relaywall.datasets.drawing import SceneSource
from relaywall.datasets.recipe import Recipe
from relaywall.evaluation.metrics import detail, psnr, scaled_to_one
from relaywall.evaluation.real import RealCapture
from relaywall.networks.classical_pictures import classical_view
from relaywall.networks.weights import load_network
from relaywall.simulate.detector import Detector
from relaywall.training.scenes import noisy_frame
from relaywall.view.sheets import Sheet, write_sheet

RECIPES = Path(__file__).parents[1] / "recipes"
SCENES = SceneSource(Recipe.read(RECIPES / "scenes/one_rig.toml"))
RIG = SCENES.recipe.values


def on_the_rig(real):
    """Its light with every length scaled to the rig's wall, in the rig's points and bins."""
    capture, side = real.analysis.capture, RIG["scan.points"]
    scale = RIG["scan.wall_size"] / capture.scan.size
    light = capture.scan.lattice.arrange(capture.rows)
    edges = capture.time.start + np.arange(light.shape[-1] + 1) * capture.time.bin_width
    sums = np.pad(light.cumsum(-1), [(0, 0), (0, 0), (1, 0)])
    wanted = np.arange(RIG["scan.bins"] + 1) * RIG["scan.bin_width"] / scale
    light = np.diff(interp1d(edges, sums)(wanted.clip(*edges[[0, -1]])))
    light = resize_local_mean(light, (side, side), channel_axis=-1)
    scaled = Capture.confocal(
        light, bin_width=RIG["scan.bin_width"], wall_size=RIG["scan.wall_size"]
    )
    return scaled, tuple(np.multiply(real.analysis.scene.depths, scale) + np.array([-0.05, 0.05]))


@torch.inference_mode()
def main(runs, *captures):
    names = sorted(each.stem for each in (RECIPES / "one_rig").glob("*.toml"))
    networks = {name: load_network(Path(runs, name, "weights.safetensors")) for name in names}
    first, sheet = networks[names[0]], Sheet(["reference", "fk", *names])

    def pictures(frame):
        drawn = [each(frame).image[0, 0].clamp(0, 1).numpy() for each in networks.values()]
        return [classical_view(frame)[0][0].square().numpy(), *drawn]

    synthetic, real = [], []
    for index in range(RIG["count.test"]):
        rng, example = np.random.default_rng(index), SCENES.draw("test", index)
        detector = Detector(**SCENES.recipe.draw("noise", rng))
        images = pictures(noisy_frame(example, first, detector, rng, 0))
        truth = scaled_to_one(example.truth.image[0])
        synthetic.append([(psnr(each, truth), detail(each, truth)) for each in images])
        if index < 4:
            sheet.add(f"scene {index}", [truth, *images])
    for capture in map(RealCapture.open, captures):
        images = pictures(first.frame(*on_the_rig(capture), 3))
        reference = resize(capture.reference, images[0].shape)
        real.append([detail(each, reference) for each in images])
        sheet.add(capture.name, [reference, *images])
    print("| | synthetic PSNR, dB | synthetic detail | real detail |\n|---|---|---|---|")
    for name, (decibels, own), theirs in zip(
        ["fk", *names], np.mean(synthetic, 0), np.mean(real, 0), strict=True
    ):
        print(f"| `{name}` | {decibels:.1f} | {own:.2f} | {theirs:.2f} |")
    Path("out").mkdir(exist_ok=True)
    write_sheet(sheet, "sheet", Path("out/one_rig.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
