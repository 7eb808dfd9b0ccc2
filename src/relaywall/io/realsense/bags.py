"""ROS 1 bags, plain or LZ4, as the RealSense SDK or `rosbag record` writes them."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from relaywall.core.errors import InputError, RelaywallError
from relaywall.io.realsense.maps import DEPTH, INFRARED, UNIT_HINT, Maps, agreed_unit, paired

_STREAMS = {
    DEPTH: r".*/Depth_\d+/image/data|.*/depth/image_(rect_)?raw",
    INFRARED: r".*/Infrared_\d+/image/data|.*/infra\d?/image_(rect_)?raw",
}
_UNIT = r".*/option/Depth[ _]Units/value"
_CAMERA = r".*/Depth_\d+/info/camera_info|.*/depth/camera_info"
_TYPES = {"mono16": "<u2", "16UC1": "<u2", "mono8": "u1", "8UC1": "u1"}


def read_bag(path: Path, unit: float | None = None) -> Iterator[Maps]:
    from rosbags.rosbag1 import Reader

    try:
        with Reader(path) as bag:
            yield from _frames(bag, path, unit)
    except RelaywallError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is truncated or damaged ({str(error)[:120]}). Copy it again; or record again, "
            "and stop the recording before the device is unplugged."
        ) from error


def _frames(bag: Any, path: Path, given_unit: float | None) -> Iterator[Maps]:
    def topic(pattern: str) -> list[Any]:
        names = sorted(each.topic for each in bag.connections if re.fullmatch(pattern, each.topic))
        return [each for each in bag.connections if each.topic in names[:1]]

    def first(pattern: str) -> bytes | None:
        messages = bag.messages(topic(pattern)) if topic(pattern) else ()
        return next((bytes(raw) for _, _, raw in messages), None)

    streams = {name: topic(pattern) for name, pattern in _STREAMS.items()}
    for name in (name for name, connections in streams.items() if not connections):
        raise InputError(
            f"{path} has no {name} stream. Record again with both depth and infrared switched on."
        )
    option, camera = first(_UNIT), first(_CAMERA)
    stated, intrinsics = option and struct.unpack("<f", option)[0], camera and _intrinsics(camera)
    images = (
        (DEPTH if connection in streams[DEPTH] else INFRARED, *_image(raw))
        for connection, _, raw in bag.messages(streams[DEPTH] + streams[INFRARED])
    )
    count = 0
    for (depth, own_unit), (infrared, _) in paired(images):
        if not (unit := agreed_unit(own_unit or stated or None, given_unit, path)):
            raise InputError(f"{path} does not say its depth unit. {UNIT_HINT}")
        count += 1
        yield Maps(depth, infrared, unit, intrinsics or None)
    if not count:
        raise InputError(
            f"{path} has no depth and infrared frames of the same moment. Record again."
        )


def _after_text(raw: bytes, at: int) -> int:
    return at + 4 + int(struct.unpack_from("<I", raw, at)[0])


def _image(raw: bytes) -> tuple[float, tuple[np.ndarray, float]]:
    """Unpacked here, since the SDK appends a depth unit that its message type does not declare."""
    seconds, nanoseconds = struct.unpack_from("<II", raw, 4)
    at = _after_text(raw, 12)
    rows, columns = struct.unpack_from("<II", raw, at)
    end = _after_text(raw, at + 8)
    if (encoding := bytes(raw[at + 12 : end]).decode()) not in _TYPES:
        raise InputError(
            f"The bag's images are {encoding}. Record depth as Z16 and infrared as Y8."
        )
    big_endian, step, size = struct.unpack_from("<?II", raw, end)
    kind = np.dtype(_TYPES[encoding]).newbyteorder(">" if big_endian else "<")
    pixels = np.frombuffer(raw, kind, size // kind.itemsize, end + 9).reshape(
        rows, step // kind.itemsize
    )
    tail = raw[end + 9 + size :]
    return seconds + nanoseconds / 1e9, (
        pixels[:, :columns],
        struct.unpack("<f", tail)[0] if tail else 0,
    )


def _intrinsics(raw: bytes) -> tuple[float, ...]:
    at = _after_text(raw, _after_text(raw, 12) + 8)
    matrix = struct.unpack_from("<9d", raw, at + 4 + 8 * struct.unpack_from("<I", raw, at)[0])
    return matrix[0], matrix[4], matrix[2], matrix[5]
