"""Two-step remapping against a U-Net, the paper's network, the beams alone and two guesses."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from relaywall.core.errors import InputError
from relaywall.core.progress import track
from relaywall.datasets.cache import Arrays
from relaywall.datasets.objects import BUILT_IN
from relaywall.evaluation.metrics import depth_rmse, iou
from relaywall.evaluation.report import Report, Scores
from relaywall.lidar.method import LidarMethod, Unfolding
from relaywall.lidar.remapping import Remapping
from relaywall.lidar.scenes import LidarScenes, as_arrays, in_metres
from relaywall.simulate.lidar_rig import Rig
from relaywall.view.sheets import Sheet

_SHOWN = 12


def evaluate_lidar(
    count: int,
    seed: int,
    device: torch.device,
    meshes: Path | None,
    weights: Path | None,
    unet: Path | None,
    bank: int,
    data: Path,
) -> Report:
    """`count` scenes with an object, and as many empty ones. `bank` is how many training scenes
    `nearest` and `mean` have.
    """
    if bank < 1:
        raise InputError("--bank must be at least 1.")
    remapping = Remapping(weights, device)
    methods: dict[str, LidarMethod] = {
        "remapping": remapping,
        "unet": Remapping(unet or "shipped:lidar_any_pose_unet", device),
        "paper": Remapping("shipped:lidar", device),
        "unfolding": Unfolding(rig := remapping.rig),
    }
    sources = [str(meshes or BUILT_IN)]
    scenes = LidarScenes(rig, sources, seed=seed)
    networks = {name: each for name, each in methods.items() if each.rig == rig}
    known = LidarScenes(rig, sources).arrays("train", bank, data)
    nearest, mean = _nearest(known, rig), _mean_shape(in_metres(known["depths"], rig))
    scores, sheet = Scores(), Sheet(["right intensity", "truth", *networks, "nearest", "mean"])
    for index in track(range(count), "Scenes"):
        for empty in (False, True):
            example = scenes.draw("test", index, empty)
            wall, inputs = example.wall, as_arrays(example, rig, scenes.bare)["inputs"]
            depths = {
                name: each.unchecked(example.frame, wall)[1] for name, each in networks.items()
            }
            depths |= {"nearest": nearest(inputs), "mean": mean}
            for name, depth in depths.items():
                if empty:
                    scores.add(index, name, "", false_positives=float(np.isfinite(depth).any()))
                else:
                    error = depth_rmse(depth, example.depth, rig.window_z)
                    scores.add(
                        index, name, example.label, depth_rmse=error, iou=iou(depth, example.depth)
                    )
            if index < _SHOWN and not empty:
                sheet.add(
                    example.label, [inputs[1].astype(float) / 3, example.depth, *depths.values()]
                )
    details = {f"{each} by class": scores.by_group(each) for each in ("depth_rmse", "iou")}
    return Report(f"{count} test scenes and {count} empty ones", scores, sheet, details)


def _nearest(known: Arrays, rig: Rig) -> Callable[[np.ndarray], np.ndarray]:
    """By the right halves, blurred so that a shift of a beam costs little."""

    def described(inputs: np.ndarray) -> np.ndarray:
        return gaussian_filter(inputs[:, :2].astype(np.float32), 1, axes=(2, 3))[
            ..., ::2, ::2
        ].reshape(len(inputs), -1)

    keys = described(known["inputs"])
    lengths = np.square(keys).sum(1)

    def find(inputs: np.ndarray) -> np.ndarray:
        depth = in_metres(
            known["depths"][(lengths - 2 * keys @ described(inputs[None])[0]).argmin()], rig
        )
        return depth if inputs[0].any() else depth * np.nan

    return find


def _mean_shape(depths: np.ndarray) -> np.ndarray:
    """The mean depth, where objects are often enough to give the best IoU."""
    surface = np.isfinite(depths)
    mean, often = np.nansum(depths, 0) / np.maximum(surface.sum(0), 1), surface.mean(0)
    shapes = (
        np.where(often > share * often.max(), mean, np.nan) for share in np.arange(0.1, 1, 0.1)
    )
    return max(shapes, key=lambda shape: sum(iou(shape, truth) for truth in depths[:200]))
