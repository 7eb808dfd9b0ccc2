"""Stanford's light-cone captures (O'Toole, Lindell and Wetzstein, 2018)."""

from relaywall.core.capture import Capture
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.sources import Sources

NAME = "Stanford LCT"


def recognises(file: Container) -> bool:
    return file.has("rect_data", "width")


def read(file: Container, description: Description, sources: Sources) -> Capture:
    # Stored as [x, y, t]; `width` is half the wall, and the bin width is not in the file.
    histograms = file.cube("rect_data").transpose(1, 0, 2)[:, ::-1]
    bin_width = description.bin_width or 4e-12
    return Capture.confocal(histograms, bin_width=bin_width, wall_size=2 * file.number("width"))
