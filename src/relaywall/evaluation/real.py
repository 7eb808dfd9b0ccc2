"""Real captures, which have no truth, with a classical picture to stand in for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import binary_dilation

from relaywall.analysis.analysis import Analysis
from relaywall.analysis.picture import Picture, above_background
from relaywall.analysis.prediction import Prediction
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.grid import Grid
from relaywall.core.progress import track
from relaywall.core.reconstruction import Reconstruction
from relaywall.evaluation.metrics import blurred_likeness, scaled_to_one
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.scenes import analysed
from relaywall.evaluation.transient import weights_rows
from relaywall.io.loading import load
from relaywall.methods.fk import FK
from relaywall.methods.lfe import LFE
from relaywall.methods.phasor import Phasor
from relaywall.pipeline.steps import solved
from relaywall.preprocess.cleaning import clean
from relaywall.preprocess.noise import holds_photons
from relaywall.view.sheets import Sheet


@dataclass(frozen=True, eq=False)
class RealCapture:
    name: str
    analysis: Analysis
    reference: np.ndarray
    depth: np.ndarray
    grid: Grid

    @classmethod
    def open(cls, path: str | Path) -> "RealCapture":
        cpu = torch.device("cpu")
        analysis = analysed(load(path), cpu)
        if not analysis.scene:
            raise InputError(f"Nothing is found in {path}, so it cannot judge a network.")
        result = solved(analysis, Phasor(confidence=False))
        grid = Grid(result.x, result.y, result.z)
        return cls(Path(path).stem, analysis, scaled_to_one(result.image), result.depth, grid)

    def picture_of(self, result: Reconstruction) -> np.ndarray:
        """Its image on the reference's pixels, scaled to 1."""
        own = Grid(result.x, result.y, self.grid.z)
        return scaled_to_one(self.grid.resampled(result.image, own, outside=0))

    def share(self, share: float, seed: int) -> Capture | None:
        """As a shorter exposure would have recorded it. None unless it holds photon counts."""
        if not holds_photons(given := self.analysis.cleaned.given.grey()):
            return None
        counts = given.measured_rows().clip(0).astype(np.int64)
        return given.with_rows(np.random.default_rng(seed).binomial(counts, share))

    def judge(self, share: Capture, device: torch.device) -> Callable[[Reconstruction], float]:
        """How well a picture of a share of the photons predicts the others, from 0 to 1."""
        cleaned = self.analysis.cleaned
        rest = share.with_rows(cleaned.given.grey().measured_rows() - share.rows)
        light = clean(rest, cleaned.options, check_timing=False).capture
        held_out = Prediction(light, self.grid, device)
        return lambda made: held_out.correlation(
            Picture(above_background(made.image), made.depth, Grid(made.x, made.y, made.z))
        )


def evaluate_real(files: Sequence[Path], weights: Sequence[Path], device: torch.device) -> Report:
    """f-k, LFE and other weights beside the classical picture.

    `background` is the mean brightness well away from its surfaces, and `dim` that on the ones
    more than 15 cm behind its brightest. Every image is scaled to 1. For `held_out` each method
    images half of the photons, and so it owes nothing to the classical picture.
    """
    methods = {"fk": FK(), "lfe": LFE()} | weights_rows(weights)
    scores, sheet = Scores(), Sheet(["classical", *methods])
    for file in track(files, "Captures"):
        real = RealCapture.open(file)
        surface = np.isfinite(real.depth)
        behind = real.depth > np.nanmedian(real.depth[real.reference > 0.7]) + 0.15
        away = ~binary_dilation(surface, iterations=max(1, len(surface) // 16))
        images = {"classical": real.reference}
        for name, method in methods.items():
            method.require(real.analysis.cleaned.given)
            images[name] = real.picture_of(solved(real.analysis, method))
        held_out = dict.fromkeys(images, np.nan)
        if half := real.share(0.5, 0):
            analysis, judge = analysed(half, device), real.judge(half, device)
            for name, method in ({"classical": Phasor()} | methods).items():
                held_out[name] = judge(solved(analysis, method.filled(confidence=False)))
        for name, image in images.items():
            scores.add(
                str(file),
                name,
                real.name,
                likeness=blurred_likeness(image, real.reference),
                held_out=held_out[name],
                background=image[away].mean() if away.any() else np.nan,
                dim=image[behind].mean() if behind.sum() > surface.sum() / 20 else np.nan,
            )
        sheet.add(real.name, list(images.values()))
    details = {
        f"{each} by capture": scores.by_group(each) for each in ("likeness", "held_out", "dim")
    }
    return Report(f"{len(files)} real captures", scores, sheet, details)
