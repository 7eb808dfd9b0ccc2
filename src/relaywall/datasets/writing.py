"""Writing a data set: shard by shard, shared among ranks, and resumable."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from relaywall.core.errors import OutputError
from relaywall.core.progress import track
from relaywall.core.signature import signature
from relaywall.datasets import shards
from relaywall.datasets.drawing import Example, SceneSource
from relaywall.io.keeping import overwrite
from relaywall.io.outputs import remove_leftovers, require_writable, write_whole
from relaywall.simulate.scenes.library import SPLITS


def start_dataset(source: SceneSource, folder: Path) -> None:
    """Make the folder this set's, or make sure that it is."""
    _try_out(source)
    _claim(source, folder)


def folder_name(source: SceneSource) -> str:
    """A name that only this very set has."""
    return hashlib.sha256(json.dumps(_manifest(source), sort_keys=True).encode()).hexdigest()[:10]


def write_dataset(
    source: SceneSource, folder: Path, workers: int = 1, rank: int = 0, ranks: int = 1
) -> tuple[int, int, int]:
    """Write this rank's missing shards. Returns how many it wrote, and the set has, and needs."""
    start_dataset(source, folder)
    size, every = source.recipe.values["shard_size"], []
    for split in SPLITS:
        indices = range(source.recipe.values[f"count.{split}"])
        every += [
            (shards.shard_path(folder, split, first // size), split, indices[first : first + size])
            for first in indices[::size]
        ]
    for split in SPLITS:
        remove_leftovers(folder / split)
    for path, _, _ in every[rank::ranks]:
        require_writable(path.parent, [path.name], shards.KIND)
    missing = [shard for shard in every[rank::ranks] if not shard[0].exists()]
    with ThreadPoolExecutor(workers) as pool:
        for path, split, indices in track(missing, "Shards"):
            shards.save_shard(_in_order(pool, workers, source, split, indices), path)
    return len(missing), sum(path.exists() for path, _, _ in every), len(every)


def _in_order(
    pool: ThreadPoolExecutor, ahead: int, source: SceneSource, split: str, indices: Sequence[int]
) -> Iterator[Example]:
    """Only a few examples are ever in memory, however large the shard."""
    started: deque[Future[Example]] = deque()
    for index in track(indices, "Scenes"):
        started.append(pool.submit(source.draw, split, index))
        if len(started) > ahead:
            yield started.popleft().result()
    yield from (each.result() for each in started)


def _try_out(source: SceneSource) -> None:
    """Let an unworkable recipe fail before its manifest blocks a corrected one."""
    for split in SPLITS:
        for index in range(min(3, source.recipe.values[f"count.{split}"])):
            if source.draw(split, index).objects:
                return


def _manifest(source: SceneSource) -> dict[str, object]:
    names = json.dumps(sorted(item.name for item in source.objects.items)).encode()
    # The meshes' paths may differ between machines, and would tell where a user keeps files.
    recipe = {key: value for key, value in source.recipe.values.items() if key != "scene.meshes"}
    return {
        "recipe": recipe,
        "classes": source.objects.classes,
        "objects_sha256": hashlib.sha256(names).hexdigest(),
        **source.objects.contents,
    }


def _claim(source: SceneSource, folder: Path) -> None:
    """Write the manifest, or make sure that the one there is for this very set."""
    manifest = _manifest(source)
    require_writable(folder, [shards.MANIFEST], shards.KIND)
    if not (folder / shards.MANIFEST).exists():
        if any(any((folder / split).glob("*.h5")) for split in SPLITS):
            raise OutputError(
                f"{folder} holds .h5 files without a {shards.MANIFEST}. Choose another folder."
            )
        text = json.dumps(
            {
                "signature": signature(shards.KIND),
                "format_version": shards.VERSION,
                "relaywall_version": version("relaywall"),
                **manifest,
            },
            indent=1,
        )
        writers = {shards.MANIFEST: lambda path: path.write_text(text, "utf-8")}
        write_whole(folder, writers, shards.KIND, overwrite)
    stored, written = shards.read_manifest(folder), (folder / shards.MANIFEST).stat().st_mtime
    # A set that does not record its meshes' content goes by their times.
    if stored.keys() < manifest.keys() and not source.objects.changed_since(written):
        stored |= source.objects.contents
    if stored != manifest:
        raise OutputError(
            f"{folder} holds a data set from another recipe or other meshes. "
            "Choose another folder, or delete that one."
        )
