"""A scene's true box and distance, and the score of a box."""

from typing import Any

import numpy as np
import torch

from relaywall.core.grid import Grid
from relaywall.networks.region import Region
from relaywall.simulate.truth import Truth


def true_place(truth: Truth) -> tuple[np.ndarray, float]:
    """The lowest and highest (x, y) within the picture, and the median depth of what shows."""
    low, high = (truth.x[-1], truth.y[-1]), (truth.x[0], truth.y[0])
    return truth.box[:, :2].clip(low, high), float(np.nanmedian(truth.depth[0]))


def region_of_truth(recognizer: Any, truth: Truth) -> Region:
    image, depth = (torch.from_numpy(each[0]) for each in (truth.image, truth.depth))
    return recognizer.true_region(image, depth, Grid(truth.x, truth.y, np.zeros(1)))


def box_iou(first: np.ndarray, second: np.ndarray) -> float:
    """Of two boxes, each its lowest and its highest corner.

    >>> box_iou(np.array([[0, 0], [2, 1]]), np.array([[1, 0], [4, 1]]))
    0.25
    """
    shared = (np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])).clip(0).prod()
    return float(
        shared / (sum(np.ptp(each, axis=0).prod() for each in (first, second)) - shared or 1)
    )
