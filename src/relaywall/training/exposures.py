"""One clean scene as many rigs would have recorded it, for the networks of bands to learn from."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import torch

from relaywall.analysis.bands import Bands, band_grid
from relaywall.analysis.shells import used_paths
from relaywall.analysis.split import Split
from relaywall.core.grid import Grid
from relaywall.datasets.drawing import Example
from relaywall.datasets.rigs import some_points
from relaywall.preprocess.resample import at_pairs, between_paths
from relaywall.simulate.detector import Detector
from relaywall.training.scenes import blurrier, mistimed, with_cleaning_flaws

_CROPPED, _SPARSE, _STEEP, _NOT_COUNTS = 0.3, 0.12, 0.2, 0.08
_LEAST_SIDE, _FEWEST_PHOTONS = 24, 3000


@dataclass(frozen=True, eq=False)
class Exposure:
    """The light of a `scene` as the automatic cleaning would leave it, with so many `photons`."""

    scene: Example
    split: Split
    grid: Grid
    falloff: float
    photons: float | None

    def bands(self, device: torch.device) -> Bands:
        with torch.autocast(device.type, enabled=False):
            return Bands.of(self.split, self.grid, self.falloff, device)

    def with_a_shorter(self, rng: np.random.Generator) -> list[Bands]:
        """Its bands, and for little work those of a shorter exposure, by adding its own noise."""
        bands, total = self.bands(torch.device("cpu")), self.photons
        shorter = min(total / _FEWEST_PHOTONS, 10 ** rng.uniform(0.5, 1.5)) if total else 2
        return [bands, bands.noisier(-((shorter - 1) ** 0.5))]


def expose(
    example: Example,
    detector: Detector,
    flawed: float,
    rng: np.random.Generator,
    photons: tuple[float, float] | None = None,
    *,
    cropped: float = _CROPPED,
    thinned: float = _SPARSE,
) -> Exposure:
    """`photons` bounds those of a point. `cropped` and `thinned` are chances of a lesser scan."""
    example = dataclasses.replace(example, capture=example.capture.grey())
    if example.capture.scan.lattice and rng.random() < cropped:
        example = _cropped(example, rng)
    clean, truth = example.capture, example.truth
    pitch, pairs = clean.scan.spacing, len(clean.rows)
    total = 10 ** rng.uniform(*(np.log10(np.multiply(photons, pairs)) if photons else (4, 7.2)))
    depths = _swept_depths(example, total, rng)
    clean = between_paths(
        clean, used_paths(clean.scan, band_grid(clean.scan, truth.x, truth.y, depths))
    )
    if rng.random() < _STEEP:  # many materials send less light sideways than the renderer's do
        fade = (clean.time.paths / clean.time.paths.mean()).clip(0.3) ** rng.uniform(-3.5, 0)
        clean = clean.with_rows(clean.rows * fade.astype(np.float32))
    if rng.random() < flawed:
        detector, clean = blurrier(detector, pitch * len(truth.x) / 64, rng), mistimed(clean, rng)
    sparse = clean.scan.lattice is not None and rng.random() < thinned
    signal = total / pairs * (10 ** rng.uniform(1, 2.5) if sparse and total < 1e6 else 1)
    ambient = signal * 10 ** rng.uniform(-2.5, 0.6)
    detector = dataclasses.replace(detector, photons=signal, ambient=ambient)
    counts = detector.record(clean.with_rows(clean.rows.clip(0)), int(rng.integers(2**62)))
    cleaned = with_cleaning_flaws(counts, detector, rng)
    if sparse:
        assert cleaned.scan.lattice is not None
        order = cleaned.scan.lattice.order
        cleaned = at_pairs(cleaned, order[some_points(order.shape, rng)])
    falloff = rng.uniform(2, 4) if rng.random() < (0.7 if total > 5e5 else 0.2) else 2.0
    grid = band_grid(cleaned.scan, truth.x, truth.y, depths)
    known = None if sparse or rng.random() < _NOT_COUNTS else counts
    return Exposure(example, Split.of(cleaned, known), grid, falloff, total if known else None)


def _swept_depths(example: Example, total: float, rng: np.random.Generator) -> tuple[float, float]:
    """Fewer photons mean a longer wavelength in the survey, and so a looser window."""
    truth, last = example.truth, example.capture.time.paths[-1] / 2
    seen = truth.depth[0][truth.mask[0]]
    seen = seen if seen.size else rng.uniform(0.2, 0.7, 2) * last
    near, far = np.quantile(seen, (0.01, min(rng.uniform(0.85, 1.2), 1)))
    widest = 20 if total < 3e5 or rng.random() < 0.15 else 9
    margins = rng.uniform(3, widest, 2) * (truth.x[0] - truth.x[1])
    return float(max(near - margins[0], near / 2)), float(min(far + margins[1], last))


def _cropped(example: Example, rng: np.random.Generator) -> Example:
    """A smaller wall, which sees the scene under a narrower angle and may cut it off."""
    capture, truth = example.capture, example.truth
    assert capture.scan.lattice is not None
    whole = len(truth.x)
    side = min(whole, max(_LEAST_SIDE, round(whole * rng.uniform(0.55, 0.9))))
    rows, columns = (slice(at, at + side) for at in rng.binomial(whole - side, 0.5, 2))
    pictures = {name: getattr(truth, name)[..., rows, columns] for name in ("image", "depth")}
    truth = dataclasses.replace(truth, x=truth.x[columns], y=truth.y[rows], **pictures)
    kept = at_pairs(capture, capture.scan.lattice.order[rows, columns].ravel())
    return Example(kept, truth, example.objects)
