"""The files of a study that holds, with long names and nearly every kind of evidence."""

import re

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from PIL import Image

from faceprobe.analysis.scores import score
from faceprobe.config.study import Study
from faceprobe.report.figures import catalogue
from faceprobe.report.scored import Scored
from faceprobe.report.text.findings import finding
from faceprobe.tables.reader import Frame
from support.observers import Ordinary
from support.reports import compile_latex
from support.whole_study import CONSTANT, SHARP, TRANSPLANT_NOTE, TURNS
from support.written import as_frame, page_table, scored_in


def table(whole, name):
    return pl.read_csv(whole / "tables" / f"{name}.csv")


def test_the_terminal_leads_with_the_answer_and_says_which_pairs_each_c_is_of(whole):
    opening, *tables = re.split(r"\n\n(?=Table \d)", (whole / "tables/summary.txt").read_text())
    assert opening.startswith("This study holds")
    assert "Scorecard\nOn the 140 ordinary pairs." in opening
    assert 'It leaned to "different" (c 0.' in opening.partition(f"{TURNS}, ranked")[2]
    assert [each[:8] for each in tables] == [f"Table {number}." for number in (1, 2, 3, 4)]
    assert all(
        each.split("\n")[1].startswith("On the 120 pairs of the four setups.") for each in tables
    )
    assert re.search(r"\nno_face: +\nLLaVA.* 4\d\.\d +-5\d\.\d\*", tables[3])
    assert '"no_face" is asked with both images painted grey over the face.' in tables[3]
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
        assert (TRANSPLANT_NOTE in text) == (path.stem == "transplants_edited")
        assert "got an unclear answer" in text
        assert not re.search(r"got an unclear|(?<!`)`(?!`)|resizebox|[ \[}]-\d", printed), path.name


@pytest.mark.report
@pytest.mark.parametrize("options", ["10pt", "12pt", "twocolumn"])
def test_no_latex_is_overfull(whole, tmp_path, options):
    files = list(whole.rglob("*.tex"))
    assert len(files) > 25
    (tmp_path / "figures").symlink_to(whole / "figures")
    assert compile_latex(files, tmp_path, options) == []


@pytest.mark.report
def test_an_overfull_table_would_be_seen(tmp_path):
    (tmp_path / "wide.tex").write_text(rf"\begin{{tabular}}{{l}}{'wide ' * 40}\end{{tabular}}")
    assert compile_latex([tmp_path / "wide.tex"], tmp_path)


@pytest.mark.parametrize("models", [[TURNS], [SHARP, TURNS, CONSTANT, "people"]])
def test_no_text_in_a_figure_is_small_clipped_or_runs_into_another(whole, monkeypatch, models):
    for path in (whole / "figures").glob("*.png"):
        pixels = np.asarray(Image.open(path).convert("L"))
        assert min(pixels[[0, -1]].min(), pixels[:, [0, -1]].min()) == 255, path.name

    boxes, draw = [], Text.draw

    def noted(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            assert text.get_fontsize() >= 7
            boxes.append((text.get_text(), text.get_window_extent(renderer)))

    def checked(figure, _about):
        boxes.clear()
        figure.draw_without_rendering()
        assert len(boxes) > 5
        assert figure.get_figwidth() <= 3.25
        assert all(panel.get_xlabel() or panel.get_ylabel() for panel in figure.axes)
        for place, (text, box) in enumerate(boxes):
            assert figure.bbox.padded(0.5).count_contains(box.corners()) == 4, text
            assert [other for other, its in boxes[:place] if box.overlaps(its)] == [], text
        return b"", b""

    monkeypatch.setattr(Text, "draw", noted)
    monkeypatch.setattr(catalogue, "_saved", checked)
    scored = scored_in(whole, whole / "pairs.csv")
    tables = {
        name: table.filter(pl.col("model").is_in(models)) if "model" in table else table
        for name, table in scored.tables.items()
    }
    scored = Scored(scored.pairs, tables, scored.provenance)
    random = np.random.default_rng(0).normal([[0.6], [0]], 0.1, (2, 500))
    assert len(catalogue.figures(catalogue.FigureInputs(scored, {}, None, tuple(random)), "")) == 8


def test_groups_that_differ_only_in_their_mix_of_setups_show_no_gap(whole):
    pooled = pl.read_csv(whole / "groups.csv").filter(
        model=CONSTANT, setup="All", metric="accuracy"
    )
    assert np.ptp(pooled["value"].to_numpy()) > 0.5
    shown = as_frame(page_table("groups", whole, whole / "pairs.csv")).filter(Model=CONSTANT)
    assert shown["Group"].to_list() == ["not male", "male"]
    assert shown["H in OrdinarySame", "FA in OrdinaryDifferent"].rows() == [(1, 1)] * 2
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


def test_a_fall_from_99_percent_to_chance_has_a_star_and_has_the_users_name(whole):
    rows = table(whole, "conditions_ordinary").filter(Model=SHARP)
    assert rows["Condition", "Change in accuracy mark"].rows()[:3] == [
        ("no_face", "*"),
        ("blurred:2", "*"),
        ("blurred:4", "*"),
    ]
    assert rows["Change in accuracy mark"][3] is None


def test_the_finding_on_conditions_is_about_a_model_and_never_the_embedder():
    """The edit blinds the embedder, which is the clearest change of all."""
    world = Ordinary(60, seed=0)
    pairs = world.pairs.with_columns(cosine=0.6 * world.same, threshold=0.3, embedder=pl.lit("Arc"))
    cosines = pairs.select(
        "pair_id", condition=pl.lit("masked"), cosine=0.0, likeness=None, seam=None
    )

    def said(under):
        masked = world.answers("m", under).with_columns(condition=pl.lit("masked"))
        answers = pl.concat([world.answers("m", world.likeness), masked], how="diagonal")
        found = score(
            Frame("", pairs), [Frame("", answers)], None, Study(), None, Frame("", cosines)
        )
        assert found.tables["conditions"].filter(model="Arc")["p_holm"].min() < 1e-6
        return finding("conditions", Scored(found.pairs, found.tables, found.provenance))

    assert "no change in a model's verdicts is significant" in said(world.likeness)
    assert re.fullmatch(
        r'On the 120 ordinary pairs, "masked" lowers the AUC of m from 0.9\d to 0.[45]\d\.',
        said(world.noise()),
    )


def test_a_responder_that_saw_only_some_pairs_is_named_with_their_count():
    world = Ordinary(20, seed=0)
    answers = pl.concat(
        [world.answers("m", world.likeness), world.answers("ann", world.likeness)[::4]]
    )
    study = Study.model_validate({"scoring": {"absent": "not_shown"}})
    found = score(Frame("", world.pairs), [Frame("", answers)], None, study)
    scored = Scored(found.pairs, found.tables, found.provenance)
    assert scored.pairs_sentence() == "On the 40 ordinary pairs, or on 10 for ann."
