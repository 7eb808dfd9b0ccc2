"""A confocal experiment as it would be set up, and the photons that it would count."""

import math
from dataclasses import dataclass

from relaywall.core.material import MATERIALS
from relaywall.core.options import Options, option
from relaywall.core.units import LIGHT_SPEED

_PLANCK = 6.62607015e-34
_SHARE, _LENGTH = (1e-6, 1), (1e-4, 1e4)


@dataclass(frozen=True, kw_only=True)
class Experiment(Options):
    """Metres, seconds, watts and hertz. The defaults are a usual laboratory's."""

    wall_size: float = option(
        "length", "Between the outermost scan points.", 1.0, limits=(0.02, 20)
    )
    points: int = option("count", "Scan points along each side.", 32, limits=(8, 256))
    wall_albedo: float = option(
        "number", "The share of light that the wall sends back.", 0.8, limits=_SHARE
    )
    distance: float = option(
        "length", "From the wall to the object's middle.", 0.7, limits=(0.02, 100)
    )
    size: float = option("length", "The object's longest side.", 0.5, limits=(0.002, 20))
    albedo: float = option(
        "number", "The share of light that the object sends back.", 0.8, limits=_SHARE
    )
    material: str = option(
        "choice", f"The object's: {', '.join(MATERIALS)}.", "diffuse", choices=tuple(MATERIALS)
    )
    power: float = option("power", "The laser's mean power on the wall.", 0.01, limits=(1e-9, 1e3))
    laser_wavelength: float = option("length", "Its wavelength.", 532e-9, limits=(2e-7, 2e-5))
    repetition: float = option("rate", "Its pulses a second.", 10e6, limits=(1e3, 1e9))
    dwell: float = option("time", "The exposure of each point.", 0.01, limits=(1e-7, 1e5))
    standoff: float = option("length", "From the detector to the wall.", 2.0, limits=(0.01, 1e5))
    lens: float = option("length", "The diameter of the detector's lens.", 0.025, limits=_LENGTH)
    spot: float = option(
        "length", "The diameter of the patch of wall that it sees.", 0.005, limits=(1e-5, 2)
    )
    efficiency: float = option(
        "number", "The share of photons at the lens that are counted.", 0.3, limits=_SHARE
    )
    jitter: float = option(
        "time", "Full width at half maximum of the timing.", 70e-12, limits=(1e-12, 5e-9)
    )
    ambient: float = option(
        "rate",
        "Counts a second with the laser off: daylight and dark counts.",
        1e4,
        limits=(0, 1e10),
    )

    @property
    def counts_per_irradiance(self) -> float:
        """A point's photons, if each watt of a white wall's spot brings back 1 W/m² to the wall.

        The wall sends on its albedo of the laser's light. It then turns the irradiance into a
        radiance of albedo / pi, of which the detector takes its spot times its lens's solid angle.
        """
        emitted = self.power * self.dwell * self.laser_wavelength / (_PLANCK * LIGHT_SPEED)
        etendue = (math.pi * self.spot * self.lens / (4 * self.standoff)) ** 2
        return emitted * self.wall_albedo**2 / math.pi * etendue * self.efficiency

    @property
    def depth_resolution(self) -> float:
        return LIGHT_SPEED * self.jitter / 2

    @property
    def point_width(self) -> float:
        """Sideways, by the timing (O'Toole et al., 2018) and the spot; at best two pitches."""
        by_timing = self.depth_resolution * math.hypot(1, 2 * self.distance / self.wall_size)
        return max(math.hypot(by_timing, self.spot), 2 * self.wall_size / (self.points - 1))
