"""What lies around corners: rooms, lone objects, charts and nothing at all, in layers of depth."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaywall.core.material import MATERIALS
from relaywall.datasets.objects import Objects
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.scenes.people import person
from relaywall.simulate.scenes.rooms import room_around
from relaywall.simulate.scenes.rounded import boulder, bowl, pipe
from relaywall.simulate.truth import ground_truth

_ROOMS, _PEOPLE, _BOULDERS, _HOLLOWS = 0.35, 0.08, 0.08, 0.11
_LONE_COUNTS, _ROOM_COUNTS = (0.04, 0.58, 0.28, 0.1), (0.04, 0.16, 0.25, 0.3, 0.15, 0.1)
_LONE_MATERIALS = {"diffuse": 0.6, "glossy": 0.1, "retroreflective": 0.3}
_BESIDE = 0.2  # the share of further objects that may stand outside the picture
_LONE_DISTANCES, _ROOM_DISTANCES = (0.25, 0.45, 2), (0.25, 0.5, 1)  # least, usual and most
_FAR_DISTANCES = 0.35, 1, 2.2
_NEAREST = 0.15  # of the wall's size
_STYLES = {"train": (0, 10**6), "validation": (10**6, 2 * 10**6), "test": (2 * 10**6, 3 * 10**6)}


@dataclass(frozen=True, eq=False)
class HiddenScene:
    """The meshes of each of its `parts`, whose light fades as distance to the power `falloff`."""

    parts: list[list[Mesh]]
    is_room: bool
    falloff: float

    @property
    def meshes(self) -> list[Mesh]:
        return [mesh for part in self.parts for mesh in part]


@dataclass(frozen=True, eq=False)
class TrueLayers:
    """(layer, y, x): each pixel's nearest surface, and the nearest one of another part behind it.

    `depth` is metres, or NaN. `image` is albedo times the cosine, and `normals` end in (x, y, z).
    """

    depth: np.ndarray
    image: np.ndarray
    normals: np.ndarray


def draw_scene(
    objects: Objects, split: str, wall_size: float, rng: np.random.Generator, is_far: bool = False
) -> HiddenScene:
    """Lone objects stand about half the wall's size away, or a whole one if the scene `is_far`."""
    is_room = rng.random() < _ROOMS
    chances = _ROOM_COUNTS if is_room else _LONE_COUNTS
    materials = {"diffuse": 0.85, "glossy": 0.15} if is_room else _LONE_MATERIALS
    material = str(rng.choice(list(materials), p=list(materials.values())))
    floor = -wall_size * rng.uniform(0.52, 0.7)
    lone_distances = _FAR_DISTANCES if is_far else _LONE_DISTANCES
    distances = np.log(_ROOM_DISTANCES if is_room else lone_distances)
    distance = wall_size * np.exp(rng.triangular(*distances))
    parts = []
    for number in range(rng.choice(len(chances), p=chances)):
        meshes, is_flat = _thing(objects, split, rng)
        size = rng.uniform(0.2, 0.7) if is_room or number else rng.uniform(0.25, 1.0)
        size *= 1.5 if rng.random() < 0.08 else 1
        turn = rng.uniform(-1, 1, 3) * ((8, 25, 8) if is_flat else (12, 180, 12))
        turn *= (0, 1, 0) if is_room and rng.random() < 0.8 else rng.choice([0.1, 1, 1])
        meshes = place(meshes, size=size * wall_size, turn=turn, centre=(0, 0, 0))
        box, spread = bounds(meshes), 0.38 if is_room or number else 0.2
        spread *= 2.2 if number and rng.random() < _BESIDE else 1
        x, y = wall_size * rng.uniform(-spread, spread, 2)
        y = floor - box[0, 1] if is_room and rng.random() < 0.65 else max(y, floor - box[0, 1])
        z = distance + wall_size * rng.uniform(0, 0.6) * bool(number)
        shift = x, y, max(z, _NEAREST * wall_size - box[0, 2])
        dimming = rng.uniform(0.25, 1) if number else 1
        dimming **= 1 + is_room  # furniture is often far darker than the walls
        parts.append([_moved(mesh, shift, dimming, material) for mesh in meshes])
    if is_room:
        things = [mesh for part in parts for mesh in part]
        parts += [[plane] for plane in room_around(things, wall_size, floor, rng)]
    return HiddenScene(parts, is_room, 2.0 if material == "retroreflective" else 4.0)


def _moved(mesh: Mesh, shift: Sequence[float], dimming: float, material: str) -> Mesh:
    vertices, colours = mesh.vertices + shift, mesh.colours * dimming
    return dataclasses.replace(
        mesh, vertices=vertices, colours=colours, material=MATERIALS[material]
    )


def _thing(objects: Objects, split: str, rng: np.random.Generator) -> tuple[list[Mesh], bool]:
    """Its meshes, and whether it must face the wall. Half the rest are painted in one colour."""
    choice, style, is_flat = rng.random(), int(rng.integers(*_STYLES[split])), False
    if choice < _PEOPLE:
        meshes = [person(style, rng)]
    elif choice < _PEOPLE + _BOULDERS:
        meshes = [boulder(np.random.default_rng(style))]
    elif choice < _PEOPLE + _BOULDERS + _HOLLOWS:
        make = pipe if rng.random() < 0.75 else bowl
        meshes, is_flat = [make(np.random.default_rng(style))], rng.random() < 0.7
    else:
        item = objects.pick(split, rng)
        meshes, is_flat = item.make(rng), item.flat
    if rng.random() < 0.5 and not is_flat:
        plain = np.full(3, rng.uniform(0.4, 0.9))
        meshes = [dataclasses.replace(mesh, colours=plain, texture=None) for mesh in meshes]
    return meshes, is_flat


def true_layers(scene: HiddenScene, x: np.ndarray, y: np.ndarray) -> TrueLayers:
    shape = len(scene.parts) + 2, len(y), len(x)
    depth, image = np.full(shape, np.nan, np.float32), np.zeros(shape, np.float32)
    normals = np.zeros((*shape, 3), np.float32)
    for number, part in enumerate(scene.parts):
        truth = ground_truth(part, x, y, views=1, normals=True)
        assert truth.normals is not None
        depth[number], image[number] = truth.depth[0], truth.image[0]
        normals[number] = np.nan_to_num(truth.normals[0])
    order = np.argsort(depth, 0)[:2]  # NaN comes last
    depth, nearest = (np.take_along_axis(each, order, 0) for each in (depth, image))
    # A part that covers too little of a pixel to give it a depth still gives it some light.
    nearest[0] = np.where(np.isnan(depth[0]), image.max(0), nearest[0])
    return TrueLayers(depth, nearest, np.take_along_axis(normals, order[..., None], 0))
