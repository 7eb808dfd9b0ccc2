"""The commands and the code in the README and the docs, run as written on stand-in files."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from matplotlib.image import imsave
from scenes import counted_ell
from scipy.io import savemat

import relaywall
from relaywall.cli import app
from relaywall.io import catalogue
from relaywall.training.recipe import TrainingRecipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Flags added to what would take minutes.
SHORTENED = {
    "train recipes/lfe_non_confocal.toml --minutes": "--steps 1 --set scenes.scan.points=16",
    "evaluate transient": "--count 1 --methods learned",
    "evaluate recognition": "--count 1",
    "compare": "--methods fk phasor",
}
# These need a device, a user's own collection, or hours. Only flags and recipes are checked.
NOT_RUN = (
    "train",
    "lidar live",
    "live moving",
    "lidar adapt",
    "--weights runs/adapted",
    "$RUNS",
    "data/bike",
    ".ptu",
    "CAPTURES",
)


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder, capture = tmp_path_factory.mktemp("user"), counted_ell(24, 24, 0.82)
    relaywall.save(capture, folder / "scan.mat")
    relaywall.save(counted_ell(24, 24, 0.82, photons=0), folder / "empty.mat")
    np.save(folder / "scan.npy", capture.histograms)
    for name in ("counts.mat", "other.mat", "unknown.mat"):
        savemat(folder / name, {"sig": capture.histograms})
    box = trimesh.creation.box((0.3, 0.4, 0.1)).apply_translation((0, 0, 0.6))
    box.export(folder / "scene.obj")
    box.export(folder / "chair.glb")
    imsave(folder / "picture.png", np.random.default_rng(0).random((8, 8, 3)))
    shutil.copytree(ROOT / "recipes", folder / "recipes")
    scenes = folder / "recipes/scenes/built_in.toml"
    scenes.write_text(re.sub(r"(?m)^(train|validation|test) = \d+", r"\1 = 1", scenes.read_text()))
    return folder


@pytest.fixture
def public_capture(monkeypatch, stand_ins):
    """A download gives the stand-in. test_fetch.py covers real ones."""

    def fetch(capture, cache, mirror):
        (folder := cache / capture.name).mkdir(parents=True, exist_ok=True)
        (folder / "capture.toml").write_text(f"file = '{stand_ins / 'scan.mat'}'")
        return folder / "capture.toml"

    monkeypatch.setattr(catalogue, "fetch", fetch)


def run_line(line, command):
    words = shlex.split(line.removesuffix("; done").split("; do ")[-1], comments=True)
    if "relaywall" not in words:
        scripts = [word for word in words if word.endswith(".py") and not word.startswith("..")]
        assert all((ROOT / each).is_file() for each in scripts), line
        return
    launched, words = words[0] != "relaywall", words[words.index("relaywall") + 1 :]
    words, target = (words[:-2], words[-1]) if ">" in words else (words, None)
    text = " ".join(words)
    app.parse_args(words, exit_on_error=False)
    if words[0] == "train" and "$" not in words[1]:
        TrainingRecipe.read(Path(words[1]), {}, Path("data"))
    more = next((flags for start, flags in SHORTENED.items() if text.startswith(start)), "")
    excused = any(part in text for part in NOT_RUN) and not (more and words[0] == "train")
    if launched or excused:
        return
    for flag in re.findall(r"--\S+", more):
        if flag in words and flag != "--set":
            del words[words.index(flag) : words.index(flag) + 2]
    status, output, errors = command(*words, *more.split())
    assert status == 0 and "nothing found" not in output, f"{line}\n{output}{errors}"
    if target:
        Path(target).write_text(output)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.stem)
@pytest.mark.acceptance
def test_a_page_works_as_written(page, stand_ins, public_capture, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "user"))
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "sh":
            for line in text.splitlines():
                run_line(line, command)
        elif text.startswith("file ="):
            Path("capture.toml").write_text(text)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles
            ]


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert not [name for name in relaywall.__all__ if f"`{name}" not in page]


def test_every_flag_is_explained():
    def unexplained(parent):
        for command in (parent[name] for name in parent if not name.startswith("-")):
            if command.default_command:
                flags = command.assemble_argument_collection(parse_docstring=True)
                yield from (
                    each.names[0] for each in flags if each.show and not each.parameter.help
                )
            yield from unexplained(command)

    assert not list(unexplained(app))
