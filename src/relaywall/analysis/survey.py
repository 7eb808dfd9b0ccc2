"""One coarse field over all depths: is anything there, where, and how finely does it focus?"""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d

from relaywall.analysis.detail import clean_wavelength, seen_at
from relaywall.analysis.field import Field, slab_grid
from relaywall.analysis.frame import widened
from relaywall.analysis.profiles import Profiles
from relaywall.analysis.scene import (
    DIP,
    FEW_POINTS,
    Clarity,
    Scene,
    alias_limit,
    shortest_wavelength,
)
from relaywall.analysis.shells import WAVE
from relaywall.analysis.surfaces import RIM, Search, any_differs, distinct, peaks_in
from relaywall.analysis.view import Range, View, bin_depths, fine_lattice
from relaywall.core.capture import Capture, sampled
from relaywall.core.grid import Grid
from relaywall.core.units import LIGHT_SPEED
from relaywall.preprocess.background import Profile
from relaywall.preprocess.cleaning import Cleaned
from relaywall.preprocess.noise import holds_counts, variance_over_light
from relaywall.preprocess.resample import at_pairs, between_paths, downsample, for_wavelength

_SIDE, _LEAST_SIDE = 32, 4
_MOST_PITCHES = 160  # of depth, since the cost grows as its square
_MOST_PIXELS = 96
_WIDEST_BIN = 1.3  # pitches: the finest band then spans two bins
_MARGIN = 4  # pitches of depth, within which even the longest band falls from its peak


def survey(
    cleaned: Cleaned, view: View, device: torch.device, widens: bool = True, quick: bool = False
) -> Scene | None:
    """What comes to a focus within `view`, or beside it too if it `widens`.

    A `quick` one is half as fine. It tells the depths of a frame whose wavelength is settled.
    """
    light, side = cleaned.capture, _SIDE // 2 if quick else _SIDE
    pitch, shortest = _pitch(light, view, side), shortest_wavelength(light)
    is_affordable = _pitch(light, replace(view, depths=None), side) == pitch
    light, counts = _merged(light, pitch), None
    if cleaned.has_photons:
        counts = _merged(cleaned.raw, pitch)
    search = _search(light, cleaned.light.time.paths[-1])
    near, far = view.depths or search.depths
    # With all lit depths in the field, a run that repeats a result's depths sees what it saw.
    is_whole = is_affordable and near < search.depths[1] and far > search.depths[0]
    imaged, search = search.depths if is_whole else (near, far), replace(search, depths=(near, far))
    wide = widened(light, view, search.depths, device) if widens else view
    field = Field.of(light, counts, _grid(light, wide, imaged, pitch), device)
    profiles = Profiles.of(field, _noise_share(cleaned))
    if not (peaks := peaks_in(field, profiles, search)):
        return None
    # What is left of an instrument's pattern is alike at every point, and would pass for a wall.
    if cleaned.pattern.alone and not any_differs(field, peaks):
        return None
    surfaces = [each.surface for each in distinct(peaks, profiles.wavelengths, light.scan.size / 2)]
    brightest = max(each.brightness for each in surfaces)
    # Where the scan aliases, its gaps are noise too, and only a focus shows that a band is of use.
    if finest := min(each.band for each in peaks if each.surface.brightness >= DIP * brightest):
        shortest = max(shortest, min(profiles.wavelengths[finest], alias_limit(light.scan)))
    wavelength = clean_wavelength(surfaces, profiles, shortest)
    band = np.abs(np.log(profiles.wavelengths / wavelength)).argmin()
    return Scene(
        tuple(seen_at(wavelength, each, profiles, search.depths) for each in surfaces),
        wavelength,
        Clarity(
            replace(field.grid, z=field.grid.z[1:-1]), profiles.volumes[band : band + 2].max(0)
        ),
        None if wide is view else (wide.x_range, wide.y_range),  # type: ignore[arg-type]
    )


def _pitch(light: Capture, view: View, side: int) -> float:
    """That of `side` points across the scan, unless the timing or the view's size call for more."""
    scan, time = light.scan, light.time
    sides = map(np.ptp, view.lateral_axes(scan))
    depth = np.ptp(view.depths or bin_depths(light))
    # Few points tell only where a whole object is, for which the waves must be as long as it is.
    bins = 1 / _WIDEST_BIN if len(scan.separation) >= FEW_POINTS else _WIDEST_BIN
    pulse = (light.pulse_width or 0) * LIGHT_SPEED
    usual = scan.size / (side - 1), bins * time.bin_length, pulse / WAVE.wavelength
    return max(*usual, depth / _MOST_PITCHES, max(sides) / _MOST_PIXELS)


def _merged(capture: Capture, pitch: float) -> Capture:
    if lattice := capture.scan.lattice:
        merge = min(round(pitch / capture.scan.spacing), min(lattice.order.shape) // _LEAST_SIDE)
        capture = downsample(capture, merge) if merge > 1 else capture
    return for_wavelength(capture, 0.75 * WAVE.wavelength * pitch)


def _grid(light: Capture, view: View, depths: Range, pitch: float) -> Grid:
    """A lattice's own points where they are about as fine, since those are the quickest."""
    scan, (x, y) = light.scan, replace(view, pixels=None).lateral_axes(light.scan)
    if fine_lattice(scan) or (scan.lattice and scan.spacing < 1.5 * pitch):
        assert scan.lattice
        x, y = (_through(*each) for each in ((x, scan.lattice.x), (y, scan.lattice.y)))
    else:
        x, y = (_through(axis, axis.mean() + np.array([0.5, -0.5]) * pitch) for axis in (x, y))
    if len(scan.separation) < FEW_POINTS:
        x, y = (np.pad(axis, RIM, "reflect", reflect_type="odd") for axis in (x, y))
    margin = _MARGIN * max(x[0] - x[1], y[0] - y[1])
    return slab_grid(scan, x, y, (depths[0] - margin, depths[1] + margin))


def _through(axis: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Even, falling points carried on or cut short to span an axis, and at least a few of them."""
    pitch = points[0] - points[1]
    first, last = np.rint((points[0] - axis[[0, -1]]) / pitch)
    spare = max(math.ceil((_LEAST_SIDE - 1 - last + first) / 2), 0)
    return points[0] - pitch * np.arange(first - spare, last + spare + 1)


def _search(light: Capture, longest: float) -> Search:
    """Past the `longest` path that was recorded, the light only fades out."""
    light = between_paths(light, (0, longest))
    scan, profile = light.scan, Profile.of(light)
    first, last = bin_depths(light)[[profile.first, profile.stop - 1]] - scan.wall_depth
    sideways = 0.0 if scan.is_confocal else float(np.linalg.norm(np.ptp(scan.bounds, axis=0))) / 2
    ahead = math.sqrt(max(first**2 - sideways**2, 0))
    nearest = min(max(ahead - 0.1 * scan.size, light.time.bin_length), (first + last) / 2)
    depths = scan.wall_depth + nearest, scan.wall_depth + last
    return Search(depths, depths[1], _varies(light, profile))


def _varies(light: Capture, profile: Profile) -> bool:
    """Whether the mean histogram has two levels that are four errors clear of each other."""
    rows = light.sample(1024)[:, profile.first : profile.stop].astype(float)
    smooth = uniform_filter1d(rows, max(1, round(0.1 * light.scan.size / light.time.bin_length)))
    mean, error = smooth.mean(0), smooth.std(0) / max(len(rows) - 2, 1) ** 0.5
    return bool((mean - 4 * error).max() > (mean + 4 * error).min())


def _noise_share(cleaned: Cleaned) -> float:
    """How much of the ripple from bin to bin is noise: edges as sharp as a bin ripple too.

    Photon noise has a variance in proportion to the light, so the calmest bins bound it.
    """
    recorded = cleaned.recorded
    # Counts are surely noisy, and the edge of a wall's return says nothing of the scene's.
    if (cleaned.options and cleaned.options.gate) or holds_counts(recorded):
        return 1.0
    # Finer bins may be interpolated, and would look free of noise.
    some = at_pairs(recorded, sampled(len(recorded.rows), 1024))
    coarse = for_wavelength(some, 4 * recorded.scan.spacing)
    calm, typical = variance_over_light(coarse.measured_rows().astype(float))
    share = calm / typical if typical else 1.0
    # Noise alone moves the ratio by a few times; only a gulf shows that edges dominate.
    return float(max(share, 0.01) ** 0.5) if share < 0.1 else 1.0
