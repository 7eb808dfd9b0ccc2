"""Photon-HDF5, as phconvert writes it from a time tagger's files."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.io.containers.container import Container, Timing
from relaywall.io.containers.photons import BYTES_A_PHOTON, MARKER_LINES, Photons


def with_photon_hdf5(file: Container) -> Container:
    """An HDF5 file, with its photons if it is Photon-HDF5."""
    found = (re.fullmatch(r"(photon_data\d*)\.nanotimes", name) for name in file.entries)
    if not (groups := [each[1] for each in found if each]):
        return file
    rate = f"{groups[0]}.measurement_specs.laser_repetition_rate"
    period = 1 / file.number(rate) if file.has(rate) and file.number(rate) > 0 else None
    widths, bins = _stated(file, "tcspc_units?"), _stated(file, "tcspc_num_bins")
    if not np.allclose(widths, widths[0], 1e-4, 0):
        raise InputError(
            f"The detectors of {file.path} have time bins from {1e12 * widths.min():.4g} to "
            f"{1e12 * widths.max():.4g} ps. Save those of one width in a file of their own."
        )
    count = sum(file.entry(f"{group}.nanotimes").size for group in groups)
    return replace(
        file,
        kind="Photon-HDF5",
        timing=Timing.of(float(widths[0]), int(bins.max()), period),
        notes=(f"{count:,} events recorded",),
        photons=partial(_photons, file, groups, count),
    )


def _stated(file: Container, field: str) -> np.ndarray:
    """A value for each spot, or else for each detector. A marker's is 0."""
    for place in (r"photon_data\d*\.nanotimes_specs", r"setup\.detectors"):
        names = [name for name in file.entries if re.fullmatch(rf"{place}\.{field}", name)]
        values = np.concatenate([[], *(file.floats(name).ravel() for name in names)])
        if len(values := values[np.isfinite(values) & (values > 0)]):
            return values
    raise InputError(f"{file.path} is Photon-HDF5, but states no {field.removesuffix('s?')}.")


def _photons(file: Container, groups: list[str], count: int) -> Photons:
    """A file of several spots has a group for each, whose number stands for its detector."""
    require_memory(BYTES_A_PHOTON * count, f"Reading {file.path}", "Save a shorter recording.")
    named = (name for name in file.entries if ".detectors_specs.non_photon_id" in name)
    ids = sorted({int(each) for name in named for each in file.array(name).ravel()})
    columns = []
    for group in groups:
        bins, ticks = (file.array(f"{group}.{name}") for name in ("nanotimes", "timestamps"))
        spot = np.full(len(bins), int(group.removeprefix("photon_data") or 0))
        has_ids = file.has(f"{group}.detectors")
        own = file.array(f"{group}.detectors") if has_ids else spot
        is_marker = np.isin(own, ids) & has_ids
        detectors = own if len(groups) == 1 else np.where(is_marker, own, spot)
        fields = bins, detectors, ticks, is_marker
        columns.append(np.stack(fields, dtype=np.int64, casting="unsafe"))
    events = np.hstack(columns)
    bins, detectors, ticks, _ = events[:, events[3] == 0]
    tick = file.number(f"{groups[0]}.timestamps_specs.timestamps_unit")
    return Photons(bins, detectors, ticks, tick, _markers(ids, *events[1:3, events[3] == 1]))


def _markers(ids: list[int], kinds: np.ndarray, ticks: np.ndarray) -> dict[int, np.ndarray]:
    """An id is a power of two, 64 for PicoQuant, plus a bit for each signal that came just then."""
    offset = 1 << max(min(ids, default=0).bit_length() - 1, 0)
    if offset < 4 or not all(offset < each < 2 * offset for each in ids):
        return {each: np.unique(ticks[kinds == each]) for each in ids}
    masks = kinds - offset
    masks[masks >= 1 << MARKER_LINES] = 0  # the clock's overflows
    return {line + 1: np.unique(ticks[masks >> line & 1 > 0]) for line in range(MARKER_LINES)}
