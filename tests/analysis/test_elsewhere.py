"""Answers as other labs and observers have them."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from statsmodels.stats.contingency_tables import mcnemar

import faceprobe as api
from faceprobe.analysis.answers.imported import Importer
from faceprobe.config.imported import Answered
from faceprobe.datasets.pair_lists import read_pairs
from faceprobe.tables.reader import Frame
from support.answers import SCORE
from support.importing import FIELD, PAIRS, accuracy, saved, scored

# Shown the first half, and wrong on three of them.
OBSERVER = PAIRS.head(12).select(
    "image_a", "image_b", response=pl.col("same_identity") ^ (pl.int_range(12) < 3)
)


@pytest.mark.parametrize(
    ("yes", "no", "codes"),
    [
        *((yes, no, {}) for yes, no in [(1, -1), (True, False), ("Same", "different"), ("Y", "n")]),
        *((yes, no, {1: "same", 0: "different"}) for yes, no in [(1, 0), (1.0, 0.0), ("1,0", "0")]),
        ("ArrowLeft", "arrowright ", {"arrowleft": "Same", "ArrowRight": "different"}),
    ],
)
def test_json_lines_by_images_in_any_code_are_read(tmp_path, yes, no, codes):
    rows = [{"img1": b, "img2": a, "Answer": yes if same else no} for a, b, same in OBSERVER.rows()]
    (file := tmp_path / "ann.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert accuracy(scored(tmp_path, file, absent="wrong", codes=codes), "x") == (9 / 24, 24)
    assert accuracy(scored(tmp_path, file, absent="not shown", codes=codes), "x") == (0.75, 12)
    with pytest.raises(api.UserError, match=r"only 12 of the 24 pairs.*absent: not_shown"):
        scored(tmp_path, file, codes=codes)


@pytest.mark.parametrize(
    ("texts", "line"),
    [
        ("1 2 5", "scale: [LOWEST, HIGHEST]"),
        ("1 1 1", "codes: {1: MEANING}"),
        ("1 0 -1", "scale: [LOWEST, HIGHEST]"),
        ("5/7 2/7 7/7", "scale: [LOWEST, HIGHEST]"),
        ("n n n", "codes: {n: MEANING}"),
        ("left right left", "codes: {left: MEANING, right: MEANING}"),
    ],
)
def test_a_code_or_a_scale_is_never_guessed(texts, line):
    answers = OBSERVER.head(3).with_columns(response=pl.Series(texts.split()))
    with pytest.raises(api.UserError, match=re.escape(line)):
        api.score(PAIRS.head(3), answers)


def test_a_stray_digit_or_a_time_out_is_no_verdict():
    answers = OBSERVER.head(4).with_columns(response=pl.Series(["1", "Perhaps", "Hmm", "None"]))
    assert set(api.score(PAIRS.head(4), answers).per_pair["verdict"]) == {"unclear"}


@pytest.mark.parametrize(
    ("name", "cause", "settled_by", "value"),
    [
        ("truth-in-answer", "may hold the truth", {"columns": {"text": "model_output"}}, 0.5),
        (
            "truth-in-answer-psychopy",
            "in another: key_resp.keys",
            {"columns": {"text": "key_resp.keys"}, "codes": {"s": "same"}},
            0.5,
        ),
        ("button-index", "in a code (0, 1)", {"codes": {0: "same", 1: "different"}}, 1),
        ("keys-n-m", "in a code (m, n)", {"codes": {"n": "same", "m": "different"}}, 0.75),
        ("rows-without-a-pair", "only 1 of the 4 pairs", {"absent": "not_shown"}, 1),
        ("wrapped-answers", "only 2 of the 4 pairs", {"absent": "not_shown"}, 1),
    ],
)
def test_files_from_the_field_are_refused_until_their_entry_settles_them(
    tmp_path, name, cause, settled_by, value
):
    pairs, answers = FIELD / "pairs.csv", FIELD / f"{name}.csv"
    with pytest.raises(api.UserError, match=re.escape(cause)):
        api.score(pairs, answers)
    assert accuracy(scored(tmp_path, answers, pairs, **settled_by), "x")[0] == value


def test_the_line_that_a_refusal_shows_works_once_filled_in_and_what_was_used_is_printed(faceprobe):
    Path("it's a: file.csv").write_bytes((FIELD / "button-index.csv").read_bytes())
    score = "score", "--pairs", FIELD / "pairs.csv", "--out", "out"
    refusal = faceprobe(*score, "--answers", "it's a: file.csv", fails=True)
    line = refusal.splitlines()[-2].replace("MEANING", "same", 1).replace("MEANING", "different")
    Path("mine.yaml").write_text(f"models:\n{line}")
    output = faceprobe(*score, "--configfile", "mine.yaml")
    assert "response as text" in output
    assert "0 as same, 1 as different" in output
    assert pl.read_csv("out/metrics.csv").filter(metric="accuracy")["value"].min() == 1


def test_the_truth_in_answer_is_noticed_whatever_the_other_column_is_called():
    answers = PAIRS.select("image_a", "image_b", answer="same_identity", gpt4o=pl.lit("Yes"))
    with pytest.raises(api.UserError, match="in another: gpt4o"):
        api.score(PAIRS, answers)
    with pytest.raises(api.UserError, match="in another: gpt4o"):
        api.score(PAIRS, answers.with_columns(pl.col("answer").reverse()))
    assert accuracy(api.score(PAIRS, answers.drop("gpt4o")), "answers") == (1, 24)
    timed = OBSERVER.rename({"response": "answer"}).with_columns(response_time=0.5)
    assert accuracy(api.score(PAIRS.head(12), timed), "answers") == (0.75, 12)


def test_fixations_that_name_their_pair_are_no_trials(tmp_path):
    trials = PAIRS.select("image_a", "image_b", response="same_identity", Task=pl.lit("match"))
    crosses = trials.with_columns(response=None, Task=pl.lit("fixation"))
    file = saved(tmp_path, pl.concat([crosses, trials], how="vertical_relaxed"))
    with pytest.raises(api.UserError, match="only: "):
        scored(tmp_path, file, panel=True)
    assert accuracy(scored(tmp_path, file, only={"task": "Match"}), "x") == (1, 24)


def test_those_shown_some_pairs_are_compared_on_the_shared_ones(faceprobe):
    model = PAIRS.select("image_a", "image_b", response=pl.col("same_identity"), model=pl.lit("m"))
    others = (
        model[k].with_columns(model=pl.lit(n))
        for n, k in {"late": slice(12, 24), "one": [1]}.items()
    )
    PAIRS.write_csv("pairs.csv")
    pl.concat([OBSERVER.with_columns(model=pl.lit("ann")), model, *others]).write_csv("answers.csv")
    assert "counts as wrong" in faceprobe(*SCORE, "--absent", "wrong")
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
    verdicts = api.score(pairs, answers, absent="wrong").per_pair["verdict"].to_list()
    assert verdicts == ["same", "different", "same", "unclear"]
    with pytest.raises(api.UserError, match="twice, in rows 1 and 2"):
        api.score(PAIRS, answers)


def test_two_columns_that_may_be_the_answer_are_refused():
    with pytest.raises(api.UserError, match="both 'response' and 'prediction'"):
        api.score(PAIRS, OBSERVER.with_columns(prediction=1))


@pytest.mark.parametrize(
    ("header", "names", "expected"),
    [
        ("model", "xx", [("lab", None)] * 2),
        ("model", "xy", [("lab/x", None), ("lab/y", None)]),
        ("model", ["x", "lab"], [("lab", None)]),
        ("Subject ID", "xx", [("lab", None)] * 2),
        ("Subject ID", "xy", [("lab", "x"), ("lab", "y")]),
        ("Subject ID", ["x", "lab"], [("lab", None)]),
    ],
)
def test_an_entry_pools_people_and_keeps_models_apart(tmp_path, header, names, expected):
    file = saved(tmp_path, OBSERVER.head(2).with_columns(pl.Series(header, list(names))))
    found = Importer().of_entry(Answered(name="lab", answers=file), read_pairs(Frame("", PAIRS)))
    assert found["model", "observer"].rows() == expected


@pytest.mark.parametrize("other", ["ZOË", "Zoe\u0308", "\uff3aoë"])
def test_one_observer_under_two_spellings_is_warned_of(other):
    answers = OBSERVER.with_columns(observer=pl.Series(["Zoë", other] * 6))
    warnings = api.score(PAIRS, answers, absent="not_shown").provenance["warnings"]
    assert "are scored as two observers" in " ".join(warnings)


def test_each_model_of_a_file_has_its_own_code_and_a_short_word_is_none():
    said = {"a": "yn", "b": "YN", "c": "是否"}
    answers = pl.concat(
        PAIRS.select("image_a", "image_b", model=pl.lit(name), response=pl.Series([*words] * 12))
        for name, words in said.items()
    )
    results = api.score(PAIRS, answers)
    assert [accuracy(results, name) for name in said] == [(1, 24)] * 3


def test_an_entrys_buttons_are_not_taken_for_the_studys_ratings(tmp_path):
    file = saved(tmp_path, PAIRS.select("image_a", "image_b", response=2 - pl.col("same_identity")))
    config = {"probes": {"scale": [1, 7]}, "models": [{"answers": str(file)}]}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    with pytest.raises(api.UserError, match="in a code"):
        api.score(PAIRS, configfile=tmp_path / "c.yaml")
    with pytest.raises(api.UserError, match=r"in a code \(2\)"):
        scored(tmp_path, file, codes={1: "same"})


def test_our_own_table_takes_an_entrys_settings_too(tmp_path):
    rated = PAIRS.select("image_a", "image_b", response=2 + 4 * pl.col("same_identity"))
    ours = scored(tmp_path, saved(tmp_path, rated), scale=[1, 7]).answers
    file = saved(tmp_path, ours.with_columns(rating_scale=None))
    assert accuracy(scored(tmp_path, file, scale=[1, 7]), "x") == (1, 24)
