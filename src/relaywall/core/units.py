"""Lengths and times as people type them, read into metres and seconds."""

import contextlib
import math
import re
import unicodedata

from relaywall.core.errors import InputError

WIDTH_IN_DEVIATIONS = 2.3548  # a Gaussian's full width at half maximum
LIGHT_SPEED = 299_792_458.0

LENGTHS = {"km": 1e3, "m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254}
TIMES = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "fs": 1e-15}
_POWERS = {"w": 1.0, "mw": 1e-3, "uw": 1e-6}
_RATES = {"hz": 1.0, "khz": 1e3, "mhz": 1e6}
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]+)")


def _parse(text: object, units: dict[str, float], kind: str, example: str) -> float:
    plain = unicodedata.normalize("NFKC", str(text)).lower().strip()
    match = _QUANTITY.fullmatch(plain.replace("\u03bc", "u").replace("\u2212", "-"))
    if not match or match[2] not in units or not math.isfinite(float(match[1])):
        raise InputError(
            f"'{text}' is not a {kind} with a unit. Write it like {example}, with a decimal "
            f"point and one of {', '.join(units)}."
        )
    return float(match[1]) * units[match[2]]


def parse_length(text: object) -> float:
    """Metres.

    >>> parse_length("50 cm")
    0.5
    """
    return _parse(text, LENGTHS, "length", "82cm")


def parse_time(text: object) -> float:
    """Seconds, from a time or from the length of path that light covers in it.

    >>> parse_time("32PS"), round(parse_time("9.6mm") * 1e12)
    (3.2e-11, 32)
    """
    paths = {unit: metres / LIGHT_SPEED for unit, metres in LENGTHS.items()}
    return _parse(text, TIMES | paths, "time or optical path", "32ps")


def parse_power(text: object) -> float:
    """Watts."""
    return _parse(text, _POWERS, "power", "50mW")


def parse_rate(text: object) -> float:
    """Hertz."""
    return _parse(text, _RATES, "rate", "10MHz")


def parse_degrees(text: str) -> float:
    """Degrees, with or without their sign.

    >>> parse_degrees("30°"), parse_degrees("-15 deg")
    (30.0, -15.0)
    """
    with contextlib.suppress(ValueError):
        if math.isfinite(angle := float(text.lower().removesuffix("deg").removesuffix("°"))):
            return angle
    raise InputError(f"'{text}' is not a number of degrees.")
