"""The slab network: its cost beside the textbook f-k, and how honest its chances are."""

import argparse
from pathlib import Path

import numpy as np
import torch
from networks import bike_capture
from textbook import best_seconds, fk_seconds

import relaywall
from relaywall.analysis.field import Field, slab_grid
from relaywall.datasets.hidden_scenes import HiddenScene, true_layers
from relaywall.datasets.objects import PROCEDURAL, Objects
from relaywall.networks.slab_maps import SlabMaps
from relaywall.networks.slabs import finer_axis
from relaywall.networks.weights import load_network
from relaywall.preprocess.cleaning import Cleaning, clean
from relaywall.simulate.mesh import Mesh
from relaywall.training.slab_examples import draw_exposures, targets
from relaywall.training.slab_losses import is_right, matched

CPU, EDGES = torch.device("cpu"), [0.05, 0.2, 0.4, 0.6, 0.8, 0.85, 0.95, 1]


def cost(network):
    capture = bike_capture(128)
    lattice, light = capture.scan.lattice, clean(capture, Cleaning()).capture
    grid = slab_grid(capture.scan, lattice.x, lattice.y, (0.7, 1.45))
    field = Field.of(light, capture, grid, CPU)
    maps = SlabMaps.of(field, None)
    seconds = {
        "field": best_seconds(lambda: Field.of(light, capture, grid, CPU), 5),
        "maps": best_seconds(lambda: SlabMaps.of(field, None), 5),
        "network": best_seconds(lambda: network.draw(maps), 5),
    }
    parts = ", ".join(f"{name} {each:.3f}" for name, each in seconds.items())
    ratio = fk_seconds(128) / sum(seconds.values())
    print(f"128 x 128 x 512, {field.slabs} slabs: {parts} s; {ratio:.1f} times the textbook f-k")


def simulated(count):
    objects = Objects(list(PROCEDURAL))
    for seed in range(count):
        drawn = draw_exposures(objects, "test", (48, 48), 0.35, np.random.default_rng(seed))
        example = next(drawn).example()
        yield example.maps.float(), example.facts, example.truth


def path_traced(folder):
    """Rooms as .npz files of counts, bin_length, laser, sensor, vertices, faces and part."""
    for room in map(np.load, sorted(folder.glob("*.npz"))):
        time = relaywall.TimeAxis.from_paths(room["bin_length"].item(), room["counts"].shape[-1], 0)
        scan = relaywall.Scan(room["laser"], room["sensor"])
        faces = (room["faces"][room["part"] == part] for part in np.unique(room["part"]))
        scene = HiddenScene([[Mesh(room["vertices"], each)] for each in faces], True, 4)
        x, y, back = scan.lattice.x, scan.lattice.y, room["vertices"][:, 2].max()
        truth = true_layers(scene, finer_axis(x), finer_axis(y))
        for share in (1, 0.1):
            counts = np.random.default_rng(0).binomial(room["counts"], share)
            cleaned = clean(relaywall.Capture(counts, scan, time), Cleaning())
            grid = slab_grid(scan, x, y, (0.3, back + 0.2))
            made = SlabMaps.of(Field.of(cleaned.capture, cleaned.raw, grid, CPU), None)
            yield made.maps, made.facts, targets(truth, made, 0)


def reliability(network, name, examples):
    chances, outcomes = [], []
    for maps, facts, truth in examples:
        layers, _ = network(maps, facts, [len(maps)])
        error, _, normals = matched(layers, truth[None])
        chances.append(layers.logit.sigmoid().flatten())
        outcomes.append(is_right(error, normals).flatten())
    chance, right = torch.cat(chances), torch.cat(outcomes).float()
    groups = torch.bucketize(chance, torch.tensor(EDGES))
    cells = (
        f"{chance[groups == k].mean():.2f}: {right[groups == k].mean():.2f}"
        for k in range(1, len(EDGES))
    )
    print(f"{name}, stated chance: share that is right\n  {', '.join(cells)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", default="shipped:slabs")
    parser.add_argument("--count", type=int, default=200, help="simulated test scenes")
    parser.add_argument("--rooms", type=Path, help="a folder of path-traced rooms")
    arguments = parser.parse_args()
    slabs = load_network(arguments.weights, ["slabs"])
    with torch.inference_mode():
        cost(slabs)
        reliability(slabs, "simulated", simulated(arguments.count))
        if arguments.rooms:
            reliability(slabs, "path-traced", path_traced(arguments.rooms))
