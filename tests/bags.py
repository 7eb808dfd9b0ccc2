"""Bags in the RealSense SDK's layout, made from lidar frames."""

import struct

import numpy as np
from rosbags.rosbag1 import Writer

from relaywall.core.lidar_frame import DOWN, RIGHT

SENSOR = "/device_0/sensor_0"


def as_l515(frame, scale=4):
    """uint16 quarter millimetres, uint8 infrared and the intrinsics, `scale` times as large."""
    depth, infrared = (
        np.nan_to_num(each).repeat(scale, 0).repeat(scale, 1)
        for each in (frame.depth, frame.intensity)
    )
    focal = scale / (RIGHT[1] - RIGHT[0]), scale / (DOWN[1] - DOWN[0])
    intrinsics = *focal, (depth.shape[1] - 1) / 2, (depth.shape[0] - 1) / 2
    return np.rint(depth / 0.00025).astype("<u2"), infrared.astype("u1"), intrinsics


def text(words):
    return struct.pack("<I", len(words)) + words.encode()


def write_bag(path, maps, lz4=False, unit=0.00025):
    """`maps` yields what `as_l515` returns."""
    writer = Writer(path)
    if lz4:
        writer.set_compression(Writer.CompressionFormat.LZ4)

    def connect(topic, kind):
        return writer.add_connection(f"{SENSOR}/{topic}", kind, msgdef="", md5sum="0" * 32)

    with writer:
        streams = [
            connect(f"{name}_0/image/data", "sensor_msgs/msg/Image")
            for name in ("Depth", "Infrared")
        ]
        if unit:
            writer.write(
                connect("option/Depth_Units/value", "std_msgs/msg/Float32"),
                1,
                struct.pack("<f", unit),
            )
        for number, (*images, (fx, fy, cx, cy)) in enumerate(maps):
            header = (
                struct.pack("<III", number, *divmod(number * 33_333_333, 10**9))
                + text("0")
                + struct.pack("<II", *images[0].shape)
            )
            if not number:
                camera = (
                    header + text("None") + struct.pack("<I9d", 0, fx, 0, cx, 0, fy, cy, 0, 0, 1)
                )
                writer.write(
                    connect("Depth_0/info/camera_info", "sensor_msgs/msg/CameraInfo"), 1, camera
                )
            for stream, image, encoding in zip(streams, images, ("mono16", "8UC1"), strict=True):
                layout = text(encoding) + struct.pack("<?II", False, image[0].nbytes, image.nbytes)
                writer.write(
                    stream, 2 + number * 33_333_333, header + layout + image.tobytes() + bytes(4)
                )
