"""What is learned of the room and the sensor: still clutter, open bins and the zones' gains."""

import numpy as np

_MEMORY, _RECENT = 300, 3  # frames
_ROOM = 30  # frames that a capture of the empty room counts for
_GAIN_MEMORY, _GAIN_SPREAD = 20, 0.2  # frames; how much zones are expected to differ
_FRINGE = 0.05  # of an echo's height
_LEAST_OPEN = 16  # bins


class Clutter:
    """A running mean of the light in which no target is, so that one that stops stays a target."""

    def __init__(self, light: np.ndarray, is_empty_room: bool) -> None:
        self.light, self._lit = light.copy(), light != 0
        self.recent = np.zeros_like(light)  # the mean excess of the last few frames
        self._frames = np.full(light.shape, _ROOM if is_empty_room else 1e-9)

    def open_bins(self, light: np.ndarray) -> np.ndarray:
        """Those of this frame and all before it."""
        self._lit |= light != 0
        return open_bins(self._lit)

    def learn(self, excess: np.ndarray, shapes: np.ndarray) -> None:
        """From a frame's first bins, outside the (target, zone, bin) shapes of height about 1."""
        shares, used = np.exp(-shapes.sum(0) / _FRINGE), np.s_[:, : excess.shape[1]]
        self._frames[used] = np.minimum(self._frames[used] + shares, _MEMORY)
        self.light[used] += excess * shares / self._frames[used]
        self.recent[used] += (excess - self.recent[used]) / _RECENT

    def forget(self, shares: np.ndarray) -> None:
        """Where `shares` are near 1, start again from the last few frames."""
        used = np.s_[:, : shares.shape[1]]
        self._frames[used] = np.minimum(self._frames[used], _RECENT / (shares + 1e-9))
        self.light[used] += self.recent[used] * shares
        self.recent[used] *= 1 - shares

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
