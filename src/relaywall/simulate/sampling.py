"""Evenly spread samples of a scene's surfaces."""

from collections.abc import Sequence

import numpy as np

from relaywall.simulate.mesh import Mesh

_GOLDEN = (5**0.5 - 1) / 2
_LEAST_A_PART = 16
_CELL_BITS = 5


def sample_surfaces(
    meshes: Sequence[Mesh], count: int, colour: bool
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` samples, and the area times the albedo that each of their lobes has.

    Samples are (8, n): position, unit normal, spacing and squared roughness. Lobes are
    (channel, diffuse or glossy or retroreflective, n).
    """
    total = sum(mesh.areas.sum() for mesh in meshes)
    parts = [
        _sample(mesh, max(_LEAST_A_PART, round(count * mesh.areas.sum() / total)), colour)
        for mesh in meshes
        if mesh.areas.any()
    ]
    samples, lobes = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
    return samples, lobes


def _sample(mesh: Mesh, count: int, colour: bool) -> tuple[np.ndarray, np.ndarray]:
    """A Fibonacci lattice, folded into the faces: far smoother than random points, and seedless."""
    order = _by_place(mesh)
    ends = np.cumsum(mesh.areas[order])
    area, steps = ends[-1] / count, np.arange(count) + 0.5
    places = np.searchsorted(ends, steps * area)
    faces = order[places]
    outwards = np.sqrt(np.clip(1 - (ends[places] - steps * area) / mesh.areas[faces], 0, 1))
    sideways = steps * _GOLDEN % 1
    shares = np.stack([1 - outwards, outwards * (1 - sideways), outwards * sideways], 1)
    points = np.einsum("nc,nck->kn", shares, mesh.vertices.take(mesh.faces[faces], 0))
    material, normals = mesh.material, mesh.area_vectors[faces].T / mesh.areas[faces]
    constants = np.full((count, 2), (area**0.5, material.roughness**2)).T
    weights = np.array([material.diffuse, material.glossy, material.retroreflective])[:, None]
    lobes = mesh.albedo(faces, shares, colour).T[:, None] * weights * area
    return np.concatenate([points, normals, constants]), lobes


def _by_place(mesh: Mesh) -> np.ndarray:
    """The faces along a Z-order curve, so that faces smaller than a sample are thinned evenly."""
    axes = mesh.vertices.T.copy()
    axes -= axes.min(1, keepdims=True)
    cells = (axes * (2**_CELL_BITS / (1.001 * axes.max()))).astype(np.uint16)
    spread = sum((np.arange(2**_CELL_BITS) >> bit & 1) << 3 * bit for bit in range(_CELL_BITS))
    codes = (np.asarray(spread)[cells] << np.arange(3)[:, None]).sum(0).astype(np.uint16)
    return np.argsort(codes[mesh.faces[:, 0]], kind="stable")
