"""What is learned of the room and the sensor: still clutter, open bins and the zones' gains."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import uniform_filter1d

from relaywall.core.capture import Capture
from relaywall.preprocess.joining import as_frame
from relaywall.preprocess.noise import SIGNIFICANT

_MEMORY, _RECENT, _STRETCH = 300, 3, 24  # frames
_ROOM = 30  # frames that a capture of the empty room counts for
_GAIN_MEMORY, _GAIN_SPREAD = 20, 0.2  # frames; how much zones are expected to differ
_FRINGE = 0.05  # of an echo's height
_LEAST_OPEN = 16  # bins


class Clutter:
    """A running mean of the light in which no target is, so that one that stops stays a target."""

    def __init__(self, light: np.ndarray, is_empty_room: bool) -> None:
        self.light, self._lit = light.copy(), light != 0
        self._recent = light.copy()  # the mean of the last few frames, targets and all
        self._frames = np.full(light.shape, _ROOM if is_empty_room else 1e-9)

    def open_bins(self, light: np.ndarray) -> np.ndarray:
        """Those of this frame and all before it."""
        self._lit |= light != 0
        return open_bins(self._lit)

    def learn(self, excess: np.ndarray, weights: np.ndarray, shapes: np.ndarray) -> None:
        """From a frame's first bins, outside the (target, zone, bin) shapes of height about 1."""
        shares, used = np.exp(-shapes.sum(0) / _FRINGE), np.s_[:, : excess.shape[1]]
        shares *= excess * weights**0.5 < SIGNIFICANT  # a target that no track has caught yet
        self._frames[used] = np.minimum(self._frames[used] + shares, _MEMORY)
        self._recent[used] += (self.light[used] + excess - self._recent[used]) / _RECENT
        self.light[used] += excess * shares / self._frames[used]

    def surplus(self, bins: int) -> np.ndarray:
        """By how much it exceeds the last few frames. No target can cause that."""
        return (self.light - self._recent)[:, :bins]

    def forget(self, shares: np.ndarray) -> None:
        """Where `shares` are near 1, start again from the last few frames."""
        used = np.s_[:, : shares.shape[1]]
        self._frames[used] = np.minimum(self._frames[used], _RECENT / (shares + 1e-9))
        self.light[used] -= self.surplus(shares.shape[1]) * shares

    def doubt(self, shape: np.ndarray) -> float:
        """Its own error under an echo, over one frame's noise. That error does not average out."""
        frames = np.maximum(self._frames[:, : shape.shape[1]], 1)
        return float((shape**2 / frames).sum() / ((shape**2).sum() or 1)) ** 0.5


def open_bins(lit: np.ndarray) -> np.ndarray:
    """1 from each zone's first lit bin to its last. A short stretch is a pulse, and no gate."""
    bins = np.arange(lit.shape[1])
    first, last = lit.argmax(1)[:, None], bins[-1] - lit[:, ::-1].argmax(1)[:, None]
    is_open = ((bins >= first) & (bins <= last)) | (last - first < _LEAST_OPEN)
    return 1.0 * (is_open & lit.any(1, keepdims=True))


class Gains:
    """Each zone's sensitivity, from how the fitted echoes have lately fallen short in it."""

    def __init__(self, count: int) -> None:
        self.values, self._sums = np.ones(count), np.zeros((2, count))

    def learn(self, echoes: np.ndarray, rest: np.ndarray, weights: np.ndarray) -> None:
        """From (zone, bin) levelled echoes, with these gains in them, and what they leave."""
        plain = echoes / self.values[:, None]
        self._sums *= 1 - 1 / _GAIN_MEMORY
        self._sums += np.einsum("nt,knt->kn", plain * weights, [echoes + rest, plain])
        matches, powers = self._sums + _GAIN_SPREAD**-2
        gains = (matches / powers).clip(0.05)
        self.values = gains / gains.mean()


def darkest(frames: Iterable[Capture]) -> Capture | None:
    """The empty room of a whole recording: each bin from the stretch in which it was darkest.

    Every other frame picks the stretch and the rest give its light, so noise picks no low values.
    None if the sensor moves, or there are not two stretches to choose from.
    """
    first, count = None, 0
    for count, frame in enumerate(map(Capture.grey, frames), 1):
        if first is None:
            first, least = frame, np.full(frame.rows.shape, np.inf)
            room, sums = np.zeros_like(least), np.zeros((2, *least.shape))
        if (frame := as_frame(frame, first)).scan is not first.scan:
            return None
        sums[count % 2] += frame.measured_rows()
        if not count % _STRETCH:
            level = uniform_filter1d(sums[0], 5)
            room, least = np.where(level < least, sums[1], room), np.minimum(level, least)
            sums[:] = 0
    return first.with_rows(room) if first and count >= 2 * _STRETCH and room.any() else None
