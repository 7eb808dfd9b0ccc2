"""The scenes that a task trains on, and the changes that make more of them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.options import Options, option
from relaywall.core.scan import Scan
from relaywall.core.units import LIGHT_SPEED
from relaywall.datasets.drawing import Example, SceneSource
from relaywall.datasets.reading import TransientDataset
from relaywall.datasets.recipe import Recipe
from relaywall.datasets.writing import folder_name, start_dataset
from relaywall.networks.frame import BIN, Frame, frame_rebin, needed_paths
from relaywall.networks.pictures import FrameNetwork
from relaywall.preprocess.resample import between_paths, rebin
from relaywall.preprocess.wall import advance
from relaywall.simulate.detector import Detector


@dataclass(frozen=True, kw_only=True)
class SceneOptions(Options):
    scenes: str | None = option("path", "A data set's folder, or its recipe.")
    flawed: float = option(
        "number",
        "The share of examples from a blurrier, badly timed instrument.",
        0.0,
        limits=(0, 1),
    )


def open_scenes(
    path: str | None, overrides: dict[str, Any], data: Path
) -> tuple[TransientDataset, TransientDataset]:
    """The train and validation splits. A recipe's scenes are rendered as they are needed."""
    if not path:
        raise InputError("The recipe names no scenes. Set task.scenes to a data set or its recipe.")
    folder, source = Path(path), None
    if not folder.suffix and not folder.exists():
        raise InputError(f"{folder} does not exist. Put the data set there, or set task.scenes.")
    if not folder.is_dir():
        source = SceneSource(Recipe.read(folder, overrides), folder.parent, "cpu")
        folder = data / f"{folder.stem}-{folder_name(source)}"
        start_dataset(source, folder)
    elif overrides:
        raise InputError(f"{folder} is rendered already, so its scenes cannot be changed.")
    train, validation = (
        TransientDataset(folder, each, source=source) for each in ("train", "validation")
    )
    for split in (train, validation):
        if not len(split):
            raise InputError(
                f"The data set is empty: it has no {split.split} scenes. "
                f"Set count.{split.split} in its recipe."
            )
    return train, validation


def mirrored(example: Example, flips: np.ndarray) -> tuple[Example, np.ndarray]:
    """The scene mirrored in x, in y and in its diagonal as three flags say, and that matrix."""
    matrix = np.diag([*(1.0 - 2 * flips[:2]), 1])[[1, 0, 2] if flips[2] else [0, 1, 2]]
    truth, scan = example.truth, example.capture.scan

    def turned(pictures: np.ndarray) -> np.ndarray:
        pictures = np.flip(pictures, tuple(-1 - axis for axis in (0, 1) if flips[axis]))
        return np.ascontiguousarray(pictures.swapaxes(-1, -2) if flips[2] else pictures)

    box = np.sort(truth.box @ matrix.T, 0)
    truth = dataclasses.replace(
        truth, image=turned(truth.image), depth=turned(truth.depth), box=box
    )
    scan = Scan(scan.laser @ matrix.T, scan.sensor @ matrix.T)
    return Example(dataclasses.replace(example.capture, scan=scan), truth, example.objects), matrix


def rough_depths(example: Example, rng: np.random.Generator) -> tuple[float, float]:
    """A window such as the survey finds: loose, and at times short of the faint far parts."""
    pitch, last = example.capture.scan.spacing, example.capture.time.paths[-1] / 2
    seen = example.truth.depth[0][example.truth.mask[0]]
    if not seen.size:
        seen = rng.uniform(0.2, 0.7, 2) * last
    near, far = np.quantile(seen, (0.01, min(rng.uniform(0.85, 1.2), 1)))
    margins = rng.uniform(3, 10, 2) * pitch * (3 if rng.random() < 0.07 else 1)
    return float(max(near - margins[0], near / 2)), float(min(far + margins[1], last))


def with_cleaning_flaws(recorded: Capture, detector: Detector, rng: np.random.Generator) -> Capture:
    """Counts without their background, but with what cleaning leaves behind."""
    counts, scan = recorded.rows.copy(), recorded.scan
    count, bins = counts.shape
    ambient = (detector.ambient + detector.dark) / bins
    counts -= rng.normal(ambient, (ambient / rng.uniform(20, 200)) ** 0.5, (count, 1))
    if rng.random() < 0.5:  # what is left of the wall's tail, and light that bounced more often
        level = rng.uniform(-0.1, 0.4) * detector.photons / bins
        counts += level * np.exp(-np.arange(bins) / bins * rng.uniform(0, 5))
    places = scan.pairs[1][:, :2] / scan.size
    gains = places @ rng.normal(0, 0.3, 2) + rng.normal(0, 0.2 * rng.random() ** 2, len(places))
    counts *= np.resize(np.exp(gains), count)[:, None].astype(np.float32)
    return recorded.with_rows(counts)


def noisy_frame(
    example: Example,
    network: FrameNetwork,
    detector: Detector,
    rng: np.random.Generator,
    flawed: float,
) -> Frame:
    """A clean example as a network would get it from the automatic cleaning."""
    capture, design, depths = example.capture, network.design, rough_depths(example, rng)
    network.require(capture)
    assert capture.scan.lattice is not None
    paths = (
        (0.0, np.inf) if design.whole else needed_paths(capture.scan.lattice, depths, design.stride)
    )
    # Noisy captures arrive with coarser bins.
    wanted = BIN * 2 ** rng.uniform(-0.3, 1.6 if detector.photons < 300 else 0.9)
    factor = 1 if design.whole else frame_rebin(capture, design.stride, wanted)
    badly_timed = bool(flawed) and rng.random() < flawed
    if badly_timed:
        photons = max(detector.photons, 10 ** rng.uniform(1.3, 3))
        detector = dataclasses.replace(
            blurrier(detector, capture.scan.spacing, rng), photons=photons
        )
    capture = rebin(between_paths(capture if design.colour else capture.grey(), paths), factor)
    capture = with_cleaning_flaws(detector.record(capture, int(rng.integers(2**62))), detector, rng)
    capture = mistimed(capture, rng) if badly_timed else capture
    return network.frame(capture, depths, rng.uniform(2, 4))


def blurrier(detector: Detector, pitch: float, rng: np.random.Generator) -> Detector:
    """Labs scan more finely than they resolve, so real blur often spans several pitches."""
    jitter, tail = np.exp(rng.uniform(np.log([1.3, 2]), np.log([7, 10]))) * pitch / LIGHT_SPEED
    return dataclasses.replace(
        detector,
        jitter=min(jitter, 1e-8),
        tail=min(tail, 1e-8),
        tail_share=rng.uniform(0, 0.5),
        spot=min(rng.uniform(0, 1.3) * pitch, 1),
    )


def mistimed(capture: Capture, rng: np.random.Generator, blur: float = 0.0) -> Capture:
    """With time zero a little off: in ripples, as on a wall that is not flat, and at random.

    A rig is calibrated no better than it resolves, so errors grow with its `blur`, a path.
    """
    places = capture.scan.pairs[1][:, :2] / capture.scan.size
    ripples = np.cos(places @ rng.normal(0, 7, (2, 6)) + rng.uniform(0, 2 * np.pi, 6))
    pitch = capture.scan.spacing
    smooth = ripples @ rng.normal(0, 0.15 * (blur or pitch) * rng.random(), 6)
    rough = rng.normal(0, 0.5 * (blur / 2 or pitch) * rng.random(), len(places))
    shifts = np.resize((smooth + rough) / capture.time.bin_length, len(capture.rows))
    return capture.with_rows(advance(capture.rows, shifts, capture.time.bins))
