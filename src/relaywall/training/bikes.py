"""Teaching a picture network on the authors' bike set, whose videos bring their own noise."""

from typing import Any

import numpy as np

from relaywall.core.errors import InputError
from relaywall.datasets.bikes import RELEASED_POINTS, BikeDataset
from relaywall.evaluation.bikes import bike_frame
from relaywall.networks.frame import Frame
from relaywall.networks.visibility import FRONT, Directions
from relaywall.training.pictures import PictureTask, Target
from relaywall.training.task import Assignment


class BikeTask(PictureTask):
    """The field chooses checkpoints on its test models. Here the last training model does."""

    def opened(self, assignment: Assignment) -> tuple[Any, Any]:
        overrides = dict(assignment.scene_overrides)
        points = overrides.pop("scan.points", RELEASED_POINTS)
        if overrides or assignment.design.views or assignment.design.colour:
            raise InputError(
                "The bike set is grey, has the front view alone, and is rendered already. Set "
                "network.views and network.colour to false, and of the scenes only scan.points."
            )
        train, held_out = (BikeDataset(self.options.scenes, points=points) for _ in range(2))
        model = min(pose.parent.name for pose in train.poses)
        held_out.poses = [pose for pose in train.poses if pose.parent.name == model]
        train.poses = [pose for pose in train.poses if pose.parent.name != model]
        if not train.poses:
            raise InputError(f"{self.options.scenes} holds one model alone. Unpack the whole set.")
        return train, held_out

    def prepared(
        self, scenes: Any, index: int, rng: np.random.Generator
    ) -> tuple[Frame, Directions, Target]:
        example = scenes[index]
        return bike_frame(self.network, example.capture), FRONT, Target.of(example, [0], False)
