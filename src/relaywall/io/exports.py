"""A result for other programs, in metres: the volume as NRRD or TIFF, the surface as points."""

from pathlib import Path

import numpy as np

from relaywall.core.reconstruction import Reconstruction
from relaywall.core.signature import signature
from relaywall.io.meshes import write_mesh


def _steps(result: Reconstruction) -> list[float]:
    """Metres from one voxel to the next along x, y and z; the first two are negative."""
    axes = result.x, result.y, result.z
    return [float(axis[1] - axis[0]) if len(axis) > 1 else 1e-3 for axis in axes]


def write_nrrd(result: Reconstruction, path: Path) -> None:
    import nrrd

    header = {
        "content": signature("result"),
        "space": "3D-right-handed",
        "space directions": np.diag(_steps(result)),
        "space origin": np.array([result.x[0], result.y[0], result.z[0]]),
        "space units": ["m"] * 3,
    }
    nrrd.write(str(path), result.voxels(), header, compression_level=1, index_order="C")


def write_tiff(result: Reconstruction, path: Path) -> None:
    """An ImageJ stack. ImageJ's x and y grow by column and row, so they are minus ours."""
    import tifffile

    x, y, z = _steps(result)
    origin = {"xorigin": result.x[0] / -x, "yorigin": result.y[0] / -y, "zorigin": -result.z[0] / z}
    tifffile.imwrite(
        path,
        result.voxels(),
        imagej=True,
        resolution=(-1 / x, -1 / y),
        metadata={"axes": "ZYX", "unit": "m", "spacing": z, **origin},
        software=signature("result"),
    )


def write_ply(result: Reconstruction, path: Path) -> None:
    """A point for each pixel with a depth, in its colour or brightness."""
    rows, columns = np.nonzero(np.isfinite(result.depth))
    points = np.empty(len(rows), [("place", "<f4", 3), ("colour", "u1", 3)])
    points["place"] = np.stack([result.x[columns], result.y[rows], result.depth[rows, columns]], 1)
    image = np.atleast_3d(result.image if result.colour is None else result.colour)
    points["colour"] = np.rint(255 * (image[rows, columns] / (image.max() or 1)))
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
