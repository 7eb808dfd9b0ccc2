"""Where a capture's light comes to a focus, and the wavelengths at which it could."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relaywall.analysis.view import Range, fine_lattice
from relaywall.core.capture import Capture
from relaywall.core.grid import Grid
from relaywall.core.scan import Scan
from relaywall.core.units import LIGHT_SPEED

BANDWIDTH = 0.28
FEW_POINTS = 64
DIP = 0.7  # of the lower of two peaks, which parts them; Rayleigh's criterion has 0.74
FAINT = 0.1  # of the brightest surface
CLEAN_SNR = 14.0
THRESHOLD = 0.25  # of the brightest pixel, from which a pixel is a surface
MAJOR = 0.3
_SPARSE_LIMIT = 0.06  # of the scan's size: a sparse scan's aliases spread out as a faint glow


@dataclass(frozen=True)
class Surface:
    """A peak along depth: where it is, its extent, its brightness and its SNR.

    The brightest has 1, at a falloff of 2. It `is_sharp` if its focus is beyond doubt.
    """

    depth: float
    near: float
    far: float
    brightness: float
    snr: float
    x: float
    y: float
    is_sharp: bool

    @property
    def place(self) -> tuple[float, float, float]:
        return self.x, self.y, self.depth


class Clarity(NamedTuple):
    """A field's (z, y, x) size over its noise."""

    grid: Grid
    snr: np.ndarray


@dataclass(frozen=True, eq=False)
class Scene:
    """The surfaces, nearest first, at the shortest wavelength that shows them cleanly.

    `clarity` is that of the coarse field, about that wavelength. `frame` is the x and the y range
    of a view that takes them all in, if the scan's own does not.
    """

    surfaces: tuple[Surface, ...]
    wavelength: float
    clarity: Clarity
    frame: tuple[Range, Range] | None = None

    @property
    def depths(self) -> tuple[float, float]:
        return min(each.near for each in self.surfaces), max(each.far for each in self.surfaces)

    @property
    def brightest(self) -> Surface:
        return max(self.surfaces, key=lambda surface: surface.brightness)

    @property
    def snr(self) -> float:
        return min(each.snr for each in major(self.surfaces))

    def falloff(self, denoised: bool = False) -> float:
        """The strongest compensation that leaves the front surface bright and the noise dark.

        Materials differ within a scene, so no one power is right for all of it: 4 would let a
        retroreflector at the back outshine all else. If the picture will be `denoised`, noise is
        no reason for less.
        """
        front = major(self.surfaces)[0]
        plain = [each for each in self.surfaces if each.brightness >= FAINT * front.brightness]
        behind = [each for each in plain if each.depth > 1.2 * front.depth]

        def outshining(power: float) -> float:
            gains = [(each.depth / front.depth) ** (power - 2) * each.brightness for each in behind]
            return max(gains, default=0) / front.brightness

        def noise(power: float) -> float:
            levels = [e.brightness / e.snr * (e.far / front.depth) ** (power - 2) for e in plain]
            return max(levels) / front.brightness

        # A lone surface gains only a little sharpness, which is not worth much noise.
        tolerable = 2 / CLEAN_SNR if behind else 0.5 / CLEAN_SNR
        for power in (4.0, 3.0):
            if outshining(power) <= 1.25 and (denoised or noise(power) <= tolerable):
                return power
        return next((power for power in (2.0, 1.0) if outshining(power) <= 2), 0.0)


def major(surfaces: Sequence[Surface]) -> list[Surface]:
    """Those that make the picture."""
    brightest = max(each.brightness for each in surfaces)
    return [each for each in surfaces if each.brightness >= MAJOR * brightest]


def threshold_for(snr: float) -> float:
    """The share of its peak from which a surface stands out of the noise."""
    return round(float(np.clip(3.5 / snr, THRESHOLD, 0.5)), 2)


def alias_limit(scan: Scan) -> float:
    """The shortest wavelength for the scan's pitch. The FFT of a confocal lattice drops aliases."""
    return scan.spacing * (2 if fine_lattice(scan) and scan.is_confocal else 3.5)


def unclipped_wavelength(scan: Scan) -> float:
    """The shortest whose band a lattice's pitch leaves whole. A clipped one rings along rows."""
    return 2.8 * scan.spacing if fine_lattice(scan) else 0.0


def shortest_wavelength(capture: Capture) -> float:
    """What the scan's pitch, the time bins and the IRF can carry."""
    scan, pulse = capture.scan, (capture.pulse_width or 0) * LIGHT_SPEED
    by_pitch = min(alias_limit(scan), _SPARSE_LIMIT * scan.size)
    return max(by_pitch, 2.5 * capture.time.bin_length, 1.5 * pulse)
