"""Flat and thin test targets. `style` picks a family's shape, and `rng` its colours."""

import string

import numpy as np

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.solids import merged, stencil, tube

GLYPHS = string.ascii_uppercase + string.digits + "&?#+"
_FINE = 96


def paint(rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0.25, 1, 3)


def letter(style: int, rng: np.random.Generator) -> Mesh:
    family = str(rng.choice(["DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono"]))
    return text(GLYPHS[style % len(GLYPHS)], paint(rng), family)


def word(style: int, rng: np.random.Generator) -> Mesh:
    """One or two lines of small letters, bold or thin."""
    shape = np.random.default_rng(style)
    lines, length = shape.integers(1, 3), shape.integers(1, 4)
    family = str(shape.choice(["DejaVu Sans", "DejaVu Serif", "STIXGeneral"]))
    weight = str(shape.choice(["bold", "normal"]))
    rows = shape.choice(list(string.ascii_lowercase), (lines, length))
    sheets = [_glyphs("".join(row), family, weight) for row in rows]
    widest = max(sheet.shape[1] for sheet in sheets)
    padded = [np.pad(sheet, [(0, 12), (0, widest - sheet.shape[1])]) for sheet in sheets]
    return stencil(np.vstack(padded), paint(rng))


def cutout(style: int, rng: np.random.Generator) -> Mesh:
    """Islands or winding strokes, cut from smooth noise."""
    from scipy.ndimage import gaussian_filter

    shape = np.random.default_rng(style)
    noise = gaussian_filter(shape.normal(size=(_FINE, _FINE)), shape.uniform(5, 16), mode="wrap")
    rim = (np.linspace(-1, 1, _FINE) ** 4 + np.linspace(-1, 1, _FINE)[:, None] ** 4) * 2
    field = noise / noise.std() - rim
    level = np.quantile(field, shape.uniform(0.6, 0.88))
    if shape.random() < 0.5:
        return stencil(field > level, paint(rng))
    slope = np.hypot(*np.gradient(field))
    return stencil(np.abs(field - level) < shape.uniform(1.5, 5) * slope, paint(rng))


def text(words: str, colour: np.ndarray, family: str = "DejaVu Sans") -> Mesh:
    """Bold text that reads rightly from the wall, in a font that comes with matplotlib."""
    return stencil(_glyphs(words, family, "bold"), colour)


def _glyphs(words: str, family: str, weight: str) -> np.ndarray:
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath

    outline = TextPath((0, 0), words, size=_FINE, prop=FontProperties(family=family, weight=weight))
    low, high = outline.vertices.min(0), outline.vertices.max(0)
    x, y = np.meshgrid(np.arange(low[0] + 0.5, high[0]), np.arange(high[1] - 0.5, low[1], -1))
    places = np.stack([x.ravel(), y.ravel()], 1)
    # Even-odd filling, since contains_points would fill the holes of letters like R.
    inside = np.logical_xor.reduce(
        [Path(ring).contains_points(places) for ring in outline.to_polygons()]
    )
    return inside.reshape(x.shape)


def chart(style: int, rng: np.random.Generator) -> Mesh:
    """Four groups of bars."""
    shape = np.random.default_rng(style)
    mask = np.zeros((_FINE, _FINE), bool)
    for top, left in ((0, 0), (0, 52), (52, 0), (52, 52)):
        width = int(shape.integers(3, 10))
        side = min(44, width * (2 * int(shape.integers(2, 6)) - 1))
        bars = np.tile(np.arange(side) // width % 2 == 0, (side, 1))
        mask[top : top + side, left : left + side] = bars.T if shape.random() < 0.5 else bars
    return stencil(mask, paint(rng))


def dots(style: int, rng: np.random.Generator) -> Mesh:
    """Separate discs, on a grid or shaken off it, with some left out."""
    shape = np.random.default_rng(style)
    count = int(shape.integers(2, 6))
    centres = (np.indices((count, count)).reshape(2, -1).T + 0.5) / count
    centres += shape.uniform(-0.2, 0.2, centres.shape) / count * shape.integers(2)
    centres = shape.permutation(centres)[: max(3, int(len(centres) * shape.uniform(0.6, 1.3)))]
    distances = np.linalg.norm(
        np.indices((_FINE, _FINE)).T[..., None, :] / _FINE - centres, axis=-1
    )
    return stencil(distances.min(-1) < shape.uniform(0.12, 0.26) / count, paint(rng))


def thin(style: int, rng: np.random.Generator) -> Mesh:
    """A branching tangle of rods."""
    shape, joints, rods = np.random.default_rng(style), [np.zeros(3)], []
    for _ in range(shape.integers(4, 14)):
        start = joints[shape.integers(len(joints))]
        joints.append(shape.uniform(-0.5, 0.5, 3) * [1, 1, 0.4])
        rods.append(tube(start, joints[-1], shape.uniform(0.005, 0.018), paint(rng), sides=6))
    return merged(rods)


def board(style: int, rng: np.random.Generator) -> Mesh:
    """A rectangle with blotches of two colours, soft or sharp."""
    from scipy.ndimage import gaussian_filter

    shape = np.random.default_rng(style)
    noise = gaussian_filter(shape.normal(size=(_FINE, _FINE)), shape.uniform(2, 9, 2))
    blend = 0.5 + 0.5 * np.tanh(noise / noise.std() * shape.choice([1, 20]))[..., None]
    corners, faces = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.array([[0, 1, 2], [0, 2, 3]])
    vertices = np.pad(corners * [-1, shape.uniform(0.6, 1.5)], [(0, 0), (0, 1)])
    texture = blend * paint(rng) + (1 - blend) * paint(rng) * 0.2
    return Mesh(vertices, faces, uv=corners[faces].astype(float), texture=texture)
