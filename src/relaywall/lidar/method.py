"""What the lidar's methods share: the beams unfolded, a picture checked against them, a result."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from relaywall.core.lidar_frame import LidarFrame
from relaywall.core.reconstruction import Reconstruction
from relaywall.lidar.rig_checks import require_depth_unit, require_mirror
from relaywall.lidar.unfolding import Unfolded
from relaywall.lidar.wall import Wall
from relaywall.lidar.windows import INNER, drawn, find_windows, holds, moved_to, points_of
from relaywall.simulate.lidar_rig import PIXELS, Rig

NOTHING_FOUND = "nothing found: no beam carries hidden light"
_GAP = 2  # pixels over which parts of a picture count as joined
# Validation silhouettes overlap best with a beam this many pitches in radius, and without beams
# under this share of their brightest neighbour.
_FOOTPRINT, _FRINGE = 0.7, 1 / 3


@dataclass(frozen=True, eq=False)
class Picture:
    """A `window`'s (y, x) `chance` of a surface, and its `depth`, NaN where there is none."""

    window: Rig
    chance: np.ndarray
    depth: np.ndarray


@dataclass(frozen=True, eq=False)
class Surface:
    """(n, 3) `points`, with each one's `chance`, and whether a beam `measured` it."""

    points: np.ndarray
    chance: np.ndarray
    measured: np.ndarray

    def maps(self, window: Rig) -> list[np.ndarray]:
        """The depth, the chance and what was measured; NaN off the surface."""
        return drawn(self.points, window, self.chance, self.measured)


class LidarMethod(ABC):
    """Called on frame after frame. `rig` has the window that results keep while the scene fits."""

    name: ClassVar[str]
    rig: Rig
    settings: dict[str, Any]

    @abstractmethod
    def pictures(self, frame: LidarFrame, wall: Wall, unfolded: Unfolded) -> list[Picture]:
        """Of a frame in which some beams carry hidden light."""

    def require(self, frame: LidarFrame, wall: Wall) -> None:
        """Raise unless the method knows this rig."""
        return

    def __call__(self, frame: LidarFrame) -> Reconstruction:
        """`image` is how likely each pixel is to be on the object.

        `measured` is 1 where a beam ended on the surface, and 0 where it is inferred.
        """
        require_depth_unit(frame, self.rig)
        wall = Wall.fit(frame)
        self.require(frame, wall)
        unfolded = Unfolded.of(frame, wall, self.rig)
        require_mirror(wall, unfolded.gloss)
        surface = self.surface(frame, wall, unfolded)
        window = _framing(surface.points, self.rig)
        depth, chance, measured = surface.maps(window)
        beams, strays = len(unfolded.points), unfolded.strays
        notes = [f"lidar {wall.summary()}; {beams} beams carry hidden light"]
        notes += [f"{strays} stray beams are too few or too dim for an object"] * bool(strays)
        if len(surface.points):
            notes.append(
                f"{surface.measured.mean():.0%} of the surface is measured, and the rest inferred"
            )
        else:
            notes.append("nothing found: the beams fit no surface" if beams else NOTHING_FOUND)
        z = window.window_z + np.linspace(-0.5, 0.5, PIXELS) * window.window_size
        axes = window.x, window.y, z
        return Reconstruction(
            np.nan_to_num(chance),
            depth,
            None,
            *axes,
            self.name,
            self.settings,
            tuple(notes),
            measured=np.nan_to_num(measured),
        )

    def unchecked(self, frame: LidarFrame, wall: Wall) -> tuple[np.ndarray, np.ndarray]:
        """The chance of a surface and its depth in the `rig`'s window, whatever the frame's rig."""
        surface = self.surface(frame, wall, Unfolded.of(frame, wall, self.rig))
        depth, chance, _ = surface.maps(self.rig)
        return np.nan_to_num(chance), depth

    def surface(self, frame: LidarFrame, wall: Wall, unfolded: Unfolded) -> Surface:
        """The parts of its pictures that some beam ends on. A window adds to those before it."""
        parts, earlier = [(np.zeros((0, 3)), np.zeros(0), np.zeros(0))], list[Rig]()
        for picture in self.pictures(frame, wall, unfolded) if len(unfolded.points) else ():
            points, on = points_of(picture.depth, picture.window), np.isfinite(picture.depth)
            gaps = np.full(on.shape, np.inf)
            gaps[on] = KDTree(unfolded.points).query(points[on])[0] / unfolded.pitch
            joined = ndimage.binary_dilation(on, iterations=_GAP)
            on &= ndimage.binary_propagation(gaps < 2, mask=joined)
            for window in earlier:
                on &= ~holds(window, points, INNER)
            earlier.append(picture.window)
            parts.append((points[on], picture.chance[on], gaps[on] < 1))
        return Surface(*map(np.concatenate, zip(*parts, strict=True)))


class Unfolding(LidarMethod):
    """Each beam's reading, reflected in the wall, and as wide as a beam. It needs no training."""

    name = "unfolding"

    def __init__(self, rig: Rig | None = None) -> None:
        self.rig, self.settings = rig or Rig(), {}

    def pictures(self, frame: LidarFrame, wall: Wall, unfolded: Unfolded) -> list[Picture]:
        light, pictures = frame.intensity * unfolded.hidden, []
        # The gloss spreads a dim fringe of beams around the object.
        core = unfolded.points[
            (light >= _FRINGE * ndimage.maximum_filter(light, 7))[unfolded.hidden]
        ]
        for window in find_windows(core, unfolded.rig):
            points = core[holds(window, core)]
            pixels = points_of(np.zeros((PIXELS, PIXELS)), window)[..., :2]
            gaps, near = KDTree(points[:, :2]).query(pixels, [1, 2, 3])
            weights = np.exp(-2 * np.square(gaps / unfolded.pitch)) + 1e-12 * np.isfinite(gaps)
            depth = np.average(points[near % len(points), 2], -1, weights)
            chance = np.exp(-math.log(2) * np.square(gaps[..., 0] / (_FOOTPRINT * unfolded.pitch)))
            pictures.append(Picture(window, chance, np.where(chance > 0.5, depth, np.nan)))
        return pictures


def _framing(points: np.ndarray, rig: Rig) -> Rig:
    """The rig's window if it holds the points; else one around them, coarser if need be."""
    if holds(rig, points, 0.501).all():
        return rig
    low, high = points.min(0), points.max(0)
    times = math.ceil((high - low).max() / (rig.window_size - rig.pixel) + 1e-9)
    return moved_to(replace(rig, window_size=times * rig.window_size), (low + high) / 2)
