"""What held-out light decides of a fit: its material, its stiffness, its end and its mask."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from relaywall.analysis.bands import power
from relaywall.core.progress import track
from relaywall.surface.fit import Fit
from relaywall.surface.light import Light
from relaywall.surface.sheets import FAINT, SOLID, Sheets

STIFFNESSES = (2.5, 1.0, 0.4)
_GROWING, _SEEDING, _LAST_ROUNDS = 4, (2,), 3
_SURE, _SUPPORTED = 2.5, 5.0  # standard errors, among the blocks of the wall
_LEAST_PIXELS, _MOST_PARTS = 4, 100


def improvement(before: Fit, after: Fit) -> float:
    """By how many standard errors the held-out light that is unexplained has fallen.

    It goes by ratios, so that the few blocks that catch a glint do not decide alone.
    """
    light = before.light
    weights = light.weights(power(after.unexplained).mean(0))
    old, new = (light.by_block(power(k.unexplained) @ weights) + 1e-30 for k in (before, after))
    gains = np.log(old / new)
    return float(gains.mean() * len(gains) ** 0.5 / (gains.std() + 1e-30))


def support(fit: Fit, where: Tensor) -> float:
    """The held-out light that some pixels explain, over the scatter of what the fit leaves."""
    light, own = fit.light, fit.predicted(fit.light.held_out, where)
    weights = light.weights(power(fit.unexplained).mean(0))
    errors = light.by_block(2 * (own * fit.unexplained.conj()).real @ weights)
    return float(((power(own) @ weights).sum() + errors.sum()) / (np.linalg.norm(errors) + 1e-30))


def best_of(fits: Sequence[Fit]) -> Fit:
    """The first, unless a later one surely predicts the held-out light better."""
    best = fits[0]
    for other in fits[1:]:
        if improvement(best, other) > _SURE:
            best = other
    return best


def fitted(
    light: Light, sheets: Sheets, materials: Sequence[str], stiffnesses: Sequence[float]
) -> Fit:
    """Each choice goes from the plainest, and a round depends on nothing but those before it."""

    def rounds() -> Iterator[Fit]:
        fit, tried = Fit.start(light, sheets), []
        for number in range(_GROWING):
            yield (fit := (fit.seeded() if number in _SEEDING else fit).advanced())
        for material in materials:
            tried.append(fit.made_of(material).advanced())
            yield tried[-1]
        fit, tried = best_of(tried).seeded(), []
        for stiffness in stiffnesses:
            tried.append(dataclasses.replace(fit, stiffness=stiffness).advanced().advanced(0.6))
            yield tried[-1]
        fit = best_of(tried)
        for _ in range(_LAST_ROUNDS):
            if best_of([fit, further := fit.advanced(0.6)]) is fit:
                break
            yield (fit := further)
        yield fit

    count = len(materials) + _GROWING + len(stiffnesses) + _LAST_ROUNDS + 1
    for _, fit in zip(track(range(count), "Fitting the surface"), rounds(), strict=False):
        last = fit
    return last


def supported(fit: Fit) -> Tensor:
    """The (sheet, y, x) pixels of those parts without which the held-out light is predicted worse.

    A part ends where its albedo falls to `SOLID` of its own, so it has no skirt.
    """
    albedo = (fit.sheets.albedo * ~fit.sheets.stranded()).cpu().numpy()
    parts = [(number, part) for number, each in enumerate(albedo) for part in _parts(each)]
    parts.sort(key=lambda each: -each[1].sum())
    kept = torch.zeros_like(fit.sheets.albedo, dtype=torch.bool)
    for number, part in parts[:_MOST_PARTS]:
        where = torch.zeros_like(kept)
        where[number] = torch.from_numpy(part)
        if support(fit, where) > _SUPPORTED:
            kept |= where
    return kept


def _parts(albedo: np.ndarray) -> Iterator[np.ndarray]:
    """The solid ones, and then the faint ones that stand apart from those."""
    solid, around = albedo > SOLID, np.ones((3, 3), bool)
    faint = (albedo > FAINT) & ~ndimage.binary_propagation(solid, around, albedo > FAINT)
    for mask in (solid, faint):
        labels, count = ndimage.label(mask, around)
        sizes = np.bincount(labels.ravel(), minlength=count + 1)
        yield from (labels == k for k in 1 + np.flatnonzero(sizes[1:] >= _LEAST_PIXELS))
