"""What each pair of scan points adds to a voxel, which tells a focus from a chance sum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft

from relaywall.core.capture import Capture

_REACH = 2  # wavelengths from a pulse's middle to where it has died away


@dataclass(frozen=True, eq=False)
class Echoes:
    """The (pair, voxel) complex `waves` of one `wavelength`, and their `paths` in metres."""

    waves: np.ndarray
    paths: np.ndarray
    wavelength: float

    @classmethod
    def of(
        cls,
        light: Capture,
        response: Callable[[np.ndarray], np.ndarray],
        wavelength: float,
        voxels: np.ndarray,
    ) -> "Echoes":
        """At (voxel, xyz) places, through a band's `response` to cycles a metre."""
        time, reach = light.time, _REACH * wavelength
        size = fft.next_fast_len(time.bins + int(2 * reach / time.bin_length) + 1, real=True)
        frequencies = fft.rfftfreq(size, time.bin_length)
        scale = float(np.abs(light.rows).max()) or 1.0
        gains = response(frequencies).astype(np.float32)
        filtered = fft.ifft(fft.rfft(light.rows / scale, size) * gains, size)
        ways = (ends[:, None] - voxels for ends in light.scan.pairs)
        paths = np.sum([np.sqrt(np.einsum("nvk,nvk->nv", way, way)) for way in ways], 0)
        bins = np.rint((paths - time.paths[0]) / time.bin_length).astype(int)
        rest = paths - time.paths[0] - bins * time.bin_length
        is_recorded = (paths > time.paths[0] - reach) & (paths < time.paths[-1] + reach)
        turns = np.exp(2j * np.pi * rest / wavelength) * is_recorded
        return cls(scale * np.take_along_axis(filtered, bins % size, 1) * turns, paths, wavelength)

    @property
    def spreads(self) -> np.ndarray:
        """(voxel,): the RMS of the waves. A sum of n in no order is sqrt(n) times that."""
        return np.sqrt(np.mean(np.abs(self.waves) ** 2, 0))

    def greatest_sums(self, pairs: int) -> np.ndarray:
        """(voxel,): what so many pairs, of which these are a sample, can add up to at most."""
        error = self.spreads * np.sqrt(1 / len(self.waves) - 1 / pairs)
        return pairs * (np.abs(self.waves.mean(0)) + 2 * error)

    def own(self, voxel: int, others: np.ndarray | list[int]) -> np.ndarray:
        """A voxel's waves without those that other voxels sent, at the same paths."""
        gaps = np.abs(self.paths[:, others] - self.paths[:, voxel, None])
        return self.waves[(gaps > self.wavelength).all(1), voxel]

    def is_own(self, voxel: int, others: np.ndarray | list[int]) -> bool:
        """Whether most of a voxel's light is, so that it is no side lobe or alias of the others."""
        return bool(abs(self.own(voxel, others).sum()) >= abs(self.waves[:, voxel].sum()) / 2)
