"""What the report's files hold, without a browser."""

import re
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from faceprobe.analysis.answers.reader import read_answers
from faceprobe.analysis.scores import score
from faceprobe.cli.stages import report
from faceprobe.config.study import Study
from faceprobe.report.figures.conditions import changes
from faceprobe.report.figures.curves import roc
from faceprobe.report.figures.distributions import agreement
from faceprobe.report.figures.examples import examples
from faceprobe.report.scored import Scored
from faceprobe.report.tables.catalogue import all_tables
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.paper import with_published
from faceprobe.tables.reader import Frame
from support.observers import Ordinary
from support.reports import contact_sheet


def test_the_published_figures_are_marked_as_such(made):
    published = re.findall(r'class="published">(.*?)</tr>', made.html, re.S)
    assert [re.findall(r"<td>(.*?)</td>", row) for row in published[::3]] == [
        ["74.0", "100.0", "42.0", "90.0", "76.5"],
        ["0.87", "0.34", "1.52", "-0.35", "Yes-bias"],
    ]
    assert made.html.count("measured on other pairs and questions") == len(published) == 4


def test_each_figure_of_the_page_is_saved_with_its_caption(made):
    names = re.findall(r'download="(\w+)\.pdf"', made.html)
    assert {"roc_setups", "examples_setups", "cosines_setups"} < set(names)
    saved = {path.name for path in (made.out / "figures").iterdir()}
    assert saved == {f"{name}.{kind}" for name in names for kind in ("pdf", "png", "tex")}


def test_without_faces_the_figure_of_examples_goes(made, tmp_path):
    out = shutil.copytree(made.out, tmp_path / "out")
    (tmp_path / "s.yaml").write_text("report: {faces: false}")
    report(*made.inputs[:2], out, made.orl, configfiles=[tmp_path / "s.yaml"])
    assert not list(out.glob("figures/examples*"))
    assert "figure-examples" not in (out / "report.html").read_text()


def test_the_examples_are_the_wrong_verdicts_that_go_most_against_their_answers(tmp_path):
    """Pairs 1 to 3 have all answers alike, and pair 25 none. 1 is right, and 2 is flagged."""
    world, place = Ordinary(20, seed=0), np.arange(40)
    pairs = world.pairs.with_columns(flags=pl.when(pl.col("pair_id") == "p2").then(pl.lit("copy")))
    alike = np.select([np.isin(place, [1, 2, 3]), place == 25], [12, 0], 6)
    said = np.ones((40, 12), bool), np.arange(12) < alike[:, None]
    says_same = world.same != np.isin(place, [2, 3, 4, 24, 25])
    found = score(
        Frame("", pairs), [Frame("", a := world.answers("m", says_same - 0.5, said))], None, Study()
    )
    for number in place:
        for side in "ab":
            Image.new("L", (8, 8), int(number)).save(tmp_path / f"{side}{number}", "PNG")
    readings = read_answers([Frame("", a)], found.pairs).readings
    figure = examples(Scored(found.pairs, found.tables, found.provenance), readings, tmp_path)
    assert [[i.get_array()[0, 0, 0] for i in panel.images] for panel in figure.axes] == [
        [3, 3],
        [25, 25],
    ]
    one, two = (
        " ".join(t.get_text() for t in panel.texts).replace("\n", " ") for panel in figure.axes
    )
    assert (
        'One person m says "different", which is wrong 12 of 12 answers are alike q0 yes yes' in one
    )
    assert 'Two people m says "same", which is wrong 0 of 12 answers are alike q0 yes no' in two


@pytest.mark.parametrize("questions", [12, 49, 50])
def test_an_incoherent_pair_is_drawn_beyond_its_line_and_a_coherent_one_before_it(questions):
    world = Ordinary(102, seed=0)
    world.questions = [f"q{number}" for number in range(questions)]
    said = (
        np.ones((204, questions), bool),
        np.arange(questions) < (np.arange(204) // 2 % 51)[:, None],
    )
    answers = world.answers("m", np.arange(204) % 2 - 0.5, said)
    found = score(Frame("", world.pairs), [Frame("", answers)], None, Study())
    [panel] = agreement(Scored(found.pairs, found.tables, found.provenance)).axes
    hollow = 0
    for bar in panel.patches:
        left, right = bar.get_x(), bar.get_x() + bar.get_width()
        is_beyond, is_before = (
            (right < 80, left > 80) if bar.get_height() > 0 else (left > 88, right < 88)
        )
        is_hollow = bar.get_facecolor()[:3] == (1, 1, 1)
        assert is_beyond if is_hollow else is_before
        hollow += is_hollow * abs(bar.get_height())
    assert hollow == (~found.tables["per_pair"]["coherent"]).sum()


def test_a_setting_leaves_every_face_out(made, tmp_path):
    (tmp_path / "s.yaml").write_text("report: {faces: false}")
    contact_sheet(made.folder / "p.csv", tmp_path / "p.html", made.orl, [tmp_path / "s.yaml"])
    webp = '"UklGR'
    assert (made.html.count(webp), (tmp_path / "p.html").read_text().count(webp)) == (160, 0)


def test_scores_of_other_pairs_are_refused(made, faceprobe):
    made.pairs[1:].write_csv("other.csv")
    files = "--pairs", "other.csv", "--answers", made.inputs[1][0], "--scores", made.out
    assert "scores of other pairs" in faceprobe("report", *files, fails=True)


def test_the_questions_and_the_figures_of_sight_are_of_the_scorecards_pairs():
    """The model is right on the ordinary pairs, and wrong on the paper's."""
    world, papers = Ordinary(60, seed=0), np.arange(120) % 60 >= 40
    setups = np.where(papers, np.where(world.same, "SameDiff", "DiffSim"), world.pairs["setup"])
    pairs, says_same = world.pairs.with_columns(setup=setups), world.same != papers
    said = np.ones((120, 1), bool), says_same[:, None]
    answers = world.answers("m", says_same - 0.5, said)
    scored = score(Frame("", pairs), [Frame("", answers)], None, Study())
    assert scored.tables["per_question"].filter(metric="auc")["value", "n"].row(0) == (1, 80)

    curve, verdicts, _ = roc(Scored(scored.pairs, scored.tables, scored.provenance)).axes[0].lines
    assert [0, 1] in curve.get_xydata().tolist()
    assert verdicts.get_xydata().tolist() == [[0, 1]]


@pytest.mark.parametrize("model", ["LLaVA-OneVision-1.5-8B", "Molmo-7B-O"])
def test_only_llavas_published_row_is_said_to_carry_a_fault(model):
    keys = {"row_keys": [None], "column_keys": [{"metric": "accuracy", "setup": "SameSim"}]}
    table = Table("accuracy", "Accuracy", "", ["Model", "SameSim"], [[model, "50.0"]], [], **keys)
    notes = " ".join(with_published(table, {}).notes)
    assert ("may carry that fault" in notes) == model.startswith("LLaVA")


def test_a_condition_without_odds_is_still_drawn():
    world = Ordinary(20, seed=0)
    answers = pl.concat(
        world.answers("m", world.likeness + world.noise(), no_odds=name == "bare").with_columns(
            condition=pl.lit(name, pl.String)
        )
        for name in (None, "with_odds", "bare")
    )
    found = score(Frame("", world.pairs), [Frame("", answers)], None, Study())
    [panel] = changes(Scored(found.pairs, found.tables, found.provenance)).axes
    assert len(panel.lines[0].get_xdata()) == 2


def test_only_a_table_that_has_a_double_dagger_explains_it():
    """The model leans to "same" on all 200 pairs, which the 10 unflagged ones cannot show."""
    world, place = Ordinary(100, seed=0), np.arange(200) % 100
    flags = pl.when(pl.Series(place >= 5)).then(pl.lit("copy"))
    pairs = world.pairs.with_columns(checks=pl.lit("copy"), flags=flags)
    answers = world.answers("m", (place % 5 < 3 + (place >= 5)) - 0.5)
    found = score(Frame("", pairs), [Frame("", answers)], None, Study())
    tables = all_tables(Scored(found.pairs, found.tables, found.provenance))
    for name, is_marked in ("bias", False), ("bias_unflagged", True):
        assert ("‡" in tables[name].rows[0][-1]) == is_marked
        assert ("‡" in " ".join(tables[name].notes)) == is_marked
