"""What the recognizer says of things that it never trained on, and of scenes of several objects.

python benchmarks/recognition.py unknown [MESH...]
python benchmarks/recognition.py several [MESHES]
"""

import string
import sys
from collections import Counter

import numpy as np
import trimesh

import relaywall
from relaywall import Scan, TimeAxis
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.evaluation.located import box_iou
from relaywall.evaluation.scenes import exposed
from relaywall.pipeline.recognition import load_recognizer
from relaywall.simulate.mesh import Mesh, bounds, place
from relaywall.simulate.mesh_files import load_meshes
from relaywall.simulate.scenes.patterns import text

POSES, PAIRS = 12, 30


def recognized(meshes, rng):
    scan = Scan.confocal(*[int(rng.integers(40, 65))] * 2, rng.uniform(1.5, 2))
    clean = relaywall.render(meshes, scan=scan, time=TimeAxis(48e-12, 384), samples=8000)
    return relaywall.recognize(exposed(clean, 1000, [int(rng.integers(2**31))]))


def unknown(*files):
    rng, made = np.random.default_rng(0), trimesh.creation

    def plain(shapes):
        return [[Mesh(each.vertices, each.faces)] for each in shapes]

    ring = made.torus(1, 0.3).apply_transform(
        trimesh.transformations.rotation_matrix(0.3, (0, 1, 0))
    )
    kinds = {
        "balls": (plain([made.icosphere(3)] * POSES), 180),
        "plates": (plain(made.box((1, rng.uniform(0.5, 2), 0.01)) for _ in range(POSES)), 20),
        "capitals": ([[text(each, np.ones(3))] for each in string.ascii_uppercase], 20),
        "rings": (plain([ring] * POSES), 20),
        **{file: ([load_meshes(file)] * POSES, 180) for file in files},
    }
    for kind, (things, turn) in kinds.items():
        answers = Counter()
        for meshes in things:
            centre = rng.uniform((-0.2, -0.2, 0.7), (0.2, 0.2, 1.2))
            turned = rng.uniform(-1, 1, 3) * (5, turn, 5)
            posed = place(meshes, size=rng.uniform(0.4, 0.9), turn=turned, centre=centre)
            answers[recognized(posed, rng).label] += 1
        print(f"{kind}: {answers['other']} of {len(things)} are other", dict(answers), flush=True)


def several(meshes=None):
    rng, objects = np.random.default_rng(0), Objects([meshes] if meshes else list(PROCEDURAL))
    labels = [k for k in load_recognizer(None).design.classes if k in objects.splits["test"]]
    for sides in ([0], [-1, 1]):
        counts, overlaps, named = Counter(), [], []
        for _ in range(PAIRS):
            scene = []
            for side, label in zip(sides, rng.choice(labels, 2), strict=False):
                centre = rng.uniform((0.4, -0.3, 0.7), (0.5, 0.3, 1.1)) * (side, 1, 1)
                parts = objects.pick("test", rng, label).make(rng)
                turn, size = (0, rng.uniform(-180, 180), 0), rng.uniform(0.5, 0.7) if side else 1
                scene.append((label, place(parts, size=size, turn=turn, centre=centre)))
            found = recognized([part for _, parts in scene for part in parts], rng).objects
            counts[len(found)] += 1
            for label, parts in scene:
                pairs = [(box_iou(k.box, bounds(parts)[:, :2]), k.label == label) for k in found]
                overlap, right = max(pairs, default=(0, False))
                overlaps.append(overlap)
                named.append(right and overlap > 0.3)
        print(
            f"{len(sides)} a scene: found {dict(sorted(counts.items()))}, "
            f"IoU {np.mean(overlaps):.2f}, named {np.mean(named):.2f}",
            flush=True,
        )


if __name__ == "__main__":
    {"unknown": unknown, "several": several}[sys.argv[1]](*sys.argv[2:])
