"""Answers as other labs and observers have them."""

import json
from pathlib import Path

import polars as pl
import pytest
from statsmodels.stats.contingency_tables import mcnemar

import faceprobe as api
from faceprobe.analysis.answers.imported import answers_of_entry
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.tables.reader import Frame
from support.answers import SCORE

IMAGES = {"image_a": [f"a{i}.jpg" for i in range(24)], "image_b": [f"b{i}.jpg" for i in range(24)]}
PAIRS = pl.DataFrame(IMAGES | {"same_identity": [i % 2 == 0 for i in range(24)]})
# Shown the first half, and wrong on three of them.
OBSERVER = PAIRS.head(12).select(
    "image_a", "image_b", response=pl.col("same_identity") ^ (pl.int_range(12) < 3)
)


def accuracy(results, model):
    return results.metrics.filter(model=model, setup="All", metric="accuracy")["value", "n"].row(0)


@pytest.mark.parametrize(
    ("yes", "no"),
    [(1, 0), (1.0, 0.0), (1, -1), (True, False), ("Same", "different"), ("Y", "n"), ("1,0", "0,0")],
)
def test_json_lines_by_images_in_any_code_are_read(tmp_path, yes, no):
    rows = [{"img1": b, "img2": a, "Answer": yes if same else no} for a, b, same in OBSERVER.rows()]
    (tmp_path / "ann.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert accuracy(api.score(PAIRS, tmp_path / "ann.jsonl"), "ann") == (9 / 24, 24)
    assert accuracy(api.score(PAIRS, tmp_path / "ann.jsonl", absent="not shown"), "ann") == (
        0.75,
        12,
    )


@pytest.mark.parametrize("texts", [["1", "2", "5"], ["1", "0", "-1"], ["1", "Perhaps", "Hmm"]])
def test_a_scale_or_a_stray_digit_is_no_verdict(texts):
    answers = OBSERVER.head(3).with_columns(response=pl.Series(texts))
    assert set(api.score(PAIRS, answers).per_pair["verdict"]) == {"unclear"}


def test_those_shown_some_pairs_are_compared_on_the_shared_ones(faceprobe):
    model = PAIRS.select("image_a", "image_b", response=pl.col("same_identity"), rater=pl.lit("m"))
    others = (
        model[k].with_columns(rater=pl.lit(n))
        for n, k in {"late": slice(12, 24), "one": [1]}.items()
    )
    PAIRS.write_csv("pairs.csv")
    pl.concat([OBSERVER.with_columns(rater=pl.lit("ann")), model, *others]).write_csv("answers.csv")
    assert "counts as wrong" in faceprobe(*SCORE)
    assert "ann was shown 12 of 24 pairs" in faceprobe(*SCORE, "--absent", "not_shown")
    tests = pl.read_csv("out/comparisons.csv").filter(setup="All", model_a="ann")
    assert tests["model_b", "n", "difference"].rows() == [("m", 12, -0.25), ("one", 1, -1)]
    assert tests["p_value"][0] == mcnemar([[9, 0], [3, 0]]).pvalue
    sees = pl.read_csv("out/scorecard.csv").filter(model="ann", question="sees")
    assert sees["n"].item() == 12
    assert "widened" not in sees["reason"].item()
    faceprobe("report", *SCORE[1:5], "--scores", "out")
    assert Path("out/report.html").exists()


def test_a_repeated_pair_takes_its_own_answer_or_else_the_first():
    pairs = PAIRS[[0, 0, 0, 1]].with_columns(pair_id=pl.Series(list("wxyz")))
    answers = OBSERVER[[0, 0]].with_columns(response=pl.Series(["same", "different"]))
    verdicts = api.score(pairs, answers).per_pair["verdict"].to_list()
    assert verdicts == ["same", "different", "same", "unclear"]
    with pytest.raises(api.UserError, match="rows 1 and 2 both have"):
        api.score(PAIRS, answers)


def test_two_columns_that_may_be_the_answer_are_refused():
    with pytest.raises(api.UserError, match="both 'response' and 'prediction'"):
        api.score(PAIRS, OBSERVER.with_columns(prediction=1))


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["x", "x"], ["lab", "lab"]), (["x", "y"], ["lab/x", "lab/y"]), (["x", "lab"], ["lab"])],
)
def test_an_entry_takes_its_own_answers_or_else_all(tmp_path, names, expected):
    OBSERVER.head(2).with_columns(observer=pl.Series(names)).write_csv(tmp_path / "a.csv")
    found = answers_of_entry("lab", tmp_path / "a.csv", read_pairs(Frame("", PAIRS)))
    assert found["model"].to_list() == expected


@pytest.mark.parametrize("other", ["ZOË", "Zoe\u0308", "\uff3aoë"])
def test_one_observer_under_two_spellings_is_warned_of(other):
    answers = OBSERVER.with_columns(observer=pl.Series(["Zoë", other] * 6))
    assert "are scored as two models" in " ".join(api.score(PAIRS, answers).provenance["warnings"])
