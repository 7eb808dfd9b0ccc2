"""The paper's transfer learning: to a new rig, from its labelled recordings."""

import dataclasses
import hashlib
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt

from relaywall.core.errors import InputError, RigError
from relaywall.datasets.cache import Arrays, stacked
from relaywall.io.outputs import require_writable, write_whole
from relaywall.lidar.labels import Recordings, window_keys
from relaywall.lidar.remapping import ANY_POSE, ONE_RIG
from relaywall.lidar.rig_checks import require_depth_unit, require_pose
from relaywall.lidar.scenes import Labelled, as_arrays
from relaywall.lidar.unfolding import Unfolded
from relaywall.lidar.varied_scenes import window_arrays
from relaywall.lidar.wall import pose_summary
from relaywall.lidar.windows import find_windows, redrawn
from relaywall.networks.tensor_files import KIND
from relaywall.networks.weights import load_network
from relaywall.simulate.lidar_rig import Rig
from relaywall.training.any_pose import AnyPoseTask
from relaywall.training.launch import start_fabric
from relaywall.training.lidar import LidarTask, require_hidden_light
from relaywall.training.loop import Trainer
from relaywall.training.run_folder import WEIGHTS, claimed
from relaywall.training.settings import Settings
from relaywall.training.task import Assignment

LEAST_RECORDINGS = 10
_BATCH, _PATIENCE, _CHECKS = 32, 3, 12


def adapt(
    recordings: Recordings,
    weights: str,
    folder: Path,
    steps: int,
    device: torch.device,
    tell: Callable[[str], None],
    tune_generator: bool = True,
) -> Path:
    """The compressor, with the generator or alone, while validation improves; then its last layer.

    A tenth of the recordings is held out for that. Returns the new weights' path.
    """
    require_writable(folder, [WEIGHTS], KIND)
    examples = recordings.examples
    if len(examples) < LEAST_RECORDINGS:
        raise InputError(
            f"There are {len(examples)} recordings, and adapting needs {LEAST_RECORDINGS}; the "
            "paper has 1,600."
        )
    network = load_network(weights, [ANY_POSE[0], ONE_RIG[0]])
    design = _measured_pose(
        examples, dataclasses.replace(network.design, **window_keys(recordings.window))
    )
    tell(f"{len(examples):,} recordings; the lidar is {pose_summary(design)}")
    tell(
        "The window is at ({:.3f}, {:.3f}, {:.3f}) m, and {:.3f} m wide".format(*recordings.window)
    )
    kind: Any
    if network.name in ANY_POSE:
        kind, arrays, more = AnyPoseTask, _window_arrays(examples, Rig.within(design)), list[Any]()
    else:
        kind, more = LidarTask, [bare := _bare_wall(examples, design)]
        require_hidden_light(
            arrays := stacked([as_arrays(each, design, bare) for each in examples])
        )
    if not (np.abs(arrays["depths"]) < 4).any():
        raise InputError(
            "No label has a surface within the window. Check --window and the labels' metres."
        )
    order = np.random.default_rng(0).permutation(len(arrays["depths"]))
    held_out, train = (
        {key: each[part] for key, each in arrays.items()}
        for part in np.split(order, [max(2, len(order) // 10)])
    )
    stages = {
        "joint" if tune_generator else "transfer": (steps, 1.5e-3),
        "last_layer": (max(steps // 12, 1), 3e-4),
    }
    best = -np.inf
    for stage, (count, rate) in stages.items():
        settings = Settings(
            steps=count,
            batch=_BATCH,
            learning_rate=rate,
            optimiser="muon",
            averaging=0.98,
            start_from=weights,
            checkpoint_steps=max(count // _CHECKS, 1),
        )
        assignment = Assignment(type(network), design, kind.Options(stage=stage), {}, folder)
        recipe = {
            "adapted": {
                "stage": stage,
                "recordings": len(examples),
                "steps": count,
                "sha256": _digest(arrays),
            }
        }
        make_task = partial(kind, assignment, (train, held_out, *more))
        with claimed(folder / stage, fabric := start_fabric(settings, device)):
            trainer = Trainer(make_task, settings, recipe, folder / stage, fabric)
            if not trainer.progress.is_stale(_PATIENCE):
                next((each for each in trainer.run() if each.is_stale(_PATIENCE)), None)
        row = trainer.progress.best
        tell(
            f"{stage}: best at step {row['step']}, {1e3 * row['depth_rmse']:.1f} mm and IoU "
            f"{row['iou']:.2f} on the recordings held out"
        )
        if row["score"] > best:
            best, weights = row["score"], str(folder / stage / WEIGHTS)
    write_whole(folder, {WEIGHTS: partial(shutil.copyfile, weights)}, KIND)
    return folder / WEIGHTS


def _window_arrays(examples: Sequence[Labelled], rig: Rig) -> Arrays:
    """Each label in the window found from its light. A frame without any teaches nothing."""
    arrays = []
    for example in examples:
        unfolded = Unfolded.of(example.frame, example.wall, rig)
        for window in find_windows(unfolded.points, unfolded.rig)[:1]:
            label = dataclasses.replace(example, depth=redrawn(example.depth, rig, window))
            arrays.append(window_arrays(label, unfolded, window))
    if len(arrays) < LEAST_RECORDINGS // 2:
        raise InputError(
            f"Only {len(arrays)} recordings have beams that carry hidden light, so there is "
            "nothing to learn. The wall must be glossy, and the objects near it and out of view."
        )
    return stacked(arrays)


def _measured_pose(examples: Sequence[Labelled], design: Any) -> Any:
    """The design, with the recordings' median pose."""
    require_depth_unit(examples[0].frame, design)
    walls = [each.wall for each in examples]
    pose: dict[str, Any] = {
        key: float(np.median([getattr(wall, key) for wall in walls]))
        for key in ("distance", "yaw", "pitch")
    }
    return dataclasses.replace(design, **pose)


def _bare_wall(examples: Sequence[Labelled], design: Rig) -> np.ndarray:
    """The mean intensity of each beam while it reports the wall, which takes one pose."""
    walls = [each.wall for each in examples]
    for number, wall in enumerate(walls, 1):
        require_pose(
            wall,
            design,
            f"Recording {number} is not from the same rig as the rest",
            "Leave it out.",
        )
    lights = np.ma.masked_array(
        [each.frame.intensity for each in examples], [~wall.bare for wall in walls]
    )
    bare = lights.mean(0)
    if not bare.filled(0).any():
        raise RigError("The infrared maps are dark. Record the infrared stream too.")
    # A beam that always carries hidden light takes the level of the nearest that does not.
    nearest = distance_transform_edt(
        np.ma.getmaskarray(bare), return_distances=False, return_indices=True
    )
    return bare.data[tuple(nearest)].astype(np.float16).astype(np.float32)


def _digest(arrays: Arrays) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays.values())).hexdigest()
