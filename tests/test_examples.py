"""The example scripts run, and print the right answers."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def learns(output):
    errors = [float(line.split()[-1]) for line in output.splitlines()]
    return errors[-1] < errors[0] / 3


ANSWERS = {
    "fit_a_rig": lambda output: "centre [ 0.1  -0.05  0.6 ]" in output and "delay 0.03" in output,
    "reconstruct_arrays": lambda output: "(0.2, -0.1, 0.6) m" in output,
    "live_stream": lambda output: output.split()[1::3] == ["0.7", "0.8", "0.9", "1.0", "1.1"],
    "own_method": lambda output: "sharpened: depths 0.5" in output and "nothing" not in output,
    "own_network": learns,
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_gives_its_answer(script, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert ANSWERS[script.stem](capsys.readouterr().out)
