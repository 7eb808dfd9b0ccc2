"""How a surface sends light back."""

from dataclasses import dataclass

from relaywall.core.errors import InputError, suggest

RETRO_SPOT = 0.02  # metres: the deviation of the spot that a retroreflector returns


@dataclass(frozen=True, kw_only=True)
class Material:
    """The weights of three lobes, each tinted by the mesh's colour.

    `roughness` is the width of the glossy lobe, GGX's alpha.
    """

    diffuse: float = 1.0
    glossy: float = 0.0
    retroreflective: float = 0.0
    roughness: float = 0.3

    def __post_init__(self) -> None:
        weights = self.diffuse, self.glossy, self.retroreflective
        if not (all(0 <= each <= 1 for each in weights) and 0.02 <= self.roughness <= 1):
            raise InputError(
                "A material's weights must be from 0 to 1, and its roughness from 0.02 to 1."
            )

    @classmethod
    def named(cls, name: str) -> "Material":
        if name.lower() not in MATERIALS:
            raise InputError(f"There is no material '{name}'. {suggest(name, MATERIALS)}")
        return MATERIALS[name.lower()]


MATERIALS = {
    "diffuse": Material(),
    "glossy": Material(diffuse=0.5, glossy=0.5, roughness=0.25),
    "specular": Material(diffuse=0, glossy=1, roughness=0.06),
    "retroreflective": Material(diffuse=0.1, retroreflective=0.3),
}
