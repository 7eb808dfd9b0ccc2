"""Checking that a capture's light could have arrived when its time axis says it did."""

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError

_JITTER = 0.15  # metres of path


def require_causal(capture: Capture) -> None:
    """Raise if a capture that includes its legs has its light before they could be covered.

    Background is spread over all times, so each histogram counts only above its median. Only
    light that moves with the scan counts against it: a reflection inside the instrument does not.
    """
    step = max(1, len(capture.rows) // 1024)
    rows = np.nan_to_num(capture.rows[::step]).astype(float)
    rows -= np.median(rows, -1, keepdims=True)
    shortest = (capture.scan.legs() + capture.scan.separation)[::step, None]
    early = capture.time.paths < shortest - _JITTER
    if len(rows) > 3:
        rows -= np.where(early.all(0), np.quantile(rows, 0.25, axis=0), 0).clip(0)
    # Neighbouring bins share their signal but not their noise.
    energy = rows[:, 1:] * rows[:, :-1]
    too_early = energy * early[:, 1:]
    significant = too_early.sum() > 6 * np.sqrt(np.square(too_early).sum())
    if significant and too_early.sum() > 0.2 * energy.sum():
        raise InputError(
            "The capture's timing contradicts its flag: it says that its times include the legs "
            "to the devices, but much of its light arrives before those could be covered. "
            "If time zero is the wall, say so with --time-zero wall."
        )
