"""Sheets and an instrument, which rounds of Adam fit to random batches of the light."""

import copy
import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from relaywall.analysis.bands import power
from relaywall.core.material import MATERIALS
from relaywall.surface.growth import with_margins, with_seeds
from relaywall.surface.light import Instrument, Light, noise_in
from relaywall.surface.shadows import seen_from
from relaywall.surface.sheets import Sheets

# These were set on simulated solids and real captures; held-out light then scales the priors.
_STEPS, _LEAST_BATCH, _BATCHES = 50, 192, 18
_RATES = 0.04, 0.04, 0.02  # of depth in pitches, of albedo, and of the instrument
_VARIATION, _BENDING, _AREA = 0.02, 0.06, 0.004
_BRIGHTEST = 2.5  # times a sheet's usual albedo; more would be a spot that hides some other fault
_LEVELS = 4  # of the pyramid that holds a round's change of depth, so that wide parts move as one


@dataclass(frozen=True, eq=False)
class Fit:
    """After so many `rounds`. `stiffness` weighs the roughness of the `sheets`.

    The first `separate` sheets each have their own brightness; seeds go by the first one's.
    """

    light: Light
    sheets: Sheets
    instrument: Instrument
    material: str
    separate: int
    stiffness: float = 1.0
    rounds: int = 0

    @classmethod
    def start(cls, light: Light, sheets: Sheets) -> "Fit":
        instrument = Instrument(light.wavelength, len(light.eyes.points)).to(light.device)
        return cls(light, sheets, instrument, "diffuse", len(sheets.depth))._scaled(light.signal)

    def made_of(self, material: str) -> "Fit":
        """Of another material, but as bright. What the last one needed of a falloff is undone."""
        if material == self.material:
            return self
        other = dataclasses.replace(
            self, material=material, instrument=copy.deepcopy(self.instrument)
        )
        other.instrument.fading.data.zero_()
        return other._scaled(self._power())

    def _power(self) -> Tensor:
        pairs = self.light.fitted[:: len(self.light.fitted) // _LEAST_BATCH + 1]
        return power(self.predicted(pairs).to(torch.complex128)).mean(0)

    def _scaled(self, wanted: Tensor) -> "Fit":
        """With the gain at which it predicts as much power as is `wanted`."""
        own, theirs = (
            float(k.double() @ self.light.fine.double()) for k in (self._power(), wanted)
        )
        self.instrument.gain.data += math.log(theirs / own) / 2 if own and theirs else 0
        return self

    @torch.no_grad()
    def predicted(self, pairs: np.ndarray, where: Tensor | None = None) -> Tensor:
        """The spectra of some pairs, from all the sheets or from a (sheet, y, x) mask of them."""
        lit = self.sheets.albedo > 0
        if not (own := lit if where is None else lit & where).any():
            return torch.zeros_like(self.light.spectra[pairs])
        seen = None if self._seen is None else self._seen[:, own[lit]]
        patches, material = self.sheets.patches(own), MATERIALS[self.material]
        return self.light.predicted(pairs, patches, seen, material, self.instrument)

    @cached_property
    def _seen(self) -> Tensor | None:
        patches = self.sheets.patches(self.sheets.albedo > 0)
        return seen_from(self.light.eyes.points, self.sheets, patches)

    @cached_property
    def unexplained(self) -> Tensor:
        """The spectra of the held-out pairs, less what is predicted."""
        return self.light.spectra[self.light.held_out] - self.predicted(self.light.held_out)

    @property
    def explained(self) -> float:
        """R² of the held-out signal, without the noise and the slow background."""
        light, noise = self.light, noise_in(self.unexplained)
        whole, left = (
            float((power(each).mean(0) - noise) @ light.fine)
            for each in (light.spectra[light.held_out], self.unexplained)
        )
        return float(np.clip(1 - left / whole, 0, 1)) if whole > 0 else 0.0

    def seeded(self) -> "Fit":
        unexplained = self.light.spectra[self.light.fitted] - self.predicted(self.light.fitted)
        return dataclasses.replace(self, sheets=with_seeds(self.sheets, self.light, unexplained))

    @torch.enable_grad()
    def advanced(self, pace: float = 1.0) -> "Fit":
        """After one more round. At a `pace` of 0 the instrument alone moves."""
        light, instrument = self.light, copy.deepcopy(self.instrument)
        whole, live = with_margins(self.sheets)
        if not live.any():
            return self
        box = [
            slice(max(int(each.min()) - 2, 0), int(each.max()) + 3)
            for each in live.any(0).nonzero(as_tuple=True)
        ]
        sheets, live = whole.within(*box), live[:, *box]
        seen = seen_from(light.eyes.points, sheets, sheets.patches(live))
        rng = np.random.default_rng(self.rounds)
        batch = min(max(_LEAST_BATCH, len(light.fitted) // _BATCHES), len(light.fitted))

        def misfit(sheets: Sheets) -> Tensor:
            pairs, patches = rng.choice(light.fitted, batch, replace=False), sheets.patches(live)
            made = light.predicted(pairs, patches, seen, MATERIALS[self.material], instrument)
            return power(light.spectra[pairs] - made).mean(0)

        with torch.no_grad():
            weights = len(light.fitted) * light.weights(misfit(sheets))
        # A model is never exact, so the priors must grow with the light, if more slowly.
        prior_weight = self.stiffness * float(light.signal @ weights) ** 0.5
        count, rows, columns = live.shape
        sizes = [(count, 1, max(2, rows >> k), max(2, columns >> k)) for k in range(_LEVELS)]
        levels = [sheets.depth.new_zeros(each).requires_grad_() for each in sizes]
        albedo = sheets.albedo.clone().requires_grad_()
        groups = [{"params": each} for each in (levels, [albedo], list(instrument.parameters()))]
        adam = torch.optim.Adam(groups, betas=(0.8, 0.95), fused=True)

        def moved() -> Sheets:
            shift = levels[-1]
            for level in levels[-2::-1]:
                shift = level + interpolate(shift, level.shape[2:], mode="bilinear")
            depth = (sheets.depth + sheets.grid.pitch * shift[:, 0]).clamp_min(light.nearest)
            return dataclasses.replace(sheets, depth=depth, albedo=albedo)

        for step in range(_STEPS):
            ramp = min(1, (step + 1) / 4, 3 * (1 - step / _STEPS))
            for group, rate, own in zip(adam.param_groups, _RATES, (pace, pace, 1), strict=True):
                group["lr"] = rate * own * ramp
            variation, bending = (current := moved()).roughness(live)
            prior = _VARIATION * variation + _BENDING * bending + _AREA * albedo.sum()
            adam.zero_grad()
            (misfit(current) @ weights + prior_weight * prior).backward()
            adam.step()
            albedo.data.clamp_(0, _BRIGHTEST).mul_(live)
        whole.depth[:, *box], whole.albedo[:, *box] = moved().depth.detach(), albedo.detach()
        return dataclasses.replace(
            self, sheets=self._evened(whole), instrument=instrument, rounds=self.rounds + 1
        )

    def _evened(self, sheets: Sheets) -> Sheets:
        """With an albedo of 1 wherever a sheet is as bright as usual."""
        sums = sheets.albedo.square().sum((1, 2)), sheets.albedo.sum((1, 2))
        usual = (sums[0] + 1) / (sums[1] + 1)
        usual[self.separate :] = usual[0]
        albedo = sheets.albedo / usual[:, None, None]
        return dataclasses.replace(sheets, albedo=albedo, brightness=sheets.brightness * usual)
