"""A folder or zip of `<class>/<mesh>`, such as ShapeNet or ModelNet."""

import re
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from relaywall.core.errors import InputError, absent_data
from relaywall.io.collections import FileCollection
from relaywall.simulate.mesh import Mesh
from relaywall.simulate.mesh_files import SUFFIXES, load_meshes, parse_meshes
from relaywall.simulate.scenes.library import Item


def _loaded(files: FileCollection, name: str, rng: np.random.Generator) -> list[Mesh]:
    if files.archive:
        return parse_meshes(name, partial(files.read, growth=20))
    return load_meshes(files.path / name)


def collection(path: Path) -> list[Item]:
    """The meshes of a collection, by name. None is read until it is made."""
    if not path.exists():
        raise absent_data(path, "a folder or zip of meshes, as <class>/<mesh>")
    files = FileCollection(path)
    archive = files.archive
    names = [name for name in files.names(SUFFIXES) if archive or len(name.parts) > 1]
    # An archive often wraps its classes in one folder.
    wrapped = len({name.parts[0] for name in names}) == 1 and all(
        len(name.parts) > 2 and name.parts[1] not in ("train", "test", _model(name))
        for name in names
    )
    skip = int(wrapped and archive is not None)
    items = [
        Item(str(name), name.parts[skip], family_of(name), partial(_loaded, files, str(name)))
        for name in names
        if len(name.parts) > 1 + skip
    ]
    if not items:
        raise InputError(
            f"{path} holds no <class>/<mesh>. Put each {', '.join(SUFFIXES)} file in its "
            "class's folder."
        )
    return items


def empty_classes(path: Path, items: list[Item]) -> list[str]:
    """The class folders of a collection that gave none of its `items`."""
    if path.is_dir():
        folders = {each.name for each in path.iterdir() if each.is_dir()}
    else:
        level = PurePosixPath(items[0].name).parts.index(items[0].label)
        with zipfile.ZipFile(path) as archive:
            names = [name.split("/") for name in archive.namelist() if "__MACOSX" not in name]
        folders = {parts[level] for parts in names if len(parts) > level + 1}
    return sorted(name for name in folders - {item.label for item in items} if name[:1] != ".")


def _model(name: PurePosixPath) -> str:
    """The part of a path that names the object. ShapeNet calls every file `model`."""
    parts = [*name.parts[1:-1], name.stem]
    return next(
        (part for part in parts[::-1] if not re.fullmatch("models?(_normalized)?", part)), name.stem
    )


def family_of(name: PurePosixPath) -> str:
    """An id or a serial number names one object; other names go by their first two words.

    >>> [family_of(PurePosixPath(name)) for name in ("a/kit_chairDesk.ply", "a/kit_Chair_2.ply")]
    ['kit chair', 'kit chair']
    >>> family_of(PurePosixPath("chair/train/chair_0042.off"))
    'chair_0042'
    """
    model = _model(name)
    words = re.findall(r"[A-Z]?[a-z]+(?:\d[a-z](?![a-z]))?|[A-Z]+", model)
    if not words or re.fullmatch(r"[0-9a-f-]{12,}|.*\d{4,}", model):
        return model
    return " ".join(words[:2]).lower()
