"""Reconstructing frame after frame, by the same steps as one capture."""

from __future__ import annotations

import dataclasses
import itertools
import logging
import math
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.analysis import Analysis, analyse
from relaywall.analysis.scene import FEW_POINTS, Scene, shortest_wavelength
from relaywall.core.arrays import real_array
from relaywall.core.capture import Capture, require_capture
from relaywall.core.devices import choose_device, falls_back, on_either
from relaywall.core.errors import InputError
from relaywall.core.options import Option, require_known
from relaywall.core.reconstruction import Reconstruction
from relaywall.io.containers.photons import Photons
from relaywall.io.counting import has_its_markers, histograms_of, tagged_points
from relaywall.io.description import Description
from relaywall.io.time_tags import tagged_frames
from relaywall.methods.base import Method
from relaywall.methods.registry import AnyMethod, configure
from relaywall.pipeline.pacing import newest
from relaywall.pipeline.steps import analysed, solved
from relaywall.preprocess.cleaning import as_scanned, as_solved, clean
from relaywall.preprocess.joining import as_frame, joined
from relaywall.preprocess.pixels import array_indices
from relaywall.preprocess.resample import rebin

if TYPE_CHECKING:
    import torch

    from relaywall.pipeline.folding import Folding

AVERAGE = Option("count", "Sum each frame with those before it, this many in all.", (1, 1000))
_FEW_POINTS_AVERAGE = 8
_DEPTH_STEPS, _KEPT_PLANS, _PATTERN_EVERY = 16, 8, 8
_NEARER, _MOST_LENGTHENED = 0.75, 2.0
_SCANNER = ("frame_marker", "dwell", "scan_lag", "channel")
_LOG = logging.getLogger("relaywall")


class Stream:
    """Plans once for the geometry of `like`, and is then called on each frame.

    A frame is a `Capture` with the same time bins, or just histograms of `like`'s shape. The
    other arguments are `reconstruct`'s; "auto" is the phasor field. Every result has the same
    axes. Settings come from `like`, or else from the first frame that shows anything. `average`
    joins each frame with those before it, so many in all: 1 by default, and 8 for a scan of under
    64 points. Frames with the same wall points are summed, and others make one larger scan.
    A detector array is remapped to a virtual lattice once the wavelength is known.
    A classical solver gives a confidence only if asked, since that takes a frame longer.
    """

    @falls_back
    def __init__(
        self,
        like: Capture,
        method: AnyMethod = "auto",
        *,
        preprocess: bool = True,
        device: str | torch.device = "auto",
        average: int | None = None,
        **options: Any,
    ) -> None:
        require_capture(like, "Stream")
        self._cleaning, self._method = configure(method, options, preprocess)
        self._stored = like
        like, self._cleaning = as_scanned(like, self._cleaning)
        self._like, self._named_device, self._device = like, device, choose_device(device)
        self._asked = self._method.given().keys()
        self._method.require(as_solved(like.grey(), self._cleaning))
        if options.get("views"):
            raise InputError("views is for one capture. Leave it out, or choose a frame.")
        usual = _FEW_POINTS_AVERAGE if len(like.scan.separation) < FEW_POINTS else 1
        self.average = usual if average is None else AVERAGE.checked("average", average)
        self._recent = deque[Capture](maxlen=self.average)
        self._plans, self.number, self.dropped = OrderedDict[Hashable, Any](), -1, 0
        self._folding: Folding | None = None
        self._settled = not preprocess
        if self._cleaning and self._cleaning.calibrate and self.average == 1:
            found = analysed(like.grey(), self._cleaning, self._method.view, self._device).cleaned
            assert found.options
            self._cleaning = dataclasses.replace(
                self._cleaning, correction=found.options.correction
            )
        cleaned = clean(like.grey(), self._cleaning)
        light, self._has_pattern, self._count = (
            cleaned.light,
            cleaned.pattern.peak > 0,
            itertools.count(),
        )
        self._method = self._method.filled(
            confidence=self._method.defaults(light).get("confidence", False)
        )
        if self._cleaning:
            self._fix_axes(light)
            if self.average == 1:
                self._settle(like)
        self._grid = self._method.view.grid(rebin(light, self._rebin))

    @property
    def settings(self) -> dict[str, Any]:
        """The options that make a stream like this one."""
        cleaning = self._cleaning.settings() if self._cleaning else {}
        shared = {"preprocess": bool(self._cleaning), "average": self.average}
        return shared | cleaning | self._method.values()

    def __call__(self, frame: Capture | Any) -> Reconstruction:
        frame = as_frame(frame, self._stored)
        if self._stored is not self._like:
            frame = as_frame(as_scanned(frame, self._cleaning)[0], self._like)
        if self._folding and frame.scan is self._like.scan:
            return self._after(self._folding(frame.grey()))
        if self.average > 1:  # a camera's driver reuses its buffer
            frame = _with_own_memory(frame)
        return self._after(frame)

    def follow(
        self, source: Iterable[Any], *, drop: bool = True, **scanner: Any
    ) -> Iterator[Reconstruction]:
        """The results of a source of frames, or of `Photons` in the order in which they come.

        If frames come faster than they are solved, all but the newest are dropped, and a result's
        notes say how many. Without `drop`, the source waits. For photons, `scanner` has the keys
        `frame_marker`, `dwell`, `scan_lag` and `channel` of a description. The scanner visits the
        points of `like` in their order, and an array's pixels are its detectors.
        """
        require_known(scanner, _SCANNER)
        keys, items = Description.of(scanner | {"first_point": 0}), iter(source)
        if (first := next(items, None)) is None:
            return
        frames: Iterable[Any] = itertools.chain([first], items)
        if is_tagged := isinstance(first, Photons):
            shape = self._tagged[0]
            is_whole = partial(has_its_markers, shape, keys)
            seconds = keys.dwell and keys.dwell * math.prod(shape)
            frames = tagged_frames(frames, keys.frame_marker, seconds, _LOG.warning, is_whole)
        elif drop:  # the source's next frame may go into the same buffer
            frames = map(_with_own_memory, frames)
        self.number = -1
        for number, frame in newest(frames) if drop else enumerate(frames):
            missed, self.number = number - self.number - 1, number
            self.dropped += missed
            result = self._counted(frame, keys) if is_tagged else self(frame)
            note = f"frames dropped before this one, since solving lags: {missed}"
            yield dataclasses.replace(result, notes=(*result.notes, note)) if missed else result

    @cached_property
    def _tagged(self) -> tuple[tuple[int, ...], np.ndarray]:
        """The shape of the points that the scanner visits, and the pair of each (point, pixel)."""
        scan = self._like.scan
        if (indices := array_indices(scan)) is None:
            return scan.shape, np.arange(len(scan.separation))[:, None]
        pairs = np.empty(indices.max(1) + 1, int)
        pairs[*indices] = np.arange(pairs.size)
        lasers = scan.laser.squeeze().shape[:-1]
        return lasers if math.prod(lasers) == len(pairs) else (len(pairs),), pairs

    def _counted(self, photons: Photons, keys: Description) -> Reconstruction:
        (shape, pairs), like = self._tagged, self._like
        points = tagged_points(photons, shape, pairs.shape[1], keys, lambda _: None)
        pairs, bins = pairs.ravel()[points[points >= 0]], photons.bins[points >= 0]
        if self._folding:
            return self._after(self._folding.count(pairs, bins))
        return self._after(
            like.with_rows(histograms_of(pairs, bins, len(like.rows), like.time.bins))
        )

    def _after(self, frame: Capture) -> Reconstruction:
        if self._recent and self._is_folded(frame) != self._is_folded(self._recent[-1]):
            self._recent.clear()
        self._recent.append(frame)
        return on_either(self._named_device, self._solved, self._solved_on_cpu)

    def _is_folded(self, frame: Capture) -> bool:
        return bool(self._folding and frame.scan is self._folding.scan)

    def _solved_on_cpu(self) -> Reconstruction:
        self._device = choose_device("cpu")
        self._plans.clear()
        return self._solved()

    def _solved(self) -> Reconstruction:
        capture = joined(list(self._recent)).grey()
        cleaning = self._folded_cleaning if (folded := self._is_folded(capture)) else self._cleaning
        # An instrument's pattern lasts, so one that had none is checked only now and then.
        seek = self._has_pattern or not self._settled or not next(self._count) % _PATTERN_EVERY
        cleaned = clean(capture, cleaning, check_timing=False, seek_pattern=seek)
        if self._folding and folded:
            cleaned = dataclasses.replace(cleaned, notes=(self._folding.summary(), *cleaned.notes))
        self._has_pattern |= cleaned.pattern.peak > 0
        view, is_quick = self._method_for(capture).view, not self._method.confidence
        analysis = analyse(cleaned, view, self._device, widens=False, quick=is_quick)
        if analysis.scene and not self._settled and len(self._recent) == self.average:
            self._settle(capture)
        method = self._method_for(capture).filled(in_focus=self._in_focus(analysis))
        is_still = folded or capture.scan is self._like.scan
        return solved(analysis, method, self._plan if is_still else _unkept)

    @property
    def _rebin(self) -> int:
        return (self._cleaning and self._cleaning.rebin) or 1

    def _fix_axes(self, light: Capture) -> None:
        """All that decides the voxels is settled here, whatever the scene does later."""
        assert self._cleaning
        finest = min(shortest_wavelength(light), self._method.values().get("wavelength") or np.inf)
        factor = self._cleaning.rebin or self._method.for_any_frame(light, finest).bins_to_merge(
            light, finest
        )
        self._cleaning = dataclasses.replace(self._cleaning, rebin=factor)
        self._method = self._method.for_any_frame(rebin(light, factor), finest)

    def _settle(self, frame: Capture) -> None:
        """Choose the other settings, if this frame shows anything. Only `like` widens the view."""
        method = self._method_for(frame)
        analysis = analyse(clean(frame, self._cleaning), method.view, self._device)
        if scene := analysis.scene:
            chosen = method.tuned(analysis).given()
            fixed = dict.fromkeys(("x_range", "y_range", "pixels") * (self._like is not frame))
            self._method, self._settled = self._method.filled(**chosen | fixed), True
            if frame.scan is self._like.scan:
                self._fold(frame.grey(), analysis.capture, scene, frame is self._like)

    def _fold(self, frame: Capture, light: Capture, scene: Scene, is_first: bool) -> None:
        """From now on an array's frames are folded, for depths from a little before the scene's.

        Each group of pixels costs a solve, so a wavelength that was not asked for may grow to
        spare some.
        """
        from relaywall.pipeline.folding import Folding

        assert self._cleaning
        grid = self._method.view.grid(light)
        grid = grid.within((_NEARER * scene.depths[0], grid.z[-1]))
        is_free = self._method.suits({"wavelength": None}) and "wavelength" not in self._asked
        shortest = self._method.values().get("wavelength") or scene.wavelength
        wavelengths = shortest, shortest * (_MOST_LENGTHENED if is_free else 1)
        if not (folding := Folding.plan(frame, self._cleaning.correction, grid, wavelengths)):
            return
        if folding.wavelength > shortest:
            longer = folding.wavelength / shortest
            changes: dict[str, Any] = {"wavelength": folding.wavelength}
            if is_first and "slices" not in self._asked:
                changes["slices"] = math.ceil(self._method.values()["slices"] / longer)
            self._method = dataclasses.replace(self._method, **changes)
        room = self._cleaning.background
        room = folding(as_frame(room.grey(), frame)) if isinstance(room, Capture) else room
        self._folded_cleaning = dataclasses.replace(
            self._cleaning, correction=None, background=room, flatten=False
        )
        self._folding = folding
        self._plans.clear()

    def _method_for(self, capture: Capture) -> Method:
        """For a scan that has moved, with the view held where it was."""
        if capture.scan is self._like.scan:
            return self._method
        x, y = self._grid.x, self._grid.y
        view = {"x_range": x[[-1, 0]], "y_range": y[[-1, 0]], "pixels": max(len(x), len(y))}
        if not self._method.suits(view):
            raise InputError(
                f"This frame's wall points have moved, and {self._method.label} needs a rig that "
                "stands still. Use phasor or auto."
            )
        return self._method.filled(**view)

    def _in_focus(self, analysis: Analysis) -> tuple[float, float] | None:
        """Only noise lies outside the depths in focus. They are rounded, so that plans recur."""
        z = self._grid.z
        if not analysis.scene or len(z) < 2:
            return None
        step = max(len(z) // _DEPTH_STEPS, 2)
        near, far = np.searchsorted(z, analysis.scene.depths).tolist()
        first = min(near, len(z) - 2) // step * step
        return z[first], z[min(max(far + -far % step, first + 2), len(z)) - 1]

    def _plan(self, key: Hashable, build: Callable[[], Any]) -> Any:
        self._plans[key] = self._plans.pop(key) if key in self._plans else build()
        if len(self._plans) > _KEPT_PLANS:
            self._plans.popitem(last=False)
        return self._plans[key]


def _with_own_memory(frame: Capture | Any) -> Any:
    if isinstance(frame, Capture):
        return dataclasses.replace(frame, histograms=frame.histograms.copy())
    return real_array(frame, "Histograms", np.float32).copy()


def _unkept(_: Hashable, build: Callable[[], Any]) -> Any:
    return build()
