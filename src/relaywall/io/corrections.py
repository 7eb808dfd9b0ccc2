"""A description's corrections and measured response, applied to a capture of any format."""

import dataclasses
from pathlib import Path

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.io.description import Description
from relaywall.io.responses import read_response
from relaywall.io.sources import Sources
from relaywall.preprocess.correction import Correction

KEYS = tuple(field.name for field in dataclasses.fields(Correction))


def read_correction(description: Description, sources: Sources) -> Correction:
    values = {key: value for key, value in description.given().items() if key in KEYS and value}
    for key in values.keys() & {"delays", "wall_points"}:
        file, name = sources.resolve(_from_here(values[key], sources), bool)
        values[key] = file.floats(name)
    return Correction(**values)


def corrected(
    capture: Capture, description: Description, sources: Sources
) -> tuple[Capture, Correction]:
    if description.response:
        reference = _from_here(description.response, sources)
        response = read_response(reference, capture.time.bin_width, sources)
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
