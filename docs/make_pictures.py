"""Draws the manual's pictures of symptoms, from simulated captures: python docs/make_pictures.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import relaywall
from relaywall.simulate.detector import Detector
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.patterns import text
from relaywall.view.panels import draw_front

SCAN, TIME = relaywall.Scan.confocal(48, 48, 1.0), relaywall.TimeAxis(32e-12, 320)
AS_STATED = {"method": "phasor", "calibrate": False}


def letter(x=0.0):
    return place([text("F", np.ones(3))], size=0.45, centre=(x, 0, 0.6))


def symptoms():
    """By name: a spoiled capture, and the options that leave its fault in place."""
    light = relaywall.render(letter(), scan=SCAN, time=TIME)
    aside = relaywall.render(letter(0.12), scan=SCAN, time=TIME)
    askew = relaywall.render(letter(0.3), scan=relaywall.Scan([-0.5, 0, 0], SCAN.sensor), time=TIME)
    good, off_centre = (Detector(photons=3000, ambient=300).record(k, 0) for k in (light, aside))
    serpentine, backlash = off_centre.histograms.copy(), good.histograms.copy()
    serpentine[1::2], backlash[1::2] = serpentine[1::2, ::-1], np.roll(backlash[1::2], 5, 1)
    ghost = good.histograms + 1.5 * good.histograms.max() * (np.abs(np.arange(TIME.bins) - 135) < 2)
    sharp = AS_STATED | {"wavelength": 0.07}
    return {
        "right": (good, sharp),
        "blurred": (replace(good, scan=relaywall.Scan.confocal(48, 48, 1.25)), sharp),
        "mirrored": (good.with_rows(good.histograms[:, ::-1]), sharp),
        "twice": (good.with_rows(serpentine), sharp),
        "doubled": (good.with_rows(backlash), sharp),
        "sheet": (good.with_rows(ghost), sharp | {"background": False}),
        "speckled": (
            Detector(photons=1.5, ambient=10).record(light, 0),
            AS_STATED | {"wavelength": 0.11},
        ),
        "edges": (Detector(photons=3000, ambient=300).record(askew, 0), AS_STATED),
        "nothing": (Detector(photons=0, ambient=300).record(light, 0), {}),
    }


def main():
    for name, (capture, options) in symptoms().items():
        figure = Figure((2.3, 2.2), dpi=80, layout="constrained")
        draw_front(figure.subplots(), "", relaywall.reconstruct(capture, **options))
        figure.savefig(Path(__file__).parent / f"pictures/symptom_{name}.png")


if __name__ == "__main__":
    main()
