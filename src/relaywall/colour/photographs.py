"""Photographs of the wall as users have them, alone or paired with what the screen showed."""

from pathlib import Path, PurePosixPath

import numpy as np
from skimage.transform import resize_local_mean

from relaywall.colour.pictures import SUFFIXES, is_picture, read_picture, screen_picture, split_of
from relaywall.core.errors import InputError
from relaywall.core.progress import track
from relaywall.datasets.cache import Arrays, stacked
from relaywall.io.containers import open_container
from relaywall.simulate.screen import GAMMA, SIDE


def read_photograph(path: Path) -> np.ndarray:
    """Linear (RGB, 64, 64) light. A picture file has a display's gamma, and an array is linear."""
    if path.suffix.lower() in SUFFIXES and path.is_file():
        light = (np.asarray(read_picture(path.read_bytes(), path), np.float32) / 255) ** GAMMA
    else:
        light = _array(path, "wall")
    if light.ndim != 3 or light.shape[-1] != 3 or not np.isfinite(light).all():
        raise InputError(
            f"{path} is no photograph: it needs finite (row, column, RGB) values, not "
            f"{light.shape}."
        )
    return np.stack([_resized(light[..., channel]) for channel in range(3)])


def read_depths(path: Path) -> np.ndarray:
    """(64, 64) metres, NaN where there is no reading."""
    depths = _array(path, "depth")
    if depths.ndim != 2 or np.nanmax(depths, initial=0) > 100:
        raise InputError(f"{path} is no depth map: it needs (row, column) metres.")
    valid = (depths > 0) & np.isfinite(depths)
    share = _resized(valid.astype(np.float32))
    return _resized(np.where(valid, depths, 0)) / np.where(share > 0, share, np.nan)


def read_pairs(folder: Path, split: str) -> Arrays:
    """`wall/NAME` and `screen/NAME`, with `depth/NAME.npy` if there is such a folder."""
    walls, screens = (
        {
            each.stem: each
            for each in sorted((folder / side).glob("*"))
            if is_picture(PurePosixPath(each.name)) or (side, each.suffix) == ("wall", ".npy")
        }
        for side in ("wall", "screen")
    )
    for name in sorted(walls.keys() ^ screens.keys()):
        raise InputError(
            f"'{name}' is in only one of {folder / 'wall'} and {folder / 'screen'}. Complete the "
            "pair."
        )
    if not (names := [name for name in walls if split_of(name) == split]):
        raise InputError(
            f"{folder} has {len(walls)} pairs of wall/NAME.png and screen/NAME.png, which leaves "
            f"none for {split}. Add more."
        )

    def pair(name: str) -> Arrays:
        has_depth = (folder / "depth").is_dir()
        depths = (
            read_depths(folder / "depth" / f"{name}.npy")
            if has_depth
            else np.zeros((SIDE, SIDE), np.float32)
        )
        return {
            "walls": read_photograph(walls[name]),
            "depths": depths,
            "pictures": screen_picture(screens[name], crop=False),
        }

    return stacked([pair(name) for name in track(names, "Pairs")])


def _array(path: Path, name: str) -> np.ndarray:
    file = open_container(path)
    if not file.has(name) and len(file.entries) != 1:
        raise InputError(f"{path} holds {', '.join(file.entries)}. Name the array '{name}'.")
    return np.asarray(file.array(name if file.has(name) else next(iter(file.entries))), np.float32)


def _resized(channel: np.ndarray) -> np.ndarray:
    """By areas. Whole pixels alone would move a shadow's edge to and fro."""
    return resize_local_mean(channel.astype(np.float32), (SIDE, SIDE)).astype(np.float32)
