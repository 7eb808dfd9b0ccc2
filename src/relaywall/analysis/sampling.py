"""How finely to sample a lattice's field and its picture, for the detail that its light holds."""

import math
from typing import NamedTuple

from relaywall.analysis.view import PIXELS
from relaywall.core.capture import Capture
from relaywall.core.units import LIGHT_SPEED

# Pixels to the shortest clean wavelength: the fewest that lose nothing, and the most that gain.
_FEWEST, _MOST = 3.5, 6
_USUAL_SIDE = 56  # the network learned on fields of 48 to 64 pixels a side
_MOST_PLACES, _LARGEST_SIDE = 6, 128
# Pixels. The network has seen few blurrier fields, so for them it needs coarser pixels.
_WIDEST_PULSE, _LONGEST_WAVE, _LEAST_SIDE = 4.5, 14, 16
_MOST_CELLS = 3e6  # cubes of one pixel in the field, which then takes about 0.7 GB
_DRAWN = 2  # pixels that the network draws for each of the field's, each way


class Sampling(NamedTuple):
    """Along each side, `merge` points become one place of the field, or one becomes `finer`.

    The picture has `pixels_a_point`.
    """

    merge: int = 1
    finer: int = 1
    pixels_a_point: int = 1

    @classmethod
    def of(cls, capture: Capture, wavelength: float, depth: float) -> "Sampling":
        """For a scene whose surfaces span a `depth`."""
        if not (scan := capture.scan).lattice:
            return cls()
        sides, points_a_wave = scan.lattice.order.shape, wavelength / scan.spacing
        # With one end fixed, the light varies half as fast across the wall.
        across = points_a_wave * (1 if scan.is_confocal else 2)
        merge = min(int(across / _FEWEST), min(sides) // PIXELS)
        pulse = (capture.pulse_width or 0) * LIGHT_SPEED / scan.spacing
        for_blur = round(max(pulse / _WIDEST_PULSE, points_a_wave / _LONGEST_WAVE))
        merge = max(merge, min(for_blur, min(sides) // _LEAST_SIDE))
        cells = scan.lattice.order.size * depth / scan.spacing
        merge = max(merge, math.ceil((cells / _MOST_CELLS) ** (1 / 3)))
        useful = max(round(_MOST / points_a_wave), 1)
        finer = min(useful, max(round(_USUAL_SIDE / max(sides)), 1), _MOST_PLACES)
        pixels = min(useful, _DRAWN * finer, _LARGEST_SIDE // max(sides))
        return cls(max(merge, 1), finer, max(pixels, 1))
