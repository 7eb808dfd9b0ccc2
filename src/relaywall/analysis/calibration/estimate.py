"""A fitted value with its error, or the reason why the light cannot tell it."""

from dataclasses import dataclass

_SHOWN = {"m": (100, " cm"), "s": (1e12, " ps"), "degrees": (1, "°"), "points": (1, " points")}


@dataclass(frozen=True)
class Estimate:
    """`error` is one standard deviation, and `unit` is m, s, degrees or points.

    Where `value` is None, `reason` says why it cannot be told.
    """

    value: float | None = None
    error: float | None = None
    unit: str = "m"
    stated: float | None = None
    reason: str = ""

    def __str__(self) -> str:
        """
        >>> print(Estimate(0.8234, 0.0121, stated=0.7))
        82.3 ± 1.2 cm (stated: 70)
        """
        if self.value is None or self.error is None:
            return f"cannot be told: {self.reason}"
        scale, unit = _SHOWN[self.unit]
        digits = next((k for k in (0, 1) if scale * self.error >= 10 ** (0.5 - k)), 2)
        value, error = (round(scale * each, digits) + 0.0 for each in (self.value, self.error))
        stated = "" if self.stated is None else f" (stated: {round(scale * self.stated, 2) + 0:g})"
        return f"{value:.{digits}f} ± {error:.{digits}f}{unit}{stated}"
