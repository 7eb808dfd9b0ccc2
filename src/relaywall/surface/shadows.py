"""The shadows that sheets cast on one another, and on themselves."""

import numpy as np
import torch
from torch import Tensor

from relaywall.core.depth_maps import triangulated
from relaywall.simulate.shadows import seen_in_kernels
from relaywall.surface.sheets import SOLID, Patches, Sheets


def seen_from(eyes: np.ndarray, sheets: Sheets, patches: Patches) -> Tensor | None:
    """(eye, patch): 1 where no solid part hides a patch. None if nothing is solid."""
    grid, vertices, faces = sheets.grid, list[np.ndarray](), list[np.ndarray]()
    for depth in sheets.depth.where(sheets.albedo > SOLID, torch.nan).cpu().numpy():
        # A pixel farther back, so that a rough sheet does not speckle itself.
        own, triangles = triangulated(depth + grid.pitch, grid.x, grid.y)
        faces.append(triangles + sum(map(len, vertices)))
        vertices.append(own)
    if not len(triangles := np.concatenate(faces).astype(np.int32)):
        return None
    samples = torch.cat([patches.points, patches.normals], 1).T.contiguous().cpu().numpy()
    points = np.concatenate(vertices).astype(np.float32)
    seen = seen_in_kernels(points, triangles, samples, eyes.astype(np.float32))
    return torch.from_numpy(seen).to(patches.points)
