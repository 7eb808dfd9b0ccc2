"""`relaywall simulate`."""

import dataclasses
import itertools
import math
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

from relaywall.analysis.view import View
from relaywall.cli.console import say
from relaywall.cli.flags import DetectorFlags, Seed, parsed_options, typed
from relaywall.cli.objects import Place, posed_object, triple
from relaywall.core.capture import Capture
from relaywall.core.errors import InputError, OutputError
from relaywall.core.progress import track
from relaywall.core.scan import Scan
from relaywall.core.time_axis import TimeAxis
from relaywall.core.units import parse_length, parse_time
from relaywall.io.keeping import refuse_unless
from relaywall.io.labelled import ROUNDING
from relaywall.io.loading import load
from relaywall.io.outputs import require_writable, write_whole
from relaywall.io.responses import read_response
from relaywall.io.sources import Sources
from relaywall.io.truths import write_truth
from relaywall.io.writers import WRITERS, chosen_format, write_frames
from relaywall.simulate.detector import Detector
from relaywall.simulate.patterns import make_scan
from relaywall.simulate.renderer import render
from relaywall.simulate.scenes.library import BUILDERS
from relaywall.simulate.truth import ground_truth

Each = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="The scan")
@dataclasses.dataclass(kw_only=True)
class Setup:
    pattern: str | None = None
    """confocal (the default), fixed, exhaustive or scattered."""
    points: int | None = None
    """Scan points along each side; 64 by default."""
    wall_size: str | None = None
    """Distance between the outermost scan points; 2m by default."""
    laser: Place = None
    """Keep the laser on this wall point, like 10cm,0m,0m. For fixed, the middle by default."""
    bin_width: str | None = None
    """Width of a time bin; 32ps by default."""
    bins: int | None = None
    """Time bins; 512 by default."""
    start: Place = None
    """The time of the first bin, like 2ns."""
    laser_position: Place = None
    """Where the laser stands, like 1m,0m,50cm. With the sensor's, times include the legs."""
    sensor_position: Place = None
    """Where the sensor stands, likewise."""


def simulate(
    meshes: list[str],
    /,
    *,
    out: Path = Path("capture.h5"),
    size: Each = None,
    at: Each = None,
    turn: Each = None,
    material: Each = None,
    move: Each = None,
    frames: int | None = None,
    like: Path | None = None,
    colour: bool = False,
    response: Path | None = None,
    seed: Seed = 0,
    samples: int | None = None,
    device: str = "auto",
    force: bool = False,
    setup: Setup | None = None,
    detector: DetectorFlags = None,
) -> None:
    """Render meshes into a capture, with its ground truth beside it as NAME_truth.h5.

    Without a detector flag the capture is free of noise.
    Give --size, --at, --turn, --material and --move once, or once for each object.

    Parameters
    ----------
    meshes
        OBJ, GLB, PLY, STL or OFF files, in metres; or built-in classes, like chair or letter.
    out
        The capture file to write: .h5 or .mat.
    size
        Scale an object to this longest side, like 80cm.
    at
        Move an object's middle here, like 0m,10cm,1m. The wall is z = 0, and y is up.
    turn
        Turn an object by degrees about x, y and z, like 0,30,0.
    material
        diffuse (the default), glossy, specular or retroreflective.
    move
        Move an object this far in the course of a sequence, like 40cm,0m,-20cm.
    frames
        Write a sequence of this many frames. The truth is the first frame's.
    like
        A capture, or a description, whose scan and time axis to use.
    colour
        Render red, green and blue.
    response
        A file with one measured histogram of the instrument's response, on the same bins.
    seed
        The seed of the noise, of scattered points and of built-in objects.
    samples
        Points on the surfaces. More is smoother and slower.
    device
        auto, cpu, cuda or cuda:N.
    force
        Replace a different capture that is there already.
    """
    format, truth_name = chosen_format(out, None), f"{out.stem}_truth.h5"
    require_writable(out.parent, [out.name, truth_name], "capture")
    if like and like.exists() and out.exists() and out.samefile(like):
        raise OutputError(f"{out} is the capture given as --like. Choose another name.")
    if like and typed(setup):
        raise InputError("--like leaves no room for scan flags. Leave out one or the other.")
    if (frames is None) != (move is None) or (
        frames is not None and (frames < 2 or format == "mat")
    ):
        raise InputError("A sequence needs --move, --frames of 2 or more, and a .h5 file.")
    noise = Detector(**parsed_options(typed(detector), Detector.options()))
    response_on = cache(_on_its_bins)  # read once for all frames
    rng = np.random.default_rng(seed)
    poses = (
        _for_each(len(meshes), *flag)
        for flag in (("size", size), ("at", at), ("turn", turn), ("material", material))
    )
    objects = [posed_object(rng, *pose) for pose in zip(meshes, *poses, strict=True)]
    ways = [triple(each or "0m,0m,0m") for each in _for_each(len(meshes), "move", move)]
    scene = [mesh for each in objects for mesh in each]
    geometry: dict[str, Any] = {"like": load(like)} if like else _geometry(setup or Setup(), rng)

    def recorded(frame: int) -> Capture:
        moved = [
            dataclasses.replace(mesh, vertices=mesh.vertices + way * frame / ((frames or 2) - 1))
            for each, way in zip(objects, ways, strict=True)
            for mesh in each
        ]
        clean = render(moved, **geometry, colour=colour, samples=samples, device=device)
        noisy = typed(detector) or response
        measured = response_on(response, clean.time.bin_width) if response else None
        return noise.record(clean, [seed, frame] if frame else seed, measured) if noisy else clean

    capture, later = (
        recorded(0),
        (recorded(each) for each in track(range(1, frames or 1), "Frames")),
    )
    label = meshes[0] if meshes[0] in BUILDERS else Path(meshes[0]).absolute().parent.name
    truth = ground_truth(
        scene, *View().lateral_axes(capture.scan), label=label, colour=colour, normals=True
    )
    writers = {
        out.name: partial(write_frames, itertools.chain([capture], later))
        if frames
        else partial(WRITERS[format], capture),
        truth_name: partial(write_truth, truth.arrays()),
    }
    write_whole(out.parent, writers, "capture", refuse_unless(force))
    say(
        f"{capture.summary()}; the scene spans z = {truth.box[0, 2]:.2f} to {truth.box[1, 2]:.2f} m"
    )
    say(f"wrote {out} and {out.with_name(truth_name)}")


def _on_its_bins(response: Path, bin_width: float) -> np.ndarray:
    read = read_response(str(response.absolute()), bin_width, Sources(Path(), response))
    if not math.isclose(read.bin_width, bin_width, rel_tol=ROUNDING):
        raise InputError(
            f"{response} has bins of {1e12 * read.bin_width:.4g} ps, and the capture of "
            f"{1e12 * bin_width:.4g}. Use the same bins."
        )
    return read.counts


def _for_each(count: int, flag: str, values: list[str] | None) -> list[str | None]:
    if values and len(values) not in (1, count):
        raise InputError(
            f"--{flag} is given {len(values)} times for {count} objects. Give it once, or for each."
        )
    return [values[index % len(values)] if values else None for index in range(count)]


def _geometry(setup: Setup, rng: np.random.Generator) -> dict[str, Any]:
    pattern = (setup.pattern or ("fixed" if setup.laser else "confocal")).lower()
    if setup.laser and pattern != "fixed":
        raise InputError("--laser is for --pattern fixed. Leave out one of them.")
    points, bins = (
        default if given is None else given
        for given, default in ((setup.points, 64), (setup.bins, 512))
    )
    if not 2 <= points <= 2048:
        raise InputError("--points must be from 2 to 2048.")
    scan = make_scan(pattern, points, parse_length(setup.wall_size or "2m"), rng)
    laser = triple(setup.laser or "0m,0m,0m") if pattern == "fixed" else scan.laser
    origins = [
        None if each is None else triple(each)
        for each in (setup.laser_position, setup.sensor_position)
    ]
    legs = any(each is not None for each in origins)
    time = TimeAxis(
        parse_time(setup.bin_width or "32ps"), bins, parse_time(setup.start or "0s"), legs
    )
    return {"scan": Scan(laser, scan.sensor, *origins), "time": time}
