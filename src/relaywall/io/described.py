"""Reading a capture that no format claims, by the description that comes with it."""

import dataclasses

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.time_axis import TimeAxis
from relaywall.io.array_choice import histogram_array
from relaywall.io.axes import usual_axes
from relaywall.io.containers import Container
from relaywall.io.containers.container import Entry
from relaywall.io.counting import COUNTS, counted, counted_frame, summed_channels
from relaywall.io.description import Description
from relaywall.io.labelled import with_labels
from relaywall.io.layout import read_histograms, require_smooth_light
from relaywall.io.sources import Sources, UndescribedError
from relaywall.io.time_zero import timed
from relaywall.io.wall_points import build_scan, listed_shape
from relaywall.preprocess.unfinished import unreached_points, without_points


def read_described(description: Description, sources: Sources) -> tuple[Capture, Container, str]:
    """The capture, and the file and the array that its histograms come from."""
    reference = description.photon_list[-1] if description.photon_list else description.histograms
    file, name = _located(reference, description, sources)
    _require_geometry(file, name, description)
    _refuse_idle_keys(file, description)
    sources.note(*file.notes)
    if file.raster and file.doubt and not description.lattice:
        raise InputError(file.doubt)
    if file.chunks and (description.frame is not None or description.frame_marker is not None):
        stored, file = (
            (counted_frame(file, description, sources), COUNTS),
            dataclasses.replace(file, measured_lines=None),
        )
        description = dataclasses.replace(description, frame=None)
    else:
        stored = _as_histograms(file, name, description, sources)
    if file.raster and description.lattice:  # so that `rows` can pick its lines
        stored, file = _by_point(*stored), dataclasses.replace(file, measured_lines=None)
    if description.axes is None:
        axes = usual_axes(*stored, description, sources)
        description = dataclasses.replace(description, axes=axes)
        sources.note(f"axes taken as {', '.join(axes)}")
    if file.gap and description.wall_size:
        raise InputError(
            f"In {file.path}, {file.gap}. A lattice needs each point once: add what is missing, "
            "as zeros if it was not measured, or number the files again."
        )
    description = with_labels(*stored, description, sources)
    histograms, timing = read_histograms(*stored, description, sources), stored[0].timing
    if timing:
        sources.note(f"{histograms.sum(dtype=float):,.0f} of them on the chosen scan")
    scan = build_scan(histograms.shape[:-1], description, sources)
    unsure = description.lists_points and description.column_major is None and not sources.framed
    if unsure and histograms.ndim == 2 and len(grid := listed_shape(description, sources)) == 2:
        require_smooth_light(histograms, grid)
    unreached = np.zeros(scan.shape, bool) if sources.framed else unreached_points(histograms, scan)
    if file.measured_lines is not None:
        unreached[file.measured_lines :] = True
    if unreached.any():
        histograms = np.where(unreached[..., None], 0, histograms)
    bin_width = (
        timing.bin_width if timing and description.bin_width is None else description.bin_width
    )
    assert bin_width is not None
    capture = Capture(histograms, scan, TimeAxis(bin_width, histograms.shape[-1]))
    if not description.states_time_zero:
        sources.note("time zero taken as the start of the first bin")
    calibration = [
        read_histograms(
            *_as_histograms(*_located(each, description, sources), description, sources),
            description,
            sources,
        )
        for each in description.calibration or ()
    ]
    capture = timed(capture, description, sources, timing, calibration)
    if unreached.any():
        sources.note(f"the scan stopped early: {unreached.sum():,} points were not measured")
        capture = without_points(capture, unreached)
    return capture, file, name


def _by_point(image: Container, name: str) -> tuple[Container, str]:
    counts = image.array(name)
    return image.with_entry(name, Entry.held(counts.reshape(-1, counts.shape[-1]))), name


def _located(
    reference: str | None, description: Description, sources: Sources
) -> tuple[Container, str]:
    file, name = sources.locate(reference)
    if file.photons or description.photon_list:
        return file, name
    return file, name or histogram_array(file, description)


def _as_histograms(
    file: Container, name: str, description: Description, sources: Sources
) -> tuple[Container, str]:
    if file.photons or description.photon_list:
        return counted(file, description, sources), COUNTS
    return summed_channels(file, description.channel) if file.timing else file, name


def _require_geometry(file: Container, name: str, description: Description) -> None:
    given, missing = description.given().keys(), []
    if (description.photon_list or not file.timing) and "bin_width" not in given:
        missing.append("--bin-width (like 32ps)")
    if not given & {"wall_size", "laser", "sensor"}:
        missing.append("--wall-size (like 82cm, between the outermost points)")
    if file.timing and not given & {"time_zero", "time_table", "calibration"}:
        missing.append("--time-zero (peak, or a time like 2ns)")
    if missing:
        what = f"'{name}' {file.entry(name).shape}" if name else "its list of photons"
        raise UndescribedError(
            f"{file.path} has no layout that relaywall knows, and {what} comes without its "
            f"geometry. Supply {' and '.join(missing)}, or run 'relaywall info' on it for a "
            "description to fill in.",
            file,
        )


def _refuse_idle_keys(file: Container, description: Description) -> None:
    """A key that changes nothing means that the file is not being read as its user thinks."""
    listed, photon_list = description.lists_points, description.photon_list
    flattened = description.lattice or description.serpentine or description.shape
    needs = {
        "point_axes": (listed, "an array of laser or sensor points"),
        "point_scale": (listed, "an array of laser or sensor points"),
        "time_table_unit": (description.time_table, "time_table"),
        "column_major": (flattened or listed or description.time_table, "a lattice or points"),
        "channel": (file.timing, "a photon counter's file: it is for .ptu and .sdt files"),
        "dwell": (file.photons, "time tags that are not yet an image"),
        "frame_marker": (file.chunks, "a .ptu file"),
        "first_point": (file.photons and not description.dwell, "time tags with scan markers"),
        "scan_lag": (description.dwell, "dwell"),
        "photon_time_unit": (photon_list, "photon_list"),
        "first_index": (photon_list, "photon_list"),
        "histograms": (not photon_list, "leaving out photon_list"),
    }
    for key, (met, what) in needs.items():
        if getattr(description, key) not in (None, False) and not met:
            raise InputError(f"{key} has no effect without {what}. Add that, or leave it out.")
