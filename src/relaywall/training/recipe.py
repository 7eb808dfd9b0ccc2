"""A training recipe: a TOML file with the sections network, task and training."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relaywall.core.errors import InputError, absent_data, suggest
from relaywall.core.options import Options
from relaywall.core.toml_files import dotted, read_toml
from relaywall.datasets.bikes import holds_bikes
from relaywall.datasets.objects import BUILT_IN, NAMED_SETS, PROCEDURAL
from relaywall.networks.weights import ARCHITECTURES, SHIPPED, architecture
from relaywall.training.any_pose import AnyPoseTask
from relaywall.training.band_pictures import BandPictureTask
from relaywall.training.band_recognition import BandRecognitionTask
from relaywall.training.bikes import BikeTask
from relaywall.training.colour import ColourTask
from relaywall.training.colour_spatial import SpatialColourTask
from relaywall.training.lidar import LidarTask
from relaywall.training.pictures import PictureTask
from relaywall.training.recognition import RecognitionTask
from relaywall.training.refining import RefiningTask
from relaywall.training.settings import Settings
from relaywall.training.slabs import SlabTask
from relaywall.training.task import Assignment, Task

VERSION = 1
TASKS: dict[str, type[Task]] = {
    "lfe": PictureTask,
    "slabs": SlabTask,
    "lfe_bands": BandPictureTask,
    "unet3d": PictureTask,
    "denoiser": PictureTask,
    "refiner": RefiningTask,
    "recognizer": RecognitionTask,
    "recognizer_bands": BandRecognitionTask,
    "lidar": LidarTask,
    "lidar_unet": LidarTask,
    "lidar_any_pose": AnyPoseTask,
    "lidar_any_pose_unet": AnyPoseTask,
    "colour": ColourTask,
    "colour_spatial": SpatialColourTask,
}
_SECTIONS = ("network", "task", "training", "scenes")


@dataclass(frozen=True)
class TrainingRecipe:
    assignment: Assignment
    settings: Settings

    @classmethod
    def read(
        cls, path: Path, overrides: Mapping[str, Any], data: Path, built_in: bool = False
    ) -> "TrainingRecipe":
        """`overrides` has dotted keys. Its paths start from here, and the file's from the file.

        With `built_in`, procedural objects take the place of every collection.
        """
        written = dotted(read_toml(path, VERSION))
        overrides = (_without_files(written) if built_in else {}) | dict(overrides)
        sections: dict[str, dict[str, Any]] = {name: {} for name in _SECTIONS}
        try:
            for key, value in (written | dict(overrides)).items():
                section, _, name = key.partition(".")
                if section not in sections or not name:
                    raise InputError(
                        f"'{key}' is in no section of a training recipe. "
                        f"{suggest(section, _SECTIONS)}"
                    )
                sections[section][name] = value
            name = str(sections["network"].pop("architecture", ""))
            if name not in ARCHITECTURES:
                raise InputError(
                    f"network.architecture cannot be '{name}'. {suggest(name, ARCHITECTURES)}"
                )

            def parsed(kind: type[Options], section: str) -> Any:
                keys = {key for key in sections[section] if f"{section}.{key}" not in overrides}
                return _anchored(kind.parse(sections[section], section), keys, path.parent)

            design, options = (
                parsed(architecture(name).Design, "network"),
                parsed(TASKS[name].Options, "task"),
            )
            settings = parsed(Settings, "training")
            if not (settings.steps or settings.minutes):
                raise InputError("It has no end. Set training.steps or training.minutes.")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return cls(
            Assignment(architecture(name), design, options, sections["scenes"], data), settings
        )

    def make_task(self) -> Task:
        kind, options = TASKS[self.assignment.architecture.name], self.assignment.options
        for path in getattr(options, "real", ()):
            if not Path(path).exists():
                raise absent_data(path, "a real capture, as 'relaywall fetch' downloads them")
        if kind is PictureTask and options.scenes and holds_bikes(options.scenes):
            kind = BikeTask
        return kind(self.assignment)

    def record(self) -> dict[str, Any]:
        """All values as JSON. Paths keep only their last part, since weights get passed around."""
        assignment = self.assignment
        scenes = dict(assignment.scene_overrides)
        if isinstance(scenes.get("scene.meshes"), list | str):
            scenes["scene.meshes"] = _last_parts(scenes["scene.meshes"])
        sections = {
            "network": {"architecture": assignment.architecture.name}
            | _recorded(assignment.design),
            "task": _recorded(assignment.options),
            "training": _recorded(self.settings),
            "scenes": scenes,
        }
        return dict(json.loads(json.dumps(sections)))


def _without_files(written: Mapping[str, Any]) -> dict[str, Any]:
    """The overrides that leave a recipe no collection or capture to read."""
    plain = {
        "task.meshes": [BUILT_IN],
        "task.pictures": [BUILT_IN],
        "task.real": [],
        "task.classes": [],
    }
    overrides = {key: value for key, value in plain.items() if isinstance(written.get(key), list)}
    return overrides | (own_meshes(list(PROCEDURAL)) if "task.scenes" in written else {})


def own_meshes(meshes: list[str]) -> dict[str, Any]:
    """The overrides that put these collections in place of those of a recipe's scenes."""
    return {
        "scenes.scene.meshes": meshes,
        "scenes.scene.classes": None,
        "scenes.scene.weights": None,
    }


def _paths(options: Options) -> dict[str, Any]:
    kinds = {name: option.kind for name, option in options.options().items()}
    return {key: value for key, value in vars(options).items() if value and "path" in kinds[key]}


def _anchored(options: Options, keys: set[str], folder: Path) -> Options:
    def anchor(path: str) -> str:
        named = path.startswith(SHIPPED) or path in NAMED_SETS
        return path if named else str(folder / Path(path).expanduser())

    moved = {
        key: anchor(value) if isinstance(value, str) else tuple(map(anchor, value))
        for key, value in _paths(options).items()
        if key in keys
    }
    return dataclasses.replace(options, **moved)


def _last_parts(paths: Any) -> Any:
    return Path(paths).name if isinstance(paths, str) else [Path(each).name for each in paths]


def _recorded(options: Options) -> dict[str, Any]:
    return vars(options) | {key: _last_parts(value) for key, value in _paths(options).items()}
