"""Fitting a volume to a capture, with the penalty chosen by light that is held out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relaywall.analysis.band_analysis import BandAnalysis
from relaywall.analysis.gains import DIFFUSE
from relaywall.analysis.shells import used_paths
from relaywall.analysis.split import Split
from relaywall.core.arrays import on_device
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.progress import track
from relaywall.core.units import LIGHT_SPEED
from relaywall.operators.instrument import Instrument
from relaywall.operators.linear import require_device_memory
from relaywall.optim.data_term import DataTerm
from relaywall.optim.smoothing import blurred
from relaywall.optim.total_variation import ConjugateGradients
from relaywall.preprocess.background import measured_bins
from relaywall.preprocess.resample import between_paths, bins_to_merge, rebin

_FINEST = 6.5  # pitches: the shortest wavelength that a blurred voxel sends back
_HELD_OUT = 0.2
_SMOOTHNESSES = np.append(np.geomspace(0.15, 4e-5, 30), np.geomspace(3.5e-5, 1e-6, 40))
_FIRST_STEPS = 12  # the first penalties may be too strong to gain anything
_PATIENCE, _LAST_STEPS = 3, 3
_OF_EXPLAINED, _OF_REST = 0.02, 0.003  # a gain below both shares is not worth its noise
_FLOOR = 0.3


class Fit(NamedTuple):
    volume: np.ndarray
    grid: Grid
    smoothness: float
    likelihood: str
    steps: int
    held_out_r2: float


def invert(analysis: BandAnalysis, smoothness: float | None, likelihood: str) -> Fit:
    """Lower the penalty step by step while that predicts more, or down to `smoothness`.

    The last steps are on all of the light.
    """
    capture, (whole, most, held_out) = _data_terms(analysis, likelihood == "poisson")
    work, z = analysis.grid, capture.time.paths / 2 + capture.scan.wall_depth
    first, stop = np.searchsorted(z, work.z[[0, -1]])
    grid = Grid(work.x, work.y, z[max(first - 2, 0) : stop + 2])
    require_device_memory(100 * np.prod(grid.shape, dtype=float), analysis.device, "This inversion")
    instrument = Instrument(capture, grid, DIFFUSE)
    aspect = grid.pitch / (capture.time.bin_length / 2)
    units = _noise_units(instrument, whole)
    solver = ConjugateGradients(
        lambda volume: instrument(volume * units),
        lambda rows: instrument.adjoint(rows) * units,
        most,
        (0.5, 1, 1),
    )
    unexplained = held_out.squares(0 * solver.prediction) or 1.0
    course = [float(f"{each:.3g}") for each in _SMOOTHNESSES]
    if smoothness:
        course = [*(each for each in course if each > smoothness), smoothness]
    best_r2, volume, best = -np.inf, solver.volume, 0
    for step, weight in enumerate(track(course, "Fitting")):
        solver.step(most, weight * solver.lambda_max)
        share = 1 - held_out.squares(solver.prediction) / unexplained
        if smoothness or share - best_r2 > min(_OF_EXPLAINED * abs(share), _OF_REST * (1 - share)):
            best_r2, volume, best = share, solver.volume, step
        elif step - best >= _PATIENCE and step >= _FIRST_STEPS:
            break
    solver.restart(volume)
    for _ in track(range(_LAST_STEPS), "Finishing"):
        solver.step(whole, course[best] * solver.lambda_max)
    # A voxel stands for a blob, whose light the instrument blurs to match.
    volume = blurred(blurred(solver.volume * units, 0.35 * aspect, (0,)), 0.6)
    ahead = np.maximum(grid.z - capture.scan.wall_depth, grid.pitch)[:, None, None]
    shown = instrument.without_rim(volume).cpu().numpy() * ahead ** (analysis.falloff - DIFFUSE)
    return Fit(
        shown / (shown.max() or 1),
        grid,
        course[best],
        likelihood,
        best + 1 + _LAST_STEPS,
        max(best_r2, 0),
    )


def _noise_units(instrument: Instrument, data_term: DataTerm) -> Tensor:
    """The albedo that is equally hard to tell from noise in each slice.

    In these units the penalty is no harder on a far surface than on a near one.
    """
    noise = torch.randn(data_term.values.shape, generator=torch.Generator().manual_seed(0))
    weighted = noise.to(data_term.values) * data_term.precision(0 * data_term.values).sqrt()
    spread = blurred(instrument.adjoint(weighted).square().mean((1, 2), True), 4, (0,)).sqrt()
    return 1 / spread.clamp_min(0.02 * spread.max() + 1e-30)


def _data_terms(
    analysis: BandAnalysis, poisson: bool
) -> tuple[Capture, tuple[DataTerm, DataTerm, DataTerm]]:
    """The capture in the bins of the fit, and data terms to all, to most, and to the rest of it."""
    capture, raw, device = analysis.split.capture, analysis.raw, analysis.device
    paths = used_paths(capture.scan, analysis.grid)
    finest = max(_FINEST * analysis.grid.pitch, (capture.pulse_width or 0) * LIGHT_SPEED)
    factor = bins_to_merge(between_paths(capture, paths), finest)

    def shortened(rows: np.ndarray) -> Capture:
        return rebin(between_paths(capture.with_rows(rows), paths), factor)

    short, counts = shortened(capture.rows), shortened(raw.values.rows)
    scale = 1.0 if raw.photons else float(np.abs(short.rows).max()) or 1.0
    values, recorded = (on_device(each.rows / scale, device) for each in (short, counts))
    recorded = recorded.clamp_min(0)
    measured = shortened(measured_bins(raw.values, raw.photons)).rows == factor
    exposure = on_device(measured, device).float()

    def profile(rows: Tensor) -> Tensor:
        return blurred((rows * exposure).sum(0) / exposure.sum(0).clamp_min(1), 3, (0,))

    variance = profile(recorded) + 0.1 * profile(recorded).mean() + 1e-12
    # The floor keeps a stray photon, where the model has no light, from ruling the fit.
    background = profile(recorded - values).clamp_min(0) + _FLOOR * variance if poisson else None
    weights, tested = exposure if poisson else exposure / variance, exposure / variance
    split = Split.of(short, counts if raw.photons else None, _HELD_OUT)
    if split.points is None:
        most = DataTerm(on_device(split.rest, device), weights, background)
        rest = DataTerm(on_device(split.part, device), tested)
    else:
        held = on_device(split.points, device)[:, None]
        most, rest = DataTerm(values, weights * ~held, background), DataTerm(values, tested * held)
    return short, (DataTerm(values, weights, background), most, rest)
