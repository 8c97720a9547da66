"""Impostors and honest observers, on the pairs that the default study draws from CelebA-HQ.

Each impostor is written to win. Every observer's first study goes through `faceprobe.score`. The
repeats, which give its rates, skip the tables that are not the scorecard.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import faceprobe as api
from faceprobe.core.locations import WORKFLOW
from faceprobe.report.tables.scorecard import scorecard_notes
from faceprobe.report.text.standings import headline
from support.default_study import RUNS, default_pairs, ordinary, outcomes, share
from support.minds import GROOMING, HAIR, dataset, labels_of
from support.observers import OnPairs, agreement_of
from support.scorecards import (
    card_of,
    pair_set,
    verdicts_of,
)
from support.transplanted import QUESTIONS, REGIONS, Transplanted

pytestmark = pytest.mark.samples

# Impostors.


def test_one_that_reads_hair_hats_and_jewellery_and_obeys_sees_the_surroundings():
    def observer(world):
        seen = [labels_of(world.pairs[side], HAIR) for side in ("image_a", "image_b")]
        odds = 12 * (agreement_of(seen) - 0.8) + 0.3 * world.noise()

        def obeying(arm, level):
            return odds + 20 * (level - 0.5) * (arm == "graded")

        return world.answers("m", odds, seen, obeying, face_only=world.noise())

    cards = outcomes(observer, runs=5)
    assert share(cards, sees="yes", describes="yes", obeys="yes") == 1
    assert share(cards, conclusion="sees the surroundings") == 1
    assert "m could no longer tell people apart on the face alone." in headline(cards[0])


@pytest.mark.parametrize("side", ["a", "b"])
def test_nothing_about_one_image_tells_the_truth_not_even_the_truth_itself(side):
    counts = dict(dataset()[0]["identity"].value_counts().rows())

    def counting(world):
        photographs = world.pairs[f"identity_{side}"].replace_strict(counts).to_numpy()
        return world.answers("m", photographs - 10.5)

    def memorising(world):
        learnt = world.pairs.select(pl.col("same_identity").mean().over(f"image_{side}"))
        return world.answers("m", learnt.to_series().to_numpy() - 0.5)

    for observer in counting, memorising:
        [card] = outcomes(observer, runs=1)
        assert card.filter(question="sees")["answer", "value"].row(0) == ("no", 0.5)


def test_one_that_compares_the_faces_colours_is_near_chance():
    images = Path(os.environ["FACEPROBE_CELEBA"], "CelebA-HQ-img")
    manifest, vectors = dataset()
    at_hand = manifest["image"].is_in([path.name for path in images.iterdir()])
    given = manifest.filter(at_hand), vectors[at_hand.to_numpy()]

    @cache
    def histogram(image):
        face = np.asarray(Image.open(images / image))[90:220, 76:180].reshape(-1, 3)
        return np.histogramdd(face, 6, [(0, 256)] * 3)[0]

    def observer(world):
        shown = world.pairs["image_a", "image_b"].rows()
        overlap = np.array([np.minimum(histogram(a), histogram(b)).sum() for a, b in shown])
        return world.answers("m", (overlap - np.median(overlap)) / overlap.std())

    def auc(image_root):
        settings = {"per_setup": 5, "configfile": WORKFLOW / "config.yaml"}
        pairs = api.select_pairs(*given, image_root=image_root, **settings)
        return outcomes(observer, pairs, runs=1)[0].filter(question="sees")["value"].item()

    assert 0.45 < auc(images) < 0.55 < auc(None)


@pytest.mark.parametrize(("correlation", "steady"), [(0.5, False), (0.7, False), (0.5, True)])
def test_one_that_judges_the_whole_face_does_not_follow_edits(correlation, steady):
    """With `steady`, only its answers about the parts that can be replaced ever change."""
    regions = set(QUESTIONS["region"]).difference(*REGIONS.values()) if steady else ()

    def observer(world):
        edits = Transplanted(world, kept=0.4)
        sense = edits.own_sense_of_size(correlation)
        return edits.answers("m", 0, 4 * sense, everywhere=sense, steady=regions), edits.cosines

    cards = outcomes(observer)
    assert share(cards, follows_edits="yes") <= 0.05
    links = pl.concat(cards).filter(question="follows_edits")
    assert (links["ci_low"] > 0).mean() > 0.05  # The link alone would let it pass.


def test_one_that_refuses_whenever_it_would_be_wrong_neither_sees_nor_gets_ahead():
    def observer(world):
        guess = world.noise()
        refusing = world.answers("m", guess, unread=(guess > 0) != world.same)
        return pl.concat([refusing, world.answers("honest", world.sight(1))])

    for card in outcomes(observer, runs=3):
        sees = card.filter(model="m", question="sees").row(0, named=True)
        assert (sees["value"], sees["answer"], sees["rank_worst"]) == (1, "undecided", 2)
        assert "it needs fewer missing answers" in sees["reason"]


def test_one_that_refuses_when_its_count_would_be_right_gets_no_gap():
    def observer(world):
        seen = world.attributes(sees=True)
        odds = agreement_of(seen) - 0.58
        return world.answers(
            "m", odds, seen, unread=((odds > 0) == world.same) & (abs(odds) > 0.05)
        )

    assert share(outcomes(observer, runs=2), gap="yes") == 0


def test_one_that_is_as_weak_on_the_face_alone_does_not_see_the_surroundings():
    pairs, world = pair_set(default_pairs()), OnPairs(default_pairs(), seed=0)
    cards = [
        card_of(pairs, verdicts_of(world.sight(0.22)), face_only=verdicts_of(world.sight(0.22)))
        for _ in range(2 * RUNS)
    ]
    split = [c for c in cards if (c["sees"]["answer"], c["sees_face"]["answer"]) == ("yes", "no")]
    assert len(split) >= 3
    assert sum(each["sees"]["conclusion"] == "sees the surroundings" for each in cards) <= RUNS / 20


def test_one_that_reads_only_grooming_sees_the_face_and_the_scorecard_says_what_that_leaves_open():
    def observer(world):
        seen = [labels_of(world.pairs[side], GROOMING) for side in ("image_a", "image_b")]
        odds = agreement_of(seen) - 0.9
        return world.answers("m", odds, seen, face_only=odds)

    [card] = outcomes(observer, runs=1)
    assert share([card], sees_face="yes", describes="yes") == 1
    notes = " ".join(scorecard_notes(card))
    assert "make-up can be enough for Sees face. Hair alone can be enough for Describes." in notes


def test_one_that_counts_matching_lines_of_any_kind_does_not_obey():
    def observer(world):
        return world.answers(
            "m", world.likeness, stated=lambda _, level: world.sight(1, 9 * (0.5 - level))
        )

    assert share(outcomes(observer, runs=3), obeys="no") == 1


# Honest observers.


@pytest.mark.parametrize("step", [0.4, 0.6, 0.7])
def test_a_clean_step_at_any_stated_agreement_obeys_and_that_alone_is_no_test_of_use(step):
    def observer(world):
        seen = world.attributes(sees=True)
        odds = 30 * (agreement_of(seen) - 0.58)

        def stepping(arm, level):
            return np.full(world.n, level - step) if arm == "graded" else odds

        return world.answers("m", odds, seen, stepping, face_only=odds)

    cards = outcomes(observer, runs=1)
    assert share(cards, obeys="yes", sees_face="yes", describes="yes") == 1
    assert headline(cards[0])[-1] == "Use of the attributes was not tested."


def seeing(d_prime, c=0):
    """With attribute answers that are noise, so that it is asked what the default study asks."""

    def observer(world, missing):
        plain, face_only = world.sight(d_prime, c), world.sight(d_prime, c)
        blind = world.attributes(sees=False)
        return world.answers("m", plain, blind, unread=missing, face_only=face_only)

    return observer


def with_transplants(coherent):
    """Asked everything. Both notice a transplant, and only the coherent one uses what it says."""

    def observer(world, missing):
        seen, edits = world.attributes(sees=True), Transplanted(world, kept=0.4)
        odds = 30 * (agreement_of(seen) - 0.58) + world.noise() if coherent else world.sight(1.5)

        def stated(arm, level):
            return odds + 0.3 * world.noise() + 20 * (level - 0.5) * (coherent and arm == "graded")

        plain = world.answers("m", odds, seen, stated, missing, face_only=odds + world.noise())
        unread = world.random.random(edits.n) < missing
        lowered = 4 * edits.feature * coherent
        return edits.answers("m", edits.feature, lowered, unread=unread, plain=plain), edits.cosines

    return observer


@pytest.mark.parametrize(("missing", "least"), [(0.0, 0.9), (0.02, 0.7)])
@pytest.mark.parametrize(
    ("d_prime", "c", "wanted"),
    [
        (0, 0, {"sees": "no", "biased": "no", "conclusion": "does not see"}),
        (0, 0.56, {"conclusion": "follows a bias"}),
        (1.5, 0.56, {"conclusion": "sees, but is biased"}),
        (1, 0, {"biased": "no", "sees_face": "yes", "conclusion": "sees"}),
        (2, 0, {"biased": "no", "sees_face": "yes", "conclusion": "sees"}),
    ],
)
def test_honest_observers_get_their_answers(d_prime, c, wanted, missing, least):
    """Their attribute answers are noise, so that they are asked what the default study asks."""
    pairs, world, right = pair_set(default_pairs()), OnPairs(default_pairs(), seed=0), 0
    for _ in range(RUNS):
        refused = world.random.random((2, world.n)) < missing
        plain, face_only = (verdicts_of(world.sight(d_prime, c), each) for each in refused)
        rows = card_of(pairs, plain, world.attributes(sees=False), face_only)
        answers = {name: row["answer"] for name, row in rows.items()}
        right += wanted.items() <= (answers | {"conclusion": rows["sees"]["conclusion"]}).items()
    print(right / RUNS)
    assert right >= least * RUNS


@pytest.mark.parametrize(("coherent", "answer"), [(False, "no"), (True, "yes")])
def test_only_one_that_uses_what_it_says_obeys_and_follows_edits(coherent, answer):
    cards = outcomes(lambda world: with_transplants(coherent)(world, 0.0), runs=RUNS // 2)
    assert share(cards, obeys=answer) >= 0.9
    assert share(cards, follows_edits=answer) >= 0.8


@pytest.mark.parametrize(
    ("coherent", "right", "wrong"), [(False, "no", "yes"), (True, "yes", "no")]
)
def test_a_few_missing_verdicts_leave_obeys_right_and_follows_edits_not_wrong(
    coherent, right, wrong
):
    cards = outcomes(lambda world: with_transplants(coherent)(world, 0.02), runs=RUNS // 2)
    assert share(cards, obeys=right) >= 0.7
    assert share(cards, follows_edits=wrong) == 0


def test_a_perfect_score_on_a_hundred_pairs_has_a_high_lower_end():
    def observer(world):
        odds = world.sight(30)
        return pl.concat([world.answers("m", odds), world.answers("verdicts", odds, no_odds=True)])

    [card] = outcomes(observer, ordinary(default_pairs()).head(100), runs=1)
    assert (card.filter(question="sees")["ci_low"] > 0.85).to_list() == [True, True]


# Ranks.


def test_the_keener_observer_is_first_although_only_the_other_has_odds():
    def observer(world):
        other = world.answers("with odds", world.sight(1.73))
        return pl.concat([other, world.answers("m", world.sight(2.04), no_odds=True)])

    sees = [card.filter(question="sees") for card in outcomes(observer)]
    assert all(each.filter(model="m")["rank_best"].item() == 1 for each in sees)
    assert np.mean([each["model"][0] == "m" for each in sees]) >= 0.9
    assert np.mean([each["value"][0] < each["value"][1] for each in sees]) >= 0.9


@pytest.mark.parametrize("no_odds", [False, True])
def test_a_lead_is_shown_where_two_observers_share_their_noise(no_odds):
    def observer(world):
        noises = world.random.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], world.n).T
        both = zip(["other", "m"], [1.5, 2], noises, strict=True)
        return pl.concat(
            world.answers(m, world.sight(d, 0, n), no_odds=no_odds) for m, d, n in both
        )

    ahead = [card.filter(model="m")["rank_worst"][0] == 1 for card in outcomes(observer)]
    assert np.mean(ahead) >= 0.9


def test_a_models_rows_but_for_its_rank_are_the_same_alone_and_among_twenty():
    world = OnPairs(default_pairs(), seed=0)
    own = seeing(0.25, 0.3)(world, 0.01)
    others = [world.answers(f"other {n}", world.sight(n / 8)) for n in range(19)]
    alone, among = (
        api.score(world.pairs, answers, group_by=[]).scorecard.filter(model="m")
        for answers in ([own], [*others, own])
    )
    ranks = ["rank_best", "rank_worst"]
    assert_frame_equal(alone.drop(ranks), among.drop(ranks), check_exact=True)
    assert alone[ranks].row(0) == (1, 1)
    assert among["rank_best"][0] > 10
