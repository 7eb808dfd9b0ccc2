"""A depth map as triangles, and its normals."""

import numpy as np

STEEPEST = 5.0  # slope; a step that is steeper is a jump from one surface to another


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
