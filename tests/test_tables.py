"""Intervals, paired differences, and tables in which names stay text."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from scenes import counted_ell
from scipy import stats

import relaywall
from relaywall.evaluation.report import Scores
from relaywall.io.tables import Figure, latex, markdown


def scored(values, repeats=1):
    scores = Scores()
    for scene, (a, b) in enumerate(values):
        for group in range(repeats):
            scores.add(scene, "a", group, psnr=a)
            scores.add(scene, "b", group, psnr=b)
    return scores


@pytest.mark.parametrize("repeats", [1, 5])
def test_intervals_are_students_however_often_a_scene_is_repeated(repeats):
    rng = np.random.default_rng(0)
    values = rng.normal(25, 4, (9, 1)) + rng.normal((0, 1), 0.3, (9, 2))
    scores = scored(values, repeats)
    for figure, test in (
        (scores.table()["a"]["psnr"], stats.ttest_1samp(values[:, 0], 0)),
        (scores.less("a").table()["b"]["psnr"], stats.ttest_rel(values[:, 1], values[:, 0])),
    ):
        ends = figure.mean - figure.doubt, figure.mean + figure.doubt
        assert ends == pytest.approx(test.confidence_interval())
    assert np.isnan(scored(values[:1], repeats).table()["a"]["psnr"].doubt)


@given(st.text("ab_*`[]()<>|&\\#!$~;/=", min_size=1, max_size=12))
def test_a_name_stays_text_in_markdown(name):
    tokens = MarkdownIt().enable("table").parse(markdown("title", {name: {"psnr": Figure(1)}}))
    cell = [each for each in tokens if each.type == "inline"][-2]
    assert [(each.type, each.content) for each in cell.children] == [("text", name)]


def test_a_name_stays_text_in_latex():
    table = latex("50 %", {r"\input{x}_1 & $": {"depth_rmse": Figure(1.234, 0.05)}})
    assert r"\textbackslash{}input\{x\}\_1 \& \$ & 1.234 $\pm$ 0.050 \\" in table
    assert r"depth\_rmse" in table and r"\caption{50 \%" in table


def test_a_suite_writes_its_tables_and_scores_by_held_out_light(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "=SUM(A1).h5", "b|c.h5"
    for name, photons in zip(names, (300, 600), strict=True):
        relaywall.save(counted_ell(photons=photons), name)
    status, output, _ = command("evaluate", "real", *names, "--against", "fk")
    assert status == 0 and "Paired differences from fk" in output and "±" in output
    with (tmp_path / "out/evaluate/real.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["scene"] for row in rows} == {"'=SUM(A1).h5", "b|c.h5"} and len(rows) == 6
    assert all(0.2 < float(row["held_out"]) < 1 for row in rows)
    assert r"b\|c" in (tmp_path / "out/evaluate/real.md").read_text("utf-8")
    assert r"b\textbar{}c" in (tmp_path / "out/evaluate/real.tex").read_text("utf-8")
