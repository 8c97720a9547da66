"""What the report's files hold, without a browser."""

import re

import numpy as np
import pytest

from faceprobe.analysis.scores import score
from faceprobe.config.study import Study
from faceprobe.report.figures import catalogue
from faceprobe.report.scored import Scored
from faceprobe.report.tables.cells import Table
from faceprobe.report.tables.published import with_published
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


def test_each_figure_of_the_page_is_saved_as_pdf_and_png(made):
    names = re.findall(r'<figure id="figure-(\w+)"', made.html)
    assert {"bias", "roc", "accuracy"} < set(names)
    saved = {path.name for path in (made.out / "figures").iterdir()}
    assert saved == {f"{name}.{kind}" for name in names for kind in ("pdf", "png")}


def test_a_setting_leaves_every_face_out(made, tmp_path):
    (tmp_path / "s.yaml").write_text("report: {faces: false}")
    contact_sheet(made.folder / "p.csv", tmp_path / "p.html", made.orl, [tmp_path / "s.yaml"])
    webp = '"UklGR'
    assert (made.html.count(webp), (tmp_path / "p.html").read_text().count(webp)) == (160, 0)


def test_scores_of_other_pairs_are_refused(made, faceprobe):
    made.pairs[1:].write_csv("other.csv")
    files = "--pairs", "other.csv", "--answers", made.inputs[1][0], "--scores", made.out
    assert "scores of other pairs" in faceprobe("report", *files, fails=True)


def test_the_questions_and_the_figures_of_sight_are_of_the_scorecards_pairs(monkeypatch):
    """The model is right on the ordinary pairs, and wrong on the paper's."""
    world, papers = Ordinary(60, seed=0), np.arange(120) % 60 >= 40
    setups = np.where(papers, np.where(world.same, "SameDiff", "DiffSim"), world.pairs["setup"])
    pairs, says_same = world.pairs.with_columns(setup=setups), world.same != papers
    said = np.ones((120, 1), bool), says_same[:, None]
    answers = world.answers("m", says_same - 0.5, said)
    scored = score(Frame("", pairs), [Frame("", answers)], None, Study())
    assert scored.tables["per_question"].filter(metric="auc")["value", "n"].row(0) == (1, 80)

    drawn = []
    monkeypatch.setattr(catalogue, "_saved", lambda figure, _about: (drawn.append(figure), None))
    shown = Scored(scored.pairs, scored.tables, scored.provenance)
    names = filter(None, catalogue.figures(shown, None, "").values())
    panels = {each.name: figure.axes[0] for each, figure in zip(names, drawn, strict=True)}
    assert [0, 1] in panels["roc"].lines[0].get_xydata().tolist()
    assert max(x for line in panels["bias"].lines for x in line.get_xdata()) > 4


@pytest.mark.parametrize("model", ["LLaVA-OneVision-1.5-8B", "Molmo-7B-O"])
def test_only_llavas_published_row_is_said_to_carry_a_fault(model):
    keys = {"row_keys": [None], "column_keys": [{"metric": "accuracy", "setup": "SameSim"}]}
    table = Table("accuracy", "Accuracy", "", ["Model", "SameSim"], [[model, "50.0"]], [], **keys)
    notes = " ".join(with_published(table, {}).notes)
    assert ("may carry that fault" in notes) == model.startswith("LLaVA")
