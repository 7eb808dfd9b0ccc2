"""Other processors and other processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from scenes import counted_ell

import relaywall
from relaywall.cli.reconstruct import _folders


@pytest.mark.parametrize("which", ["task", "not task"])
@pytest.mark.acceptance
def test_everything_runs_on_a_second_device(which):
    tests = Path(__file__).with_name("on_gpu.py")
    arguments = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", which, tests]
    outcome = subprocess.run(arguments, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout[-6000:]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.acceptance
def test_a_pool_forked_after_a_reconstruction_works(tmp_path):
    relaywall.save(counted_ell(), tmp_path / "capture.h5")
    program = (
        "import multiprocessing, relaywall\n"
        "def found(_): return relaywall.reconstruct(relaywall.load('capture.h5')).found\n"
        "assert found(0)\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "    assert pool.map_async(found, [0]).get(100) == [True]"
    )
    threads = os.environ | {"OMP_NUM_THREADS": "2"}
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=threads).returncode == 0
    )


def test_ranks_share_out_the_files(command, tmp_path, monkeypatch):
    files = [tmp_path / f"{name}.h5" for name in "abc"]
    for file in files:
        relaywall.save(counted_ell(12, 12), file)
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, done in enumerate(("ac", "abc")):
        monkeypatch.setenv("RANK", str(rank))
        status, out, _ = command("reconstruct", *files, "--method", "fk", "--out", tmp_path / "out")
        assert status == 0 and f"rank {rank} of 2: {2 - rank} done, 0 skipped" in out
        assert sorted(each.name for each in (tmp_path / "out").iterdir()) == list(done)


def test_thousands_of_namesakes_get_a_folder_each():
    files = [Path(f"day/{run}/scan.mat") for run in range(3000)]
    assert list(_folders(files, Path("out")).values()) == [
        Path(f"out/{k}/scan") for k in range(3000)
    ]
