"""What `faceprobe score` writes about a study: on which pairs, what holds, and what is marked."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from faceprobe.analysis.reasons import SEPARATOR, Reason
from support.answers import SCORE, SETUPS, score
from support.observers import Ordinary
from support.written import as_frame, page_table


def with_the_papers_setups(world, papers):
    """Its pairs, of which the `papers` are as if chosen by their cosine."""
    setups = np.array(SETUPS)[np.arange(world.n) % 2 + 2 * ~world.same]
    return world.pairs.with_columns(setup=np.where(papers, setups, world.pairs["setup"]))


def test_a_study_does_not_hold_where_a_model_refuses_only_the_scorecards_pairs(faceprobe):
    world, papers = Ordinary(360, seed=0), np.arange(720) % 360 >= 300
    pairs = with_the_papers_setups(world, papers)
    pairs.with_columns(checks=pl.lit("misfit")).write_csv("pairs.csv")

    def scored(refused):
        unread = np.isin(np.arange(720), np.flatnonzero(~papers)[:refused])
        world.answers("m", world.likeness, unread=unread).write_csv("answers.csv")
        return faceprobe(
            "score", "--pairs", "pairs.csv", "--answers", "answers.csv", "--out", "out"
        )

    assert "does not hold as it stands. Over 5% of the verdicts are missing for m." in scored(238)
    assert re.search("This study holds.* lacks 3 of its 600 verdicts", scored(3))


def test_whether_a_study_holds_is_said_of_each_part_and_in_each_table(faceprobe):
    world, papers = Ordinary(60, seed=0), np.arange(120) % 60 >= 50
    pairs = with_the_papers_setups(world, papers)
    pairs.with_columns(checks=pl.lit("misfit")).write_csv("pairs.csv")
    answers = world.answers("m", world.likeness), world.answers("shy", world.likeness, unread=0.3)
    pl.concat(answers).write_csv("answers.csv")
    verdict = (
        "The paper's tables and the results of shy do not hold as they stand. The rest holds, as "
        "far as faceprobe can check. In the paper's tables, the smallest setup has only 5 pairs. "
        "Over 5% of the verdicts are missing for shy."
    )
    assert faceprobe(*SCORE).startswith(verdict)
    grounds = json.loads(Path("out/scorecard.json").read_text())
    assert (grounds["holds"], grounds["scorecard_holds"]) == (False, True)
    faceprobe("report", *SCORE[1:5], "--scores", "out")
    files = [*Path("out").glob("methods.*"), *Path("out").glob("tables/*.md")]
    assert all(verdict in each.read_text() for each in [*files, *Path("out").glob("tables/*.tex")])
    assert verdict in Image.open("out/figures/roc_ordinary.png").text["Description"]
    assert b"The rest holds" in Path("out/figures/roc_ordinary.pdf").read_bytes()
    assert verdict in Path("out/figures/roc_ordinary.tex").read_text()


def test_models_are_compared_on_the_scorecards_pairs_and_by_its_ranking(faceprobe):
    """The duller one is right on the pairs that were chosen by their cosine."""
    world, papers = Ordinary(400, seed=0), np.arange(800) % 400 >= 300
    with_the_papers_setups(world, papers).write_csv("pairs.csv")
    keen = np.where(papers, world.noise(), world.likeness)
    dull = np.where(papers, world.likeness, world.noise())
    pl.concat([world.answers("dull", dull), world.answers("keen", keen)]).write_csv("answers.csv")
    faceprobe(*SCORE)
    assert pl.read_csv("out/comparisons.csv").filter(setup="All")["difference"].item() > 0.2
    table = page_table("comparisons", Path("out"), Path("pairs.csv"))
    [(_, ahead, difference, *_)] = as_frame(table).rows()
    assert (ahead, difference < -20) == ("keen", True)
    assert table.pairs == "On the 600 ordinary pairs."


def test_rewording_every_reason_changes_nothing_else(faceprobe, monkeypatch):
    world = Ordinary(40, seed=0)
    world.pairs.with_columns(threshold=0.3).write_csv("pairs.csv")
    seen, sure = world.attributes(sees=True), abs(world.likeness) > 2
    answers = [
        world.answers("lost", world.likeness, seen, no_odds=sure, unread=0.05),
        world.answers("bare", world.likeness, seen, no_odds=True),
        world.answers("stuck", np.full(world.n, -5.0), (seen[0] & False,) * 2),
    ]
    pl.concat(answers).write_csv("answers.csv")

    def results(name):
        faceprobe(*SCORE[:-1], f"{name}/a")
        shutil.copytree(f"{name}/a", f"{name}/b")
        faceprobe("compare", f"{name}/a", f"{name}/b", "--out", f"{name}/c")
        return {
            path.relative_to(name): pl.read_csv(path, infer_schema=False)
            .drop("reason", "Note", strict=False)
            .rows()
            for path in Path(name).rglob("*.csv")
        }

    before = results("before")
    monkeypatch.setattr(Reason, "sentence", lambda *_: "reworded")
    assert results("after") == before
    assert "reworded" in Path("after/a/tables/bias.md").read_text()
    assert not any(SEPARATOR in reason.value for reason in Reason)


def test_ordinary_pairs_carry_the_scorecard_and_change_none_of_the_papers_tables(faceprobe):
    papers = [(setup, "No", 30 + i) for setup in SETUPS for i in range(4)]
    assert "These pairs were chosen by their cosine" in score(faceprobe, {"m": papers})
    names = "accuracy", "agreement", "coherence", "bias"
    tables = [Path(f"out/tables/{name}.csv").read_text() for name in names]
    metrics = pl.read_csv("out/metrics.csv")
    ordinary = [("Same", "Yes", 45), ("Different", "No", 20)] * 40
    score(faceprobe, {"m": papers + ordinary})
    renamed = pl.col("setup").replace({"Same": "OrdinarySame", "Different": "OrdinaryDifferent"})
    pl.read_csv("pairs.csv").with_columns(renamed).write_csv("pairs.csv")
    output = faceprobe("score", "--pairs", "pairs.csv", "--answers", "answers.csv", "--out", "out")
    assert "chosen by their cosine" not in output
    assert [Path(f"out/tables/{name}.csv").read_text() for name in names] == tables
    after = pl.read_csv("out/metrics.csv")
    assert after.filter(~pl.col("setup").str.starts_with("Ordinary")).equals(metrics)
    assert after.filter(setup="Ordinary", metric="accuracy")["value", "n"].row(0) == (1, 80)
    assert pl.read_csv("out/scorecard.csv")["answer", "n"].row(0) == ("yes", 80)


def test_on_pairs_chosen_by_their_cosine_there_are_tables_and_no_conclusion_rank_or_winner(
    faceprobe,
):
    def saying_same_on(*setups):
        return [(each, "Yes" if each in setups else "No", 40) for each in SETUPS for _ in range(50)]

    score(faceprobe, {"copies": saying_same_on("SameSim"), "never": saying_same_on()})
    assert "copies,0.0,100.0,100.0,100.0,75.0" in Path("out/tables/accuracy.csv").read_text()
    card = pl.read_csv("out/scorecard.csv")
    assert set(card["conclusion"]) == set(card.filter(question="sees")["answer"]) == {"withheld"}
    assert card.filter(model="copies", question="sees")["value"].item() == 0.75
    assert set(pl.read_csv("out/tables/scorecard_setups.csv")["Conclusion"]) == {"withheld"}
    summary = Path("out/tables/summary.txt").read_text()
    assert "Conclusions and ranks are withheld" in summary
    assert not re.search("best|ranked|leaned|told people apart", summary)


def test_a_bias_that_is_not_shown_and_an_empty_number_are_marked_in_every_format(faceprobe):
    score(faceprobe, {"m": [("Same", "Yes", 0)] * 9 + [("Diff", "No", 0)] * 10})
    for extension, mark in ("md", "‡"), ("csv", "‡"), ("tex", r"$^\ddagger$"):
        assert f"No-bias{mark}" in Path(f"out/tables/bias.{extension}").read_text()
    assert "rests on a rate of 0 or 1" in Path("out/tables/bias.tex").read_text()
    assert "means a bias toward no" in Path("out/tables/bias.md").read_text()
    assert "all of these pairs are of two people" in score(faceprobe, {"m": [("D", "No", 0)] * 9})
    assert Path("out/tables/accuracy.csv").read_text().endswith("m,100.0,†,100.0,†\n")
