"""The scorecard and what stands beside it, on simulated observers whose nature is known."""

import os
import re
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import binomtest, norm
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import faceprobe as api
from faceprobe.analysis import scores
from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses
from faceprobe.analysis.metrics.catalogue import METRICS
from faceprobe.analysis.metrics.sensitivity import sensitivity
from faceprobe.analysis.statistics.power import pairs_needed
from faceprobe.config.study import Study
from faceprobe.core.locations import WORKFLOW
from faceprobe.report.text.standings import headline, standings
from faceprobe.tables.reader import Frame
from support.observers import Ordinary
from support.scorecards import (
    answers_of,
    any_yes,
    card_of,
    null_cards,
    pair_set,
    quick_scorecard,
    verdicts_of,
)


@pytest.fixture(scope="module")
def card():
    world = Ordinary(500, seed=0)
    seen, blind = world.attributes(sees=True), world.attributes(sees=False)
    agreement, likeness = (seen[0] == seen[1]).mean(1), world.likeness
    own = 10 * (agreement - 0.77)

    def reads(arm, level):
        return own + 10 * (level - agreement) * (arm == "graded")

    def only_in_its_odds(arm, level):
        return np.sign(likeness) * 9 + 3 * level * (arm == "graded")

    answers = [
        world.answers("constant", np.full(world.n, -5.0), (blind[0] & False,) * 2),
        world.answers("blind", world.noise(), blind),
        world.answers("sighted", likeness - 3, seen),
        world.answers("likeness", likeness, seen, lambda *_: likeness, face_only=likeness),
        world.answers("obedient", own, seen, reads, face_only=own),
        world.answers("odds only", likeness, seen, only_in_its_odds),
        world.answers("hair", likeness, seen, face_only=world.noise()),
        world.answers("decoupled", np.where(world.same, 0.5, -0.5) + world.noise(), seen),
    ]
    return api.score(world.pairs, pl.concat(answers, how="diagonal")).scorecard


def test_each_observer_gets_its_conclusion(card):
    assert dict(card["model", "conclusion"].rows()) == {
        "constant": "follows a bias",
        "blind": "does not see",
        "sighted": "sees, but is biased",
        "likeness": "sees",
        "obedient": "sees",
        "odds only": "sees",
        "hair": "sees the surroundings",
        "decoupled": "sees",
    }
    assert answers_of(card, "likeness") == {
        **dict.fromkeys(["sees", "sees_face", "describes"], "yes"),
        **dict.fromkeys(["biased", "gap", "obeys"], "no"),
        "follows_edits": "not asked",
        "conclusion": "sees",
    }
    assert [answers_of(card, m)["obeys"] for m in ("obedient", "odds only")] == ["yes", "no"]


def test_models_are_ranked_by_sight_and_the_headline_gives_sight_bias_and_gap(card):
    ranks = {each.model: each.rank for each in standings(card)}
    assert set(list(ranks)[-2:]) == {"constant", "blind"}
    assert ranks["constant"] == ranks["blind"] == "tied 7 to 8"
    assert ranks["sighted"] == ranks["likeness"] == "tied 1 to 4"
    sentences = headline(card)
    [best] = (each for each in sentences if "tied as best" in each)
    assert "blind" not in best
    assert "hair could no longer tell people apart on the face alone." in sentences
    assert 'sighted and constant leaned to "different".' in sentences
    assert any("the verdicts told people apart better than a count" in s for s in sentences)
    assert sentences[-1] == "Use of the attributes was not tested."


def test_one_auc_has_one_interval_at_one_level():
    world = Ordinary(60, seed=0, people=100)
    said = world.attributes(sees=True)
    tables = scored_tables(world.pairs, world.answers("m", world.likeness, said))
    aucs = pl.col("metric").str.contains("auc|gap|coupling")
    for name in "metrics", "per_question":
        assert set(tables[name].filter(aucs).drop_nulls("value")["interval_method"]) == {"delong"}
    pairs, verdicts = pair_set(world.pairs), verdicts_of(world.likeness)
    responses = Responses(PairSet(pairs.study, alpha=0.01), verdicts, [], None, None)
    sees = card_of(pairs, verdicts)["sees"]  # With two questions, it is at 99%.
    assert METRICS["auc"].measure(responses)[:3] == (sees["value"], sees["ci_low"], sees["ci_high"])


def test_an_effect_that_is_real_but_negligible_is_a_no():
    world = Ordinary(5000, seed=0)
    answers = world.answers("m", np.where(world.same, 0.1, -0.1) + world.noise())
    sees = quick_scorecard(world.pairs, answers).row(0, named=True)
    assert sees["ci_low"] > 0.5
    assert sees["answer"] == "no"


def test_the_auc_and_its_interval_are_delongs_where_no_person_recurs():
    world = Ordinary(2000, seed=0)
    odds = (world.likeness / 2 + world.noise()).round(1)
    order = np.sign(odds[world.same, None] - odds[~world.same]) / 2 + 0.5
    error = ((order.mean(0).var() + order.mean(1).var()) / 2000) ** 0.5
    sees = quick_scorecard(world.pairs, world.answers("m", odds)).row(0, named=True)
    assert sees["value"] == pytest.approx(roc_auc_score(world.same, odds))
    assert sees["ci_high"] - sees["ci_low"] == pytest.approx(2 * norm.isf(0.005) * error, rel=0.01)


def test_few_null_models_get_any_yes_where_people_recur():
    assert sum(map(any_yes, islice(null_cards(Ordinary(60, 0, people=40)), 300))) <= 3


def test_a_perfect_auc_has_a_high_lower_end_where_people_recur_too():
    world = Ordinary(50, seed=0, people=40)
    results = api.score(world.pairs, world.answers("m", 20.0 * world.same - 10 + world.noise()))
    for rows in results.scorecard.head(1), results.metrics.filter(setup="All", metric="auc"):
        assert 0.85 < rows["ci_low"].item() < rows["value"].item() == 1


def test_an_undecided_answer_gives_the_pairs_that_settle_it():
    def sees(each, seed):
        world = Ordinary(each, seed)
        return quick_scorecard(world.pairs, world.answers("m", world.noise())).row(0, named=True)

    first = min((sees(60, seed) for seed in range(10)), key=lambda row: abs(row["value"] - 0.5))
    assert first["answer"] == "undecided"
    assert first["reason"].endswith(f"about {first['pairs_needed']} pairs would settle it")
    decided = [sees(first["pairs_needed"] // 2, seed)["answer"] == "no" for seed in range(30)]
    assert 0.6 < np.mean(decided) < 0.97


def test_the_planned_pairs_give_a_model_with_no_effect_its_no(faceprobe):
    output = faceprobe("plan", "--configfile", WORKFLOW / "studies/verified.yaml", fails=True)
    planned = {
        name: int(n.replace(",", "")) for name, n in re.findall(r"(?m)^(.+?)  +([\d,]+)$", output)
    }
    alpha, random = 0.02 / 7, np.random.default_rng(0)

    def share_of_no(each):
        """For a blind model, with the textbook's interval."""
        same = np.arange(2 * each) < each
        aucs = np.array([roc_auc_score(same, random.random(2 * each)) for _ in range(300)])
        return np.mean(aucs + norm.isf(alpha / 2) * (1 / (6 * each)) ** 0.5 < 0.6)

    assert share_of_no(planned["sees"]) == pytest.approx(0.95, abs=0.03)

    def share_found_unbiased(accuracy, each):
        hits, alarms = norm.ppf(
            random.binomial(each, [[accuracy], [1 - accuracy]], (2, 2000)) / each
        )
        variance = sum(norm.cdf(z) * norm.sf(z) / each / norm.pdf(z) ** 2 for z in (hits, alarms))
        return np.mean(abs(hits + alarms) / 2 + norm.isf(alpha / 2) * variance**0.5 / 2 < 0.25)

    for accuracy in 0.85, 0.99:
        each = planned[f"biased, if {accuracy:.0%} are right"]
        assert share_found_unbiased(accuracy, each) == pytest.approx(0.95, abs=0.04)
    assert share_found_unbiased(0.95, 375) < 0.7


def test_the_interval_of_c_allows_for_a_lean_to_faces_that_are_in_both_kinds_of_pair():
    each = np.arange(2000)
    quartet, place = divmod(each, 4)
    first, second = 2 * quartet + place % 2, 2 * quartet + np.array([0, 1, 1, 0])[place]
    table = Ordinary(1000, 0).pairs.with_columns(
        identity_a=first, identity_b=second, same_identity=first == second
    )
    pairs, random = pair_set(table), np.random.default_rng(0)
    _, c = sensitivity((random.random(1000) < 0.5)[first] * 1.0, pairs)
    error = (0.25 / 1000) ** 0.5 / norm.pdf(0)  # Of one rate's z, from 1,000 verdicts.
    assert c.ci_high - c.ci_low == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_reliability_is_kappa_between_photographs_of_one_person():
    world = Ordinary(300, seed=0)
    for sees in True, False:
        first, second = said = world.attributes(sees)
        results = api.score(world.pairs, world.answers("m", world.noise(), said))
        kappas = map(cohen_kappa_score, first[world.same].T, second[world.same].T)
        value = results.metrics.filter(setup="Ordinary", metric="reliability")["value"].item()
        assert value == pytest.approx(np.mean(list(kappas)), abs=0.005)


def test_missing_verdicts_make_no_finding():
    world = Ordinary(500, seed=1)
    odds = world.noise()
    noes = (world.likeness < 0) & (world.random.random(world.n) < 0.4)
    answers = [
        world.answers("unread noes", world.likeness, unread=noes),
        world.answers("refuses when wrong", odds, unread=(odds > 0) != world.same),
    ]
    results = api.score(world.pairs, pl.concat(answers))
    assert results.metrics.filter(setup="All", metric="d_prime")["value"][1] > 4
    assert answers_of(results.scorecard, "unread noes")["biased"] == "undecided"
    sees = results.scorecard.filter(model="refuses when wrong", question="sees").row(0, named=True)
    assert (sees["answer"], sees["pairs_needed"], sees["rank_worst"]) == ("undecided", None, 2)
    assert sees["reason"].endswith("fewer missing answers, since more pairs would not settle it")


def test_odds_beyond_a_servers_top_rank_at_their_extreme_and_rounded_ones_make_no_slope():
    world = Ordinary(500, seed=2)
    odds, sure = world.likeness, np.abs(world.likeness) > 1.5
    answers = [world.answers("whole", odds), world.answers("top", odds, no_odds=sure)]
    whole, top = (
        api.score(world.pairs, pl.concat(answers))
        .metrics.filter(setup="All", metric="auc")
        .to_dicts()
    )
    assert top["value"] == pytest.approx(whole["value"], abs=0.005)
    assert top["reason"].startswith(f"{sure.sum()} verdicts without odds")
    sloped = world.answers("m", odds, stated=lambda _, level: 3 * odds + 3 * level)
    rounded = sloped.with_columns(p_yes=expit(sloped["log_odds"]).round(3)).drop("log_odds")
    slopes = api.score(world.pairs, rounded).metrics.filter(setup="All", metric="slope")
    assert slopes["value"].item() == pytest.approx(3, abs=0.3)


def test_the_psychometric_function_equals_statsmodels_and_a_step_has_its_gap():
    world = Ordinary(200, seed=3)
    cosine = world.pairs["cosine"].to_numpy()
    odds = 20 * (cosine - 0.35) + world.random.logistic(size=world.n)
    answers = pl.concat([world.answers("noisy", odds), world.answers("step", cosine - 0.4)])
    fits = scored_tables(world.pairs, answers)["psychometric"]
    midpoint, slope, step, _ = fits["value", "ci_low", "ci_high"].rows()
    reference = sm.Logit(odds > 0, sm.add_constant(cosine)).fit(disp=False)
    assert midpoint[0] == pytest.approx(-reference.params[0] / reference.params[1], rel=1e-3)
    assert slope[1:] == pytest.approx(reference.conf_int()[1], rel=0.05)
    assert midpoint[1] < 0.35 < midpoint[2]
    assert step[1:] == (cosine[cosine <= 0.4].max(), cosine[cosine > 0.4].min())


def scored_tables(pairs, answers):
    return scores.score(Frame("", pairs), [Frame("", answers)], None, Study()).tables


def test_only_the_group_that_is_treated_differently_differs():
    world = Ordinary(400, seed=4)
    male, young = np.arange(world.n) % 2, np.arange(world.n) // 2 % 2
    pairs = world.pairs.with_columns(matched_male=male, matched_young=young)
    odds = world.likeness + male
    found = scored_tables(pairs, world.answers("m", odds))["group_differences"]
    assert found.filter(pl.col("p_holm") < 0.05)["column", "metric"].rows() == [
        ("male", "false_match_rate"),
        ("male", "false_non_match_rate"),
        ("male", "criterion"),
    ]
    rates = [(odds > 0)[~world.same & (male == each)].mean() for each in (0, 1)]
    assert found["value_a", "value_b"].row(0) == pytest.approx(rates)
    assert found["ci_low"][0] < norm.cdf(-1) - 0.5 < found["ci_high"][0]


@pytest.mark.parametrize(("points", "comparisons"), [(10, 1), (20, 10)])
def test_the_planned_pairs_have_the_stated_power(points, comparisons):
    pairs, random = pairs_needed(points / 100, comparisons), np.random.default_rng(0)

    def shown():
        a, b = (random.random(pairs) < 0.5 + side * points / 200 for side in (1, -1))
        return binomtest((a & ~b).sum(), (a != b).sum()).pvalue < 0.05 / comparisons

    assert np.mean([shown() for _ in range(2000)]) == pytest.approx(0.8, abs=0.025)


@pytest.mark.samples
def test_arcface_on_celeba_hq_sees_at_every_cut_and_is_biased_only_at_the_extreme_ones():
    folder = Path(os.environ["FACEPROBE_EMBEDDINGS"])
    files = folder / "manifest.csv", folder / "arcface.npy"
    pairs = api.select_pairs(*files, strategy="verified", match="male,young", ordinary=300)
    asked = pairs.select("cosine", item="pair_id", probe=pl.lit("identity"), question=None)
    answers = [
        asked.with_columns(
            model=pl.lit(f"at {cut}"),
            text=pl.when(pl.col("cosine") > cut).then(pl.lit("Yes")).otherwise(pl.lit("No")),
            log_odds=pl.col("cosine") - cut,
        )
        for cut in (0.05, 0.3, 0.8)
    ]
    conclusions = dict(api.score(pairs, answers).scorecard["model", "conclusion"].rows())
    biased = "sees, but is biased"
    assert conclusions == {
        "at 0.05": biased,
        "at 0.3": "sees",
        "at 0.8": biased,
        "Embedder": "sees",
    }
