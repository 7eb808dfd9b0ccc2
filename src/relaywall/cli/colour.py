"""`relaywall colour`: a hidden screen's picture from a photograph of the wall."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from cyclopts import App

from relaywall.cli.console import say
from relaywall.cli.flags import ScreenFlags, Seed, parsed_options, typed
from relaywall.core.errors import InputError
from relaywall.core.signature import signature
from relaywall.core.toml_files import read_toml
from relaywall.io.keeping import refuse_unless
from relaywall.io.outputs import Writer, require_writable, write_whole
from relaywall.io.result_folder import fingerprint, write_results
from relaywall.simulate.screen import GAMMA, ScreenRig, photograph
from relaywall.view.sheets import Sheet, write_picture, write_sheet

colour = App(
    name="colour", help="See a hidden screen in full colour, from a photograph of the wall."
)


@colour.command(sort_key=0)
def reconstruct(
    wall: Path,
    /,
    *,
    out: Path = Path("out/colour"),
    depth: Path | None = None,
    weights: Path | None = None,
    method: Literal["remapping", "linear"] = "remapping",
    recipe: Path | None = None,
    smoothing: float | None = None,
    device: str = "auto",
    rig: ScreenFlags = None,
) -> None:
    """Turn a photograph of the wall into the screen's picture.

    Parameters
    ----------
    wall
        The photograph, cropped to the rig's view: a picture file, or a linear .npy or .npz.
    out
        The folder for picture.png and overview.png.
    depth
        The lidar's depth map of that view, as .npy in metres. By default it is the rig's.
    weights
        remapping: weights for your rig, in place of the shipped ones.
    method
        remapping, or linear for the regularised inverse of a rig that you describe.
    recipe
        linear: a recipe whose [network] section describes the rig.
    smoothing
        linear: the weight of total variation, like 0.001. By default, held-out pixels choose it.
    device
        auto, cpu, cuda or cuda:N.
    """
    from relaywall.colour.photographs import read_depths, read_photograph

    require_writable(out, ["picture.png", "overview.png"], "result")
    if smoothing is not None and not 1e-12 <= smoothing <= 1e6:
        raise InputError("--smoothing must be from 1e-12 to 1e6.")
    light = read_photograph(wall)
    if method == "linear":
        from relaywall.colour.fitting import fit_screen
        from relaywall.colour.linear import require_explained

        if weights or depth or not (recipe or typed(rig)):
            raise InputError(
                "linear takes the rig from --recipe or its flags, and no --weights or --depth."
            )
        fitted = fit_screen(light, described_rig(recipe, rig), smoothing)
        require_explained(fitted.unexplained, "Check the rig and the crop.")
        say(fitted.summary())
        picture = fitted.picture
    else:
        from relaywall.colour.remapping import ColourRemapping

        if recipe or typed(rig) or smoothing:
            raise InputError(
                "Weights carry their own rig. Leave out the rig and --smoothing, or use --method "
                "linear."
            )
        remapping, depths = ColourRemapping(weights, device), read_depths(depth) if depth else None
        remapping.require_known(light, depths)
        picture = remapping(light[None], depths)[0]
    sheet = Sheet(["wall", method])
    sheet.add("", [_shown(light / (light.max() or 1)), np.moveaxis(picture, 0, -1)])
    origin = fingerprint([wall])
    writers = {
        "picture.png": partial(write_picture, np.moveaxis(picture, 0, -1), "result"),
        "overview.png": partial(write_sheet, sheet, "result", origin=origin),
    }
    write_results(out, writers, origin)
    say(f"wrote {', '.join(writers)} to {out}")


@colour.command(sort_key=1)
def simulate(
    picture: Path,
    /,
    *,
    out: Path = Path("out/colour_wall"),
    recipe: Path | None = None,
    seed: Seed = 0,
    force: bool = False,
    rig: ScreenFlags = None,
) -> None:
    """Photograph the wall while the hidden screen shows a picture.

    Parameters
    ----------
    picture
        A PNG or JPEG file, whose middle square is shown.
    out
        The folder for wall.npz, with the linear photograph and the depth map, and wall.png.
    recipe
        A recipe whose [network] section describes the rig.
    seed
        The seed of the noise.
    force
        Replace a different capture that is there already.
    """
    from relaywall.colour.pictures import screen_picture

    setup = described_rig(recipe, rig)
    light = photograph(screen_picture(picture)[None] / 255, setup, np.random.default_rng(seed))[0]
    arrays: dict[str, Any] = {
        "format_version": 1,
        "wall": np.moveaxis(light, 0, -1),
        "depth": setup.camera_depths(),
    }
    writers: dict[str, Writer] = {
        "wall.npz": lambda path: np.savez(
            path, signature=np.bytes_(signature("capture")), allow_pickle=False, **arrays
        ),
        "wall.png": partial(write_picture, _shown(light), "capture"),
    }
    write_whole(out, writers, "capture", refuse_unless(force))
    say(f"wrote {', '.join(writers)} to {out}")


@colour.command(sort_key=2)
def demo(*, out: Path = Path("out/colour_demo"), seed: Seed = 0) -> None:
    """Show objects that the weights never trained on, and recover them from the wall.

    Parameters
    ----------
    out
        The folder for the pictures.
    seed
        The seed of the objects and the noise.
    """
    from relaywall.colour.pictures import rendered_objects
    from relaywall.colour.remapping import ColourRemapping

    require_writable(out, ["pictures.png"], "result")
    remapping, draw = ColourRemapping(), rendered_objects()
    pictures = np.stack([draw("test", 8 * seed + index)["pictures"] for index in range(8)]) / 255
    walls, sheet = (
        photograph(pictures, remapping.rig, np.random.default_rng(seed)),
        Sheet(["wall", "screen", "recovered"]),
    )
    for wall, *shown in zip(walls, pictures, remapping(walls), strict=True):
        sheet.add("", [_shown(wall), *(np.moveaxis(each, 0, -1) for each in shown)])
    write_whole(out, {"pictures.png": partial(write_sheet, sheet, "result")}, "result")
    say(f"Open {out / 'pictures.png'}")


def _shown(light: np.ndarray) -> np.ndarray:
    return np.moveaxis(light.clip(0, 1) ** (1 / GAMMA), 0, -1)


def described_rig(recipe: Path | None, flags: ScreenFlags) -> ScreenRig:
    written = read_toml(recipe, 1).get("network") if recipe else {}
    if not isinstance(written, dict):
        raise InputError(f"{recipe} has no [network] section to describe the rig.")
    from relaywall.networks.colour import ColourDesign
    from relaywall.networks.colour_spatial import SpatialColourDesign

    spatial = written.pop("architecture", None) == "colour_spatial"
    rig = ScreenRig.within(
        (SpatialColourDesign if spatial else ColourDesign).parse(written, "network")
    )
    return dataclasses.replace(rig, **parsed_options(typed(flags), ScreenRig.options()))
