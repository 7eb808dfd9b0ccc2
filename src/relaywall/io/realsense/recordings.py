"""Any lidar recording, as frames."""

from collections.abc import Iterator
from pathlib import Path

from relaywall.core.errors import InputError
from relaywall.core.lidar_frame import LidarFrame
from relaywall.io.realsense.bags import read_bag
from relaywall.io.realsense.exports import Hints, depth_files, read_export
from relaywall.io.realsense.maps import Maps


def read_maps(path: str | Path, hints: Hints | None = None) -> Iterator[Maps]:
    """A bag, a depth file, or a folder of exported frames, at the recorded resolution."""
    path, hints = Path(path), hints or Hints()
    if path.is_dir():
        if not (files := depth_files(path)):
            raise InputError(
                f"{path} holds no exported depth maps: no file has 'depth' in its name."
            )
        if hints.infrared and len(files) > 1:
            raise InputError(
                "--infrared names one frame's map. Name each like its depth file instead."
            )
        for file in files:
            yield from read_export(file, hints)
    elif not path.exists():
        raise InputError(
            f"{path} does not exist. Give a .bag, a depth file or a folder of exports."
        )
    elif path.suffix.lower() == ".bag":
        yield from read_bag(path, hints.unit)
    else:
        yield from read_export(path, hints)


def read_frames(path: str | Path, hints: Hints | None = None) -> Iterator[LidarFrame]:
    return (maps.frame() for maps in read_maps(path, hints))
