"""The synthetic motorbike set released with LFE (Chen et al., 2020)."""

from pathlib import Path
from types import ModuleType

import numpy as np

from relaywall.core.capture import Capture
from relaywall.core.errors import InputError
from relaywall.core.memory import require_memory
from relaywall.core.units import LIGHT_SPEED
from relaywall.datasets.drawing import Example
from relaywall.preprocess.resample import downsample
from relaywall.simulate.mesh import GREY_WEIGHTS
from relaywall.simulate.truth import Truth

RELEASED_POINTS, DEEPEST = 256, 2.0
_POSES = "*/*/shine_*"
_TRAINING_MODELS = 250
_BIN_WIDTH = 0.01 / LIGHT_SPEED


def holds_bikes(folder: str | Path) -> bool:
    return any(Path(folder).glob(_POSES))


def merged_pixels(picture: np.ndarray, side: int) -> np.ndarray:
    """A square picture's means over blocks, which leave so many a side."""
    return picture.reshape(side, len(picture) // side, side, -1).mean((1, 3))


class BikeDataset:
    """`<folder>/<shininess>/<model>/<pose>/`, split by model as later papers do: "train" or "test".

    Captures are the videos' 8-bit values over 255, with the authors' noise unless `noisy` is
    False. Truth is the front view alone, with the image scaled to a maximum of 1. Fewer
    `points` a side than the 256 released are sums of them.
    """

    classes = ("bike",)

    def __init__(
        self,
        folder: str | Path,
        split: str = "train",
        *,
        noisy: bool = True,
        bins: int = 512,
        points: int = RELEASED_POINTS,
    ) -> None:
        if split not in ("train", "test"):
            raise InputError(f"The bike set has the splits train and test, not '{split}'.")
        if not (isinstance(points, int) and points >= 8 and RELEASED_POINTS % points == 0):
            raise InputError(
                f"The bike set can be summed to 256, 128, 64 ... points, not {points}."
            )
        self._merged = RELEASED_POINTS // points
        self.bins, self._video = (
            bins,
            "video-confocalspad*.mp4" if noisy else "video-confocal-*.mp4",
        )
        poses = sorted(path for path in Path(folder).glob(_POSES) if path.is_dir())
        if not poses:
            raise InputError(
                f"{folder} holds no <shininess>/<model>/shine_* folder. Give the bike folder."
            )
        training = set(
            sorted({pose.parent.name for pose in poses}, reverse=True)[:_TRAINING_MODELS]
        )
        self.poses = [
            pose for pose in poses if (pose.parent.name in training) == (split == "train")
        ]

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, index: int) -> Example:
        pose = self.poses[index]
        frames = _read_video(_find(pose, self._video), self.bins)
        # Samples are at the centres of pixels that cover 2 m, and bin k is centred on k cm.
        wall_size = 2 - 2 / len(frames)
        capture = Capture.confocal(
            frames, bin_width=_BIN_WIDTH, wall_size=wall_size, start=-_BIN_WIDTH / 2
        )
        capture = downsample(capture, self._merged) if self._merged > 1 else capture
        return Example(capture, self.truth(index), (pose.parent.name,))

    def truth(self, index: int) -> Truth:
        pose = self.poses[index]
        image = _read_hdr(_find(pose, "confocal-0-*.hdr")) @ GREY_WEIGHTS.astype(np.float32)
        code = _read_hdr(_find(pose, "depth-0-*.hdr"))[..., 0].clip(0, 1)
        image, code, covered = (
            merged_pixels(each, len(image) // self._merged) for each in (image, code, np.sign(code))
        )
        code = code / covered.clip(1e-6)
        y, x = (np.linspace(1, -1, count) * (1 - 1 / count) for count in code.shape)
        depth = np.where(code > 0, DEEPEST * (1 - code), np.nan)
        rows, columns = np.nonzero(code)
        seen = (
            np.stack([x[columns], y[rows], depth[rows, columns]], 1)
            if len(rows)
            else np.full((1, 3), np.nan)
        )
        box = np.stack([seen.min(0), seen.max(0)])
        return Truth(
            image[None] / (image.max() or 1), depth[None], x, y, np.array([0, 0, 1.0]), box, "bike"
        )


def _find(pose: Path, pattern: str) -> Path:
    if not (found := sorted(pose.glob(pattern))):
        raise InputError(f"{pose} has no {pattern}. Unpack the archive again.")
    return found[0]


def _opencv() -> ModuleType:
    try:
        import cv2
    except ModuleNotFoundError:
        raise InputError(
            "The bike set needs the bike extra. Add it with: pip install opencv-python-headless"
        ) from None
    return cv2


def _read_hdr(path: Path) -> np.ndarray:
    cv2 = _opencv()
    picture = (
        cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
        if len(content := np.fromfile(path, np.uint8))
        else None
    )
    if picture is None or picture.ndim != 3:
        raise InputError(
            f"{path} is not a Radiance picture, or is damaged. Unpack the archive again."
        )
    return picture[..., ::-1]


def _read_video(path: Path, bins: int) -> np.ndarray:
    cv2 = _opencv()
    video = cv2.VideoCapture(str(path.absolute()))
    frames: list[np.ndarray] = []
    wanted = min(bins, int(video.get(cv2.CAP_PROP_FRAME_COUNT)))
    pixels = video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)
    require_memory(12 * wanted * pixels, f"Reading {path}", "Ask for fewer bins.")
    while len(frames) < wanted and (frame := video.read()[1]) is not None:
        frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
    video.release()
    if len(frames) < max(wanted, 2):
        raise InputError(f"{path} is not a video, or is cut short. Unpack the archive again.")
    return np.stack(frames, -1) / np.float32(255)
