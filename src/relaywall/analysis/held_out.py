"""How well a picture made from one half of the light predicts the other half.

All bands count alike, so fine detail weighs as much as the far brighter outline.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from relaywall.analysis.picture import Picture
from relaywall.analysis.prediction import Prediction
from relaywall.analysis.split import Split
from relaywall.core.grid import Grid

_GROUPS, _RESAMPLINGS = 64, 200


@dataclass(frozen=True, eq=False)
class Products:
    """Inner products in each band, summed over each group of scan points.

    `cross` is (group, band, prediction) with the light, `gram` among the predictions, and `light`
    is the light's own. Those of several halves add up.
    """

    cross: np.ndarray
    gram: np.ndarray
    light: np.ndarray

    def __add__(self, other: "Products") -> "Products":
        return Products(self.cross + other.cross, self.gram + other.gram, self.light + other.light)

    def correlations(self, mixes: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """(..., mix): the mean over the bands, for each (mix, prediction) sum of the predictions.

        `counts` is how often each group is taken, (..., group); by default once.
        """
        counts = np.ones(len(self.light)) if counts is None else counts
        cross, gram, light = (np.tensordot(counts, each, 1) for each in vars(self).values())
        power = np.einsum("...ij,mi,mj->...m", gram, mixes, mixes) * light[..., None]
        return (np.abs(cross @ mixes.T) / np.sqrt(power.clip(1e-300))).mean(-2)

    def best_mix(self, mixes: np.ndarray) -> np.ndarray:
        """The mix that predicts best, averaged over resamplings so that noise picks no extreme."""
        groups = len(self.light)
        counts = np.random.default_rng(0).multinomial(
            groups, np.ones(groups) / groups, _RESAMPLINGS
        )
        return mixes[self.correlations(mixes, counts).argmax(-1)].mean(0)


class HeldOutLight(Prediction):
    """Of the two halves of a `split`."""

    def __init__(self, split: Split, grid: Grid, device: torch.device) -> None:
        super().__init__(split.capture, grid, device)
        self._split = Split(self._light, self._shortened(split.noise), split.share, None)
        self._points = None if split.points is None else split.points[self._pairs]

    def products(self, surfaces: Sequence[Picture], half: int = 0) -> Products:
        """For surfaces made from one half, 0 or 1, with the light of the other."""
        held_out = self._split.part if half else self._split.rest
        rows = np.stack([*map(self._predicted, surfaces), held_out / (np.abs(held_out).max() or 1)])
        if self._points is not None:
            rows *= (self._points == bool(half))[:, None]
        spectra = self._transform(rows * self._window)
        spectra = np.pad(spectra, [(0, 0), (0, -len(held_out) % _GROUPS), (0, 0)])
        grouped = spectra.reshape(len(rows), -1, _GROUPS, spectra.shape[-1])
        sums = np.einsum("ipgf,jpgf->gijf", grouped.conj(), grouped) @ self._bands
        sums = np.moveaxis(sums, -1, 1)
        return Products(sums[..., :-1, -1], sums[..., :-1, :-1].real, sums[..., -1, -1].real)

    def correlation(self, surface: Picture) -> float:
        """From 0 to 1, for a surface made from the first half."""
        return float(self.products([surface]).correlations(np.ones((1, 1)))[0])
