"""From counts as recorded to the hidden scene's light alone: the steps, each with its override."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.options import Options, option
from relaywall.preprocess.background import (
    begin_before_gates,
    continue_past_gates,
    fade_out,
    late_levels,
    subtract_ambient,
)
from relaywall.preprocess.correction import Correction
from relaywall.preprocess.deconvolution import deconvolved
from relaywall.preprocess.empty_room import without_empty_room
from relaywall.preprocess.flatten import flattening
from relaywall.preprocess.gate import apply_gate, find_gate, without_wrapped_return
from relaywall.preprocess.noise import holds_photons
from relaywall.preprocess.patterns import Pattern, without_pattern
from relaywall.preprocess.repair import find_faults, repair
from relaywall.preprocess.unscanned import at_points, scanned_points
from relaywall.preprocess.wall import as_seen_from_wall
from relaywall.preprocess.wall_return import require_wall_at_time_zero


def _background(value: Any) -> bool | Capture | str:
    if isinstance(value, Capture):
        return value
    if not isinstance(value, bool | np.bool_ | str | PurePath):
        raise InputError("it must be True, False, or a capture of the empty room.")
    return {"true": True, "false": False}.get(str(value).lower(), str(value))


def _correction(value: Any) -> Correction:
    if isinstance(value, Correction):
        return value
    try:  # as a result's settings hold it, where a file makes lists of tuples
        values: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in value.items()}
        return Correction(**values)
    except (AttributeError, TypeError):
        raise InputError("it must be a result's or a calibration's correction.") from None


@dataclass(frozen=True, kw_only=True)
class Cleaning(Options):
    """How a capture is cleaned. Options left None are chosen from the data."""

    repair: bool = option("switch", "Fill in dead, hot and missing scan points.", True)
    background: bool | Capture | str = option(
        "own",
        "A file with a capture of the empty room, to subtract. It is read as the capture is.",
        True,
        read=_background,
    )
    gate: float | None = option(
        "length",
        "Drop light from nearer than this, like 30cm, to remove the wall's own return. "
        "0m keeps everything.",
        limits=(0, 1e4),
    )
    rebin: int | None = option("count", "Sum this many time bins into one.", limits=(1, 65536))
    flatten: bool = option(
        "switch", "Move a nearly flat, nearly even scan onto a lattice, for the fast solvers.", True
    )
    calibrate: bool = option(
        "switch",
        "Check the geometry against the light, and mend it where the cause is plain.",
        True,
    )
    correction: Correction | None = option(
        "own", "What calibration mended, to do again.", read=_correction
    )

    def settings(self) -> dict[str, Any]:
        """As plain values that repeat a result. A mended geometry is not searched for again."""
        values = self.values()
        if not (correction := values.pop("correction")):
            return values
        return values | {"calibrate": False, "correction": correction.given()}


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A capture as `given`; as `recorded`, in grey and with faulty points mended; and as `light`.

    `light` is timed from the wall, without background or the wall's return. `options` are those
    that were used, or None if the capture was only timed from the wall.
    """

    given: Capture
    recorded: Capture
    light: Capture
    options: Cleaning | None
    notes: tuple[str, ...] = ()
    pattern: Pattern = dataclasses.field(default_factory=Pattern)

    @cached_property
    def capture(self) -> Capture:
        """What methods get: the light, dying away past the record's end if that cuts it off."""
        return fade_out(self.light) if self.options else self.light

    @cached_property
    def raw(self) -> Capture:
        """What was recorded in each bin of `capture`, before anything was subtracted."""
        values, time = as_seen_from_wall(self.recorded), self.capture.time
        if not self.options:
            return values
        values = _flattened(values, self.options)[0]
        rows, first = values.rows, np.searchsorted(time.paths, 2 * (self.options.gate or 0))
        if first or values.time.bins != time.bins:
            rows = np.zeros_like(self.capture.rows)
            rows[:, first : values.time.bins] = values.rows[:, first : time.bins]
        return dataclasses.replace(self.capture.with_rows(rows), response=values.response)

    @cached_property
    def has_photons(self) -> bool:
        """Whether `raw` holds photon counts, whose own noise is all the noise in the light."""
        has_room = isinstance(self.options and self.options.background, Capture)
        return not has_room and holds_photons(self.recorded)

    def in_colour(self) -> Capture:
        """The light in red, green and blue, if it was given so."""
        if not self.given.is_colour:
            return self.capture
        lights, options = [], self.options
        for channel, histograms in enumerate(self.given.histograms):
            room = self.options and self.options.background
            if self.options and isinstance(room, Capture) and room.is_colour:
                own = dataclasses.replace(room, histograms=room.histograms[channel])
                options = dataclasses.replace(self.options, background=own)
            lights.append(
                clean(dataclasses.replace(self.given, histograms=histograms), options).light
            )
        return dataclasses.replace(lights[0], histograms=np.stack([k.histograms for k in lights]))


def clean(
    given: Capture, options: Cleaning | None, check_timing: bool = True, seek_pattern: bool = True
) -> Cleaned:
    """With no options, only the legs and the uneven illumination are taken out."""
    recorded, notes, ambient = given.grey(), list[str](), 0.0
    if options is None:
        return Cleaned(given, recorded, as_seen_from_wall(recorded), None)
    require_memory(
        5 * recorded.histograms.nbytes,
        "Cleaning this capture",
        "Use --downsample or --bins, or pass --no-preprocess.",
    )
    if correction := options.correction:
        recorded, notes = correction(recorded), correction.notes(recorded)
    if options.repair and (faults := find_faults(recorded)).summary():
        recorded = repair(recorded, faults)
        notes.append(f"masked scan points and filled them in: {faults.summary()}")
    if options.gate is None and check_timing:
        require_wall_at_time_zero(recorded)
    light = recorded.with_rows(recorded.measured_rows())
    levels = late_levels(light)
    if isinstance(room := options.background, Capture):
        room = repair(room.grey(), find_faults(room.grey())) if options.repair else room
        light, ratio = without_empty_room(light, correction(room) if correction else room)
        notes.append(f"empty room: subtracted, at {ratio:.3g} times its exposure")
    light = continue_past_gates(without_wrapped_return(light))
    if options.background:
        light, ambient = subtract_ambient(begin_before_gates(light, late_levels(light)))
        notes.append(f"background: {ambient:.3g} a bin subtracted")
    if light.time.includes_legs:
        notes.append("device legs removed")
    light = as_seen_from_wall(light)
    if light.response:
        notes.append("response: its tail and any satellite peaks are taken out")
        light = deconvolved(light)
    gate = (find_gate(light, ambient) or 0.0) if options.gate is None else options.gate
    if 2 * gate >= light.time.paths[-1]:
        raise InputError(
            f"A gate at {gate:g} m leaves nothing: the capture ends at "
            f"{light.time.paths[-1] / 2:.3g} m. Use a nearer gate."
        )
    light = apply_gate(light, gate) if gate else light
    notes.append(f"gate: light from nearer than {gate:.2f} m removed" if gate else "gate: none")
    pattern = Pattern()
    if options.background and seek_pattern:
        light, pattern = without_pattern(light, levels)
    if pattern.peak:
        notes.append(f"pattern: up to {pattern.peak:.3g} a bin, alike at every point, subtracted")
    light, moved = _flattened(light, options)
    notes += [moved] * bool(moved)
    return Cleaned(
        given, recorded, light, dataclasses.replace(options, gate=gate), tuple(notes), pattern
    )


def as_scanned(capture: Capture, options: Cleaning | None) -> tuple[Capture, Cleaning | None]:
    """The capture, and any empty room, without the zeros of points that were not scanned."""
    if not (options and options.repair) or (points := scanned_points(capture)) is None:
        return capture, options
    room = options.background
    if isinstance(room, Capture) and room.scan.coincides_with(capture.scan):
        options = dataclasses.replace(options, background=at_points(room, points))
    return at_points(capture, points), options


def as_solved(capture: Capture, options: Cleaning | None) -> Capture:
    """With the scan that methods will get, for asking them whether they take it."""
    capture = as_scanned(capture, options)[0]
    moved = flattening(capture.scan) if options and options.flatten else None
    return dataclasses.replace(capture, scan=moved.scan) if moved else capture


def _flattened(light: Capture, options: Cleaning) -> tuple[Capture, str]:
    moved = flattening(light.scan) if options.flatten else None
    return (moved(light), moved.summary()) if moved else (light, "")
