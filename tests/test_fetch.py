import csv
import hashlib
import shlex
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import layouts
import numpy as np
import pytest

import relaywall
from relaywall.io import catalogue


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A catalogue of one capture, its file, and the flags that reach it on loopback."""
    (folder := tmp_path / "site/lab/code/abc").mkdir(parents=True)
    layouts.mat5(file := folder / "7.mat", {"sig": np.ones((4, 4, 16))})
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    (listing := tmp_path / "catalogue.toml").write_text(
        '[lab]\ncredit = "A test"\nlicence = "CC0"\nrepository = "lab/code"\ncommit = "abc"\n'
        '[lab.captures.seven]\ndescription = "range_18m"\n'
        f'files = [{{ path = "7.mat", sha256 = "{digest}" }}]'
    )
    monkeypatch.setattr(catalogue, "CATALOGUE", listing)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield (
            file,
            [
                "--mirror",
                f"http://127.0.0.1:{server.server_port}",
                "--cache",
                tmp_path / "my cache",
            ],
        )
        server.shutdown()


def test_a_capture_is_fetched_once_credited_and_described(served, command):
    file, flags = served
    status, output, _ = command("fetch", "seven", *flags)
    assert status == 0 and "Credit:  A test" in output and "Licence: CC0" in output
    assert "0.82 m wide" in relaywall.load(shlex.split(output.splitlines()[-1])[-1]).summary()
    file.unlink()
    assert command("fetch", "seven", *flags)[:2] == (0, output)


def test_a_damaged_cache_is_fetched_again(served, command):
    file, flags = served
    command("fetch", "seven", *flags)
    (cached := flags[-1] / "seven/7.mat").write_bytes(b"damaged")
    assert command("fetch", "seven", *flags)[0] == 0 and cached.read_bytes() == file.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(b"other"), "SHA-256 differs"),
        (lambda file: file.unlink(), "404"),
    ],
)
def test_a_wrong_or_missing_download_is_not_kept(spoil, message, served, command):
    file, flags = served
    spoil(file)
    status, _, errors = command("fetch", "seven", *flags)
    assert status == 1 and message in errors
    assert [path.name for path in (flags[-1] / "seven").iterdir()] == [".relaywall"]


def test_a_users_file_in_the_cache_is_left_alone(served, command):
    (folder := served[1][-1] / "seven").mkdir(parents=True)
    (folder / "7.mat").write_bytes(b"mine")
    assert (
        command("fetch", "seven", *served[1])[0] == 1 and (folder / "7.mat").read_bytes() == b"mine"
    )


def test_names_are_listed_and_suggested(command):
    assert "statue_full" in command("fetch")[1]
    assert "Did you mean 'diffuse_s'" in command("fetch", "difuse_s")[2]


def test_every_public_capture_opens_once_fetched(shared, served, command, tmp_path, monkeypatch):
    monkeypatch.setattr(
        catalogue, "CATALOGUE", catalogue.Path(catalogue.__file__).with_name("catalogue.toml")
    )
    with (shared / "captures/SOURCES.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            place = tmp_path / "site" / row["github_repo"] / row["commit"] / row["path"]
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(shared / "captures" / row["file"])
    for name in catalogue.catalogue():
        assert command("fetch", name, *served[1])[0] == 0
        assert relaywall.load(served[1][-1] / name / "capture.toml").histograms.any()
