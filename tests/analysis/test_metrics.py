from pathlib import Path

import polars as pl
import pytest
from scipy.stats import norm

from support.answers import SCORE, score, write_inputs

REFUSAL = "No, I cannot compare faces."
PAPERS = {"accuracy", "answered", "agreement", "coherence", "incoherent"} | {
    "hit_rate",
    "false_alarm_rate",
    "d_prime",
    "criterion",
}


def metric(name, setup="All"):
    return pl.read_csv("out/metrics.csv").row(
        by_predicate=(pl.col("metric") == name) & (pl.col("setup") == setup), named=True
    )


def per_pair(column):
    return pl.read_csv("out/per_pair.csv")[column].to_list()


def test_both_thresholds_are_inclusive_and_exact(faceprobe):
    said = [("Same", "Yes", 39), ("Same", "Yes", 40), ("Same", "No", 44), ("Same", "No", 45)]
    score(faceprobe, {"m": said})
    assert per_pair("coherent") == [False, True, True, False]
    Path("strict.yaml").write_text("scoring: {tau_same: 0.82, tau_different: 0.9}")
    score(faceprobe, {"m": said}, "--configfile", "strict.yaml")
    assert per_pair("coherent") == [False, False, True, True]


def test_a_pair_with_no_verdict_is_not_right_and_enters_no_rate(faceprobe):
    said = [("Same", "Yes", 50)] + [("Diff", text, 0) for text in ("No", REFUSAL, "Hm", None)]
    output = score(faceprobe, {"m": said}, "--absent", "wrong")
    assert per_pair("verdict") == ["same", "different", "refusal", "unclear", "unclear"]
    assert (metric("accuracy")["value"], metric("accuracy")["n"]) == (2 / 5, 5)
    assert metric("answered")["value"] == 2 / 5
    assert (metric("false_alarm_rate")["n"], metric("coherence")["n"]) == (1, 2)
    assert "m: of 5 identity answers, 1 absent, 1 refused, 1 unclear." in output


def test_agreement_counts_only_questions_answered_for_both_images(faceprobe):
    mixed = [("Yes", "Yes"), ("Yes", "No"), ("No", REFUSAL), ("Hm", "Hm")]
    score(faceprobe, {"m": [("Same", "Yes", mixed), ("Same", "Yes", [(REFUSAL, REFUSAL)])]})
    assert per_pair("agreement") == [0.5, None]
    assert per_pair("coherent") == [False, None]
    assert (metric("agreement")["value"], metric("agreement")["n"]) == (0.5, 1)


def test_d_prime_and_c_agree_with_scipy(faceprobe):
    said = [("Same", "Yes", 0)] * 7 + [("Same", "No", 0)] * 2 + [("Diff", "No", 0)] * 4
    score(faceprobe, {"m": said})
    hit, false_alarm = norm.ppf([7.5 / 10, 0.5 / 5])
    assert metric("d_prime")["value"] == pytest.approx(hit - false_alarm)
    assert metric("criterion")["value"] == pytest.approx(-(hit + false_alarm) / 2)
    assert (metric("hit_rate")["value"], metric("false_alarm_rate")["value"]) == (7 / 9, 0)


def test_an_even_handed_model_is_neutral(faceprobe):
    said = [("Same", "Yes", 0)] * 4 + [("Diff", "No", 0)] * 4
    assert "neutral" in score(faceprobe, {"m": said})
    assert metric("criterion")["value"] == 0


def test_setups_of_unequal_size_are_pooled_and_also_averaged(faceprobe):
    output = score(faceprobe, {"m": [("Same", "Yes", 0)] * 3 + [("Diff", "Yes", 0)]})
    assert (metric("accuracy")["value"], metric("accuracy_mean_of_setups")["value"]) == (0.75, 0.5)
    assert "Mean of setups" in output


@pytest.mark.parametrize(
    ("said", "missing"),
    [
        ([("Same", "Yes", [("Yes", REFUSAL)])], {"agreement", "false_alarm_rate"}),
        ([("Same", REFUSAL, 50)], {"hit_rate", "false_alarm_rate"}),
        ([("Same", None, 50)], {"accuracy", "answered", "hit_rate", "false_alarm_rate"}),
    ],
)
def test_what_cannot_be_computed_is_missing_with_a_reason(faceprobe, said, missing):
    output = score(faceprobe, {"m": said})
    metrics = pl.read_csv("out/metrics.csv")
    expected = missing | {"coherence", "incoherent", "d_prime", "criterion"}
    assert set(metrics.drop_nulls("value")["metric"]) & PAPERS == PAPERS - expected
    assert not metrics.filter(pl.col("value").is_null())["reason"].has_nulls()
    reason = "n/a for m: no pair has both a verdict and an agreement."
    assert reason in Path("out/tables/coherence.md").read_text()
    assert output.startswith("This study does not hold")
    assert "Table 3" not in output  # It would hold nothing but n/a.


def test_without_probabilities_only_what_needs_them_is_missing(faceprobe):
    score(faceprobe, {"m": [("Same", "Yes", 45), ("Same", "No", 40), ("Diff", "No", 30)]})
    for name in "auc", "equal_error_rate", "accuracy_at_fitted_threshold", "gap":
        assert metric(name)["reason"] == "the answers have no probabilities"
    assert metric("auc_agreement")["value"] == metric("coupling")["value"] == 1
    assert "rests on a rate of 0 or 1" in metric("d_prime")["reason"]


def test_log_odds_rank_what_saturated_probabilities_cannot(faceprobe):
    write_inputs({"m": [("Same", "Yes", []), ("Diff", "Yes", [])]})
    answers = pl.read_csv("answers.csv").with_columns(p_yes=1.0)
    for table, auc in (answers, 0.5), (answers.with_columns(log_odds=pl.Series([41, 40])), 1):
        table.write_csv("answers.csv")
        faceprobe(*SCORE)
        assert metric("auc")["value"] == auc


def test_refused_unclear_and_cut_off_answers_are_counted_by_probe(faceprobe):
    write_inputs({"m": [("Same", REFUSAL, [("Yes", "The nose")])]})
    answers = pl.read_csv("answers.csv")
    answers.with_columns(finish_reason=pl.Series(["stop", "stop", "length"])).write_csv(
        "answers.csv"
    )
    faceprobe(*SCORE)
    assert pl.read_csv("out/readings.csv").rows() == [
        ("m", "identity", 1, 0, 0, 1, 0, 0),
        ("m", "attribute", 2, 1, 0, 0, 1, 1),
    ]


def test_answers_to_other_probes_are_counted_and_not_scored(faceprobe):
    write_inputs({"m": [("Same", "Yes", [])]})
    with Path("answers.csv").open("a") as file:
        file.write("m,upside_down,p0,,No\nm,identity,p9,,No\n")
    assert "2 answers are not scored" in faceprobe(*SCORE)
    assert per_pair("verdict") == ["same"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("m,identity,p0,,Yes\nm,identity,p0,,No", "one request twice, in rows 2 and 3"),
        ("m,identity,p0,q,Yes", "Leave `question` empty"),
        ("m,attribute,a0,,Yes", "Put the question's id"),
        ("m,identity,0,,Yes", "No answer in answers.csv is about these pairs"),
    ],
)
def test_answers_that_do_not_fit_are_refused(faceprobe, rows, message):
    write_inputs({"m": [("Same", "Yes", [])]})
    Path("answers.csv").write_text(f"model,probe,item,question,text\n{rows}\n")
    assert message in faceprobe(*SCORE, fails=True)


def test_the_same_answers_in_two_files_are_refused(faceprobe):
    write_inputs({"m": [("Same", "Yes", 3)]})
    assert "Two of the --answers" in faceprobe(*SCORE, "--answers", "answers.csv", fails=True)


def test_a_setup_cannot_be_named_all(faceprobe):
    write_inputs({"m": [("All", "Yes", 3)]})
    assert "Rename that setup" in faceprobe(*SCORE, fails=True)


def test_names_that_differ_only_in_case_are_joined_or_named(faceprobe):
    said = [("Same", "Yes", []), ("SAME", "No", [])]
    assert "'Eye' and 'eye' are scored as two models" in score(
        faceprobe, {"Eye": said, "eye": said}
    )
    assert set(pl.read_csv("out/metrics.csv")["setup"]) == {"Same", "All"}
    pl.read_csv("pairs.csv").with_columns(sex=pl.Series(["Male", "male"])).write_csv("pairs.csv")
    assert "has both 'Male' and 'male'" in faceprobe(*SCORE, "--group-by", "sex", fails=True)
