"""Times on a GPU, copies to and from it included: f-k, LFE, a render and the default path."""

import argparse
from functools import partial

import numpy as np
import textbook
import torch
from networks import TIME, WALL, bike_capture

import relaywall
from relaywall.core.devices import choose_device
from relaywall.operators.migration import Migration
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.things import bike


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--size", type=int, default=256, help="scan points a side")
    arguments = parser.parse_args()
    device, side = choose_device(arguments.device), arguments.size
    capture, pitch = bike_capture(side), WALL / (side - 1)
    migrate, held = (
        Migration((side, side), (pitch, pitch), TIME),
        torch.tensor(capture.histograms).to(device),
    )
    scene = place([bike(5, np.random.default_rng(0))], size=1.2, centre=(0, 0, 1.1))
    solved = partial(relaywall.reconstruct, capture, device=device)
    jobs = {
        "the f-k operator, on data that is there": lambda: migrate.magnitude(held).max().item(),
        "fk, without preprocessing": partial(solved, "fk", preprocess=False),
        "lfe": partial(solved, "lfe"),
        "auto": solved,
        "a render": partial(relaywall.render, scene, like=capture, device=device),
    }
    print(f"| at {side} x {side} x {TIME.bins}, on {device} | milliseconds |\n|---|---|")
    for name, job in jobs.items():
        print(f"| {name} | {1e3 * textbook.best_seconds(job, 2):,.1f} |", flush=True)


if __name__ == "__main__":
    main()
