"""Which peaks along depth are surfaces, and not noise, side lobes or echoes of others.

A peak must stand above the field's noise, and be a focus. Focus is measured as
|sum of waves| / sqrt(sum of |wave|^2) over the scan points. Noise gives about 1 whatever its level
or distribution, and a perfect focus of n points gives sqrt(n). Noise passes r with a chance of
exp(-r^2) a voxel, so it does not reach 5.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relaywall.analysis.field import Field
from relaywall.analysis.profiles import Profiles
from relaywall.analysis.scene import CLEAN_SNR, DIP, FAINT, FEW_POINTS, MAJOR, Surface, alias_limit
from relaywall.analysis.view import Range
from relaywall.preprocess.noise import SIGNIFICANT

_CANDIDATE = 4.0  # deviations: a slice of noise peaks at 2.5 to 3.5
_FAINTEST = 0.03  # of a band's highest peak; the operators' own errors reach a third of that
_EXTENT = 0.2  # of a peak, down to which the slices around it belong to it
# Few points give a broad focus, which reaches into the view from anywhere outside. So their field
# has a rim of so many pixels, in which such a focus peaks.
RIM = 4
_EDGE = 0.2  # wavelengths beyond the wanted depths, within which a peak may belong to them


class Peak(NamedTuple):
    """A `surface` in one `band`, at a `share` of the height of that band's highest.

    It `is_beside` if it is of the profile beside the scan.
    """

    surface: Surface
    band: int
    share: float
    is_beside: bool


@dataclass(frozen=True)
class Search:
    """Surfaces count within `depths`, and up to the depth at which the record has its `end`.

    The light `varies` if it clearly rises and falls with time.
    """

    depths: Range
    end: float
    varies: bool


def peaks_in(field: Field, profiles: Profiles, search: Search) -> list[Peak]:
    """Those of every band that are surfaces, from the finest band on."""
    peaks = [
        each for band in range(len(profiles.sizes)) for each in _of(field, profiles, band, search)
    ]
    return [each for each in peaks if _is_confirmed(each, peaks, profiles.wavelengths)]


def any_differs(field: Field, peaks: list[Peak]) -> bool:
    """Whether any peak is still there without the light that all pairs of points share."""
    sample, pairs = field.sample, len(field.scan.separation)
    shared = sample.rows.mean(0)
    gains = sample.rows @ shared / (shared @ shared or 1)  # which may drift over the scan
    differences = replace(field, sample=sample.with_rows(sample.rows - np.outer(gains, shared)))
    for surface, band, *_ in peaks:
        echoes = differences.echoes(band, np.array([[surface.x, surface.y, surface.depth]]))
        if echoes.greatest_sums(pairs)[0] > SIGNIFICANT * echoes.spreads[0] * pairs**0.5:
            return True
    return False


def distinct(peaks: list[Peak], wavelengths: np.ndarray, apart: float) -> list[Peak]:
    """Each surface in the finest band that shows it cleanly, or else in the cleanest.

    Peaks so far `apart` are two surfaces even at one depth.
    """
    kept: list[Peak] = []
    for peak in sorted(peaks, key=lambda each: (-min(each.surface.snr, CLEAN_SNR), each.band)):
        near = (each for each in kept if math.dist(each.surface.place, peak.surface.place) < apart)
        others = (
            each for each in near if each.band != peak.band or each.is_beside != peak.is_beside
        )
        if not any(_overlap(peak, each, wavelengths) for each in others):
            kept.append(peak)
    return sorted(kept, key=lambda each: each.surface.depth)


def _overlap(peak: Peak, other: Peak, wavelengths: np.ndarray) -> bool:
    depth, reach = peak.surface.depth, wavelengths[max(peak.band, other.band)] / 2
    near, far = other.surface.near, other.surface.far
    return abs(other.surface.depth - depth) < reach or near <= depth <= far


def _of(field: Field, profiles: Profiles, band: int, search: Search) -> Iterator[Peak]:
    wavelength, sizes, snr = profiles.wavelengths[band], profiles.sizes[band], profiles.snr[band]
    if not len(slices := _candidates(profiles, band, search)):
        return
    pairs = len(field.scan.separation)
    echoes = field.echoes(band, profiles.places[band, slices])
    # A shell of the volume's spectrum leaks a little of other bands, which the pairs' sum does not.
    sums = np.minimum(sizes[slices], echoes.greatest_sums(pairs))
    # Where there is next to no light, the operators' own error would pass for a focus.
    spreads = np.maximum(echoes.spreads, _FAINTEST * echoes.spreads.max() + 1e-30)
    ratios = sums / (spreads * pairs**0.5)
    # Few points, or a wide surface, cannot reach a high ratio even without noise. A lower one
    # will do, unless the scan aliases this band into false peaks.
    is_unaliased = wavelength > 0.9 * min(alias_limit(field.scan), field.scan.size / 4)
    is_clean = (ratios >= SIGNIFICANT / 2) & (snr[slices] >= 1.5 * SIGNIFICANT)
    is_focus = (ratios >= SIGNIFICANT) | (is_clean & is_unaliased & search.varies)
    if pairs < FEW_POINTS:
        is_focus &= profiles.inside[band, slices] > (RIM - 0.5) * field.grid.pitch
    shares, brightness = (
        k[band, slices] / k[band, slices].max() for k in (profiles.sizes, profiles.brightness)
    )
    for number in np.flatnonzero(is_focus).tolist():
        index, share = slices[number], shares[number]
        # At the edge, a faint peak may be the side lobe of anything beyond it.
        if share < FAINT and profiles.inside[band, index] < wavelength / 2:
            continue
        if not echoes.is_own(number, np.flatnonzero(MAJOR * brightness > brightness[number])):
            continue
        x, y, depth = profiles.places[band, index].tolist()
        near, far = _extent(profiles, band, index).tolist()
        is_sharp = bool(ratios[number] >= SIGNIFICANT)
        relative, clarity = float(brightness[number]), float(snr[index])
        surface = Surface(depth, near, far, relative, clarity, x, y, is_sharp)
        yield Peak(surface, band, share, index >= profiles.volumes.shape[1])


def _candidates(profiles: Profiles, band: int, search: Search) -> np.ndarray:
    """The slices of the maxima above the noise that a clear dip parts from every higher one."""
    wavelength, sizes, z = profiles.wavelengths[band], profiles.sizes[band], profiles.z
    slices = np.flatnonzero((sizes[1:-1] > sizes[:-2]) & (sizes[1:-1] >= sizes[2:])) + 1
    slices = slices[profiles.snr[band, slices] >= _CANDIDATE]
    if band == len(profiles.sizes) - 1:  # it also hears slow patterns, which finer ones do not
        slices = slices[profiles.snr[band - 1, slices] >= _CANDIDATE]
    is_wanted = np.abs(z - z.clip(*search.depths)) <= _EDGE * wavelength
    # The end of the record is a step, which would focus too.
    slices = slices[(is_wanted & (z < search.end - wavelength / 2))[slices]]
    slices = slices[sizes[slices] >= _FAINTEST * sizes[slices].max(initial=0)]
    is_parted = [sizes[_run(sizes >= DIP * sizes[k], k)].max() == sizes[k] for k in slices]
    return slices[np.array(is_parted, bool)]


def _run(is_in: np.ndarray, index: int) -> slice:
    """The unbroken stretch around an index."""
    gaps = np.flatnonzero(~is_in)
    return slice(gaps[gaps < index].max(initial=-1) + 1, gaps[gaps > index].min(initial=len(is_in)))


def _extent(profiles: Profiles, band: int, index: int) -> np.ndarray:
    sizes = profiles.sizes[band]
    is_own = (sizes >= _EXTENT * sizes[index]) & (sizes <= sizes[index])
    run = _run(is_own & (profiles.snr[band] >= _CANDIDATE), index)
    return profiles.z[[run.start, run.stop - 1]]


def _is_confirmed(peak: Peak, peaks: list[Peak], wavelengths: np.ndarray) -> bool:
    """An alias moves with the wavelength, so a lesser peak must stay in place in the next band."""
    surface, wavelength = peak.surface, wavelengths[peak.band]
    if surface.brightness < FAINT and any(_is_echo(surface, k.surface, wavelength) for k in peaks):
        return False
    if peak.share >= (FAINT if surface.is_sharp else MAJOR):
        return True
    beside = (each.surface for each in peaks if abs(each.band - peak.band) == 1)
    return any(
        abs(other.depth - surface.depth) < wavelength / 3
        and (peak.share >= FAINT or surface.is_sharp or other.is_sharp)
        for other in beside
    )


def _is_echo(surface: Surface, source: Surface, wavelength: float) -> bool:
    """Light that goes round again shows straight behind an object, at a multiple of its depth."""
    offset = np.hypot(surface.x - source.x, surface.y - source.y)
    miss = np.abs(surface.depth - np.array([2, 3]) * source.depth).min()
    return miss < wavelength and offset < source.depth / 2
