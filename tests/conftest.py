import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from relaywall.cli import run

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
gc.set_threshold(100_000)  # as the command does


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make acceptance` takes what needs other people's files, and all but one case of a grid."""
    first_cases = {}
    for item in items:
        is_quick = not {"shared", "ytal_python"} & set(getattr(item, "fixturenames", ()))
        if grid := item.get_closest_marker("one_case"):
            first = first_cases.setdefault((item.path, item.originalname), item.callspec.id)
            is_quick &= item.callspec.id in (grid.args or [first])
        if not is_quick:
            item.add_marker("acceptance")


def missing(reason):
    """CI has everything, so there an absence is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "captures").is_dir():
        missing("other labs' captures are not at ../shared")
    return folder


@pytest.fixture(scope="session")
def ytal_python():
    if not (python := os.environ.get("YTAL_PYTHON")):
        missing("YTAL_PYTHON does not name a Python that has y-tal")
    return python


@pytest.fixture
def command(capsys):
    """Run a command line, and return its status, output and errors."""

    def call(*arguments):
        try:
            status = run([str(each) for each in arguments])
        except SystemExit as exit:
            status = exit.code
        return (status, *capsys.readouterr())

    return call


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
