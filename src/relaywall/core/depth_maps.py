"""A depth map as voxels or triangles, and its normals."""

from collections.abc import Callable

import numpy as np

from relaywall.core.grid import Grid

STEEPEST = 5.0  # slope; a step that is steeper is a jump from one surface to another


def nearest_slices(depth: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.rint(np.interp(depth, z, np.arange(len(z)))).astype(int)


def sliced(depth: np.ndarray, brightness: np.ndarray, z: np.ndarray) -> np.ndarray:
    """A (z, y, x) volume with each pixel's brightness in the slice nearest its depth."""
    volume = np.zeros((len(z), *depth.shape), np.float32)
    rows, columns = np.nonzero(np.isfinite(depth))
    volume[nearest_slices(depth[rows, columns], z), rows, columns] = brightness[rows, columns]
    return volume


def triangulated(depth: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A vertex for each pixel with a depth, row by row, and faces that turn towards the wall.

    A square of pixels is cut along its flatter diagonal, or that which a missing corner leaves.
    """
    rows, columns = np.nonzero(found := np.isfinite(depth))
    vertices = np.stack([x[columns], y[rows], depth[rows, columns]], 1)
    pixels, z = np.arange(depth.size).reshape(depth.shape), depth.ravel()
    corners = pixels[:-1, :-1], pixels[1:, :-1], pixels[1:, 1:], pixels[:-1, 1:]
    squares = np.stack(corners, -1).reshape(-1, 4)
    first, second = np.nan_to_num(np.abs(z[squares[:, :2]] - z[squares[:, 2:]]), nan=np.inf).T
    squares = np.where((first <= second)[:, None], squares, np.roll(squares, 1, 1))
    faces = squares[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    pitch = max(np.abs(np.diff(x)).max(initial=0), np.abs(np.diff(y)).max(initial=0))
    faces = faces[np.ptp(z[faces], axis=1) <= STEEPEST * pitch]
    return vertices, (found.cumsum() - 1)[faces]


def normals_of(depth: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(y, x, 3) unit normals from the faces around each pixel; a lone pixel faces the wall."""
    vertices, faces = triangulated(depth, x, y)
    a, b, c = vertices[faces.T]
    sums = np.zeros_like(vertices)
    np.add.at(sums, faces, np.cross(b - a, c - a)[:, None])
    sums[~sums.any(1)] = 0, 0, -1
    normals = np.full((*depth.shape, 3), np.nan, np.float32)
    normals[np.isfinite(depth)] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return normals


def connected_parts(depths: np.ndarray, jump: float) -> np.ndarray:
    """Numbers from 1 for the surfaces in (layer, y, x) depths, and 0 where there is none.

    Neighbouring pixels of any layers belong together if their depths are within `jump`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    is_there = np.isfinite(depths)
    nodes, links = np.cumsum(is_there).reshape(depths.shape) - 1, []
    for one, other in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1])):
        for turn in range(len(depths)):
            is_linked = np.abs(depths[one] - np.roll(depths[other], turn, 0)) < jump
            links.append([nodes[one][is_linked], np.roll(nodes[other], turn, 0)[is_linked]])
    ends = np.concatenate(links, 1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (int(is_there.sum()),) * 2)
    parts = np.zeros(depths.shape, int)
    parts[is_there] = connected_components(graph, directed=False)[1] + 1
    return parts


def resampling(
    depth: np.ndarray, own: Grid, wanted: Grid, jump: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Takes (y, x, ...) values of a depth map's surfaces to other pixels, and never across a jump.

    A pixel gets the surface that covers at least half of it, and else NaN.
    """
    corners, shares = [], []
    for old, new in ((own.y, wanted.y), (own.x, wanted.x)):
        places = np.interp(-new, -old, np.arange(len(old)))
        corners.append(np.stack([np.floor(places), np.ceil(places)]).astype(int))
        shares.append(np.stack([1 - places % 1, places % 1]).astype(np.float32))
    rows, columns = corners[0][[0, 0, 1, 1], :, None], corners[1][[0, 1, 0, 1], None]
    weights = shares[0][[0, 0, 1, 1], :, None] * shares[1][[0, 1, 0, 1], None]
    around = depth[rows, columns]
    agreeing = (np.abs(around[:, None] - around) < jump) * weights
    # Of two surfaces that cover it equally, the nearer is the one in view.
    merits = agreeing.sum(1) - 1e-3 * np.nan_to_num(around / np.nanmax(around, initial=jump))
    chosen = np.take_along_axis(agreeing, merits.argmax(0)[None, None], 0)[0]
    covered = np.where(chosen.sum(0) > 0.499, chosen.sum(0), np.nan)

    def resampled(values: np.ndarray) -> np.ndarray:
        return np.einsum(
            "kyx,kyx...->yx...", chosen / covered, np.nan_to_num(values[rows, columns])
        )

    return resampled
