"""Reconstructing frame after frame, by the same steps as one capture."""

from __future__ import annotations

import dataclasses
import itertools
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from relaywall.analysis.analysis import Analysis, analyse
from relaywall.analysis.scene import FEW_POINTS, wavelengths
from relaywall.core.capture import Capture, require_capture
from relaywall.core.devices import choose_device, falls_back, on_either
from relaywall.core.errors import InputError
from relaywall.core.options import Option
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.scan import Scan
from relaywall.methods.base import Method
from relaywall.methods.multiband import Multiband
from relaywall.methods.registry import AnyMethod, configure
from relaywall.pipeline.steps import analysed, solved
from relaywall.preprocess.cleaning import as_solved, clean
from relaywall.preprocess.resample import rebin, with_bins
from relaywall.preprocess.wall import as_seen_from_wall

if TYPE_CHECKING:
    import torch

AVERAGE = Option("count", "Sum each frame with those before it, this many in all.", (1, 1000))
_FEW_POINTS_AVERAGE = 8
_DEPTH_STEPS, _KEPT_PLANS, _PATTERN_EVERY = 16, 8, 8


class Stream:
    """Plans once for the geometry of `like`, and is then called on each frame.

    A frame is a `Capture` with the same time bins, or just histograms of `like`'s shape. The
    other arguments are `reconstruct`'s; "auto" is the phasor field. Every result has the same
    axes. Settings come from `like`, or else from the first frame that shows anything. `average`
    joins each frame with those before it, so many in all: 1 by default, and 8 for a scan of under
    64 points. Frames with the same wall points are summed, and others make one larger scan.
    A classical solver gives a confidence only if asked, since that takes two more solves.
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
        self._like, self._named_device, self._device = like, device, choose_device(device)
        self._method.require(as_solved(like.grey(), self._cleaning))
        if options.get("views"):
            raise InputError("views is for one capture. Leave it out, or choose a frame.")
        usual = _FEW_POINTS_AVERAGE if len(like.scan.separation) < FEW_POINTS else 1
        self.average = usual if average is None else AVERAGE.checked("average", average)
        self._recent = deque[Capture](maxlen=self.average)
        self._plans = OrderedDict[Hashable, Any]()
        self._settled, self._wavelengths = not preprocess, list[float]()
        if self._cleaning and self._cleaning.calibrate and self.average == 1:
            found = analysed(like.grey(), self._cleaning, self._method.view, self._device).cleaned
            assert found.options
            self._cleaning = dataclasses.replace(
                self._cleaning, correction=found.options.correction
            )
        cleaned = clean(like.grey(), self._cleaning)
        light, self._has_pattern, self._count = (
            cleaned.light,
            cleaned.had_pattern,
            itertools.count(),
        )
        self._method = self._method.filled(
            confidence=self._method.defaults(light).get("confidence", False)
        )
        if self._cleaning:
            self._fix_axes(light)
            self._wavelengths = wavelengths(light)[:2]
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
        self._recent.append(self._as_capture(frame))
        return on_either(self._named_device, self._solved, self._solved_on_cpu)

    def _solved_on_cpu(self) -> Reconstruction:
        self._device = choose_device("cpu")
        self._plans.clear()
        return self._solved()

    def _solved(self) -> Reconstruction:
        capture = _joined(list(self._recent)).grey()
        # An instrument's pattern lasts, so one that had none is checked only now and then.
        seek = self._has_pattern or not self._settled or not next(self._count) % _PATTERN_EVERY
        cleaned = clean(capture, self._cleaning, check_timing=False, seek_pattern=seek)
        self._has_pattern |= cleaned.had_pattern
        analysis = analyse(cleaned, self._method_for(capture).view, self._device, self._wavelengths)
        if analysis.scene and not self._settled and len(self._recent) == self.average:
            self._settle(capture)
        method = self._method_for(capture).filled(in_focus=self._in_focus(analysis))
        return solved(analysis, method, self._plan if capture.scan is self._like.scan else _unkept)

    @property
    def _rebin(self) -> int:
        return (self._cleaning and self._cleaning.rebin) or 1

    def _as_capture(self, frame: Capture | Any) -> Capture:
        like = self._like
        if not isinstance(frame, Capture):
            frame = dataclasses.replace(like, histograms=frame)
        # Aligning a frame on its own wall return may leave it a bin longer or shorter.
        frame = with_bins(frame, like.time.bins)
        if frame.time != like.time or frame.is_colour != like.is_colour:
            raise InputError(
                "This frame's time bins differ from those planned for. Give a stream frames of "
                "one kind, or reconstruct them one by one."
            )
        # A camera's driver reuses its buffer.
        histograms = frame.histograms.copy() if self.average > 1 else frame.histograms
        still = frame.scan.coincides_with(like.scan)
        return dataclasses.replace(like if still else frame, histograms=histograms)

    def _fix_axes(self, light: Capture) -> None:
        """All that decides the voxels is settled here, whatever the scene does later."""
        assert self._cleaning
        finest = min(wavelengths(light)[-1], self._method.values().get("wavelength") or np.inf)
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
            # The sweep's own wavelength is the shortest that is clean; a longer one is surer.
            self._wavelengths = sorted({min(2 * scene.wavelength, scene.longest), scene.longest})
            chosen = method.tuned(_sharpened(analysis)).given()
            fixed = dict.fromkeys(("x_range", "y_range", "pixels") * (self._like is not frame))
            self._method, self._settled = self._method.filled(**chosen | fixed), True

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


def _unkept(_: Hashable, build: Callable[[], Any]) -> Any:
    return build()


def _joined(frames: list[Capture]) -> Capture:
    last = frames[-1]
    if len(frames) == 1:
        return last
    if all(each.scan.coincides_with(last.scan) for each in frames):
        return dataclasses.replace(last, histograms=np.sum([k.histograms for k in frames], 0))
    frames = [as_seen_from_wall(each.grey()) for each in frames]  # each has legs of its own
    bins = min(each.time.bins for each in frames)
    rows = np.concatenate([each.rows[:, :bins] for each in frames])
    scan = Scan(*np.concatenate([each.scan.pairs for each in frames], 1))
    time = dataclasses.replace(frames[-1].time, bins=bins)
    return dataclasses.replace(frames[-1], histograms=rows, scan=scan, time=time)


def _sharpened(analysis: Analysis) -> Analysis:
    """With a shorter wavelength, if the bands show that the sweep took edges for noise."""
    assert analysis.scene
    method = Multiband().with_choices(analysis)
    finest = 1.3 * method.band_analysis(method.problem(analysis)).bands.finest_clean()
    scene = dataclasses.replace(analysis.scene, wavelength=min(analysis.scene.wavelength, finest))
    return dataclasses.replace(analysis, scene=scene)
