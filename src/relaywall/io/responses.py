"""A measured instrument response from a file: one histogram, alone or beside its times."""

import math

import numpy as np

from relaywall.core.errors import InputError
from relaywall.core.response import Response
from relaywall.io.containers import Container
from relaywall.io.containers.labels import Label
from relaywall.io.containers.table import rises_evenly
from relaywall.io.labelled import ROUNDING, SECONDS, fits_usual_unit, step_of
from relaywall.io.sources import Sources

_SHORTEST_PS = 10  # photon counters' responses are wider, so fewer steps than this are no ps


def read_response(reference: str, bin_width: float, sources: Sources) -> Response:
    """It is on the capture's bins of `bin_width`, unless the file states others."""
    file, name = sources.resolve(reference, lambda shape: len(shape) == 1)
    values = file.floats(name).squeeze()
    try:
        if not np.isfinite(values).all():
            raise InputError("It holds NaN or infinite values.")
        counts, times = _apart(file, values)
        if times is None:
            return Response(counts, file.timing.bin_width if file.timing else bin_width)
        return Response(counts, _bin_width(times, counts, bin_width))
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None


def _apart(file: Container, values: np.ndarray) -> tuple[np.ndarray, Label | None]:
    """The counts, and any column of times or bin numbers."""
    labels = [each for each in file.labels if each.role != "aside"]
    if labels:
        return values, max(labels, key=lambda each: bool(each.unit))
    values = values.T if values.ndim == 2 and len(values) == 2 else values
    if values.ndim != 2 or values.shape[1] != 2 or len(values) < 3:
        return values, None
    column = int((np.diff(values[:, 1]) > 0).all())
    unit = file.headings[column].unit if len(file.headings) == 2 else None
    return values[:, 1 - column], Label(
        f"column {column + 1}", "rising", unit, values[:, column], -1
    )


def _bin_width(times: Label, counts: np.ndarray, usual: float) -> float:
    if not rises_evenly(times.values):
        raise InputError(f"Its times, {times.name}, do not rise in even steps. Give every bin.")
    step = step_of(times.values)
    if times.unit:
        stated = step * SECONDS[times.unit]
        return usual if math.isclose(stated, usual, rel_tol=ROUNDING) else stated
    if fits_usual_unit(step, usual):
        return usual
    remedy = "Head it like 'time (ps)' or 'bin', or give the counts alone on the capture's bins."
    if step != 1:
        raise InputError(
            f"Its column of times steps by {step:.3g}, which is not the capture's bin of "
            f"{1e12 * usual:.3g} ps in any usual unit. {remedy}"
        )
    if times.role != "index" and Response(counts, 1).width >= _SHORTEST_PS:
        raise InputError(f"{times.name.capitalize()} may hold ps or numbers of bins. {remedy}")
    return usual
