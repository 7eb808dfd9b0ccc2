"""A result for other programs, in metres: the volume as NRRD or TIFF, the surface as points."""

import io
import re
from pathlib import Path

import numpy as np

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature
from relaywall.io.meshes import vertex_colours, write_mesh


def _steps(result: Reconstruction) -> list[float]:
    """Metres from one voxel to the next along x, y and z; the first two are negative."""
    axes = result.x, result.y, result.z
    return [float(axis[1] - axis[0]) if len(axis) > 1 else 1e-3 for axis in axes]


def write_nrrd(result: Reconstruction, path: Path) -> None:
    """x and y grow with the index, since VTK's reader drops the signs of the directions."""
    import nrrd

    header = {
        "content": signature("result"),
        "space": "3D-right-handed",
        "space directions": np.diag(np.abs(_steps(result))),
        "space origin": np.array([result.x[-1], result.y[-1], result.z[0]]),
        "space units": ["m"] * 3,
    }
    volume, content = result.voxels()[:, ::-1, ::-1].astype(np.float32), io.BytesIO()
    nrrd.write(content, volume, header, compression_level=1, index_order="C")
    # Without the time of writing, the same result gives the same file.
    path.write_bytes(re.sub(rb"# on .*\n", b"", content.getvalue(), count=1))


def write_tiff(result: Reconstruction, path: Path) -> None:
    """An ImageJ stack. ImageJ's x and y grow by column and row, so they are minus ours."""
    import tifffile

    x, y, z = _steps(result)
    origin = {"xorigin": result.x[0] / -x, "yorigin": result.y[0] / -y, "zorigin": -result.z[0] / z}
    tifffile.imwrite(
        path,
        result.voxels().astype(np.float32, copy=False),
        imagej=True,
        resolution=(-1 / x, -1 / y),
        metadata={"axes": "ZYX", "unit": "m", "spacing": z, **origin},
        software=signature("result"),
    )


def write_ply(result: Reconstruction, path: Path) -> None:
    """A point for each pixel with a depth, in its colour or brightness, as sRGB."""
    rows, columns = np.nonzero(np.isfinite(result.depth))
    points = np.empty(len(rows), [("place", "<f4", 3), ("colour", "u1", 3)])
    points["place"] = np.stack([result.x[columns], result.y[rows], result.depth[rows, columns]], 1)
    points["colour"] = vertex_colours(result)
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {signature('result')}, in metres",
        f"element vertex {len(points)}",
        *(f"property float {name}" for name in "xyz"),
        *(f"property uchar {name}" for name in ("red", "green", "blue")),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + points.tobytes())


EXPORTS = {
    "nrrd": ("volume.nrrd", write_nrrd),
    "tiff": ("volume.tif", write_tiff),
    "ply": ("surface.ply", write_ply),
    "mesh": ("mesh.ply", write_mesh),
    "obj": ("mesh.obj", write_mesh),
    "glb": ("mesh.glb", write_mesh),
}
