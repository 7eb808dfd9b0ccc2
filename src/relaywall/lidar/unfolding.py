"""The wall as a mirror: beams that read past it, reflected in it, lie on the hidden object."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, optimize

from relaywall.core.errors import RigError
from relaywall.core.lidar_frame import RANGE_OVER_DEPTH, RIGHT, LidarFrame
from relaywall.lidar.wall import DARK_INFRARED, Wall
from relaywall.simulate.lidar_rig import Rig

# The gloss spreads even a point's light over a beam and its four neighbours.
LEAST_BEAMS = 5
_SIGNIFICANT = 4.0  # standard errors
_SHEEN_BEAMS = 6.0  # the Gaussian over which a real wall may depart from the model
_NEAR_SPECULAR = np.cos(np.radians(12))  # brighter than this, the infrared map may saturate
_NEIGHBOURS = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Unfolded:
    """What each beam says of the hidden space, for a lidar posed as in `rig`.

    `past` is the metres that a beam went on from the wall to an object: 0 if it reports the wall,
    and NaN if it tells nothing. `excess` is the logarithm of its intensity over the bare wall's.
    `gloss` is the glossy share of the wall's own return at 30 degrees. `strays` counts the beams
    that read past the wall as no object could make them.
    """

    rig: Rig
    past: np.ndarray
    excess: np.ndarray
    gloss: float
    strays: int

    @classmethod
    def of(cls, frame: LidarFrame, wall: Wall, rig: Rig) -> "Unfolded":
        """A patch of beams counts if it is wide enough, and outshines the wall.

        The lidar reports the stronger return, so an object's light cannot be the dimmer one.
        """
        rig = dataclasses.replace(rig, distance=wall.distance, yaw=wall.yaw, pitch=wall.pitch)
        bare, gloss = _bare_wall(frame, wall, rig)
        floor = 0.05 * np.median(bare[wall.bare])
        excess = np.log((frame.intensity.clip(0) + floor) / (bare + floor))
        patches, count = ndimage.label(wall.hidden, _NEIGHBOURS)
        weights = bare + floor  # shot noise
        noise = 1.4826 * np.median(np.abs(excess * np.sqrt(weights))[wall.bare])
        sizes, sums, totals = (
            np.bincount(patches.ravel(), each, count + 1)
            for each in (None, (excess * weights).ravel(), weights.ravel())
        )
        real = (sizes >= LEAST_BEAMS) & (sums > _SIGNIFICANT * noise * np.sqrt(totals))
        hidden = wall.hidden & real[patches]
        past = np.where(hidden, wall.past, np.where(wall.bare, 0, np.nan))
        strays = int(wall.hidden.sum() - hidden.sum())
        return cls(rig, past, np.where(hidden, excess, 0), gloss, strays)

    @cached_property
    def hidden(self) -> np.ndarray:
        return self.past > 0

    @cached_property
    def points(self) -> np.ndarray:
        """(beam, 3): each hidden beam's reading, reflected in the wall."""
        rays = self.rig.rays()[self.hidden] / RANGE_OVER_DEPTH[self.hidden][:, None]
        ranges = self.rig.distance / -rays[:, 2] + self.past[self.hidden]
        return (rays * ranges[:, None] + [0, 0, self.rig.distance]) * [1, 1, -1]

    @cached_property
    def pitch(self) -> float:
        """Metres between neighbouring beams where they end."""
        mirrored = self.points + np.array([0, 0, self.rig.distance])
        ahead = np.linalg.norm(mirrored, axis=1) / RANGE_OVER_DEPTH[self.hidden]
        return float(np.median(ahead) * (RIGHT[1] - RIGHT[0]))


def _bare_wall(frame: LidarFrame, wall: Wall, rig: Rig) -> tuple[np.ndarray, float]:
    """The intensity that each beam would have off the wall, and the wall's gloss.

    It is a matt part and the tail of a glossy lobe, times a smooth map for what they leave over.
    """

    def parts(cosine: np.ndarray) -> np.ndarray:
        return np.stack([np.ones_like(cosine), (cosine * (1.003 - cosine**2)) ** -2], -1)

    cosine = (-rig.rays()[..., 2] / RANGE_OVER_DEPTH).clip(0.05, 1)
    terms = parts(cosine) * cosine[..., None] ** 3
    usable = wall.bare & (cosine < _NEAR_SPECULAR) & (frame.intensity < frame.intensity.max())
    if not frame.intensity[usable].clip(0).any():
        raise RigError(DARK_INFRARED)
    scales = terms[usable].sum(1) ** -0.5
    amounts = optimize.nnls(terms[usable] * scales[:, None], frame.intensity[usable] * scales)[0]
    model = terms @ amounts
    seen, expected = ndimage.gaussian_filter(
        np.stack([frame.intensity, model]) * usable, _SHEEN_BEAMS, axes=(1, 2), truncate=2.5
    )
    prior = 0.02 * np.median(model[usable])
    matt, glossy = parts(np.cos(np.radians(30))) * amounts
    return model * (seen + prior) / (expected + prior), float(glossy / (matt + glossy))
