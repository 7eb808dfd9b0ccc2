"""A frame's f-k or phasor picture, for the baselines that start from one."""

import torch
from torch import Tensor

from relaywall.core.grid import Grid
from relaywall.networks.frame import Frame
from relaywall.networks.propagation import evened, frame_gain
from relaywall.networks.visibility import Embedded, visible
from relaywall.operators.band import Band
from relaywall.operators.migration import Migration
from relaywall.operators.plane_waves import ConfocalWaves


@torch.no_grad()
def classical_volume(frame: Frame, solver: str) -> Embedded:
    """One channel, the amplitude, scaled to 1."""
    lattice, time, grey = frame.lattice, frame.time, frame.histograms.mean(0, keepdim=True)
    with torch.autocast(grey.device.type, enabled=False):
        if solver == "fk":
            gain = frame_gain(frame, (frame.falloff - 1) / 2)
            migration = Migration(
                lattice.order.shape, lattice.pitch, time, gain=gain, slices=frame.slices
            )
            volume: Tensor = migration.intensity(grey).sqrt()
        else:
            band = Band(4 * max(frame.pitch, 1.5 * time.bin_length), 0.28)
            gain = frame_gain(frame, frame.falloff - 2)
            volume = ConfocalWaves(lattice, time, frame.z, band, gain=gain).magnitude(grey)
    grid = Grid(lattice.x, lattice.y, frame.z)
    volume = evened(volume, grid)
    return Embedded(volume / volume.max().clamp_min(1e-30), grid)


def classical_view(frame: Frame) -> tuple[Tensor, Tensor, Grid]:
    """f-k's (1, y, x) image and depths in metres, and their pixels."""
    seen = visible(volume := classical_volume(frame, "fk"))
    return seen.features[0], seen.metres(seen.depths)[0], volume.grid
