"""The slab network's two layers of surfaces, seen from another side."""

from typing import NamedTuple

import numpy as np

from relaywall.core.grid import Grid

_LEAST_COSINE = 0.3  # a steeper surface shows the wall too little of itself to be stretched out
_MOST_STRETCH = 2.0


class Patches(NamedTuple):
    """A piece of surface for each pixel and layer: (patch, xyz) `places` and `normals`.

    `light` is (patch, channel): what each adds to the front view, with its `chance` counted in.
    """

    places: np.ndarray
    normals: np.ndarray
    chance: np.ndarray
    light: np.ndarray


class Sighting(NamedTuple):
    """(channel, y, x) `image`, (y, x) `depth` of what shows most, and the share with `cover`."""

    image: np.ndarray
    depth: np.ndarray
    cover: np.ndarray


def sighted(
    patches: Patches, grid: Grid, rotation: np.ndarray, pivot: np.ndarray, jump: float
) -> Sighting:
    """After the scene turns about `pivot`, on pixels of the patches' own size.

    A patch hides those that lie more than about `jump` behind it, as far as its chance goes.
    """
    x, y, z = ((patches.places - pivot) @ rotation.T + pivot).T
    facing = -(patches.normals @ rotation[2]) / (-patches.normals[:, 2]).clip(_LEAST_COSINE)
    # Its area in the picture and its shading both follow the cosine to the viewer.
    stretch = facing.clip(0, _MOST_STRETCH) if rotation[2, 2] < 1 else np.ones(len(z))
    opacity = patches.chance * stretch
    values = np.c_[opacity, opacity * z, patches.light * stretch[:, None] ** 2]
    owners, pixels, shares = _splatted(x, y, grid)
    ranks = ((z - z.min(initial=0)) / jump).astype(int)
    deepest = ranks.max(initial=0) + 1
    cells, members = np.unique(pixels * deepest + ranks[owners], return_inverse=True)
    opacities, moments, *lights = (
        np.bincount(members, each[owners] * shares, len(cells)) for each in values.T
    )
    pixels, before = cells // deepest, np.cumsum(opacities) - opacities
    free = (1 - before + before[np.searchsorted(pixels, pixels)]).clip(0)
    shown = np.minimum(opacities, free)
    visible = np.where(opacities > free, free / opacities.clip(1e-9), 1)
    shape = grid.shape[1:]
    cover, *image = (
        np.bincount(pixels, each, np.prod(shape)).reshape(shape)
        for each in (shown, *(visible * light for light in lights))
    )
    depth, order = np.full(cover.size, np.nan), shown.argsort()
    order = order[shown[order] > 0]
    depth[pixels[order]] = moments[order] / opacities[order]  # the last to be written shows most
    return Sighting(np.stack(image), depth.reshape(shape), cover)


def _splatted(x: np.ndarray, y: np.ndarray, grid: Grid) -> tuple[np.ndarray, ...]:
    """For each of a point's four pixels that is in the picture: the point, the pixel, its share."""
    places = (np.stack([grid.y[0] - y, grid.x[0] - x], 1) / grid.pitches)[:, None]
    corners = np.floor(places).astype(int) + np.indices((2, 2)).reshape(2, 4).T
    shares = (1 - np.abs(places - corners)).prod(-1)
    is_inside = ((corners >= 0) & (corners < grid.shape[1:])).all(-1)
    return np.nonzero(is_inside)[0], corners[is_inside] @ (len(grid.x), 1), shares[is_inside]
