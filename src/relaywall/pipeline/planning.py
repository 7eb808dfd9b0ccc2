"""What an experiment would give, before it is built."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.scene import shortest_wavelength
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.options import require_known
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.core.units import LIGHT_SPEED
from relaywall.pipeline.steps import reconstruct
from relaywall.simulate.detector import Detector
from relaywall.simulate.experiment import Experiment
from relaywall.simulate.mesh import bounds, place
from relaywall.simulate.renderer import Part, as_meshes, render

if TYPE_CHECKING:
    import torch

WANTED_SNR = 5.0  # of one resolution cell: Rose's criterion
_MOST_BINS, _PILE_UP = 1024, 0.05  # counts a pulse, from which a dead time bends the histograms


@dataclass(frozen=True, eq=False)
class Plan:
    """The `photons` of the object, and of `ambient` light, that an average point counts.

    `resolution` and `depth_resolution` are the metres at which two dots are told apart, with
    photons to spare. `snr` is that of one point's image on the object, and it is 5 at
    `dwell_needed` seconds a point. `capture` is a simulated measurement, and `result` its default
    picture.
    """

    experiment: Experiment
    photons: float
    ambient: float
    resolution: float
    depth_resolution: float
    snr: float
    dwell_needed: float
    capture: Capture
    result: Reconstruction
    notes: tuple[str, ...]


def plan(
    scene: Part | list[Part] | None = None,
    *,
    seed: int = 0,
    device: str | torch.device = "auto",
    **setup: Any,
) -> Plan:
    """The photons, resolution and exposure of a confocal experiment, with a simulated picture.

    `setup` has the options of `simulate.experiment.Experiment`. The object is a letter F, or the
    meshes of `scene`. It gets the experiment's size, distance, albedo and material.
    """
    from relaywall.analysis.figures import resolution
    from relaywall.simulate.scenes.patterns import text

    require_known(setup, Experiment.options())
    rig = Experiment(**setup)
    grey = np.full(3, rig.albedo)
    parts = as_meshes(text("F", grey) if scene is None else scene, rig.material)
    parts = [dataclasses.replace(each, colours=grey, texture=None, uv=None) for each in parts]
    parts = place(parts, size=rig.size, centre=(0, 0, rig.distance))
    scan = Scan.confocal(rig.points, rig.points, rig.wall_size)
    light = render(parts, scan=scan, time=_record(rig, bounds(parts)), device=device)
    photons = float(light.rows.sum(-1).mean()) * rig.counts_per_irradiance
    ambient = rig.ambient * rig.dwell * rig.repetition * light.time.bins * light.time.bin_width
    if max(photons, ambient) > 1e9:
        raise InputError(
            "That is over a billion counts a point. Check the units of power and dwell."
        )
    capture = Detector(photons=photons, ambient=ambient, jitter=rig.jitter).record(light, seed)
    facing = sum(np.abs(each.area_vectors[:, 2]).sum() for each in parts)
    snr = _cell_snr(
        rig, light, photons, ambient, min(facing, np.ptp(bounds(parts), axis=0)[:2].prod())
    )
    each_pulse = (photons / rig.dwell + rig.ambient) / rig.repetition
    piles_up = (
        f"pile-up: {each_pulse:.2g} counts a pulse would distort the histograms. Dim the light."
    )
    return Plan(
        rig,
        photons,
        ambient,
        math.hypot(resolution((0, 0, rig.distance), scan, shortest_wavelength(capture)), rig.spot),
        rig.depth_resolution,
        snr,
        rig.dwell * (WANTED_SNR / snr) ** 2,
        capture,
        reconstruct(capture, calibrate=False, device=device),
        (piles_up,) * (each_pulse > _PILE_UP),
    )


def _record(rig: Experiment, box: np.ndarray) -> TimeAxis:
    """Bins of half the jitter, from before the object's first light to after its last."""
    longest = 2 * math.hypot(*np.abs(box).max(0) + rig.wall_size * np.array([0.5, 0.5, 0]))
    if longest > LIGHT_SPEED / rig.repetition:
        raise InputError(
            "The object's light would come back after the next pulse. Lower the repetition to "
            f"{LIGHT_SPEED / longest / 1e6:.3g}MHz."
        )
    margin = rig.wall_size / 2 + 4 * rig.jitter * LIGHT_SPEED
    first, last = max(2 * box[0, 2] - margin, 0), longest + margin
    length = max(rig.jitter * LIGHT_SPEED / 2, (last - first) / _MOST_BINS)
    return TimeAxis.from_paths(length, math.ceil((last - first) / length), first)


def _cell_snr(
    rig: Experiment, light: Capture, photons: float, ambient: float, area: float
) -> float:
    """A cell's share of the photons, over the noise of all those that arrive along with its own."""
    totals, together = light.rows.sum(-1, dtype=float), max(rig.jitter / light.time.bin_width, 1)
    shares = light.rows / totals.mean()
    in_a_bin = photons * np.square(shares).sum() / shares.sum() + ambient / light.time.bins
    own = photons * min(rig.point_width**2 / area, 1) if area else photons
    return own * (len(totals) / max(own, in_a_bin * together)) ** 0.5
