"""`relaywall lidar`: around the corner with a cheap lidar."""

from __future__ import annotations

import contextlib
import re
import uuid
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from cyclopts import App, Parameter

from relaywall.cli.console import say
from relaywall.cli.flags import RigFlags, Seed, parsed_options, typed
from relaywall.cli.interruptions import held_interruptions
from relaywall.cli.lidar_results import OUTPUTS, RATE, process, seen, write_frame_sheet
from relaywall.cli.objects import Place, posed_object, triple
from relaywall.core.devices import choose_device
from relaywall.core.errors import InputError, RigError
from relaywall.core.progress import track
from relaywall.core.reconstruction import Reconstruction
from relaywall.core.units import parse_length
from relaywall.io.keeping import refuse_unless
from relaywall.io.outputs import require_writable, write_whole
from relaywall.io.realsense.exports import Hints
from relaywall.io.realsense.recordings import read_frames
from relaywall.io.result_folder import fingerprint
from relaywall.simulate.lidar_rig import Rig

if TYPE_CHECKING:
    from relaywall.lidar.method import LidarMethod

lidar = App(name="lidar", help="See around a corner with a RealSense L515 and a glossy wall.")


Method = Literal["remapping", "unfolding"]


def _method(name: Method, weights: Path | None, device: str) -> LidarMethod:
    from relaywall.lidar.method import Unfolding
    from relaywall.lidar.remapping import Remapping

    if name == "unfolding" and weights:
        raise InputError("unfolding takes no weights. Leave out --weights, or --method.")
    return Unfolding() if name == "unfolding" else Remapping(weights, device)


@Parameter(name="*", group="What exports leave out")
@dataclass(frozen=True, kw_only=True)
class Exported:
    depth_unit: str | None = None
    """The length of one step of depth, like 0.25mm."""
    size: str | None = None
    """A .raw or .bin file's width and height in pixels, like 640x480."""
    infrared: Path | None = None
    """The infrared file, if it is not named like the depth file."""

    def hints(self) -> Hints:
        size = re.fullmatch(r"\s*(\d{1,5})\s*[x\u00d7,]\s*(\d{1,5})\s*", (self.size or "").lower())
        if self.size and not size:
            raise InputError(f"--size takes a width and a height, like 640x480, not '{self.size}'.")
        unit = parse_length(self.depth_unit) if self.depth_unit else None
        return Hints(unit, (int(size[2]), int(size[1])) if size else None, self.infrared)


@lidar.command(sort_key=0)
def reconstruct(
    recording: Path,
    /,
    *,
    out: Path = Path("out/lidar"),
    method: Method = "remapping",
    weights: Path | None = None,
    device: str = "auto",
    exported: Exported = Exported(),
) -> None:
    """Turn a recording into depth in metres, a mask, a picture and a point cloud.

    frames.h5 has every frame, and the other files show the last.

    Parameters
    ----------
    recording
        A .bag, a depth file with its infrared file beside it, a .npz, or a folder of exports.
    out
        The folder for the results.
    method
        remapping, by a network; or unfolding, which shows the beams alone and takes any rig.
    weights
        Weights for your rig, from 'relaywall lidar adapt'.
    device
        auto, cpu, cuda or cuda:N.
    """
    frames = read_frames(recording, exported.hints())
    files = sorted(recording.iterdir()) if recording.is_dir() else [recording]
    origin = fingerprint(filter(Path.is_file, files))
    process(_method(method, weights, device), frames, out, recording.absolute().name, origin)


@lidar.command(sort_key=1)
def live(
    recording: Path | None = None,
    /,
    *,
    out: Path = Path("out/lidar"),
    method: Method = "remapping",
    weights: Path | None = None,
    frames: int | None = None,
    device: str = "auto",
) -> None:
    """Reconstruct a connected lidar's frames until Ctrl-C, and then save them. Needs pyrealsense2.

    Parameters
    ----------
    recording
        A .bag to play in place of the lidar.
    out
        The folder for the results.
    method
        remapping, by a network; or unfolding, which shows the beams alone and takes any rig.
    weights
        Weights for your rig, from 'relaywall lidar adapt'.
    frames
        Stop after this many frames.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.io.realsense.device import stream

    if frames is not None and frames < 1:
        raise InputError("--frames must be at least 1.")

    def show(number: int, outcome: Reconstruction | RigError) -> None:
        if number % RATE == 1:
            shown = outcome if isinstance(outcome, RigError) else seen(outcome)
            with contextlib.suppress(OSError):  # a closed terminal must not cost the frames
                say(f"frame {number}: {shown}")

    with contextlib.closing(stream(recording)) as maps, held_interruptions() as interrupted:
        taken = (
            each.frame() for each in islice(takewhile(lambda _: not interrupted, maps), frames)
        )
        process(_method(method, weights, device), taken, out, "live", uuid.uuid4().hex, show)


@lidar.command(sort_key=2)
def adapt(
    folder: Path,
    /,
    *,
    out: Path = Path("runs/adapted"),
    weights: Path | None = None,
    window: Place = None,
    window_size: str | None = None,
    steps: int = 2400,
    tune_generator: bool = True,
    device: str = "auto",
    exported: Exported = Exported(),
) -> None:
    """Learn a new rig from a folder of recordings with labels.

    Parameters
    ----------
    folder
        Recordings, each with NAME_label.npy beside it, or all listed in labels.csv.
    out
        The run's folder, which gets weights.safetensors.
    weights
        Weights to start from, in place of the shipped ones.
    window
        The middle of the space that the labels show, like 57cm,0m,24cm.
    window_size
        The side of that window, like 28cm.
    steps
        The most steps to train all weights for.
    tune_generator
        Let the generator learn too. The paper keeps it as it is.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.lidar.labels import read_recordings
    from relaywall.lidar.remapping import SHIPPED_WEIGHTS
    from relaywall.training import adaptation

    if bool(window) != bool(window_size) or steps < 1:
        raise InputError("Give --window and --window-size together, and at least one step.")
    given = (*triple(window).tolist(), parse_length(window_size)) if window else None
    recordings = read_recordings(folder, exported.hints(), given)
    path = adaptation.adapt(
        recordings,
        str(weights or SHIPPED_WEIGHTS),
        out,
        steps,
        choose_device(device),
        say,
        tune_generator,
    )
    say(f"Use it with --weights {path}")


@lidar.command(sort_key=3)
def simulate(
    mesh: str | None = None,
    /,
    *,
    out: Path = Path("out/lidar_frames"),
    size: str = "16cm",
    at: Place = None,
    turn: Place = None,
    count: int = 1,
    seed: Seed = 0,
    force: bool = False,
    rig: RigFlags = None,
) -> None:
    """Simulate frames, with their true depth maps, and count the beams that carry hidden light.

    Parameters
    ----------
    mesh
        A mesh file or a built-in class, like chair. Without it, objects are drawn at random.
    out
        The folder for the frames, 00000.npz and on, and a picture of the first.
    size
        The mesh's longest side, like 16cm.
    at
        Its middle, like 57cm,0m,24cm; by default the window's.
    turn
        Degrees about x, y and z, like 0,30,0.
    count
        How many frames.
    seed
        The seed of the noise and of the objects.
    force
        Replace a different capture that is there already.
    """
    from relaywall.lidar.labels import write_labelled
    from relaywall.lidar.scenes import Labelled, LidarScenes, true_depth
    from relaywall.simulate.lidar import record, trace

    if not 1 <= count <= 10**5:
        raise InputError("--count must be from 1 to 100,000.")
    setup, rng = Rig(**parsed_options(typed(rig), Rig.options())), np.random.default_rng(seed)
    if setup.yaw < 0 and "window_x" not in typed(rig):
        setup = replace(setup, window_x=-setup.window_x)
    names = [f"{index:05}.npz" for index in range(count)]
    require_writable(out, [*names, "first.png"], "capture")
    scenes, lit = LidarScenes(setup, seed=seed), []
    if mesh:
        middle = f"{setup.window_x}m,{setup.window_y}m,{setup.window_z}m"
        meshes = posed_object(rng, mesh, size, at or middle, turn, None)
        returns, truth = trace(meshes, setup), true_depth(meshes, setup)
    for index, name in enumerate(track(names, "Frames")):
        example = (
            Labelled(record(returns, setup, rng), truth, mesh, int(returns.hidden.sum()))
            if mesh
            else scenes.draw("train", index)
        )
        lit.append(example.hidden_beams)
        writers: dict[str, Any] = {name: partial(write_labelled, example, setup)}
        if not index:
            writers["first.png"] = partial(write_frame_sheet, [example], [], "capture")
        write_whole(out, writers, "capture", refuse_unless(force))
    if any(lit):
        say(
            f"{np.mean(lit):.0f} of 5,120 pixels carry hidden "
            f"light{f', on average; {lit.count(0)} frames have none' * (count > 1)}"
        )
    else:
        say(
            "No pixel carries hidden light: the wall's direct return is the stronger everywhere. "
            "It takes a glossy wall with little matt reflectance, and a bright object near it."
        )
    say(f"wrote {count} frame{'s' * (count > 1)} and first.png to {out}")


@lidar.command(sort_key=4)
def demo(*, out: Path = Path("out/lidar_demo"), seed: Seed = 0) -> None:
    """Simulate objects that the weights never trained on, and reconstruct them.

    Parameters
    ----------
    out
        The folder for the pictures.
    seed
        The seed of the objects and the noise.
    """
    from relaywall.lidar.remapping import Remapping
    from relaywall.lidar.scenes import LidarScenes

    require_writable(out, ["objects.png", *OUTPUTS], "result")
    remapping = Remapping()
    scenes = LidarScenes(remapping.rig, seed=seed)
    examples = [
        *(scenes.draw("test", index) for index in range(7)),
        scenes.draw("test", 0, empty=True),
    ]
    results = [remapping(each.frame) for each in examples]
    process(
        remapping,
        [examples[0].frame],
        out,
        f"A simulated {examples[0].label}",
        fingerprint([], seed),
    )
    write_whole(
        out, {"objects.png": partial(write_frame_sheet, examples, results, "result")}, "result"
    )
    say(f"Open {out / 'objects.png'}")
