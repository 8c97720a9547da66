"""The benchmarks' measures, against scikit-learn and plain loops."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import sem
from sklearn.metrics import accuracy_score, roc_curve

import faceprobe as api
from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.metrics.verification import tar_at_far
from support.answers import SCORE


def protocol(same, folds):
    n = range(len(same))
    images = {"image_a": [f"a{i}" for i in n], "image_b": [f"b{i}" for i in n]}
    ids = {"pair_id": [f"p{i}" for i in n], "setup": np.where(same, "Same", "Different")}
    people = {"identity_a": None, "identity_b": None}
    return pl.DataFrame(ids | images | people | {"same_identity": same, "fold": folds})


def said(odds):
    texts = np.where(np.isnan(odds), "I cannot help with that.", np.where(odds > 0, "Yes", "No"))
    items = [f"p{i}" for i in range(len(odds))]
    return pl.DataFrame({"model": "m", "item": items, "text": texts, "log_odds": odds})


def pooled(metrics):
    return metrics.filter(setup="All").rows_by_key("metric", named=True, unique=True)


def reference(same, scores, verdicts, folds):
    plain, fitted = [], []
    for fold in set(folds):
        test, values = folds == fold, np.unique(scores[folds != fold])
        cuts = (values[1:] + values[:-1]) / 2
        best = max(cuts, key=lambda cut: ((scores >= cut) == same)[~test].sum())
        plain.append(accuracy_score(same[test], verdicts[test]))
        fitted.append(accuracy_score(same[test], scores[test] >= best))
    far, tar, _ = roc_curve(same, scores, drop_intermediate=False)
    return {
        "accuracy_by_folds": np.mean(plain),
        "accuracy_by_folds_se": sem(plain),
        "accuracy_by_folds_fitted": np.mean(fitted),
        "accuracy_by_folds_fitted_se": sem(fitted),
        "equal_error_rate": brentq(lambda x: 1 - x - np.interp(x, far, tar), 0, 1),
        **{f"tar_at_far_{x}": tar[far <= x].max() for x in (0.1, 0.01, 0.001)},
    }


@pytest.mark.parametrize("digits", [1, 6], ids=["ties", "no ties"])
def test_a_model_and_the_embedder_get_the_references_figures(faceprobe, digits):
    random = np.random.default_rng(digits)
    same, folds = random.random(3000) < 0.3, random.integers(1, 11, 3000)
    odds, cosines = ((random.normal(size=3000) + d * same - 0.35).round(digits) for d in (2, 4))
    pairs = protocol(same, folds).with_columns(cosine=cosines, threshold=1.5, embedder=pl.lit("e"))
    pairs.write_csv("pairs.csv")
    said(odds).write_csv("answers.csv")
    printed = faceprobe(*SCORE)
    for file, scores, cut in ("metrics", odds, 1e-9), ("baseline", cosines, 1.5):
        found = pooled(pl.read_csv(f"out/{file}.csv", infer_schema_length=None))
        expected = reference(same, scores, scores >= cut, folds)
        assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
        mean, error = (100 * expected[f"accuracy_by_folds{end}"] for end in ("", "_se"))
        assert f"{mean:.2f} ± {error:.2f}" in printed
    faceprobe("report", *SCORE[1:5], "--scores", "out")
    assert Path("out/figures/det.pdf").stat().st_size


def test_failures_count_by_class_and_a_far_beyond_the_pairs_is_missing():
    same = np.arange(400) % 2 == 0
    odds = np.where(same, 1.0, -1.0)
    odds[[0, 2, 4, 6, 1]] = np.nan
    found = pooled(api.score(protocol(same, np.arange(400) // 40), said(odds)).metrics)
    assert [found[f"unanswered_{kind}"]["value"] for kind in ("same", "different")] == [0.02, 0.005]
    for name in "accuracy_by_folds", "accuracy_by_folds_fitted":
        assert found[name]["value"] == pytest.approx(395 / 400)
    assert "5 pairs without an answer are left out" in found["tar_at_far_0.01"]["reason"]
    assert found["tar_at_far_0.001"]["value"] is None
    assert found["tar_at_far_0.001"]["reason"] == "it needs 1,000 pairs of two people, and has 199"


def test_pairs_without_a_fold_are_dealt_to_the_others_in_order():
    same = np.arange(8) < 4
    odds = np.array([1, 1, 1, -1, -1, -1, 1, 1.0])
    pairs = protocol(same, [1, 1, 2, 2, None, None, None, None])
    found = pooled(api.score(pairs, said(odds)).metrics)
    assert found["accuracy_by_folds_se"]["value"] == pytest.approx(sem([1, 0.25]))
    assert "dealt" in found["accuracy_by_folds"]["reason"]


@pytest.mark.parametrize("far", [0.1, 0.01, 0.001])
def test_the_interval_of_a_tar_allows_for_its_threshold(far):
    random, same = np.random.default_rng(0), np.arange(6000) < 3000
    pairs, truth, covered = PairSet(protocol(same, 1)), ndtr(2.5 + ndtri(far)), 0
    for _ in range(300):
        odds = random.normal(size=6000) + 2.5 * same
        verdicts = Verdicts(np.ones(6000, bool), (odds > 0) * 1.0, odds)
        _, low, high, *_ = tar_at_far(far, Responses(pairs, verdicts, [], *np.empty((2, 6000, 0))))
        covered += low <= truth <= high
    assert covered / 300 >= 0.92


def test_answers_without_attributes_get_nothing_about_agreement(faceprobe):
    same = np.arange(40) % 2 == 0
    protocol(same, np.arange(40) // 10).drop("fold").write_csv("pairs.csv")
    said(np.random.default_rng(0).normal(size=40) + same).write_csv("answers.csv")
    printed = faceprobe(*SCORE)
    faceprobe("report", *SCORE[1:5], "--scores", "out")
    tables = " ".join(path.read_text() for path in Path("out/tables").glob("*.csv"))
    for text in printed, tables, Path("out/metrics.csv").read_text():
        assert not any(word in text.lower() for word in ("agreement", "coheren", "kappa"))
    assert "Identity judgment accuracy" in printed
