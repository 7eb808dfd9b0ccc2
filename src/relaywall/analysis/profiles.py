"""A field's brightest voxel at each depth, band by band."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from relaywall.analysis.field import Field
from relaywall.analysis.field_noise import SLICES
from relaywall.analysis.gains import aperture_gains
from relaywall.analysis.shells import CENTRES, WAVELENGTHS
from relaywall.core.arrays import on_device

_BANDS = 5  # the two longest are wider than any scene


@dataclass(frozen=True, eq=False)
class Profiles:
    """(band, z) values at depths `z`, for the bands of these `wavelengths`, finest first.

    `sizes` are those of the weighted field, and `snr` is they over its noise. `brightness` has the
    weights undone, at a falloff of 2. `places` are (band, z, xyz), and lie `inside` the picture's
    edge by so many metres. `volumes` have the (band, z, y, x) SNR of every voxel.

    A picture wider than the scan has its depths twice. The second time are the foci beside the
    scan, which are long in depth, and would only make a shoulder on a brighter peak ahead.
    """

    wavelengths: np.ndarray
    z: np.ndarray
    sizes: np.ndarray
    snr: np.ndarray
    brightness: np.ndarray
    places: np.ndarray
    inside: np.ndarray
    volumes: np.ndarray

    @classmethod
    def of(cls, field: Field, noise_share: float) -> "Profiles":
        """The noise is truly that share of what the field takes it for."""
        grid, device = field.grid, field.spectrum.device
        low, high = field.scan.bounds[:, :2] + [[-grid.pitch], [grid.pitch]]
        pixel_places = np.stack(np.meshgrid(grid.x, grid.y), -1)
        is_beside = ((pixel_places < low) | (pixel_places > high)).any(-1)
        is_beside[[0, -1]] = is_beside[:, [0, -1]] = False  # what peaks there lies beyond
        depths = len(grid.z) - 2
        slices = np.tile(np.arange(depths), 1 + is_beside.any())
        z = grid.z[1 + slices]
        slabs, readings, volumes = on_device(slices // SLICES, device), [], []
        borders = field.noise.at_pixels(field.noise.weights).flatten(1)
        for number, alone in enumerate(torch.eye(len(WAVELENGTHS), device=device)[:_BANDS]):
            volume = torch.hypot(*field.band(number)[:, 1:-1])
            searched = torch.cat([volume, _foci(volume, is_beside)]) if is_beside.any() else volume
            size, pixels = searched.flatten(1).max(1)
            noise = noise_share * field.noise.deviations(alone)
            volumes.append(volume.div_(noise[slabs[:depths]]))
            clearness = size / noise.flatten(1)[slabs, pixels]
            around = borders[slabs, pixels], borders[slabs + 1, pixels]
            readings.append(torch.stack([size, clearness, *around, pixels]))
        sizes, snr, before, behind, cells = torch.stack(readings, 1).cpu().numpy().astype(float)
        rows, columns = np.divmod(cells.astype(int), len(grid.x))
        x, y = grid.x[columns], grid.y[rows]
        weights = before + (behind - before) * (slices % SLICES + 0.5) / SLICES
        down, across = aperture_gains(field.scan, grid)
        return cls(
            CENTRES[:_BANDS] * grid.pitch,
            z,
            sizes,
            snr,
            sizes / weights * down[slices + 1, rows] * across[slices + 1, columns],
            np.stack(np.broadcast_arrays(x, y, z), -1),
            np.min([grid.x[0] - x, x - grid.x[-1], grid.y[0] - y, y - grid.y[-1]], 0),
            torch.stack(volumes).cpu().numpy(),
        )

    def snr_at(self, depth: float) -> np.ndarray:
        """(band,): the highest within a quarter of each band's wavelength."""
        distances = np.abs(self.z - depth)
        is_near = distances <= np.maximum(self.wavelengths[:, None] / 4, distances.min())
        return (self.snr * is_near).max(1)


def _foci(volume: Tensor, is_counted: np.ndarray) -> Tensor:
    """A (z, y, x) volume's maxima within each slice, at these pixels. Its first slice is dark."""
    is_top = volume == max_pool2d(volume, 3, 1, 1)
    is_top[0] = False
    return volume * is_top * on_device(is_counted, volume.device)
