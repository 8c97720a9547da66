"""Raters, responders that state a confidence, and panels."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri
from sklearn.metrics import brier_score_loss, cohen_kappa_score, roc_auc_score

import faceprobe as api
from faceprobe.analysis.answers.reader import read_answers
from faceprobe.analysis.comparisons.models import pooled_comparisons
from faceprobe.analysis.design import Design
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.scorecard.measures import sees
from faceprobe.config.scoring import Scoring
from faceprobe.config.study import Study
from faceprobe.tables.reader import Frame
from support.panels import pairs_of, trials

PAIRS = pairs_of(120)
SAME = PAIRS["same_identity"].to_numpy()


def value(results, model, metric):
    return results.metrics.filter(model=model, setup="All", metric=metric)["value"].item()


def config(tmp_path, **values):
    (tmp_path / "study.yaml").write_text(json.dumps(values))
    return tmp_path / "study.yaml"


def test_a_raters_auc_is_scikit_learns_and_its_verdict_is_its_side_of_the_midpoint(tmp_path):
    ratings = np.random.default_rng(0).normal(3.2 + 1.6 * SAME, 1.5).round().clip(1, 7).astype(int)
    forms = "{}", "{}/7", "On a scale from 1 to 7, I'd say {}."
    texts = [forms[place % 3].format(rating) for place, rating in enumerate(ratings)]
    answers = pl.concat(
        PAIRS.select("pair_id", model=pl.lit(name), response=pl.Series(said))
        for name, said in {"rater": texts, "always 1": ["1"] * 120}.items()
    )
    results = api.score(PAIRS, answers, configfile=config(tmp_path, probes={"scale": [1, 7]}))
    expected = pytest.approx(roc_auc_score(SAME, ratings))
    assert value(results, "rater", "auc") == expected
    assert results.scorecard.filter(model="rater", question="sees")["value"].item() == expected
    said = np.sign(ratings - 4) / 2 + 0.5
    assert value(results, "rater", "accuracy") == np.where(SAME, said, 1 - said).mean()
    assert value(results, "rater", "hit_rate") == said[SAME].mean()
    rates = [(said[kind].sum() + 0.5) / (kind.sum() + 1) for kind in (SAME, ~SAME)]
    biased = results.scorecard.filter(model="rater", question="biased")
    assert biased["value", "span_low"].row(0) == (pytest.approx(-ndtri(rates).mean()), None)
    assert f"{(ratings == 4).sum()} at the midpoint" in " ".join(results.provenance["warnings"])
    assert set(results.per_pair.filter(model="always 1")["verdict"]) == {"different"}


@pytest.mark.parametrize("written", ["in the text", "as a percentage", "as a share", "as a level"])
def test_verdicts_are_ranked_by_their_confidence_and_its_calibration_is_given(tmp_path, written):
    strength = np.random.default_rng(1).normal(SAME - 0.5)
    says_same, percent = strength > 0, (100 * ndtr(2 * np.abs(strength))).round().astype(int)
    words = np.where(says_same, "Yes", "No")
    if written == "as a level":
        percent = percent // 20 - 2
    columns = {
        "in the text": {
            "text": [f"{w}. Confidence: {p}%" for w, p in zip(words, percent, strict=True)]
        },
        "as a percentage": {"text": words, "confidence": [f"{each}%" for each in percent]},
        "as a share": {"text": words, "confidence": percent / 100},
        "as a level": {"text": words, "confidence": percent},
    }[written]
    pl.DataFrame({"pair_id": PAIRS["pair_id"], **columns}).write_csv(tmp_path / "a.csv")
    entry = {"answers": str(tmp_path / "a.csv"), "confidence": written == "in the text"}
    results = api.score(PAIRS, configfile=config(tmp_path, models=[entry]))
    right, signed = says_same == SAME, np.where(says_same, 1, -1) * (percent + 1)
    assert value(results, "a", "auc") == pytest.approx(roc_auc_score(SAME, signed))
    assert value(results, "a", "confidence_auc") == pytest.approx(roc_auc_score(right, percent))
    if written == "as a level":
        assert "brier_score" not in results.metrics["metric"]
        return
    assert value(results, "a", "brier_score") == pytest.approx(
        brier_score_loss(right, percent / 100)
    )
    assert value(results, "a", "overconfidence") == pytest.approx(
        percent.mean() / 100 - right.mean()
    )


def test_a_probability_of_same_is_not_taken_for_a_confidence():
    answers = PAIRS.select("pair_id", response="same_identity", confidence=0.1 + 0.8 * SAME)
    with pytest.raises(api.UserError, match="is `p_yes` if it is the probability"):
        api.score(PAIRS, answers)


def test_a_panel_is_one_responder_with_each_observers_rows_beside_it(faceprobe):
    random = np.random.default_rng(2)
    people = trials(random, 8, 120)
    people = pl.concat([people, people.filter(observer="o0").head(9)])  # Shown a second time.
    model = trials(random, 1, 120).drop("observer")
    PAIRS.write_csv("pairs.csv")
    people.select("pair_id", "response", subject_id="observer").write_csv("people.csv")
    model.select("pair_id", "response").write_csv("model.csv")
    inputs = "--pairs", "pairs.csv", "--answers", "people.csv", "--answers", "model.csv"
    output = faceprobe("score", *inputs, "--absent", "not_shown", "--out", "out")
    assert "its 8 observers as one panel" in output
    assert "people/" not in output

    right = (pl.col("strength") > 0) == pl.col("same")
    people, model = people.with_columns(right=right), model.select("pair_id", its=right)
    found = pl.read_csv("out/metrics.csv").filter(setup="All", metric="accuracy")
    each = people.group_by(pl.format("people/{}", "observer")).agg(pl.col("right").mean())
    expected = {"people": people["right"].mean(), "model": model["its"].mean(), **dict(each.rows())}
    assert dict(found["model", "value"].rows()) == pytest.approx(expected)
    assert set(pl.read_csv("out/scorecard.csv")["model"]) == {"people", "model"}

    both = people.join(model, on="pair_id")
    by_pair = both.group_by("pair_id").agg(gap=pl.col("right").mean() - pl.col("its").mean())
    [test] = pl.read_csv("out/comparisons.csv").filter(setup="All")["difference", "n"].rows()
    assert test == (pytest.approx(by_pair["gap"].mean()), by_pair.height)
    kappas = [cohen_kappa_score(own["right"], own["its"]) for own in both.partition_by("observer")]
    assert pl.read_csv("out/error_consistency.csv")["value"].item() == pytest.approx(
        np.mean(kappas)
    )
    spread = f"{100 * each['right'].mean():.1f} ({100 * each['right'].std():.1f})"
    assert spread in Path("out/tables/spread.md").read_text()

    faceprobe("report", *inputs, "--scores", "out")
    assert "We pooled the trials of 8 observers as people" in Path("out/report.html").read_text()


def test_a_panels_d_prime_is_its_observers_mean_and_not_below_them_all():
    random, pairs = np.random.default_rng(0), pairs_of(1000)
    signal = np.where(pairs["same_identity"], 1, -1)
    answers = pl.concat(
        pairs.select(
            "pair_id",
            observer=pl.lit(f"o{number}"),
            response=signal + random.normal(size=1000) > 0.8 * (-1) ** number,
        )
        for number in range(6)
    )
    found = api.score(pairs, answers).metrics.filter(setup="All", metric="d_prime")
    panel, members = found.row(0, named=True), found["value"][1:]
    assert panel["value"] == pytest.approx(members.mean())
    assert panel["ci_low"] < 2 < panel["ci_high"]
    assert panel["reason"] == "the mean of 6 observers' own values"


def responses_of(pairs, answers):
    design = Design(Frame("", pairs), None, Study(scoring=Scoring(absent="not_shown")))
    [(name, readings)] = read_answers([Frame("", answers)], design.pairs.table).readings.items()
    responses = design.responses(readings, name)
    return responses.on(design.scored_pairs(name, responses))


def test_seeds_that_all_answer_alike_are_no_more_precise_than_one():
    once = trials(np.random.default_rng(3), 1, 120).select(
        "pair_id", "response", log_odds="strength"
    )
    seeds = pl.concat(once.with_columns(seed=seed) for seed in range(5))
    one, five = responses_of(PAIRS, once), responses_of(PAIRS, seeds)
    for measure in sees, *(METRICS[name].measure for name in ("accuracy", "auc", "hit_rate")):
        assert measure(five)[:3] == pytest.approx(measure(one)[:3], abs=0.01)


@pytest.mark.long
@pytest.mark.parametrize(("observers", "pairs"), [(4, 200), (8, 200), (30, 60)])
def test_a_panels_intervals_cover_with_unequal_observers(observers, pairs):
    """Over new observers and new pairs, strength is normal, so the true values are known."""
    spread = (0.4**2 + 0.7**2 + 0.4**2 + 1) ** 0.5
    hits, alarms = ndtr(0.6 / spread), ndtr(-1.0 / spread)
    truths = {
        "accuracy": (hits + 1 - alarms) / 2,
        "hit_rate": hits,
        "d_prime": 1.6 / (0.7**2 + 1) ** 0.5,  # The mean of the observers' own.
        "criterion": 0.2 / spread,
        "auc": ndtr(1.6 / spread / 2**0.5),
    }
    measures = {name: METRICS[name].measure for name in truths} | {"sees": sees}
    random, runs, table = np.random.default_rng(0), 300, pairs_of(pairs)
    covered, unclustered = dict.fromkeys(measures, 0), 0
    for _ in range(runs):
        rows = trials(random, observers, pairs)
        panel = responses_of(
            table, rows.select("observer", "pair_id", "response", log_odds="strength")
        )
        for name, measure in measures.items():
            found = measure(panel)
            covered[name] += found.ci_low <= truths.get(name, truths["auc"]) <= found.ci_high
        said = rows.filter("same")["strength"] > 0
        unclustered += abs(said.mean() - hits) <= 1.96 * said.std() / len(said) ** 0.5
    print({name: count / runs for name, count in covered.items()}, unclustered / runs)
    assert min(covered.values()) / runs >= 0.92
    assert unclustered / runs < 0.8


@pytest.mark.long
def test_two_panels_of_one_kind_of_people_are_rarely_told_apart():
    random, table, shown = np.random.default_rng(0), pairs_of(100), 0
    for _ in range(300):
        rows = trials(random, 12, 100).select("observer", "pair_id", "response")
        halves = [
            rows.filter(pl.col("observer").str.slice(1).cast(int) % 2 == half) for half in (0, 1)
        ]
        a, b = (responses_of(table, each) for each in halves)
        [test] = pooled_comparisons({"a": a, "b": b}, Design(Frame("", table), None, Study()).pairs)
        shown += test["p_value"] < 0.05
    assert shown / 300 <= 0.06
