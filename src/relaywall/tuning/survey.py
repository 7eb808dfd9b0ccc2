"""A coarse look at a cleaned capture: is anything there, where, and how finely does it focus?"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import find_peaks

from relaywall.classical.phasor import Phasor
from relaywall.classical.solver import bin_depths
from relaywall.core.capture import Capture
from relaywall.core.progress import track
from relaywall.preprocess.background import Profile
from relaywall.tuning.focus import Focus, measure_focus

# Noise passes a ratio r with a chance of exp(-r^2) a voxel: under 1e-3 in 10^7 voxels.
_SIGNIFICANT = 5.0
_CLEAN = 14.0
_LEAST_SHARE = 0.1
_MAJOR_SHARE = 0.3


@dataclass(frozen=True)
class Surface:
    """A peak along depth: where it is, its extent, its brightness at a falloff of 2, its SNR."""

    depth: float
    near: float
    far: float
    brightness: float
    snr: float


@dataclass(frozen=True)
class Survey:
    """The surfaces, nearest first, at the shortest wavelength that shows them cleanly.

    `longest` is the longest wavelength that showed any.
    """

    surfaces: tuple[Surface, ...]
    wavelength: float
    longest: float

    @property
    def depths(self) -> tuple[float, float]:
        return min(each.near for each in self.surfaces), max(each.far for each in self.surfaces)

    @property
    def major(self) -> list[Surface]:
        """The surfaces that make the picture."""
        brightest = max(each.brightness for each in self.surfaces)
        return [each for each in self.surfaces if each.brightness >= _MAJOR_SHARE * brightest]

    @property
    def snr(self) -> float:
        return min(each.snr for each in self.major)

    def falloff(self) -> float:
        """The strongest compensation that leaves the front surface bright and the noise dark.

        Materials differ within a scene, so no one power is right for all of it: 4 would let a
        retroreflector at the back outshine all else.
        """
        front = self.major[0]
        behind = [each for each in self.surfaces if each.depth > front.depth]

        def outshining(power: float) -> float:
            gains = [(each.depth / front.depth) ** (power - 2) * each.brightness for each in behind]
            return max(gains, default=0) / front.brightness

        def noise(power: float) -> float:
            levels = [e.brightness / e.snr * (e.far / front.depth) ** (power - 2) for e in self.surfaces]
            return max(levels) / front.brightness

        # A lone surface gains only a little sharpness, which is not worth much noise.
        tolerable = 2 / _CLEAN if behind else 0.5 / _CLEAN
        for power in (4.0, 3.0):
            if outshining(power) <= 1.25 and noise(power) <= tolerable:
                return power
        return next((power for power in (2.0, 1.0) if outshining(power) <= 2), 0.0)


def survey(capture: Capture, view: Phasor, device: torch.device) -> Survey | None:
    """Image at ever shorter wavelengths until the focus fails. None if there never is one."""
    depths, needed = view.depths or _lit_depths(capture), _needed_ratio(capture)
    ladder: list[Survey] = []
    for wavelength in track(_wavelengths(capture), "Surveying"):
        focus = measure_focus(capture, view, wavelength, depths, device)
        longest = ladder[0].longest if ladder else wavelength
        rung = Survey(surfaces, wavelength, longest) if (surfaces := _surfaces(focus, needed)) else None
        if ladder and not (rung and rung.snr >= min(_CLEAN, 0.9 * max(each.snr for each in ladder))):
            break
        if rung:
            ladder.append(rung)
            lit = focus.z[(focus.ratio >= 0.8 * needed) & (focus.brightness >= 0.01 * focus.brightness.max())]
            depths = max(depths[0], lit[0] - wavelength), min(depths[1], lit[-1] + wavelength)
    return ladder[-1] if ladder else None


def _wavelengths(capture: Capture) -> list[float]:
    """Half octaves down to what the scan's pitch and the time bins can carry."""
    scan = capture.scan
    shortest = max(2 * min(scan.spacing, 0.04), 2.5 * capture.time.bin_length, 0.01)
    longest = max(np.ptp(scan.bounds, axis=0).max() / 4, 0.16, 2 * shortest)
    steps = int(2 * np.log2(longest / shortest) + 0.5)
    return [min(round(shortest * 2 ** (step / 2), 4), 10) for step in range(steps, -1, -1)]


def _lit_depths(capture: Capture) -> tuple[float, float]:
    """The depths that the bins with data can come from."""
    profile, depths, scan = Profile.of(capture), bin_depths(capture), capture.scan
    first, last = depths[profile.first] - scan.wall_depth, depths[profile.stop - 1] - scan.wall_depth
    sideways = 0.0 if scan.is_confocal else float(np.linalg.norm(np.ptp(scan.bounds, axis=0))) / 2
    nearest = max(np.sqrt(max(first**2 - sideways**2, 0)) - 0.1, 0.02, capture.time.bin_length)
    return scan.wall_depth + nearest, scan.wall_depth + max(last, nearest) + 0.05


def _needed_ratio(capture: Capture) -> float:
    """Few points cannot reach the usual ratio; for them, clear light in time makes up for it."""
    profile = Profile.of(capture)
    lit = (profile.level - 8 * profile.error).max() > np.median(profile.level)
    return min(_SIGNIFICANT, 0.5 * len(capture.rows) ** 0.5) if lit else _SIGNIFICANT


def _surfaces(focus: Focus, needed: float) -> tuple[Surface, ...]:
    z, brightness = focus.z, focus.brightness
    peaks, shape = find_peaks(np.pad(brightness, 1), prominence=0)
    stands_out = shape["prominences"] >= 0.3 * brightness[peaks - 1]
    focused = [focus.ratio[max(peak - 2, 0) : peak + 1].max() for peak in peaks]
    peaks = peaks[stands_out & (np.array(focused) >= needed)] - 1
    surfaces = []
    for peak in peaks[brightness[peaks] >= _LEAST_SHARE * brightness[peaks].max(initial=0)]:
        outside = np.flatnonzero((brightness < 0.2 * brightness[peak]) | (focus.ratio < 0.8 * needed))
        near, far = outside[outside < peak].max(initial=0), outside[outside > peak].min(initial=len(z) - 1)
        margin = focus.wavelength / 2
        extent = max(z[near] - margin, z[0]), min(z[far] + margin, z[-1])
        surfaces.append(Surface(*map(float, (z[peak], *extent, brightness[peak], focus.snr[peak]))))
    return tuple(surfaces)
