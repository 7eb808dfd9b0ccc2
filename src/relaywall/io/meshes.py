"""A result's surface as a mesh in metres, cut at jumps, with normals and albedo at its vertices."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.depth_maps import triangulated
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature

_HALF_TURN_ABOUT_Y = [0, 1, 0, 0]  # a quaternion


def vertex_colours(result: Reconstruction, linear: bool = False) -> np.ndarray:
    """(n, RGB) bytes for the pixels with a depth, in sRGB unless `linear`."""
    image = np.atleast_3d(result.image if result.colour is None else result.colour)
    colours = image[np.isfinite(result.depth)].clip(0) / (image.max() or 1)
    if not linear:
        curved = 1.055 * colours ** (1 / 2.4) - 0.055
        colours = np.where(colours > 0.0031308, curved, 12.92 * colours)
    return np.rint(255 * np.broadcast_to(colours, (len(colours), 3))).astype(np.uint8)


def write_mesh(result: Reconstruction, path: Path) -> None:
    """PLY, OBJ or GLB, by the suffix. GLB holds linear colours, and the others sRGB."""
    import trimesh
    from trimesh.exchange import gltf, obj, ply

    vertices, faces = triangulated(result.depth, result.x, result.y)
    found, note = np.isfinite(result.depth), f"{signature('result')}, in metres"
    suffix = path.suffix.lower()
    mesh = trimesh.Trimesh(
        vertices,
        faces,
        vertex_normals=result.surface_normals()[found] if result.found else None,
        vertex_colors=vertex_colours(result, linear=suffix == ".glb"),
        process=False,
    )
    if suffix == ".glb":
        scene = trimesh.Scene(mesh if len(faces) else None)
        finish = partial(_for_gltf_viewers, note)
        content = gltf.export_glb(scene, include_normals=True, tree_postprocessor=finish)
    elif suffix == ".obj":
        content = (
            obj.export_obj(mesh, True, header=note) if len(vertices) else f"# {note}\n"
        ).encode()
    else:
        content = ply.export_ply(mesh, vertex_normal=True)
        content = content.replace(b"\nelement", f"\ncomment {note}\nelement".encode(), 1)
    path.write_bytes(content)


def _for_gltf_viewers(note: str, tree: dict[str, Any]) -> None:
    """glTF's front faces +z, and its default material is a metal that shows from one side."""
    tree["asset"]["generator"] = note
    for node in (each for each in tree.get("nodes", ()) if "mesh" in each):
        node["rotation"] = _HALF_TURN_ABOUT_Y
        matt = {"metallicFactor": 0, "roughnessFactor": 1}
        tree["materials"] = [{"doubleSided": True, "pbrMetallicRoughness": matt}]
        for primitive in tree["meshes"][node["mesh"]]["primitives"]:
            primitive["material"] = 0
