"""The real captures of LFE (Chen et al., 2020), and NLOST's copies of them (Li et al., 2023)."""

from relaywall.core.capture import Capture
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.sources import Sources

NAME = "LFE or NLOST real capture"


def recognises(file: Container) -> bool:
    """Stanford's demo also has a `measlr`, of 2,048 bins that are not yet aligned."""
    aligned = file.has("measlr") and file.entry("measlr").shape[-1:] != (2048,)
    return aligned or file.has("final_meas")


def read(file: Container, description: Description, sources: Sources) -> Capture:
    histograms = file.cube("measlr" if file.has("measlr") else "final_meas")
    return Capture.confocal(histograms, bin_width=description.bin_width or 32e-12, wall_size=2.0)
