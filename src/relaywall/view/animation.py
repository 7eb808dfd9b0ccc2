"""Pictures in a row, as a GIF that plays for ever."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image

from relaywall.core.signature import signature


def write_animation(frames: Iterable[np.ndarray], seconds_each: float, path: Path) -> None:
    """uint8 RGB frames, written one by one: Pillow's own writer would hold them all."""
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            picture = Image.fromarray(frame).quantize()
            if not number:
                header, _ = GifImagePlugin.getheader(
                    picture.copy(), info={"loop": 0, "comment": signature("result")}
                )
                file.writelines(header)
            file.writelines(
                GifImagePlugin.getdata(
                    picture, duration=1000 * seconds_each, include_color_table=True
                )
            )
        file.write(b";")
