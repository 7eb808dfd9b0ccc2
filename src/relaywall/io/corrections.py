"""A description's corrections and measured response, applied to a capture of any format."""

import dataclasses
from pathlib import Path

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.response import Response
from relaywall.core.units import LIGHT_SPEED
from relaywall.io.containers import text
from relaywall.io.description import Description
from relaywall.io.sources import Sources
from relaywall.preprocess.correction import Correction

KEYS = tuple(field.name for field in dataclasses.fields(Correction))
# Seconds in the units that a column of times comes in: ps, ns, µs, s, and metres of path.
_TIME_UNITS = (1e-12, 1e-9, 1e-6, 1.0, 1 / LIGHT_SPEED)


def read_correction(description: Description, sources: Sources) -> Correction:
    values = {key: value for key, value in description.given().items() if key in KEYS and value}
    for key in values.keys() & {"delays", "wall_points"}:
        file, name = sources.resolve(_from_here(values[key], sources), bool)
        values[key] = file.floats(name)
    return Correction(**values)


def read_response(reference: str, bin_width: float, sources: Sources) -> Response:
    """One histogram on the capture's bins, alone or beside a column of its times or bin numbers."""
    file, name = sources.resolve(_from_here(reference, sources), lambda shape: len(shape) == 1)
    is_text = file.kind == text.KIND and name == "array"  # whose column of times is kept apart
    values = file.floats("table" if is_text and file.has("table") else name).squeeze()
    values = values.T if values.ndim == 2 and len(values) == 2 else values
    try:
        if not np.isfinite(values).all():
            raise InputError("It holds NaN or infinite values.")
        if values.ndim != 2 or values.shape[1] != 2 or len(values) < 3:
            own = file.timing.bin_width if file.timing else bin_width
            return Response(values, own)
        values = values[:, ::-1] if (np.diff(values[:, 1]) > 0).all() else values
        steps = np.diff(values[:, 0])
        units = [
            each for each in _TIME_UNITS if np.isclose(steps.mean() * each, bin_width, 0.02, 0)
        ]
        if np.ptp(steps) > steps.mean() / 2 or not (units or (steps == 1).all()):
            raise InputError(
                f"Its column of times steps by {steps.mean():.3g}, which is not the capture's "
                f"bin of {1e12 * bin_width:.3g} ps in any usual unit. Use the same bins."
            )
        return Response(values[:, 1], bin_width)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None


def corrected(
    capture: Capture, description: Description, sources: Sources
) -> tuple[Capture, Correction]:
    if description.response:
        response = read_response(description.response, capture.time.bin_width, sources)
        capture = dataclasses.replace(capture, response=response)
    correction = read_correction(description, sources)
    mended = correction(capture)
    sources.note(*correction.notes(capture))
    return mended, correction


def _from_here(reference: str, sources: Sources) -> str:
    """A rig's files serve many captures, so they need not lie beside this one."""
    beside, _ = sources.split(reference)
    here, name = Sources(Path(), None).split(reference)
    if here and here.is_file() and not (beside and beside.is_file()):
        return f"{here.absolute()}{':' * bool(name)}{name}"
    if not beside and not sources.main().has(reference):
        raise InputError(f"'{reference}' is no file, and no array in {sources.main().path}.")
    return reference
