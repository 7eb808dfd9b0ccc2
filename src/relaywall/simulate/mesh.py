"""Triangles with colours and a material, and how to place them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.material import Material

FOR_GRADIENTS = "For a differentiable model, use relaywall.operators.patches.patch_light."
GREY_WEIGHTS = np.array([0.2126, 0.7152, 0.0722])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (n, 3) in metres and faces (m, 3), whose winding does not matter.

    `colours` is linear albedo that broadcasts to (face, corner, RGB). A `texture`, (row, column,
    RGB) with v up, multiplies it at the `uv` of (face, corner, 2).
    """

    vertices: np.ndarray
    faces: np.ndarray
    colours: np.ndarray = field(default_factory=lambda: np.ones(3))
    uv: np.ndarray | None = None
    texture: np.ndarray | None = None
    material: Material = field(default_factory=Material)

    def __post_init__(self) -> None:
        if any(getattr(each, "requires_grad", False) for each in (self.vertices, self.colours)):
            raise InputError(f"A mesh takes no gradients. {FOR_GRADIENTS}")
        vertices, faces = np.asarray(self.vertices, float), np.asarray(self.faces)
        if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not len(faces):
            raise InputError("The mesh is empty: it needs (n, 3) vertices and (m, 3) faces.")
        if (
            not np.abs(vertices).max(initial=0) < 1e12
            or faces.min() < 0
            or faces.max() >= len(vertices)
        ):
            raise InputError(
                "The mesh has a NaN or infinite vertex, or a face without its vertices."
            )
        object.__setattr__(self, "vertices", vertices)
        object.__setattr__(self, "faces", np.ascontiguousarray(faces, np.int32))
        object.__setattr__(
            self, "colours", np.broadcast_to(np.asarray(self.colours, float), (len(faces), 3, 3))
        )

    @cached_property
    def area_vectors(self) -> np.ndarray:
        """Each face's normal times its area, (m, 3)."""
        a, b, c = (self.vertices.take(corner, 0) for corner in self.faces.T)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def areas(self) -> np.ndarray:
        return np.sqrt(np.einsum("fk,fk->f", self.area_vectors, self.area_vectors))

    def albedo(self, faces: np.ndarray, shares: np.ndarray, colour: bool) -> np.ndarray:
        """(n, 3) or grey (n, 1) albedo at points given by their faces and their corners' shares."""
        values = np.einsum("nc,nck->nk", shares, self.colours[faces])
        if self.texture is not None and self.uv is not None:
            u, v = np.einsum("nc,nck->kn", shares, self.uv[faces]) % 1
            rows, columns = self.texture.shape[:2]
            texels = self.texture[
                (rows - 1 - (v * rows).astype(int)) % rows, (u * columns).astype(int) % columns
            ]
            values = values * texels
        return values if colour else values @ GREY_WEIGHTS[:, None]


def joined(meshes: Sequence[Mesh]) -> tuple[np.ndarray, np.ndarray]:
    """All vertices, and all faces numbered into them."""
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)], dtype=np.int32)
    faces = np.concatenate(
        [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    )
    return np.concatenate([mesh.vertices for mesh in meshes]), faces


def bounds(meshes: Sequence[Mesh]) -> np.ndarray:
    """The lowest and the highest corner, (2, 3)."""
    axes = np.concatenate([mesh.vertices.T for mesh in meshes], 1).copy()
    return np.stack([axes.min(1), axes.max(1)])


def place(
    meshes: Sequence[Mesh],
    *,
    size: float | None = None,
    turn: Sequence[float] | np.ndarray = (0, 0, 0),
    centre: Sequence[float] | np.ndarray | None = None,
    material: Material | None = None,
) -> list[Mesh]:
    """One object's meshes, scaled to a longest side, turned about their middle, and moved.

    `turn` is degrees about x, then y, then z. What is left out stays as it is.
    """
    from scipy.spatial.transform import Rotation

    box = bounds(meshes)
    if size is not None and not (size > 0 and np.ptp(box, axis=0).max() > 0):
        raise InputError(f"An object cannot be scaled to a size of {size:g} m.")
    scale = 1 if size is None else size / np.ptp(box, axis=0).max()
    matrix = Rotation.from_euler("xyz", turn, degrees=True).as_matrix().T * scale
    middle = box.mean(0) if centre is None else np.asarray(centre)
    return [
        replace(
            mesh,
            vertices=(mesh.vertices - box.mean(0)) @ matrix + middle,
            material=material or mesh.material,
        )
        for mesh in meshes
    ]
