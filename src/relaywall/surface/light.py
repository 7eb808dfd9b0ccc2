"""The light that a surface is fitted to, the part that is held out, and the instrument's share."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.ndimage import gaussian_filter1d
from scipy.signal.windows import tukey
from torch import Tensor, fft, nn

from relaywall.analysis.bands import power
from relaywall.core.capture import Capture, sampled
from relaywall.core.material import Material
from relaywall.core.scan import Scan
from relaywall.core.units import LIGHT_SPEED, WIDTH_IN_DEVIATIONS
from relaywall.operators.patches import Shadows, patch_light
from relaywall.optim.smoothing import blurred
from relaywall.simulate.shadows import Eyes
from relaywall.surface.sheets import Patches

_EYES = 6
_BLOCKS, _PERIOD = 14, 7
_MOST_HELD_OUT = 4096
_FINEST = 3.0  # pitches of the patches: in shorter waves, their own lattice would show
_SLOW = 0.3  # of the scan's size: light that varies over a longer path counts as background


def blocks_of(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's block of the wall, and whether that block is held out: one in seven, evenly.

    Neighbouring pairs share the errors of the model, so single ones would not show a surface
    that has bent to explain those errors.
    """
    middles = np.add(*scan.pairs)[:, :2]
    places = (middles - middles.min(0)) / (np.ptp(middles, axis=0) * 1.001 + 1e-30)
    across, down = (places * _BLOCKS).astype(int).T
    held = (across + 3 * down) % _PERIOD == 3
    if not 0.05 < held.mean() < 0.3:  # a few points, or lines that run along the blocks
        pairs = np.arange(len(held))
        return pairs // _PERIOD, pairs % _PERIOD == 3
    return across * _BLOCKS + down, held


def noise_in(spectra: Tensor) -> float:
    """Its power at any frequency, from those that are too high for much signal."""
    return float(power(spectra[:, -spectra.shape[1] // 4 :]).mean())


class Instrument(nn.Module):
    """What is fitted beside the surface: the response, the gain across the wall and along time.

    The response is a Gaussian, with a share of its light in an exponential tail.
    """

    def __init__(self, wavelength: float, eyes: int) -> None:
        super().__init__()
        start = math.log(wavelength / 6), -1, math.log(wavelength)
        self.response = nn.Parameter(torch.tensor(start))
        self.gain, self.fading = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.coupling = nn.Parameter(torch.zeros(eyes))

    def transfer(self, frequencies: Tensor) -> Tensor:
        deviation, _, tail = self.response.exp()
        share, turns = self.response[1].sigmoid(), 2 * math.pi * frequencies
        pulse = (self.gain - (turns * deviation) ** 2 / 2).exp()
        return pulse * (1 - share + share / (1 + 1j * turns * tail))

    def summary(self) -> str:
        deviation, odds, tail = self.response.detach().exp().tolist()
        width, tail = (
            1e12 * each / LIGHT_SPEED for each in (WIDTH_IN_DEVIATIONS * deviation, tail)
        )
        return f"{width:.0f} ps wide, with {odds / (1 + odds):.0%} in a tail of {tail:.0f} ps"


@dataclass(frozen=True, eq=False)
class Light:
    """A cleaned `capture`, and its `raw` values, which tell its noise, at about one `wavelength`.

    Histograms are compared as spectra, after each bin is divided by the deviation of its noise.
    """

    capture: Capture
    raw: Capture
    wavelength: float
    pitch: float
    device: torch.device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    @cached_property
    def size(self) -> int:
        return next_fast_len(self.capture.time.bins * 9 // 8, real=True)

    @cached_property
    def frequencies(self) -> Tensor:
        return fft.rfftfreq(self.size, self.capture.time.bin_length, device=self.device)

    @cached_property
    def fine(self) -> Tensor:
        """The weight of each frequency. What is left out is each pair's slow background."""
        slow = max(_SLOW * self.capture.scan.size, 2 * self.wavelength)
        carried = (-((_FINEST * self.pitch * self.frequencies) ** 4)).exp()
        return carried * (1 - (-((slow * self.frequencies) ** 2)).exp()) ** 2

    @cached_property
    def whitening(self) -> Tensor:
        time = self.capture.time
        variance = gaussian_filter1d(self.raw.rows.clip(0), 1.5 * self.wavelength / time.bin_length)
        deviations = np.sqrt(variance + variance.mean() / 2, dtype=np.float32)
        weights = tukey(time.bins + 2, 0.1)[1:-1].astype(np.float32) / deviations
        # In units of the light's own size, so that no sum can overflow.
        return self.tensor(weights / np.linalg.norm(weights * self.capture.rows, axis=1).mean())

    @cached_property
    def spectra(self) -> Tensor:
        return fft.rfft(self.whitening * self.tensor(self.capture.rows), self.size)

    @cached_property
    def noise(self) -> float:
        return noise_in(self.spectra)

    @cached_property
    def signal(self) -> Tensor:
        """Its power at each frequency."""
        return (power(self.spectra).mean(0) - self.noise).clamp_min(1e-6 * self.noise)

    @property
    def evidence(self) -> float:
        """The signal's power over the noise's, summed over the fine frequencies of all pairs."""
        return len(self.spectra) * float(self.signal @ self.fine) / max(self.noise, 1e-30)

    @property
    def nearest(self) -> float:
        """The least depth that a patch may have."""
        return float(self.capture.scan.bounds[1, 2]) + self.wavelength / 4

    def weights(self, unexplained: Tensor) -> Tensor:
        """For each frequency, from the power that a fit leaves there, be it noise or its errors."""
        return self.fine / blurred(unexplained, 1.5, (0,)).clamp_min(1e-30)

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        return blocks_of(self.capture.scan)

    @cached_property
    def fitted(self) -> np.ndarray:
        return np.flatnonzero(~self._split[1])

    @cached_property
    def held_out(self) -> np.ndarray:
        pairs = np.flatnonzero(self._split[1])
        return pairs[sampled(len(pairs), _MOST_HELD_OUT)]

    def by_block(self, values: Tensor) -> np.ndarray:
        """The sums over each block of a value for each held-out pair."""
        blocks = np.unique(self._split[0][self.held_out], return_inverse=True)[1]
        return np.bincount(blocks, values.cpu().numpy())

    @cached_property
    def eyes(self) -> Eyes:
        return Eyes.of(self.capture.scan, _EYES)

    @cached_property
    def _rig(self) -> tuple[Tensor, ...]:
        eyes, paths = self.eyes, self.capture.time.paths.clip(self.wavelength)
        arrays = *self.capture.scan.pairs, eyes.shares, np.log(paths / np.quantile(paths, 0.3))
        return *map(self.tensor, arrays), torch.from_numpy(eyes.corners).to(self.device)

    def predicted(
        self,
        pairs: np.ndarray,
        patches: Patches,
        seen: Tensor | None,
        material: Material,
        instrument: Instrument,
    ) -> Tensor:
        """The spectra of some pairs. `seen` says how much of each patch each of the `eyes` sees."""
        laser, sensor, shares, lateness, corners = self._rig
        laser, sensor, shares, corners = (k[pairs] for k in (laser, sensor, shares, corners))
        shadows = None if seen is None else Shadows(seen, corners, shares)
        light = patch_light(
            *patches, laser, sensor, self.capture.time, material=material, shadows=shadows
        )
        coupling = instrument.coupling - instrument.coupling.mean()
        across = (coupling[corners.long()] * shares).sum((1, 2)).exp()
        light = light * (self.whitening[pairs] * across[:, None])
        light = light * (3 * instrument.fading * lateness).exp()
        return fft.rfft(light, self.size) * instrument.transfer(self.frequencies)
