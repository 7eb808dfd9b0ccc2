"""A scene of several surfaces, each judged by its own brightness and noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, find_objects, label

from relaywall.analysis.picture import above_background
from relaywall.analysis.scene import DIP, THRESHOLD, Scene, threshold_for
from relaywall.core.grid import Grid
from relaywall.core.reconstruction import SeenSurface
from relaywall.methods.projection import front_view
from relaywall.preprocess.noise import SIGNIFICANT

_FRAGMENT = 0.01  # of the area of a layer's largest part


@dataclass(frozen=True, eq=False)
class Layer:
    """The (y, x) front view of the slices from `near` to `far`, with its `snr` and `noise`."""

    near: float
    far: float
    image: np.ndarray
    depth: np.ndarray
    snr: float
    noise: float = 0

    @property
    def surface(self) -> np.ndarray:
        """Where it stands out of its own noise, and of the glow of the other layers."""
        lit = above_background(self.image) > max(threshold_for(self.snr), 0.4)
        lit &= self.image > SIGNIFICANT * self.noise
        return binary_opening(lit & np.isfinite(self.depth), np.ones((2, 2)))


def layers_of(volume: np.ndarray, grid: Grid, scene: Scene | None) -> list[Layer]:
    """The volume cut at the dark gaps between the scene's surfaces; empty if there is no gap."""
    surfaces = [k for k in scene.surfaces if grid.z[0] < k.depth < grid.z[-1]] if scene else []
    if len(surfaces) < 2:
        return []
    profile, peaks = volume.max((1, 2)), np.searchsorted(grid.z, [k.depth for k in surfaces])
    cuts, snrs = [0], [surfaces[0].snr]
    for before, after, surface in zip(peaks, peaks[1:], surfaces[1:], strict=False):
        gap = before + int(profile[before : after + 1].argmin())
        if profile[gap] < DIP * min(profile[max(k - 1, 0) : k + 2].max() for k in (before, after)):
            cuts.append(gap)
            snrs.append(0)
        snrs[-1] = max(snrs[-1], surface.snr)
    layers = []
    for first, last, snr in zip(cuts, [*cuts[1:], len(grid.z) - 1], snrs, strict=True):
        slab, z = volume[first : last + 1], grid.z[first : last + 1]
        noise = float(np.median(slab[:, ::2, ::2]))  # most voxels hold nothing else
        layers.append(Layer(z[0], z[-1], *front_view(slab, replace(grid, z=z), None), snr, noise))
    return layers if len(layers) > 1 else []


def nearest_surfaces(depth: np.ndarray, layers: list[Layer]) -> np.ndarray:
    """The depth map, with each layer's surface wherever it has nothing as near."""
    for layer in reversed(layers):
        depth = np.where(layer.surface & ~(depth <= layer.far), layer.depth, depth)
    return depth


def evened(depth: np.ndarray, layers: list[Layer]) -> np.ndarray:
    """The picture of a depth map's surfaces, with each layer at a peak of 1."""
    within = [(depth >= each.near) & (depth <= each.far) for each in layers]
    return np.select(within, [each.image / (each.image.max() or 1) for each in layers], 0)


def listed_surfaces(
    image: np.ndarray, depth: np.ndarray, grid: Grid, layers: list[Layer], scene: Scene
) -> tuple[SeenSurface, ...]:
    """The connected parts of a depth map, nearest first."""
    whole = Layer(-np.inf, np.inf, image, depth, max(each.snr for each in scene.surfaces))
    listed = []
    for layer in layers or [whole]:
        own = (depth >= layer.near) & (depth < layer.far)
        parts = label(binary_dilation(own, np.ones((3, 3))))[0] * own
        areas = np.bincount(parts[own], minlength=1)
        for number, box in enumerate(find_objects(parts), 1):
            rows, columns = np.nonzero(parts[box] == number)
            rows, columns = rows + box[0].start, columns + box[1].start
            points = np.stack([grid.x[columns], grid.y[rows], depth[rows, columns]], 1)
            share = layer.image[rows, columns].max() / (layer.image.max() or 1)
            if share >= THRESHOLD and areas[number] >= _FRAGMENT * areas.max():
                place, low, high = (
                    tuple(k(points, 0).tolist()) for k in (np.median, np.min, np.max)
                )
                listed.append(SeenSurface(place, low, high, float(share * layer.snr)))
    return tuple(sorted(listed, key=lambda each: each.place[2]))
