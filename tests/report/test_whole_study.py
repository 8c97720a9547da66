"""The files of a study that holds, with long names and nearly every kind of evidence."""

import re

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from PIL import Image

from faceprobe.analysis.scores import score
from faceprobe.config.study import Study
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.report import folder
from faceprobe.report.figures import catalogue
from faceprobe.report.scored import Scored
from faceprobe.report.text.findings import finding
from faceprobe.tables.reader import Frame
from faceprobe.tables.schemas import RESULTS
from support.observers import Ordinary
from support.reports import compile_latex
from support.whole_study import CONSTANT, SHARP, TRANSPLANT_NOTE, TURNS


def table(whole, name):
    return pl.read_csv(whole / "tables" / f"{name}.csv")


def test_the_terminal_leads_with_the_answer_and_says_which_pairs_each_c_is_of(whole):
    opening, *tables = re.split(r"\n\n(?=Table \d)", (whole / "tables/summary.txt").read_text())
    assert opening.startswith("This study holds")
    assert "Scorecard\nOn the 140 ordinary pairs." in opening
    assert 'It leaned to "different" (c 0.' in opening.partition(f"{TURNS}, ranked")[2]
    assert [each[:8] for each in tables] == [f"Table {number}." for number in (1, 2, 3, 4)]
    assert {each.split("\n")[1][:44] for each in tables} == {
        "On the 120 pairs of the paper's four setups."
    }
    assert table(whole, "bias").filter(Model=TURNS)["Bias"].item() == "Yes-bias"
    assert "The scorecard's c is of the 140 ordinary pairs" in tables[3]


def test_every_number_in_a_spreadsheet_has_a_cell_of_its_own(whole):
    for path in (whole / "tables").glob("*.csv"):
        assert not re.search(r"\d[†*]|\d [\[(±]|'-|n/a", path.read_text()), path.name
    exact = pl.read_csv(whole / "metrics.csv").filter(model=TURNS, setup="All", metric="criterion")
    shown = table(whole, "bias_intervals").filter(Model=TURNS)["c", "c low", "c high"].row(0)
    assert shown == pytest.approx(exact["value", "ci_low", "ci_high"].row(0), abs=0.0051)


def test_latex_prints_only_a_tables_own_notes_and_keeps_the_studys_as_comments(whole):
    for path in (whole / "tables").glob("*.tex"):
        text = path.read_text()
        printed = re.sub(r"(?m)^%.*", "", text)
        assert (TRANSPLANT_NOTE in text) == (path.stem == "transplants")
        assert "got an unclear answer" in text
        assert not re.search(r"got an unclear|(?<!`)`(?!`)|resizebox|[ \[}]-\d", printed), path.name


@pytest.mark.report
@pytest.mark.parametrize("options", ["10pt", "12pt", "twocolumn"])
def test_no_latex_is_overfull(whole, tmp_path, options):
    files = [*(whole / "tables").glob("*.tex"), whole / "methods.tex"]
    assert len(files) > 30
    assert compile_latex(files, tmp_path, options) == []


@pytest.mark.report
def test_an_overfull_table_would_be_seen(tmp_path):
    (tmp_path / "wide.tex").write_text(rf"\begin{{tabular}}{{l}}{'wide ' * 40}\end{{tabular}}")
    assert compile_latex([tmp_path / "wide.tex"], tmp_path)


def test_no_text_in_a_figure_is_clipped_or_runs_into_another(whole, monkeypatch):
    for path in (whole / "figures").glob("*.png"):
        pixels = np.asarray(Image.open(path).convert("L"))
        assert min(pixels[[0, -1]].min(), pixels[:, [0, -1]].min()) == 255, path.name

    boxes, draw = [], Text.draw

    def noted(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes.append((text.get_text(), text.get_window_extent(renderer)))

    def checked(figure, _about):
        boxes.clear()
        figure.draw_without_rendering()
        assert len(boxes) > 5
        for place, (text, box) in enumerate(boxes):
            assert figure.bbox.padded(0.5).count_contains(box.corners()) == 4, text
            assert [other for other, its in boxes[:place] if box.overlaps(its)] == [], text
        return b"", b""

    monkeypatch.setattr(Text, "draw", noted)
    monkeypatch.setattr(catalogue, "_saved", checked)
    tables = {name: folder.read_result(whole, name) for name in RESULTS}
    pairs, provenance = read_pairs(whole / "pairs.csv"), folder.read_provenance(whole)
    drawn = catalogue.figures(Scored(pairs, tables, provenance), None, "")
    assert sum(map(bool, drawn.values())) == 12


def test_groups_that_differ_only_in_their_mix_of_setups_show_no_gap(whole):
    pooled = pl.read_csv(whole / "groups.csv").filter(
        model=CONSTANT, setup="All", metric="accuracy"
    )
    assert np.ptp(pooled["value"].to_numpy()) > 0.5
    shown = table(whole, "groups").filter(Model=CONSTANT)
    assert shown["Group"].to_list() == ["not male", "male"]
    assert shown["H in OrdinarySame", "FA in OrdinaryDifferent", "AUC"].rows() == [(1, 1, 0.5)] * 2
    assert not [name for name in shown.columns if "ccuracy" in name]


def scored_of(pairs, answers):
    found = score(Frame("", pairs), [Frame("", answers)], None, Study())
    return Scored(found.pairs, found.tables, found.provenance)


@pytest.mark.parametrize("leans_for_men", [False, True])
def test_on_the_papers_setups_groups_are_compared_within_each(leans_for_men):
    """The model goes by likeness, and nine in ten of the men's pairs look alike."""
    world = Ordinary(300, seed=0)
    male, alike = np.arange(600) % 2 == 0, np.arange(600) // 2 % 10 > 0
    alike = alike == male
    setups = np.char.add(np.where(world.same, "Same", "Diff"), np.where(alike, "Sim", "Diff"))
    odds = np.where(alike, 1, -1) + 2.5 * male * leans_for_men + world.noise()
    scored = scored_of(
        world.pairs.with_columns(setup=setups, matched_male=1 * male), world.answers("m", odds)
    )
    tests = scored["group_differences"]
    assert sorted(tests["setup"]) == ["DiffDiff", "DiffSim", "SameDiff", "SameSim"]
    assert (tests["p_holm"].min() < 0.05) == leans_for_men
    assert ("no difference between groups" in finding("groups", scored)) != leans_for_men


def test_a_shown_change_is_corrected_for_the_tests_in_its_table_alone():
    """Ten of 24 right verdicts turn wrong, beside a condition that changes nothing."""
    world = Ordinary(12, seed=0)
    right, said = np.where(world.same, 1.0, -1.0), world.attributes(sees=True)
    worse = np.where(np.arange(24) % 12 < 5, -right, right)
    parts = {None: right, "hidden": worse, "idle": right}
    answers = pl.concat(
        world.answers("m", odds, said).with_columns(condition=pl.lit(name, pl.String))
        for name, odds in parts.items()
    )
    tests = scored_of(world.pairs, answers)["conditions"].filter(
        condition="hidden", metric="accuracy"
    )
    p_holm = dict(tests["setup", "p_holm"].rows())
    assert p_holm["Ordinary"] < 0.05 < p_holm["All"]  # They are the same test of the same pairs.


def test_a_fall_from_99_percent_to_chance_has_a_star_and_is_named_by_what_was_done(whole):
    rows = table(whole, "conditions").filter(Model=SHARP)
    assert rows["Condition", "Change in accuracy mark"].rows()[:3] == [
        ("both images painted grey over the face", "*"),
        ("both images blurred by 2% of the width", "*"),
        ("both images blurred by 4% of the width", "*"),
    ]
    assert rows["Change in accuracy mark"][3] is None


def test_a_responder_that_saw_only_some_pairs_is_named_with_their_count():
    world = Ordinary(20, seed=0)
    answers = pl.concat(
        [world.answers("m", world.likeness), world.answers("ann", world.likeness)[::4]]
    )
    study = Study.model_validate({"scoring": {"absent": "not_shown"}})
    found = score(Frame("", world.pairs), [Frame("", answers)], None, study)
    scored = Scored(found.pairs, found.tables, found.provenance)
    assert scored.on() == "On the 40 ordinary pairs, or on 10 for ann."
