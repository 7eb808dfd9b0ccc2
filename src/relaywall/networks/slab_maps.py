"""What the slab network sees of a field: for each slab of depth, maps of its brightest place."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad

from relaywall.analysis.field import SLAB, SLICES, Field
from relaywall.analysis.shells import WAVELENGTHS

# The maps begin with three (x, y) vectors and one (x, y) pair, which a mirror image changes.
VECTORS, PAIRS = 3, 4
_TILTS, _GEOMETRY = slice(0, 2), slice(2, 8)
# Of the sum of the bands: its brightest place in the slab; its size there, as brightness and over
# the noise; the gain between those two; and its size in each slice.
PLACE, BRIGHTNESS, _SIGNIFICANCE, _GAIN, _PROFILE = 8, 9, 10, 11, slice(12, 20)
# Each band there, over its own peak; the four finest over their noise; and a long one's greatest.
_BANDS, _BANDS_SIGNIFICANCE, _WIDEST = slice(20, 27), slice(27, 31), 31
# Of the blurred sum: its brightest place and its complex value there; and each band's, against it.
_SMOOTH_PLACE, _SMOOTH, IN_PHASE, OUT_OF_PHASE = 32, slice(33, 35), slice(35, 42), slice(42, 48)
MAPS, FACTS = 48, 11
_PICTURED = 3
PICTURES = [BRIGHTNESS, *range(_BANDS.start, _BANDS.start + _PICTURED)]  # log(1 + 2 brightness)
_BLUR = 2.5  # pixels over which the phase of a surface that faces the wall is taken
_USUAL_FALLOFF = 3.0  # between a retroreflector's and a diffuse surface's
_CARRIERS = 4 * np.pi * SLAB / SLICES / WAVELENGTHS  # each band's turn from slice to slice
_FINE_BANDS = 2  # the others hold nothing finer than two pixels
_TRUST = (1, 1, 0.8, 0.6, 0.3, 0.15, 0.1)  # of each band in the sum: long waves have wide lobes
_CLEANEST = 300.0  # a peak over the noise, past which only the scan's own artefacts matter
_NOISE_PEAK = 3.0  # deviations that noise alone reaches in a front view's brightest hundredth
_HALF_TRUSTED = 30.0  # the signal's power over the noise's at which a band has half its share


@dataclass(frozen=True, eq=False)
class SlabMaps:
    """(slab, map, y, x) `maps` and (slab, fact) `facts`.

    Depths are counted in slabs: 0 is `near`, in metres, and each is `thickness` deep. The bands
    were summed by their `shares`, and the brightness makes up for a `falloff`.
    """

    maps: Tensor
    facts: Tensor
    near: float
    thickness: float
    shares: Tensor
    falloff: float

    @classmethod
    def of(cls, field: Field, falloff: float | None) -> "SlabMaps":
        """Light fades as distance to the power `falloff`. Without one, the network judges that."""
        grid, device = field.grid, field.spectrum.device
        near, thickness = float(grid.z[:2].mean()), SLAB * grid.pitch
        maps = field.spectrum.new_empty(field.slabs, MAPS, *grid.shape[1:])
        bands = [_Band.of(field, number) for number in range(len(WAVELENGTHS))]
        peaks = torch.stack([band.peak for band in bands])
        signal = (peaks.square() - _NOISE_PEAK**2).clamp_min(0.3)
        cleanness = signal / (signal + _HALF_TRUSTED)
        shares = cleanness * peaks.new_tensor(_TRUST)
        carrier = shares @ peaks.new_tensor(_CARRIERS) / shares.sum()
        shares /= peaks * torch.stack([band.deviations.mean() for band in bands])
        tuned = field.mixed(shares)
        summed = _Band(tuned, field.noise.deviations(shares))
        place = _peak_places(summed.slabs)
        maps[:, _TILTS] = _tilts(tuned, place, 0.05 * summed.peak * summed.deviations)
        maps[:, _GEOMETRY] = _geometry(field, near + thickness * (np.arange(field.slabs) + 0.5))
        maps[:, PLACE] = (place - 0.5) / SLICES * 2 - 1
        size = summed.at(place)
        borders = near + thickness * torch.arange(field.slabs + 1.0, device=device)
        ranges = (borders - field.scan.wall_depth)[:, None, None] / field.scan.size
        power = _USUAL_FALLOFF if falloff is None else falloff
        gains = field.noise.at_pixels(ranges ** (power - 2) / field.noise.weights)
        gain = torch.lerp(gains[:-1], gains[1:], (place - 0.5) / SLICES) * summed.deviations
        gain /= _top(size * gain) + 1e-30
        maps[:, BRIGHTNESS] = _compressed(2 * size * gain)
        maps[:, _SIGNIFICANCE] = _compressed(size.clamp_max(_CLEANEST) / 3) / 2
        maps[:, _GAIN] = (gain * summed.peak).clamp(1e-3, 1e3).log() / 2
        maps[:, _PROFILE] = _compressed(
            summed.slabs[:, 1:-1] * (5 / summed.peak / summed.deviations[:, None])
        )
        read = _read(bands, place)
        sizes = read * (3 / peaks[:, None, None])
        for number in range(_PICTURED):  # as brightness, which has no seam between two slabs
            brightness = read[:, number] * gain
            sizes[:, number] = 2 * brightness / (_top(brightness) + 1e-30)
        maps[:, _BANDS] = _compressed(sizes)
        maps[:, _BANDS_SIGNIFICANCE] = _compressed(read[:, :4].clamp_max(_CLEANEST) / 3) / 2
        widest = bands[3].slabs.amax(1) / bands[3].deviations * (3 / peaks[3])
        maps[:, _WIDEST] = _compressed(_doubled(widest[:, None], place)[:, 0])
        smooth = _Band(field.mixed(shares, 2, _BLUR), field.noise.deviations(shares, 2))
        _read_coherently(maps, bands, smooth, carrier, summed.peak)
        # A band that holds only noise is turned down, so one filter suits bright and faint light.
        for part in (_BANDS, IN_PHASE, OUT_OF_PHASE):
            maps[:, part] *= cleanness[: part.stop - part.start, None, None].sqrt()
        return cls(maps, _facts(field, peaks, falloff is None), near, thickness, shares, power)


def significance(maps: Tensor) -> Tensor:
    """(slab, y, x): the size over the noise, in the sum of the bands or in a cleaner fine one."""
    return (
        3
        * (2 * torch.maximum(maps[:, _SIGNIFICANCE], maps[:, _BANDS_SIGNIFICANCE].amax(1))).expm1()
    )


def mirrored(maps: Tensor, flips: tuple[bool, bool], is_turned: bool) -> Tensor:
    """The (..., map, y, x) maps of the scene's mirror image in x and in y, with x and y swapped."""
    axes = [axis for axis, is_flipped in zip((-1, -2), flips, strict=True) if is_flipped]
    maps = maps.flip(axes)
    signs = [-1 if k < 2 * VECTORS and flips[k % 2] else 1 for k in range(2 * PAIRS)]
    pairs = maps[..., : 2 * PAIRS, :, :] * maps.new_tensor(signs)[:, None, None]
    order = [k ^ is_turned for k in range(2 * PAIRS)]
    maps[..., : 2 * PAIRS, :, :] = pairs[..., order, :, :]
    return maps.mT if is_turned else maps


class _Band:
    """A field's size as (slab, slice, y, x) `slabs`, with a slice of each neighbour's."""

    def __init__(self, field: Tensor, deviations: Tensor) -> None:
        size = field[0].square().addcmul_(field[1], field[1]).sqrt_()
        self.parts, self.slabs, self.deviations = _cut(field), _cut(size), deviations
        self.peak = _top(self.slabs[:, 1:-1].amax(1) / deviations).clamp_min(1e-3)

    @classmethod
    def of(cls, field: Field, number: int) -> "_Band":
        stride = 1 if number < _FINE_BANDS else 2
        alone = torch.eye(len(WAVELENGTHS), device=field.spectrum.device)[number]
        return cls(field.band(number, stride), field.noise.deviations(alone, stride))

    def at(self, place: Tensor) -> Tensor:
        """Its (slab, y, x) size over its noise, between slices by a parabola."""
        index = place.round().clamp(1, SLICES)
        before, own, after = _around(self.slabs, index.long())
        offset = place - index
        size = own + offset * ((after - before) / 2 + offset * ((after + before) / 2 - own))
        return size.clamp_min_(0) / self.deviations

    def value(self, place: Tensor, carrier: float | Tensor) -> Tensor:
        """Its complex value over its noise. Only the envelope is slow enough to interpolate."""
        index = place.round().clamp(1, SLICES)
        real, imaginary = (_around(part, index.long()) for part in self.parts)
        before, own, after = map(torch.complex, real, imaginary)
        offset, turn = place - index, torch.exp(1j * torch.as_tensor(carrier))
        before, after = before * turn, after / turn
        envelope = own + offset * ((after - before) / 2 + offset * ((after + before) / 2 - own))
        return envelope * torch.polar(1 / self.deviations, carrier * offset)


def _read_coherently(
    maps: Tensor, bands: list[_Band], smooth: _Band, carrier: Tensor, peak: Tensor
) -> None:
    """Against the phase of its surroundings, a band's noise is as often negative as positive."""
    place = _peak_places(smooth.slabs)
    value = smooth.value(place, carrier)
    coarse = torch.stack([place, value.real, value.imag], 1)
    fine_place, *parts = _doubled(coarse, maps).unbind(1)
    maps[:, _SMOOTH_PLACE] = (fine_place - 0.5) / SLICES * 2 - 1
    maps[:, _SMOOTH] = (torch.stack(parts, 1) * (4 / peak)).asinh()
    fine, wide = (fine_place, torch.complex(*parts).sgn().conj()), (place, value.sgn().conj())
    for number, band in enumerate(bands):
        where, phase = fine if number < _FINE_BANDS else wide
        against = band.value(where, _CARRIERS[number]) * phase * (2 / band.peak)
        signed = torch.view_as_real(against).movedim(-1, 1).asinh()
        signed = signed if number < _FINE_BANDS else _doubled(signed, maps)
        maps[:, IN_PHASE.start + number] = signed[:, 0]
        if OUT_OF_PHASE.start + number < MAPS:
            maps[:, OUT_OF_PHASE.start + number] = signed[:, 1]


def _cut(volume: Tensor) -> Tensor:
    return volume.unfold(-3, SLICES + 2, SLICES).movedim(-1, -3)


def _around(slabs: Tensor, index: Tensor) -> tuple[Tensor, ...]:
    steps = torch.arange(-1, 2, device=index.device)[:, None, None]
    return slabs.gather(1, index[:, None] + steps).unbind(1)


def _top(sizes: Tensor) -> Tensor:
    """What the brightest hundredth of the front view reaches, however many slabs are dark."""
    front = sizes.amax(0).flatten()
    return front.topk(len(front) // 100 + 1, sorted=False).values.min()


def _compressed(sizes: Tensor) -> Tensor:
    """Linear near zero and logarithmic above, so that a dim surface shows beside a bright one."""
    return sizes.log1p()


def _peak_places(slabs: Tensor) -> Tensor:
    """(slab, y, x): the brightest place in slices, from 0.5 to 8.5, with the neighbours' help."""
    power = slabs.square()
    rows = pad(power, (1, 1))
    rows = pad(rows[..., :-2] + rows[..., 2:] + 2 * power, (0, 0, 1, 1))
    pooled = (rows[..., :-2, :] + rows[..., 2:, :]).add_(rows[..., 1:-1, :], alpha=2)
    index = pooled[:, 1:-1].max(1).indices + 1
    before, own, after = (each.sqrt() for each in _around(pooled, index))
    offset = (after - before) / (2 * (2 * own - before - after)).clamp_min(1e-20)
    return index + offset.clamp(-0.5, 0.5)


def _tilts(field: Tensor, place: Tensor, faint: Tensor) -> Tensor:
    """(slab, 2, y, x): the sine of the phase's step from pixel to pixel, along x and along y."""
    index, tilts = place.round().long()[None, :, None].expand(2, -1, -1, -1, -1), []
    padded = _cut(pad(field, (1, 1, 1, 1)))
    real, imaginary = padded[..., 1:-1, 1:-1].gather(2, index)[:, :, 0]
    for ahead, behind in (
        (padded[..., 1:-1, 2:], padded[..., 1:-1, :-2]),
        (padded[..., 2:, 1:-1], padded[..., :-2, 1:-1]),
    ):
        step = (ahead.gather(2, index) - behind.gather(2, index))[:, :, 0]
        turn = step[1] * real - step[0] * imaginary
        tilts.append(turn / (2 * (real.square() + imaginary.square()) + faint.square() + 1e-30))
    return torch.stack(tilts, 1).clamp_(-2, 2)


def _read(bands: list[_Band], place: Tensor) -> Tensor:
    """(slab, band, y, x): each band's size over its noise at the places."""
    coarse = avg_pool2d(place[:, None], 2, ceil_mode=True)[:, 0]
    wide = _doubled(torch.stack([band.at(coarse) for band in bands[_FINE_BANDS:]], 1), place)
    return torch.cat([torch.stack([band.at(place) for band in bands[:_FINE_BANDS]], 1), wide], 1)


def _doubled(maps: Tensor, like: Tensor) -> Tensor:
    doubled = interpolate(maps, scale_factor=2, mode="bilinear")
    return doubled[..., : like.shape[-2], : like.shape[-1]]


def _geometry(field: Field, depths: np.ndarray) -> Tensor:
    """(slab, 6, y, x): towards the scan's middle and any still end, and the scan's half angles."""
    scan, grid = field.scan, field.grid
    z = (depths - scan.wall_depth)[:, None]
    moving, other = scan.pairs[scan.moving_end], scan.pairs[1 - scan.moving_end]
    stillness = 1 - np.ptp(other, axis=0).max() / np.ptp(moving, axis=0).max()
    sides = []
    for axis, pixels in enumerate((grid.x, grid.y)):
        ends = moving[:, axis].min(), moving[:, axis].max(), other[:, axis].mean()
        low, high, still = (np.arctan((end - pixels) / z) for end in ends)
        angles = np.stack([low + high, 2 * stillness * still, high - low - 1], 1)
        sides.append(torch.from_numpy(angles).to(field.spectrum))
    across, down = torch.broadcast_tensors(sides[0][:, :, None], sides[1][..., None])
    return torch.stack([across, down], 2).flatten(1, 2)


def _facts(field: Field, peaks: Tensor, judges_falloff: bool) -> Tensor:
    """How clean each band is, and what kind of scan it was."""
    scan, pitch = field.scan, field.grid.pitch
    area = np.maximum(np.ptp(scan.bounds, axis=0)[:2], pitch).prod()
    density = np.clip(np.log(len(scan.separation) * pitch**2 / area) / 2, -3, 0.5)
    kind = [density, scan.is_confocal, scan.lattice is not None, judges_falloff]
    facts = torch.cat([peaks.clamp(1, _CLEANEST).log() / 2 - 1.5, peaks.new_tensor(np.array(kind))])
    return facts.expand(field.slabs, -1)
