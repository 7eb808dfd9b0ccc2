"""`relaywall evaluate`: one subcommand a suite, all in the same form."""

from __future__ import annotations

import json as json_text
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from relaywall.cli.console import beside_json, say
from relaywall.cli.flags import Names, Seed
from relaywall.cli.method_names import split_names, typed_methods
from relaywall.core.devices import choose_device
from relaywall.core.errors import InputError, suggest
from relaywall.core.signature import signature
from relaywall.io.outputs import Writer, require_writable, write_whole
from relaywall.io.tables import INTERVALS, markdown, write_csv, write_latex, write_markdown

if TYPE_CHECKING:
    import torch

    from relaywall.evaluation.report import Report

evaluate = App(name="evaluate", help="Score the methods on freshly made test scenes.")
Runs = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Shared:
    """The flags of every suite.

    Parameters
    ----------
    count
        How many test scenes; each suite has a default.
    seed
        The seed of the scenes and their noise.
    json
        Print only {row: {metric: mean}}.
    against
        The row that paired differences are taken from; by default the first.
    out
        The folder for the pictures, the tables as Markdown and LaTeX, and each scene's values.
    device
        auto, cpu, cuda or cuda:N.
    """

    count: int | None = None
    seed: Seed = 0
    json: bool = False
    against: str | None = None
    out: Path = Path("out/evaluate")
    device: str = "auto"

    def run(
        self, name: str, usual_count: int, suite: Callable[[int, int, torch.device], Report]
    ) -> None:
        from relaywall.view.sheets import write_sheet

        count = usual_count if self.count is None else self.count
        if not 1 <= count <= 10**6:
            raise InputError("--count must be from 1 to 1,000,000.")
        names = [f"{name}.{ending}" for ending in ("png", "csv", "md", "tex")]
        require_writable(self.out, names, "sheet")
        report = suite(count, self.seed, choose_device(self.device))
        entries, rows = report.scores.entries, list(report.scores.table())
        reference = self.against if self.against in rows else next(iter(rows), "")
        tables = list(report.tables(reference))
        if self.json:
            print(json_text.dumps(report.figures))
        else:
            print(*(markdown(*each) for each in tables), f"± gives {INTERVALS}.", sep="\n")
        metrics = list(dict.fromkeys(metric for each in entries for metric in each.metrics))
        values = ([*each[:3], *map(each.metrics.get, metrics)] for each in entries)
        writers: list[Writer] = [
            partial(write_sheet, report.sheet, "sheet"),
            partial(write_csv, ["scene", "row", "group", *metrics], values, signature("sheet")),
            partial(write_markdown, tables, "sheet"),
            partial(write_latex, tables, "sheet"),
        ]
        with beside_json(self.json):
            write_whole(self.out, dict(zip(names, writers, strict=True)), "sheet")
        if not self.json:
            say(f"Wrote {', '.join(names)} to {self.out}")
        if self.against not in (None, reference):  # only now are the rows known; nothing is lost
            raise InputError(
                f"There is no row '{self.against}', so the differences are from {reference}. "
                f"{suggest(str(self.against), rows)}"
            )


@evaluate.command
def transient(
    *,
    meshes: Path | None = None,
    weights: Runs = None,
    methods: Names = None,
    shared: Shared = Shared(),
) -> None:
    """Every method at 10, 100 and 1,000 photons a point. Depth errors are metres.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    weights
        Runs or weights files, each to get a row of its own.
    methods
        Only these methods; one of your own as module:name.
    """
    from relaywall.evaluation.transient import evaluate_transient

    shared.run(
        "transient",
        12,
        partial(
            evaluate_transient,
            methods=typed_methods(methods, quick=True),
            meshes=meshes,
            weights=weights or (),
        ),
    )


@evaluate.command
def surfaces(
    *, meshes: Path | None = None, methods: Names = None, shared: Shared = Shared()
) -> None:
    """Every method's surface on curved solids: F-score within 1 cm, depths and normals.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    methods
        Only these methods; one of your own as module:name.
    """
    from relaywall.evaluation.surfaces import evaluate_surfaces

    shared.run(
        "surfaces", 4, partial(evaluate_surfaces, methods=typed_methods(methods), meshes=meshes)
    )


@evaluate.command
def photons(files: list[Path], /, *, methods: Names = None, shared: Shared = Shared()) -> None:
    """The detail that each method keeps of real captures cut to 1 to 300 photons a point.

    Parameters
    ----------
    files
        Captures of photon counts, or .toml descriptions.
    methods
        Only these methods; one of your own as module:name.
    """
    from relaywall.evaluation.photons import evaluate_photons

    only = typed_methods(methods, quick=True)
    shared.run(
        "photons",
        len(files),
        lambda count, seed, device: evaluate_photons(files[:count], only, seed, device),
    )


@evaluate.command
def recognition(
    *,
    meshes: Path | None = None,
    weights: Path | None = None,
    classes: Names = None,
    shared: Shared = Shared(),
) -> None:
    """Class and box, end to end and from f-k, LFE and true pictures.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    weights
        A recognizer's weights, in place of the shipped ones.
    classes
        Only these classes.
    """
    from relaywall.evaluation.recognition import evaluate_recognition

    only = split_names(classes)
    shared.run(
        "recognition", 84, partial(evaluate_recognition, meshes=meshes, weights=weights, only=only)
    )


@evaluate.command
def multiview(
    *,
    meshes: Path | None = None,
    weights: Path | None = None,
    colour: bool = False,
    shared: Shared = Shared(),
) -> None:
    """LFE's views against a turned f-k volume, by tilt. Depth errors are metres.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    weights
        LFE weights, in place of the shipped ones.
    colour
        Use red, green and blue captures.
    """
    from relaywall.evaluation.multiview import evaluate_multiview

    shared.run(
        "multiview", 12, partial(evaluate_multiview, meshes=meshes, weights=weights, colour=colour)
    )


@evaluate.command
def real(files: list[Path], /, *, weights: Runs = None, shared: Shared = Shared()) -> None:
    """Networks on real captures, beside the classical picture.

    Parameters
    ----------
    files
        Confocal captures, or .toml descriptions.
    weights
        Runs or weights files, each to get a row of its own.
    """
    from relaywall.evaluation.real import evaluate_real

    shared.run(
        "real",
        len(files),
        lambda count, _, device: evaluate_real(files[:count], weights or (), device),
    )


@evaluate.command
def bikes(
    folder: Path, /, *, weights: Runs = None, points: int = 256, shared: Shared = Shared()
) -> None:
    """The test split of Chen et al.'s bike set, by the metrics of the published tables.

    Parameters
    ----------
    folder
        The unpacked bike set.
    weights
        Runs or weights files, each to get a row beside f-k and the light-cone transform.
    points
        Scan points a side: 256 as released, or 128 as many papers sum them.
    """
    from relaywall.evaluation.bikes import evaluate_bikes

    shared.run(
        "bikes",
        10**6,
        lambda count, _, device: evaluate_bikes(folder, weights or (), points, count, device),
    )


@evaluate.command
def lidar(
    *,
    meshes: Path | None = None,
    weights: Path | None = None,
    unet: Path | None = None,
    bank: int = 2000,
    data: Path = Path("data"),
    shared: Shared = Shared(),
) -> None:
    """Two-step remapping and its baselines, on the weights' own rig. Depth errors are metres.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    weights
        Lidar weights, in place of the shipped ones.
    unet
        The same for the U-Net, whose row is left out if it knows another rig.
    bank
        Training scenes for the nearest example and the mean shape.
    data
        The folder that keeps those scenes for later runs.
    """
    from relaywall.evaluation.lidar import evaluate_lidar

    shared.run(
        "lidar",
        200,
        partial(evaluate_lidar, meshes=meshes, weights=weights, unet=unet, bank=bank, data=data),
    )


@evaluate.command
def adaptation(
    *,
    meshes: Path | None = None,
    weights: Path | None = None,
    steps: int = 2400,
    shared: Shared = Shared(),
) -> None:
    """The paper's protocol on a second lidar rig, before and after adapting. --count is objects.

    Parameters
    ----------
    meshes
        A folder or zip of <class>/<mesh> whose test families to use, in place of the built-in ones.
    weights
        Lidar weights to start from, in place of the shipped ones.
    steps
        The most steps to train all weights for.
    """
    from relaywall.training.adaptation_suite import evaluate_adaptation

    shared.run(
        "adaptation", 54, partial(evaluate_adaptation, meshes=meshes, weights=weights, steps=steps)
    )


@evaluate.command
def colour(
    *,
    pictures: Path | None = None,
    weights: Path | None = None,
    data: Path = Path("data"),
    shared: Shared = Shared(),
) -> None:
    """A hidden screen's picture: remapping, a tuned linear inverse and the mean picture.

    Parameters
    ----------
    pictures
        A folder or zip of pictures, or STL-10's files, in place of rendered objects.
    weights
        Colour weights, in place of the shipped ones.
    data
        The folder that keeps the rendered objects for later runs.
    """
    from relaywall.evaluation.colour import evaluate_colour

    shared.run(
        "colour", 100, partial(evaluate_colour, pictures=pictures, weights=weights, data=data)
    )
