"""Following hidden targets: predict, fit, end tracks, and start new ones."""

import dataclasses
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from relaywall.analysis.view import mirrored_axis
from relaywall.core.capture import Capture, require_capture
from relaywall.core.errors import InputError, UnsupportedScanError
from relaywall.core.options import Option
from relaywall.core.targets import Targets
from relaywall.core.units import LIGHT_SPEED, WIDTH_IN_DEVIATIONS
from relaywall.preprocess.empty_room import without_empty_room
from relaywall.preprocess.joining import as_frame
from relaywall.tracking.clutter import Clutter, open_bins
from relaywall.tracking.fit import BRIGHTNESS, Fit, Frame, fit
from relaywall.tracking.motion import VELOCITY, Motion
from relaywall.tracking.search import Search
from relaywall.tracking.zones import FALLOFF, FITTED, PLACE, WIDTHS, Zoning

_LEAST_ZONES = 4
# Wald's sequential test, of a target at `_FAINTEST` deviations a frame against none, in log odds.
_FAINTEST, _AT_BIRTH, _DISCOURAGED, _SUREST, _MOST_A_FRAME = 4.0, -12.0, 2.0, 20.0, 7.0
_WORTH_TRYING = 4.0  # deviations; noise reaches about 3.3 somewhere
_A_HOLE = 2.6  # deviations of one frame, in a mean of several
_MISFIT = 0.5  # of a target's light, which a point's echo may leave around it
_FLICKER = 0.3  # of its brightness, from frame to frame
_FRAMES_OF_SCATTER = 20


@dataclass(eq=False)
class _Track:
    motion: Motion
    brightness: float
    odds: float
    significance: float = 0.0
    scatter: float = 1.0
    id: int | None = None

    def __post_init__(self) -> None:
        self.floor = self.odds - _DISCOURAGED

    def expected(self) -> tuple[np.ndarray, np.ndarray]:
        mean, covariance = self.motion.estimate()
        doubt = (_FLICKER if self.significance else 1) * self.brightness
        return np.append(mean[:FITTED], self.brightness), block_diag(
            covariance[:FITTED, :FITTED], doubt**2
        )


class Tracker:
    """Call it on each frame for the `Targets` in it: at most `targets`, anywhere before the wall.

    A frame is a `Capture` with the time bins of `like`, or just histograms of its shape. Still
    clutter is learned from the frames, starting from `background`, a capture of the empty room,
    or else from the first frame. A sensor may move, if each frame has its own wall points; then
    nothing is taken for clutter. A target's pulse and falloff are estimated with its place.
    """

    def __init__(
        self, like: Capture, background: Capture | None = None, *, targets: int = 4
    ) -> None:
        require_capture(like, "Tracker")
        if len(like.scan.separation) < _LEAST_ZONES or mirrored_axis(like.scan) is not None:
            raise UnsupportedScanError(
                f"A place takes at least {_LEAST_ZONES} wall points that are not in one line, and "
                f"this scan has {like.scan.summary()}."
            )
        self._like, self._room, self._zoning = like, background, Zoning(like.scan)
        self._most = Option("count", "", (1, 16)).checked("targets", targets)
        if background is not None:
            require_capture(background, "The background of Tracker")
            without_empty_room(like.grey(), background)  # refuses another rig's
        self._clutter: Clutter | None = None
        self._search: Search | None = None
        self._bins = 0  # up to the last that was ever open
        self._has_moved, self._tracks, self._ids = False, list[_Track](), itertools.count(1)

    def __call__(self, frame: Capture | Any) -> Targets:
        seen = self._seen(as_frame(frame, self._like))
        for each in self._tracks:
            each.motion.predict()
        fitted = self._updated(seen) if self._tracks else None
        rest, weights = (fitted.rest, fitted.weights) if fitted else seen.noise(0)
        if len(self._tracks) < self._most:
            self._look_for_another(seen, rest, weights)
        if self._clutter:
            self._learn(seen, rest + (fitted.echoes.sum(0) if fitted else 0), weights)
        self._tracks = [k for k in self._tracks if k.odds > (k.floor if k.id is None else 0)]
        return self._targets([each for each in self._tracks if each.id is not None])

    def _seen(self, frame: Capture) -> Frame:
        if len(frame.scan.separation) != self._zoning.count:
            raise InputError(
                f"This frame has {len(frame.scan.separation):,} histograms, and the tracker was "
                f"planned for {self._zoning.count:,}. Give it frames of one sensor."
            )
        zones, light = self._zoning(frame)
        self._has_moved |= frame.scan is not self._like.scan
        if self._has_moved:
            self._clutter, clutter, is_open = None, np.zeros_like(light), open_bins(light != 0)
        else:
            if self._clutter is None:
                still = light
                if self._room is not None:
                    ratio = without_empty_room(frame.grey(), self._room)[1] or 1
                    still = ratio * self._zoning(self._room)[1]
                self._clutter = Clutter(still, self._room is not None)
            clutter, is_open = self._clutter.light.copy(), self._clutter.open_bins(light)
        used = int(np.flatnonzero(is_open.any(0)).max(initial=1)) + 1
        is_longer = used > self._bins
        self._bins = min(used + used // 8, len(zones.paths)) if is_longer else self._bins
        zones = dataclasses.replace(zones, paths=zones.paths[: self._bins])
        if self._search is None or is_longer:
            self._search = Search(zones, self._like.scan.size)
        elif self._has_moved:
            self._search.aim(zones)
        return Frame(zones, *(each[:, : self._bins] for each in (light, clutter, is_open)))

    def _updated(self, seen: Frame) -> Fit:
        means, covariances = zip(*(each.expected() for each in self._tracks), strict=True)
        fitted = fit(seen, np.stack(means), list(covariances))
        echoes = seen.levelled(fitted.echoes.sum(0), fitted.weights)
        self._zoning.gains.learn(echoes, fitted.rest, fitted.weights)
        narrowest, widest = np.log([0.4 * seen.zones.bin_length, seen.zones.paths[-1] / 8])
        for number, (each, values) in enumerate(zip(self._tracks, fitted.values, strict=True)):
            # Zones that disagree by more than their noise make each frame count for less.
            each.scatter += (fitted.scatter[number] - each.scatter) / _FRAMES_OF_SCATTER
            doubt = max(each.scatter, 1)
            information, gradient = fitted.about(number, slice(FITTED))
            each.motion.update(values[:FITTED], information / doubt, gradient / doubt)
            state = each.motion.means
            state[:, WIDTHS], state[:, FALLOFF] = (
                state[:, WIDTHS].clip(narrowest, widest),
                state[:, FALLOFF].clip(0, 8),
            )
            state[:, 2] = np.maximum(
                state[:, 2], self._like.scan.wall_depth + self._like.scan.size / 10
            )
            each.significance = fitted.significance(number)
            each.brightness = max(values[BRIGHTNESS], each.brightness / 2)
        surroundings = self._surroundings(seen)
        for number, each in enumerate(self._tracks):
            own = self._own(
                seen,
                fitted.echoes[number],
                fitted.weights,
                surroundings[:number],
                each.significance,
            )
            evidence = _FAINTEST * (own - _FAINTEST / 2)
            each.odds = min(
                each.odds + float(np.clip(evidence, -_MOST_A_FRAME, _MOST_A_FRAME)), _SUREST
            )
            each.id = next(self._ids) if each.id is None and each.odds > 0 else each.id
        return fitted

    def _learn(self, seen: Frame, excess: np.ndarray, weights: np.ndarray) -> None:
        """`excess` is the light over the clutter, without any change of daylight."""
        assert self._clutter and self._search
        spared = self._surroundings(seen)
        if self._room is None and len(spared) > 1:
            # The clutter's own errors would pass for still targets, and only learning ends them.
            spared = spared[[np.argmax([each.significance for each in self._tracks])]]
        self._clutter.learn(excess, weights, spared)
        if self._room is None:  # a target that was there from the start leaves a hole when it goes
            place, width, deviations = self._search.best(self._clutter.surplus(self._bins), weights)
            if deviations > _A_HOLE:
                hole = seen.zones.echoes(Motion(place, width, 1).means[:1, :FITTED])[0][0]
                self._clutter.forget(hole / (hole.max(1, keepdims=True) + 1e-3))

    def _surroundings(self, seen: Frame) -> np.ndarray:
        """(target, zone, bin): each echo at height 1, and twice as wide, since none is a point."""
        values = np.reshape(
            [k.motion.chances @ k.motion.means[:, :FITTED] for k in self._tracks], (-1, FITTED)
        )
        values[:, WIDTHS] += math.log(2)
        return seen.zones.echoes(values)[0]

    def _own(
        self,
        seen: Frame,
        echo: np.ndarray,
        weights: np.ndarray,
        older: np.ndarray,
        deviations: float,
    ) -> float:
        """An echo's deviations, less what older targets' misfit and the clutter's error explain."""
        around = np.tensordot([each.brightness for each in self._tracks[: len(older)]], older, 1)
        shape = seen.levelled(echo, weights)
        power = float((weights * shape**2).sum()) or math.inf
        misfit = (
            _MISFIT * float((weights * shape.clip(0) * around).sum()) / power * max(deviations, 0)
        )
        return (
            deviations
            - misfit
            - (_FAINTEST / 2 * self._clutter.doubt(echo) if self._clutter else 0)
        )

    def _look_for_another(self, seen: Frame, rest: np.ndarray, weights: np.ndarray) -> None:
        assert self._search
        place, width, deviations = self._search.best(rest, weights)
        if deviations < _WORTH_TRYING:
            return
        motion = Motion(place, width, self._like.scan.size)
        (echo,), _ = seen.zones.echoes(motion.means[:1, :FITTED])
        size = float((weights * seen.levelled(echo, weights) ** 2).sum()) ** 0.5 or math.inf
        deviations = float((weights * echo * rest).sum()) / size
        brightness, older = deviations / size, self._surroundings(seen)
        if self._own(seen, brightness * echo, weights, older, deviations) > _WORTH_TRYING:
            self._tracks.append(_Track(motion, brightness, _AT_BIRTH * (1 + bool(self._tracks))))

    def _targets(self, tracks: list[_Track]) -> Targets:
        size = VELOCITY.stop + 3
        estimates = [each.motion.estimate() for each in tracks]
        means = np.reshape([mean for mean, _ in estimates], (-1, size))
        return Targets(
            np.array([each.id for each in tracks], int),
            means[:, PLACE],
            np.reshape([covariance[PLACE, PLACE] for _, covariance in estimates], (-1, 3, 3)),
            means[:, VELOCITY],
            np.array([each.significance for each in tracks]),
            np.exp(means[:, WIDTHS]).mean(1) * WIDTH_IN_DEVIATIONS / LIGHT_SPEED,
            means[:, FALLOFF],
        )
