"""People, as jointed figures of tubes and balls."""

import numpy as np

from relaywall.simulate.mesh import Mesh
from relaywall.simulate.scenes.patterns import paint
from relaywall.simulate.scenes.solids import SIDES, ball, merged, tube


def person(style: int, rng: np.random.Generator) -> Mesh:
    """About 1 high, facing the wall. `style` picks build and pose, and `rng` the clothes."""
    pose = np.random.default_rng(style)
    girth, liveliness = pose.uniform(0.85, 1.35), pose.uniform(0.1, 1)
    shirt, trousers, skin = paint(rng), paint(rng), paint(rng)

    def joint(
        start: np.ndarray, length: float, usual: tuple[float, ...], play: float
    ) -> np.ndarray:
        way = usual + play * liveliness * pose.normal(size=3)
        return start + length * way / np.linalg.norm(way)

    hips = np.array([0, 0.52, 0])
    neck = joint(hips, 0.31, (0, 1, 0), 0.2)
    parts = [
        ball(joint(neck, 0.09, (0, 1, -0.1), 0.2), (0.05, 0.068, 0.058), skin),
        ball(0.3 * hips + 0.7 * neck, girth * np.array([0.1, 0.11 / girth, 0.065]), shirt),
        ball(0.8 * hips + 0.2 * neck, girth * np.array([0.088, 0.13 / girth, 0.062]), trousers),
    ]
    for side in SIDES:
        shoulder = np.add(neck, (0.105 * side * girth, -0.03, 0))
        hip = np.add(hips, (0.05 * side, 0, 0))
        elbow = joint(shoulder, 0.18, (0.35 * side, -1, 0), 1.0)
        hand = joint(elbow, 0.2, (0.2 * side, -1, -0.3), 1.3)
        knee = joint(hip, 0.25, (0.1 * side, -1, -0.1), 0.45)
        foot = joint(knee, 0.25, (0, -1, 0.1), 0.35)
        parts += [
            tube(shoulder, elbow, 0.03 * girth, shirt, 0.85),
            tube(elbow, hand, 0.025 * girth, skin, 0.7),
            tube(hip, knee, 0.05 * girth, trousers, 0.7),
            tube(knee, foot, 0.035 * girth, trousers, 0.65),
            ball(np.add(foot, (0, 0, -0.03)), (0.027, 0.02, 0.07), trousers, 8),
        ]
    return merged(parts)
