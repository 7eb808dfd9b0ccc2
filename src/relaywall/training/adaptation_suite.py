"""The paper's own protocol for transfer learning, on a second simulated rig."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch

from relaywall.core.progress import track
from relaywall.datasets.objects import BUILT_IN
from relaywall.evaluation.metrics import depth_rmse, iou
from relaywall.evaluation.report import Report, Scores
from relaywall.lidar.labels import WINDOW_KEYS, Recordings
from relaywall.lidar.remapping import Remapping
from relaywall.lidar.scenes import Labelled, LidarScenes, painted, true_depth
from relaywall.simulate.lidar import record, trace
from relaywall.simulate.lidar_rig import Rig
from relaywall.simulate.mesh import place
from relaywall.training.adaptation import adapt
from relaywall.view.sheets import Sheet

SECOND_RIG = Rig(
    distance=0.28,
    yaw=32,
    pitch=3,
    diffuse=0.013,
    roughness=0.055,
    range_noise=0.004,
    gain=350,
    dropouts=0.02,
)
_ROTATIONS, _STEP, _SIZE = 5, 0.03, 0.15
_TEST_SHARE = 300 / 1900
_SHOWN = 10


def evaluate_adaptation(
    count: int,
    seed: int,
    device: torch.device,
    meshes: Path | None,
    weights: Path | None,
    steps: int,
) -> Report:
    """`count` objects at 9 places and 5 rotations. The split is random, so the objects are seen."""
    rng, rig = np.random.default_rng(seed), SECOND_RIG
    objects, examples = LidarScenes(rig, [str(meshes or BUILT_IN)]).objects, []
    for _ in track(range(count), "Objects"):
        item = objects.pick("test", rng)
        shape = painted(item.make(rng), 0.8)
        for across, away, turn in itertools.product(
            (-_STEP, 0, _STEP), (-_STEP, 0, _STEP), range(_ROTATIONS)
        ):
            posed = place(
                shape,
                size=_SIZE,
                turn=(0, 360 * turn / _ROTATIONS, 0),
                centre=rig.window_middle + np.array([across, 0, away]),
            )
            examples.append(
                Labelled(record(trace(posed, rig), rig, rng), true_depth(posed, rig), item.label)
            )
    test, train = (
        [examples[index] for index in part]
        for part in np.split(rng.permutation(len(examples)), [round(_TEST_SHARE * len(examples))])
    )
    before = Remapping(weights, device)
    with tempfile.TemporaryDirectory() as folder:
        recordings = Recordings(train, tuple(getattr(rig, key) for key in WINDOW_KEYS))
        after = Remapping(
            adapt(recordings, before.weights, Path(folder), steps, device, lambda text: None),
            device,
        )
    scores, sheet = Scores(), Sheet(["truth", "before", "after"])
    for index, example in enumerate(test):
        wall, truth = example.wall, example.depth
        depths = {
            name: each.unchecked(example.frame, wall)[1]
            for name, each in (("before", before), ("after", after))
        }
        for name, depth in depths.items():
            whole = float(np.sqrt(np.mean((np.nan_to_num(depth) - np.nan_to_num(truth)) ** 2)))
            scores.add(
                index,
                name,
                example.label,
                depth_rmse=depth_rmse(depth, truth, rig.window_z),
                frame_rmse=whole,
                iou=iou(depth, truth),
            )
        if index < _SHOWN:
            sheet.add(example.label, [truth, *depths.values()])
    return Report(
        f"{count} objects: {len(train):,} frames to adapt on, and {len(test):,} to test",
        scores,
        sheet,
    )
