"""The bike set's test split, by the metrics of NLOST (Li et al., 2023), which later tables use."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from relaywall.core.capture import Capture
from relaywall.core.progress import track
from relaywall.datasets.bikes import DEEPEST, BikeDataset, merged_pixels
from relaywall.evaluation.metrics import scaled_to_one
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.transient import weights_rows
from relaywall.methods.base import Method
from relaywall.methods.fk import FK
from relaywall.methods.lattice_lfe import shown
from relaywall.methods.lct import LCT
from relaywall.networks.frame import Frame
from relaywall.networks.pictures import FrameNetwork
from relaywall.networks.visibility import FRONT
from relaywall.networks.weights import load_network
from relaywall.pipeline.steps import reconstruct
from relaywall.view.sheets import Sheet

_DEPTHS, _FALLOFF = (0.05, DEEPEST), 3.0
_MARGIN, _SHOWN = 40, 6


def bike_frame(network: FrameNetwork, capture: Capture) -> Frame:
    """As the field feeds it: no cleaning but for the even background, and the whole cube."""
    level = np.median(capture.rows[::16])
    return network.frame(capture.with_rows(capture.rows - level), _DEPTHS, _FALLOFF)


def evaluate_bikes(
    folder: Path, weights: Sequence[Path], points: int, count: int, device: torch.device
) -> Report:
    """Classical rows keep only the depths of their bright pixels, which published ones do not."""
    released, bikes = BikeDataset(folder, "test"), BikeDataset(folder, "test", points=points)
    rows: dict[str, Any] = {
        each.name: partial(_solved, each(depths=_DEPTHS, falloff=_FALLOFF), device)
        for each in (FK, LCT)
    }
    for name, method in weights_rows(weights).items():
        network = load_network(method.values()["weights"])
        rows[name] = partial(_solved, method, device)
        if isinstance(network, FrameNetwork):
            rows[name] = partial(_drawn, network.to(device))
    scores, sheet, count = Scores(), Sheet(["truth", *rows]), min(count, len(bikes))
    for index in track(range(count), "Bikes"):
        example, images = bikes[index], []
        true_image = example.truth.image[0]
        true_code = merged_pixels(_code(released.truth(index).depth[0]), len(true_image))
        for name, row in rows.items():
            image, depth = row(example.capture)
            scores.add(
                index, name, 0, **published_metrics(image, _code(depth), true_image, true_code)
            )
            images.append(image)
        if index < _SHOWN:
            sheet.add(example.objects[0][:8], [true_image, *images])
    return Report(f"{count} poses of the test models, at {points} points", scores, sheet)


def _solved(
    method: Method, device: torch.device, capture: Capture
) -> tuple[np.ndarray, np.ndarray]:
    result = reconstruct(capture, method, device=device, calibrate=False, confidence=False)
    return result.image if method.draws_mask else scaled_to_one(result.image), result.depth


@torch.inference_mode()
def _drawn(network: Any, capture: Capture) -> tuple[np.ndarray, np.ndarray]:
    images, depths = shown(
        network.viewer(bike_frame(network, capture).to(network.device))(FRONT), 0
    )
    return images[0], depths[0]


def _code(depth: np.ndarray) -> np.ndarray:
    """1 at the wall, and 0 at the far side of the cube or where nothing is."""
    return np.nan_to_num(1 - depth / DEEPEST).clip(0, 1)


def published_metrics(
    image: np.ndarray, code: np.ndarray, true_image: np.ndarray, true_code: np.ndarray
) -> dict[str, float]:
    """Each within a crop around its own target. Depth errors count the background too."""
    crop = _crop(true_image)
    a, b = image[crop].astype(float), true_image[crop].astype(float)
    mean = partial(gaussian_filter, sigma=1.5, mode="constant", radius=5)
    both, squares = mean(a) * mean(b), mean(a) ** 2 + mean(b) ** 2
    similarity = (2 * both + 1e-4) * (2 * (mean(a * b) - both) + 9e-4)
    similarity /= (squares + 1e-4) * (mean(a * a + b * b) - squares + 9e-4)
    errors = (code - true_code)[_crop(true_code)]
    return {
        "psnr": float(-10 * np.log10(np.mean((a - b) ** 2) + 1e-8)),
        "ssim": float(similarity.mean()),
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mad": float(np.abs(errors).mean()),
    }


def _crop(target: np.ndarray) -> tuple[slice, ...]:
    """A side gets its margin only if all of it fits, and the last lit pixel is left out."""
    if not target.any():
        return slice(None), slice(None)
    ends = [
        (lit.min(), max(lit.max(), lit.min() + 1), size)
        for lit, size in zip(target.nonzero(), target.shape, strict=True)
    ]
    return tuple(
        slice(low - _MARGIN * (low >= _MARGIN), high + _MARGIN * (high + _MARGIN <= size))
        for low, high, size in ends
    )
