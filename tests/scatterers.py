"""Three-bounce light from small, isotropic scatterers, without occlusion."""

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis

_PAIRS_AT_ONCE = 256


def render_scatterers(
    points: np.ndarray, scan: Scan, time: TimeAxis, falloff: float = 4
) -> Capture:
    """The noise-free capture of (n, 3) points, each as bright as (r1 r2)^(-falloff / 2).

    A point's light is shared between the two bins whose centres are nearest to its path.
    """
    rows = np.zeros((len(scan.separation), time.bins))
    origins = time.paths[0] - (scan.legs() if time.includes_legs else np.zeros(len(rows)))
    for first in range(0, len(rows), _PAIRS_AT_ONCE):
        part = slice(first, first + _PAIRS_AT_ONCE)
        out, back = (np.linalg.norm(ends[part, None] - points, axis=-1) for ends in scan.pairs)
        below, fraction = np.divmod((out + back - origins[part, None]) / time.bin_length, 1)
        brightness = (out * back) ** (-falloff / 2)
        starts = np.arange(len(out))[:, None] * time.bins
        for bins, share in ((below, 1 - fraction), (below + 1, fraction)):
            inside = (bins >= 0) & (bins < time.bins)
            places, light = (starts + bins.astype(int))[inside], (brightness * share)[inside]
            rows[part] += np.bincount(places, light, rows[part].size).reshape(-1, time.bins)
    return Capture(rows.reshape(*scan.shape, -1), scan, time)
