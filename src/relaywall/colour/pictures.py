"""Pictures for a screen to show: rendered objects, a folder or zip, or STL-10's files."""

import hashlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from relaywall.core.errors import InputError, absent_data
from relaywall.core.memory import require_memory
from relaywall.core.progress import track
from relaywall.datasets.cache import Arrays, cached
from relaywall.datasets.objects import BUILT_IN, Objects
from relaywall.io.collections import FileCollection, is_wanted
from relaywall.io.containers.container import reading
from relaywall.simulate.mesh import place
from relaywall.simulate.scenes.library import SPLITS
from relaywall.simulate.screen import GAMMA, SIDE
from relaywall.simulate.truth import ground_truth

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_STL_SIDE = 96


def load_pictures(sources: Sequence[str], split: str, count: int, data: Path) -> np.ndarray:
    """uint8 (picture, RGB, 64, 64): at most `count` from each source, in a fixed, mixed order."""
    parts = []
    for source in sources:
        if source == BUILT_IN:
            parts.append(cached(rendered_objects(), split, count, data, "objects", {})["pictures"])
            continue
        names, fetch = _listing(Path(source).expanduser())
        chosen = sorted((name for name in names if split_of(name) == split), key=_hash)[:count]
        if not chosen:
            raise InputError(
                f"{source} has {len(names)} pictures, which leaves none for {split}. Add more."
            )
        require_memory(6 * SIDE**2 * len(chosen), "This many pictures", "Lower the count.")
        parts.append(np.stack([_fitted(fetch(name)) for name in track(chosen, "Pictures")]))
    return np.concatenate(parts)


def split_of(name: str) -> str:
    """A tenth each for test and validation, by the name alone."""
    return {0: "test", 1: "validation"}.get(_hash(PurePosixPath(name).stem) % 10, "train")


def read_picture(content: bytes, path: Path) -> Image.Image:
    """Upright RGB of 8 bits, with anything transparent black."""
    with reading(path):
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=_FORMATS))
        if picture.mode.startswith("I;16"):
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        black = Image.new("RGBA", picture.size, "black")
        return Image.alpha_composite(black, picture.convert("RGBA")).convert("RGB")


def screen_picture(path: Path, crop: bool = True) -> np.ndarray:
    """One file as uint8 (RGB, 64, 64): its middle square, or else all of it."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a PNG or JPEG picture.")
    picture = read_picture(path.read_bytes(), path)
    return _fitted(picture if crop else picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def _fitted(picture: Image.Image) -> np.ndarray:
    return np.moveaxis(
        np.asarray(ImageOps.fit(picture, (SIDE, SIDE), Image.Resampling.LANCZOS)), -1, 0
    )


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.sha256(ascii(name).encode()).digest()[:8])


def _listing(path: Path) -> tuple[list[str], Callable[[str], Image.Image]]:
    if not path.exists():
        raise absent_data(path, "a folder or zip of photographs, or STL-10's files")
    if binaries := [path] if path.suffix == ".bin" else sorted(path.rglob("*_X.bin")):
        return _stl10(binaries)
    files = FileCollection(path)

    def fetch(name: str) -> Image.Image:
        return read_picture(files.read(name, 2), path / name)

    return list(map(str, files.names(SUFFIXES))), fetch


def is_picture(name: PurePosixPath) -> bool:
    return is_wanted(name, SUFFIXES)


def _stl10(paths: list[Path]) -> tuple[list[str], Callable[[str], Image.Image]]:
    arrays = {}
    for path in paths:
        if (size := path.stat().st_size) % (3 * _STL_SIDE**2) or not size:
            raise InputError(f"{path} is truncated, or is not one of STL-10's *_X.bin files.")
        arrays[path.stem] = np.memmap(path, np.uint8, "r").reshape(-1, 3, _STL_SIDE, _STL_SIDE)

    def fetch(name: str) -> Image.Image:
        stem, _, index = name.rpartition("-")
        return Image.fromarray(np.array(arrays[stem][int(index)].T))  # stored by columns

    return [
        f"{stem}-{index}" for stem, array in arrays.items() for index in range(len(array))
    ], fetch


def rendered_objects() -> Callable[[str, int], Arrays]:
    objects, axis = Objects([BUILT_IN]), np.linspace(0.5, -0.5, SIDE)

    def draw(split: str, index: int) -> Arrays:
        rng = np.random.default_rng([SPLITS.index(split), index])
        item = objects.pick(split, rng)
        turn = rng.uniform(-1, 1, 3) * (20, 25 if item.flat else 180, 8)
        meshes = place(
            item.make(rng), size=rng.uniform(0.7, 1), turn=turn, centre=rng.uniform(-0.08, 0.08, 3)
        )
        image = ground_truth(meshes, axis, axis, views=1, colour=True).image[0]
        return {
            "pictures": np.rint(255 * (image / (image.max() or 1)) ** (1 / GAMMA)).astype(np.uint8)
        }

    return draw
