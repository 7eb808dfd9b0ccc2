"""Regularised inversion: the non-negative, piecewise even scene that explains the light."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from relaywall.core.errors import InputError
from relaywall.core.options import option
from relaywall.methods.banded import Banded
from relaywall.methods.base import Problem, Solution

if TYPE_CHECKING:
    from relaywall.analysis.band_analysis import BandAnalysis
    from relaywall.methods.inversion import Fit


@dataclass(frozen=True, kw_only=True)
class TV(Banded):
    """The v >= 0 that minimises -log p(counts | A v) + smoothness * lambda_max * TV(v).

    A is the light's transport, through the instrument response (IRF) and the spot. With Gaussian
    noise this is the regularised LCT of O'Toole, Lindell and Wetzstein (2018).
    """

    name = "tv"
    smoothness: float | None = option(
        "number",
        "tv: the weight of total variation, over that of the data, like 0.001. More is smoother.",
        limits=(1e-6, 1),
    )
    likelihood: str | None = option(
        "choice", "tv: poisson, for photon counts, or gaussian.", choices=("poisson", "gaussian")
    )

    def solve(self, problem: Problem) -> Solution:
        fit = self.fit(self.band_analysis(problem))
        return Solution(
            problem.grid.resampled(fit.volume, fit.grid),
            evened=True,
            chosen={"smoothness": fit.smoothness, "likelihood": fit.likelihood},
            notes=(f"{fit.steps} steps; R² on held-out light {fit.held_out_r2:.2f}",),
        )

    def fit(self, analysis: BandAnalysis) -> Fit:
        from relaywall.methods.inversion import invert

        if self.likelihood == "poisson" and not analysis.raw.photons:
            raise InputError(
                "The values are not photon counts, so their noise is not Poisson. "
                "Leave out the likelihood, or use gaussian."
            )
        likelihood = self.likelihood or ("poisson" if analysis.raw.photons else "gaussian")
        return invert(analysis, self.smoothness, likelihood)
