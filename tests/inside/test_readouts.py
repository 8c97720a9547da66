"""The readouts and the diagnosis, on features whose content is known."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

import faceprobe as api
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.inside.diagnosis import STAGES, inside_tables
from faceprobe.analysis.inside.readouts import LinearProbes
from faceprobe.inside.store import FEATURES, packed, unpacked
from support.observers import Ordinary
from support.planted_models import quartets
from support.scorecards import pair_set, verdicts_of


def reader_of(table):
    pairs = pair_set(table)
    sides = np.unique(table["image_a", "image_b"].to_numpy().astype(str), return_inverse=True)[1]
    return LinearProbes(pairs, tuple(sides.T))


def tables(reader, stages, odds, condition="face_only"):
    scores = pl.concat(reader.scores(stage, enumerate(each)) for stage, each in stages.items())
    verdicts = Verdicts(np.ones(len(odds), bool), np.where(np.isnan(odds), np.nan, odds > 0), odds)
    responses = Responses(reader.pairs, verdicts, [], *np.zeros((2, len(odds), 0)))
    scores = scores.with_columns(condition=pl.lit(condition, pl.String))
    return inside_tables(scores, reader.pairs, responses, responses)


def faces(random, count, identity):
    """In the order of the images' names, where each person's two are neighbours."""
    own = random.normal(size=(count // 2, 24)).repeat(2, axis=0)
    return identity * own + random.normal(size=(count, 24))


@pytest.mark.parametrize("table", [quartets(20), Ordinary(100, 0, people=100).pairs])
def test_the_trained_readout_is_scikit_learns_ridge_on_other_people(table):
    reader = reader_of(table)
    features, truth = np.random.default_rng(0).normal(size=(table.height, 30)), reader.pairs.same
    scores = reader.scores("answer", [(1, features)]).filter(layer=1)["score"].to_numpy()
    for fit, test in reader.folds:
        people = (
            set(table.filter(m)["identity_a", "identity_b"].to_numpy().flat) for m in (fit, test)
        )
        assert not set.intersection(*people)
        ridge = Ridge(alpha=30, fit_intercept=False).fit(scale(features)[fit], truth[fit] - 0.5)
        assert scores[test] == pytest.approx(ridge.predict(scale(features)[test]), abs=1e-4)


def test_the_best_of_sixty_layers_does_not_win_by_luck_and_a_real_one_is_found():
    reader, random = reader_of(quartets(25)), np.random.default_rng(0)

    def chosen_and_best(layers):
        rows = tables(reader, {"pixels": layers[:1], "vision": layers}, random.normal(size=100))[
            "inside"
        ]
        *each, chosen = (row["value"] for row in rows if row["stage"] == "vision")
        return chosen, max(each)

    chosen, best = np.mean(
        [chosen_and_best(random.normal(size=(60, 100, 24))) for _ in range(5)], 0
    )
    assert chosen < 0.55 < 0.62 < best
    assert chosen_and_best([*random.normal(size=(59, 100, 24)), faces(random, 100, 1)])[0] > 0.9


@pytest.mark.long
def test_with_shuffled_identities_at_most_one_run_in_twenty_finds_identity_anywhere():
    reader = reader_of(quartets(50))

    def finds(seed):
        random = np.random.default_rng(seed)
        shuffled = faces(random, 200, 2)[random.permutation(200)]
        layers = [shuffled + random.normal(size=shuffled.shape) for _ in range(13)]
        stages = {"pixels": layers[:1], "vision": layers[1:7], "language": layers[7:]}
        stages["answer"] = [each[reader.sides[0]] * each[reader.sides[1]] for each in layers[7:]]
        found = tables(reader, stages, random.normal(size=200))
        is_diagnosed = found["diagnosis"][0]["diagnosis"] not in ("not above the pixels",)
        return is_diagnosed or any((row["ci_low"] or 0) > 0.5 for row in found["inside"])

    assert sum(map(finds, range(60))) <= 3


def test_no_diagnosis_rests_on_whole_images_or_on_verdicts_that_are_missing():
    reader, random = reader_of(quartets(100)), np.random.default_rng(0)
    seen, truth = faces(random, 400, 2), reader.pairs.same - 0.5
    stages = {"pixels": [faces(random, 400, 0)], "vision": [seen], "projector": [seen]}
    stages["answer"] = [truth[:, None] + random.normal(0, 0.1, (400, 3))]

    def diagnosis(odds, condition="face_only"):
        return tables(reader, stages, odds, condition)["diagnosis"][0]

    assert diagnosis(truth)["diagnosis"] == "no loss shown"
    guess = random.normal(size=400)
    assert diagnosis(guess)["diagnosis"] == "answer to verdict"
    assert diagnosis(np.where(guess * truth > 0, guess, np.nan))["diagnosis"] == "undecided"
    stacked = reader_of(quartets(100).with_columns(by_cosine=True))
    assert tables(stacked, stages, truth)["diagnosis"][0]["diagnosis"] == "undecided"
    plain = diagnosis(guess, None)
    assert plain["diagnosis"] == "undecided"
    assert plain["reason"].startswith("A diagnosis needs `controls.face_only`")
    assert "tower clearly" not in plain["reason"]
    [absent] = (row for row in tables(reader, stages, truth)["inside"] if row["value"] is None)
    assert (absent["stage"], absent["reason"]) == (
        "language",
        "its language model holds no image tokens",
    )


@pytest.mark.parametrize(
    ("aucs", "wanted"),
    [
        ([0.55, 0.80, 0.70, 0.70, 0.88, 0.88], "no loss shown"),
        ([0.55, 0.92, 0.84, 0.84, 0.84, 0.55], "answer to verdict"),
        ([0.93, 0.99, 0.99, 0.99, 0.99, 0.99], "no loss shown"),
        ([0.99, 0.98, 0.98, 0.98, 0.50, 0.50], "not above the pixels"),
        ([0.55, 0.95, 0.90, 0.60, 0.60, 0.60], "projector to language"),
        ([0.55, 0.90, 0.90, None, 0.55, 0.55], "language to answer"),
        ([0.55, 0.90, 0.90, 0.90, None, 0.55], "undecided"),
        ([0.55, 0.80, 0.775, 0.75, 0.725, 0.70], "undecided"),  # No one step shows this loss.
    ],
)
def test_the_diagnosis_is_the_largest_fall_that_is_not_recovered(aucs, wanted):
    """The AUCs are from the pixels to the verdict. Half of each stage's noise is the pair's own."""
    pairs, random, found = pair_set(quartets(250)), np.random.default_rng(0), []
    for _ in range(20):
        shared = random.normal(size=1000)
        odds = {
            stage: 2 * ndtri(auc) * pairs.same + shared + random.normal(size=1000)
            for stage, auc in zip(STAGES, aucs, strict=True)
            if auc
        }
        responses = Responses(pairs, verdicts_of(odds.pop("verdict")), [], *np.zeros((2, 1000, 0)))
        scores = pl.concat(
            pairs.table.select("pair_id", stage=pl.lit(stage), score=each)
            for stage, each in odds.items()
        ).with_columns(layer=None, readout=None, condition=pl.lit("face_only"))
        found.append(
            inside_tables(scores, pairs, responses, responses)["diagnosis"][0]["diagnosis"]
        )
    print(Counter(found))
    assert found.count(wanted) >= 18 - 4 * (aucs[-1] == 0.70)


def test_features_keep_their_size_and_a_7b_models_take_under_2_gb():
    """Llama 3.2 has the most layers and Qwen the most with image tokens. Here it has both."""
    random = np.random.default_rng(0)
    answer = {("answer", n): 1e6 * random.normal(size=4096) for n in range(40)}
    picture = {("vision", n): random.normal(size=1280) for n in range(40)} | {
        ("language", n): random.normal(size=4096) for n in range(41)
    }
    rows = pl.DataFrame([packed("pair", answer), packed("image", picture)], FEATURES)
    assert unpacked(rows[:1], 3)[0] == pytest.approx(answer["answer", 3], rel=1e-3, abs=1)
    assert rows.estimated_size() * 2 * 1000 < 2e9  # Two conditions, of 1,000 pairs and images.


def test_the_scorecards_measures_are_given_for_familiar_pairs_and_for_the_rest(faceprobe):
    world = Ordinary(200, seed=0)
    known = np.arange(400) % 4 == 0
    said = pl.DataFrame({"item": pl.concat(world.pairs["image_a", "image_b"])}).with_columns(
        text=np.where(np.r_[known, np.roll(known, 1)], "Yes", "No"),
        **{name: pl.lit("familiar") for name in ("probe", "question")},
        model=pl.lit("m"),
    )
    odds = np.where(known | np.roll(known, 1), 9 * (world.same - 0.5), 0) + world.noise()
    world.pairs.write_csv("p.csv")
    plain = world.answers("m", odds, world.attributes(sees=True))
    pl.concat([plain, said], how="diagonal").write_csv("a.csv")
    assert "absent" not in faceprobe("score", "--pairs=p.csv", "--answers=a.csv", "--out=o")
    faceprobe("report", "--pairs=p.csv", "--answers=a.csv", "--scores=o")
    assert "On familiar faces and on the others" in Path("o/report.html").read_text()
    sees = pl.read_csv("o/familiar.csv").filter(question="sees")
    assert sees["pairs", "n"].rows() == [("familiar", 200), ("other", 200)]
    assert sees["value"].to_list() == pytest.approx([1, 0.5], abs=0.08)
    assert api.load("o").scorecard["n"][0] == 400
