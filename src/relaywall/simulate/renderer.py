"""`render`: from meshes to a noise-free capture."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.devices import choose_device, falls_back
from relaywall.core.errors import InputError
from relaywall.core.options import Option
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.simulate.mesh import FOR_GRADIENTS, Material, Mesh, bounds
from relaywall.simulate.mesh_files import load_meshes

Part = str | Path | Mesh
SAMPLES = (4_000, 40_000)
LARGEST_SCENE = 50.0
_MANY_FACES = 50_000
_CLEARANCE = 1e-3


@falls_back
def render(
    scene: Part | Sequence[Part],
    *,
    like: Capture | None = None,
    scan: Scan | None = None,
    time: TimeAxis | None = None,
    material: str | Material | None = None,
    colour: bool = False,
    samples: int | None = None,
    shadow_grid: int | None = None,
    device: Any = "auto",
) -> Capture:
    """The noise-free, three-bounce capture of mesh files or meshes, with coordinates as they are.

    The scan, the time axis and the illumination are those of `like`; or give `scan` and `time`.
    `material` replaces the meshes' own. `samples` counts points on the surfaces, by default two
    to a bin's length within 4,000 to 40,000. Shadows are exact at `shadow_grid` squared wall
    points, by default 10 or above 50,000 faces 7, and blended between them. An empty list is an
    empty scene.
    """
    from relaywall.simulate.transport import transport

    if isinstance(like, Capture):
        scan, time = scan or like.scan, time or like.time
    if not isinstance(scan, Scan) or not isinstance(time, TimeAxis):
        raise InputError("render needs like=capture, or both scan= and time=.")
    meshes, chosen = as_meshes(scene, material), choose_device(device)
    if shadow_grid is None:  # every eye draws every face
        shadow_grid = 10 if sum(len(mesh.faces) for mesh in meshes) <= _MANY_FACES else 7
    shadow_grid = Option("count", "", (2, 512)).checked("shadow_grid", shadow_grid)
    if meshes:
        require_in_view(meshes, scan)
        wanted = sum(mesh.areas.sum() for mesh in meshes) / (time.bin_length / 2) ** 2
        count = int(np.clip(wanted, *SAMPLES)) if samples is None else samples
        count = Option("count", "", (1, 1e8)).checked("samples", count)
        light = transport(
            meshes, scan, time, count, shadow_grid, colour, None if chosen.type == "cpu" else chosen
        )
        if not light.any():
            raise InputError(_why_dark(meshes, scan, time))
    else:
        light = np.zeros((3 if colour else 1, len(scan.separation), time.bins), np.float32)
    histograms = light.reshape(*light.shape[: int(colour)], *scan.shape, -1)
    if like is None or like.illumination is None or scan is not like.scan:
        return Capture(histograms, scan, time)
    histograms *= like.illumination[..., None]
    return Capture(histograms, scan, time, like.illumination)


def as_meshes(scene: Part | Sequence[Part], material: str | Material | None = None) -> list[Mesh]:
    """The meshes of a scene, read where they are files."""
    parts = list(scene) if isinstance(scene, Iterable) and not isinstance(scene, str) else [scene]
    if not all(isinstance(each, Part) for each in parts):
        raise InputError(f"A scene is a Mesh, a mesh file, or a list of them. {FOR_GRADIENTS}")
    meshes = [
        mesh for part in parts for mesh in ([part] if isinstance(part, Mesh) else load_meshes(part))
    ]
    if material is None:
        return meshes
    chosen = Material.named(material) if isinstance(material, str) else material
    return [dataclasses.replace(mesh, material=chosen) for mesh in meshes]


def require_in_view(meshes: Sequence[Mesh], scan: Scan) -> None:
    """Raise unless the meshes are of a sane size and wholly in front of the wall."""
    box, wall = bounds(meshes), scan.bounds[1, 2]
    if (size := np.ptp(box, axis=0).max()) > LARGEST_SCENE:
        raise InputError(
            f"The mesh is {size:,.0f} m across, so it is probably in millimetres or centimetres. "
            "Scale it to metres, with --size and --at or with place()."
        )
    if box[0, 2] < wall + _CLEARANCE:
        where = "is behind" if box[1, 2] <= wall else "goes through"
        raise InputError(
            f"The mesh {where} the wall: it spans z = {box[0, 2]:.3g} to {box[1, 2]:.3g} "
            "m, and the "
            f"scene must be past z = {wall:.3g}. Move it, with --at or with place()."
        )
    if not any(mesh.areas.any() for mesh in meshes):
        raise InputError("The mesh is empty: none of its triangles has any area.")


def _why_dark(meshes: Sequence[Mesh], scan: Scan, time: TimeAxis) -> str:
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    vertices, some = (
        vertices[:: len(vertices) // 2000 + 1],
        slice(None, None, len(scan.separation) // 500 + 1),
    )
    out, back = (np.linalg.norm(ends[some, None] - vertices, axis=-1) for ends in scan.pairs)
    paths = out + back + (scan.legs()[some, None] if time.includes_legs else 0)
    if ((paths > time.paths[0]) & (paths < time.paths[-1])).any():
        return (
            "No light comes back: the mesh is black, edge-on to the wall, or only retroreflective "
            "under a scan that is not confocal. Change its colour, pose or material."
        )
    return (
        "The mesh is wholly outside the time window: "
        f"its light takes paths of {paths.min():.3g} to "
        f"{paths.max():.3g} m, and the bins cover {time.paths[0]:.3g} to {time.paths[-1]:.3g} m. "
        "Move it, check that it is in metres, or use more or wider bins."
    )
