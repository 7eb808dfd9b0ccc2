"""See around corners: non-line-of-sight imaging from time-resolved captures."""

from relaywall.core.capture import Capture
from relaywall.core.errors import RelaywallError
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.scan import Scan
from relaywall.core.targets import Targets
from relaywall.core.time_axis import TimeAxis
from relaywall.io.containers.photons import Photons
from relaywall.io.loading import load, load_frames
from relaywall.io.results import load_result, save_result
from relaywall.io.writers import save
from relaywall.methods.base import Method
from relaywall.pipeline.calibration import Calibration, calibrate
from relaywall.pipeline.planning import Plan, plan
from relaywall.pipeline.recognition import Recognition, recognize
from relaywall.pipeline.scoring import Score, score
from relaywall.pipeline.steps import reconstruct
from relaywall.pipeline.stream import Stream
from relaywall.pipeline.tracker import Tracker
from relaywall.preprocess.joining import synthetic_aperture
from relaywall.simulate.renderer import render

__version__ = "0.3.0"
__all__ = [
    "Calibration",
    "Capture",
    "Method",
    "Photons",
    "Plan",
    "Recognition",
    "Reconstruction",
    "RelaywallError",
    "Scan",
    "Score",
    "Stream",
    "Targets",
    "TimeAxis",
    "Tracker",
    "calibrate",
    "load",
    "load_frames",
    "load_result",
    "plan",
    "recognize",
    "reconstruct",
    "render",
    "save",
    "save_result",
    "score",
    "synthetic_aperture",
]
