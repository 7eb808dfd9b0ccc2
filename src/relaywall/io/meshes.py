"""A result's surface as a mesh in metres, cut at jumps, with normals and albedo at its vertices."""

from pathlib import Path

import numpy as np

from relaywall.core.depth_maps import triangulated
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature


def write_mesh(result: Reconstruction, path: Path) -> None:
    """PLY, OBJ or GLB, by the suffix. GLB holds linear colours, and the others sRGB."""
    import trimesh
    from trimesh.exchange import gltf, obj, ply

    vertices, faces = triangulated(result.depth, result.x, result.y)
    found, note = np.isfinite(result.depth), f"{signature('result')}, in metres"
    image = np.atleast_3d(result.image if result.colour is None else result.colour)
    colours = np.broadcast_to(image[found].clip(0) / (image.max() or 1), vertices.shape)
    if path.suffix != ".glb":
        colours = np.where(
            colours > 0.0031308, 1.055 * colours ** (1 / 2.4) - 0.055, 12.92 * colours
        )
    mesh = trimesh.Trimesh(
        vertices,
        faces,
        vertex_normals=result.surface_normals()[found] if result.found else None,
        vertex_colors=np.rint(255 * colours).astype(np.uint8),
        process=False,
    )
    if path.suffix == ".glb":
        scene = trimesh.Scene(mesh if len(faces) else None)
        content = gltf.export_glb(
            scene,
            include_normals=True,
            tree_postprocessor=lambda tree: tree["asset"].update(generator=note),
        )
    elif path.suffix == ".obj":
        content = (
            obj.export_obj(mesh, True, header=note) if len(vertices) else f"# {note}\n"
        ).encode()
    else:
        content = ply.export_ply(mesh, vertex_normal=True)
        content = content.replace(b"\nelement", f"\ncomment {note}\nelement".encode(), 1)
    path.write_bytes(content)
