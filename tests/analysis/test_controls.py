"""Each control's metrics, on answers that are few enough to count by hand."""

import polars as pl
import pytest
from scipy.stats import norm

import faceprobe
from faceprobe.tables import reader
from support.answers import SETUPS, write_inputs

PAIRS = pl.DataFrame(
    {
        "pair_id": ["p0", "p1", "p2", "p3"],
        "setup": "S",
        "image_a": ["a0", "a1", "a2", "a3"],
        "image_b": ["b0", "b1", "b2", "b3"],
        "same_identity": [True, True, False, False],
    }
)
WORDS = {"y": "Yes", "n": "No", "?": "Hm"}


def verdicts(probe, letters, **columns):
    """A letter for each pair."""
    texts = [WORDS[letter] for letter in letters]
    return pl.DataFrame({"probe": probe, "item": PAIRS["pair_id"], "text": texts, **columns})


def attributes(probe, **images):
    """A letter for each question."""
    return pl.DataFrame(
        {"probe": probe, "item": image, "question": f"q{number}", "text": WORDS[letter]}
        for image, letters in images.items()
        for number, letter in enumerate(letters)
    )


def measured(metric, *parts):
    plain = verdicts("identity", "ynyn", question=pl.Series([None] * 4, dtype=pl.String))
    answers = pl.concat([plain, *parts], how="diagonal").with_columns(model=pl.lit("m"))
    return value_of(metric, faceprobe.score(PAIRS, answers))


def value_of(metric, results):
    return results.metrics.filter(setup="All", metric=metric)["value", "n"].row(0)


def test_itself_counts_its_yeses_among_its_verdicts():
    assert measured("itself_same_rate", verdicts("itself", "yyn?")) == (2 / 3, 3)


def test_the_blank_is_compared_with_both_faces_of_each_pair():
    faces = attributes("attribute", a0="yyy", b0="ynn", a1="n?y", b1="nny")
    blank = attributes("blank", blank="yn?")
    assert measured("blank_agreement", faces, blank) == (pytest.approx((3 / 4 + 1 / 3) / 2), 2)


def test_paraphrases_are_averaged_for_accuracy_and_must_all_hold_for_consistency():
    asked = verdicts("paraphrase", "yyyn", variant="1"), verdicts("paraphrase", "yyy?", variant="2")
    assert measured("paraphrase_accuracy", *asked) == (5 / 8, 4)
    assert measured("paraphrase_consistency", *asked) == (2 / 3, 3)


def test_the_own_comparison_is_held_against_the_plain_verdict_and_the_truth():
    asked = verdicts("own_comparison", "ynn?")
    assert measured("own_comparison_consistency", asked) == (2 / 3, 3)
    assert measured("own_comparison_accuracy", asked) == (2 / 4, 4)


def test_each_arm_has_its_own_slope():
    odds = {
        "no_images:0": [0.0, 1, -1, 5],
        "no_images:0.5": [1.0, 3, 2, None],
        "graded:0": [0.0] * 4,
        "graded:1": [7.0] * 4,
    }
    asked = [verdicts("intervention", "yyyy", variant=v, log_odds=odds[v]) for v in odds]
    assert measured("slope_no_images", *asked) == (pytest.approx((2 + 4 + 6) / 3), 3)
    assert measured("slope", *asked) == (7, 4)


def test_each_contrasts_d_prime_rests_on_its_own_two_setups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yeses = dict(zip(SETUPS, [6, 9, 3, 1], strict=True))
    write_inputs(
        {"m": [(s, "Yes" if i < yeses[s] else "No", []) for s in SETUPS for i in range(9)]}
    )
    results = faceprobe.score("pairs.csv", "answers.csv")
    for metric, hits, false_alarms in ("d_prime_hard", 0.65, 0.35), ("d_prime_easy", 0.95, 0.15):
        expected = norm.ppf(hits) - norm.ppf(false_alarms)
        assert value_of(metric, results) == (pytest.approx(expected), 18)


def test_calibrated_coherence_judges_a_pair_by_the_other_pairs_thresholds(tmp_path, monkeypatch):
    """With ten pairs, each is a fold. Its thresholds are the others' lowest and highest."""
    monkeypatch.chdir(tmp_path)
    same = [("Same", "Yes", 20), ("Same", "Yes", 30), ("Same", "Yes", 35)]  # The first is too low.
    same += [("Same", "No", 25), ("Same", "No", 26)]  # The second is too high.
    different = [("Diff", "No", 5), ("Diff", "No", 10), ("Diff", "No", 25)]  # The last is too high.
    different += [("Diff", "Yes", 20), ("Diff", "Yes", 19)]  # The second is too low.
    write_inputs({"m": same + different})
    (tmp_path / "s.yaml").write_text("scoring: {calibration: {same: 0, different: 1}}")
    results = faceprobe.score("pairs.csv", "answers.csv", configfile="s.yaml")
    assert value_of("coherence_calibrated", results) == (6 / 10, 10)


def test_a_parquet_file_scores_alike_in_any_number_of_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs({m: [("Same", "Yes", 45), ("Diff", "No", 30)] for m in "mn"})
    answers = pl.read_csv("answers.csv")
    answers.write_parquet("a.parquet")
    pl.concat([answers, answers[:1]]).write_parquet("twice.parquet")
    whole = faceprobe.score("pairs.csv", "answers.csv")
    monkeypatch.setattr(reader, "ROWS_AT_ONCE", 70)
    parts = faceprobe.score("pairs.csv", "a.parquet")
    assert parts.metrics.equals(whole.metrics)
    assert parts.provenance == whole.provenance
    with pytest.raises(faceprobe.UserError, match="two rows of one, hold the answer of m on p0"):
        faceprobe.score("pairs.csv", "twice.parquet")
