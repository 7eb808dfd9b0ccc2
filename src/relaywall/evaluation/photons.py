"""How much detail each method keeps as a real capture's exposure is cut."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.progress import track
from relaywall.evaluation.metrics import detail
from relaywall.evaluation.real import RealCapture
from relaywall.evaluation.report import Report, Scores
from relaywall.evaluation.scenes import analysed
from relaywall.methods.base import Method
from relaywall.pipeline.steps import solved
from relaywall.view.sheets import Sheet

PHOTONS = (1, 3, 10, 30, 100, 300)


def thinned(real: RealCapture, photons: float, seed: int) -> Capture | None:
    """As a shorter exposure would have recorded it, with so many photons a point past the gate.

    None if the capture has too few.
    """
    share = photons / real.analysis.raw.values.rows.sum(-1).mean()
    if (capture := real.share(min(share, 1), seed)) is None:
        raise InputError(f"{real.name} does not hold photon counts, so it cannot be thinned.")
    return capture if share < 1 else None


def evaluate_photons(
    files: Sequence[Path], methods: Mapping[str, Method], seed: int, device: torch.device
) -> Report:
    """Each of `methods` gets a row. Nothing found scores 0."""
    scores, sheet = Scores(), Sheet(["full exposure", *methods])
    for file in track(files, "Captures"):
        real = RealCapture.open(file)
        for photons in track(PHOTONS, "Exposures"):
            if (capture := thinned(real, photons, seed)) is None:
                continue
            analysis, judge, images = analysed(capture, device), real.judge(capture, device), []
            for name, method in methods.items():
                try:
                    method.require(capture)
                    result = solved(analysis, method.filled(confidence=False))
                except UnsupportedScanError:
                    images.append(0 * real.reference)
                    continue
                scores.add(
                    str(file),
                    name,
                    photons,
                    detail=detail(image := real.picture_of(result), real.reference),
                    held_out=judge(result),
                )
                images.append(image)
            if photons in (10, 100):
                sheet.add(f"{real.name}, {photons} photons", [real.reference, *images])
    title = f"Detail by photons a scan point, over {len(files)} real captures"
    details = {"Correlation with the held-out photons": scores.by_group("held_out")}
    return Report(title, scores, sheet, details, scores.by_group("detail"))
