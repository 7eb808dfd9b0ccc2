"""What the terminal says of a result."""

import numpy as np

from relaywall.cli.console import say
from relaywall.core.reconstruction import Reconstruction

_LISTED = 8
_LOW_CONFIDENCE = 0.5
_ROUTINE = "background:", "gate: none", "rebin:", "auto:"


def report(result: Reconstruction, verbose: bool = False) -> None:
    """Notes of routine steps and settings are shown only if `verbose`."""
    for note in result.notes:
        if verbose or not note.startswith((*_ROUTINE, f"{result.method}:")):
            say(f"  {note}")
    if not result.found:
        return
    on_surface = np.isfinite(result.depth)
    depths, brightness = result.depth[on_surface], result.image[on_surface]
    near, far = np.percentile(depths, (2, 98))
    bright = np.median(depths[brightness >= 0.7 * brightness.max()])
    extent = f"from {near:.2f} to {far:.2f} m, the brightest at {bright:.2f} m"
    say(f"  {result.method} shows surfaces {extent}")
    for surface in sorted(result.surfaces, key=lambda seen: -seen.significance)[:_LISTED]:
        (x, y, z), (width, height, _) = surface.place, np.subtract(surface.high, surface.low)
        size = f"{100 * width:.3g} by {100 * height:.3g} cm"
        clearness = f"{surface.significance:.0f} times the noise"
        say(f"    at ({x:.2f}, {y:.2f}, {z:.2f}) m, {size}, {clearness}")
    if result.resolution:
        say(f"  resolution: {100 * result.resolution:.1f} cm")
    if result.confidence is not None:
        confidence = result.confidence[on_surface] @ brightness / (brightness.sum() or 1)
        doubt = ", which is low: the light is faint, or this picture explains little of it"
        say(f"  confidence: {confidence:.2f}{doubt if confidence < _LOW_CONFIDENCE else ''}")
