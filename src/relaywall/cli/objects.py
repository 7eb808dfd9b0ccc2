"""An object and its pose, as flags give them."""

from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from relaywall.core.errors import InputError
from relaywall.core.units import parse_degrees, parse_length
from relaywall.simulate.mesh import Material, Mesh, place
from relaywall.simulate.mesh_files import load_meshes
from relaywall.simulate.scenes.library import BUILDERS

Place = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def triple(text: str, read: Any = parse_length) -> np.ndarray:
    if len(parts := text.split(",")) != 3:
        raise InputError(f"'{text}' must be three values with commas, for x, y and z.")
    return np.array([read(part) for part in parts])


def posed_object(
    rng: np.random.Generator,
    name: str,
    size: str | None,
    at: str | None,
    turn: str | None,
    material: str | None,
) -> list[Mesh]:
    """A mesh file, or a built-in class, which is 80 cm long and 1 m away unless told otherwise."""
    if name in BUILDERS:
        meshes, size, at = (
            [BUILDERS[name](int(rng.integers(1000)), rng)],
            size or "80cm",
            at or "0m,0m,1m",
        )
    else:
        meshes = load_meshes(name)
    return place(
        meshes,
        size=None if size is None else parse_length(size),
        turn=triple(turn or "0,0,0", parse_degrees),
        centre=None if at is None else triple(at),
        material=Material.named(material or "diffuse"),
    )
