"""The real captures of LFE (Chen et al., 2020), and NLOST's copies of them (Li et al., 2023)."""

from relaywall.core.capture import Capture
from relaywall.io.containers import Container
from relaywall.io.description import Description
from relaywall.io.sources import Sources

NAME = "LFE or NLOST real capture"


def recognises(file: Container) -> bool:
    return file.has("measlr") or file.has("final_meas")


def read(file: Container, description: Description, sources: Sources) -> Capture:
    histograms = file.cube("measlr" if file.has("measlr") else "final_meas")
    return Capture.confocal(histograms, bin_width=32e-12, wall_size=2.0)
