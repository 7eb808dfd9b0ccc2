"""What a method makes of a capture."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from relaywall.core.depth_maps import normals_of, sliced
from relaywall.core.errors import InputError

GRID_AXES = ("x", "y", "z")


def _array(*axes: str, **default: None) -> Any:
    """A field with its axes, by which files, sequences and the page handle it."""
    return field(metadata={"axes": axes}, **default)  # type: ignore[call-overload]


@dataclass(frozen=True, eq=False)
class Views:
    """The scene after it has turned by `angles`, in degrees about the upright through `pivot`.

    `images` is (view, y, x), or (view, y, x, RGB). `depths` is (view, y, x), the turned scene's z.
    """

    angles: np.ndarray
    images: np.ndarray
    depths: np.ndarray
    pivot: np.ndarray


class SeenSurface(NamedTuple):
    """A connected part of the depth map: its median (x, y, z), and its box's corners, in metres.

    `significance` is its brightest point over the noise there.
    """

    place: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    significance: float


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction:
    """The hidden scene as seen from the wall.

    `image` and `depth` are (y, x), and `volume` is (z, y, x) or None. Depth is in metres, and
    NaN where there is no surface. `x`, `y` and `z` give the metres of each column, row and
    slice. `reconstruct(capture, result.method, **result.settings)` repeats the result, and
    `notes` says in words what was chosen. Some methods add the image in `colour`, (y, x, RGB),
    and `views` from other sides. Two dots `resolution` metres apart are told apart. The (y, x)
    `confidence`, from 0 to 1, says where the picture is repeatable and explains the light.
    `surfaces` lists the parts of the depth map, nearest first. Where they lie at separate depths,
    `evened` is their (y, x) picture with each depth scaled to its own peak. A lidar's result
    and the slab network's have `measured`: 1 where a pixel has light of its own, and 0 where it is
    inferred. Any (y, x, 3) `normals` are unit, towards the wall, and NaN off the surface.
    """

    image: np.ndarray = _array("y", "x")
    depth: np.ndarray = _array("y", "x")
    volume: np.ndarray | None = _array("z", "y", "x")
    x: np.ndarray = _array("x")
    y: np.ndarray = _array("y")
    z: np.ndarray = _array("z")
    method: str = field()  # type: ignore[misc]
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    colour: np.ndarray | None = _array("y", "x", "rgb", default=None)
    views: Views | None = None
    resolution: float | None = _array(default=None)
    confidence: np.ndarray | None = _array("y", "x", default=None)
    evened: np.ndarray | None = _array("y", "x", default=None)
    measured: np.ndarray | None = _array("y", "x", default=None)
    normals: np.ndarray | None = _array("y", "x", "xyz", default=None)
    surfaces: tuple[SeenSurface, ...] = ()

    def __post_init__(self) -> None:
        sizes = {axis: len(getattr(self, axis)) for axis in GRID_AXES}
        for name, value in self.arrays().items():
            shape = np.shape(value)
            if [sizes.get(*each) for each in zip(AXES[name], shape, strict=False)] != [
                *shape
            ] or len(shape) != len(AXES[name]):
                raise InputError(
                    f"The {name} of shape {shape} does not fit the axes {AXES[name]} of {sizes}."
                )

    def arrays(self) -> dict[str, Any]:
        """The fields that have axes, and a value."""
        return {name: value for name in AXES if (value := getattr(self, name)) is not None}

    def maps(self) -> dict[str, np.ndarray]:
        """Those with one value a pixel, besides the image and the depth."""
        pictures = {k: v for k, v in self.arrays().items() if AXES[k] == ("y", "x")}
        return {name: each for name, each in pictures.items() if name not in ("image", "depth")}

    @property
    def found(self) -> bool:
        """Whether there is any surface."""
        return bool(np.isfinite(self.depth).any())

    def surface_normals(self) -> np.ndarray:
        """The normals; or where a method gives none, those of its depth map."""
        return normals_of(self.depth, self.x, self.y) if self.normals is None else self.normals

    def voxels(self) -> np.ndarray:
        """The volume; or where a method makes none, each pixel's brightness at its depth."""
        return sliced(self.depth, self.image, self.z) if self.volume is None else self.volume

    def _repr_png_(self) -> bytes:
        from relaywall.view.notebook import png

        return png(self)

    def __repr__(self) -> str:
        size = f"{len(self.z)} x {len(self.y)} x {len(self.x)}"
        return f"Reconstruction({self.method}, {size}{'' if self.found else ', nothing found'})"


AXES: dict[str, tuple[str, ...]] = {
    each.name: each.metadata["axes"] for each in fields(Reconstruction) if "axes" in each.metadata
}
