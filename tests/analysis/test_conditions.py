"""Conditions against the plain answers, on simulated observers."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.contingency_tables import mcnemar

from faceprobe.analysis import scores
from faceprobe.analysis.metrics.sensitivity import sensitivity
from faceprobe.analysis.statistics.intervals import paired_difference, proportion
from faceprobe.analysis.statistics.roc import auc_estimate
from faceprobe.config.study import Study
from faceprobe.core.errors import UserError
from faceprobe.tables.reader import Frame
from support.observers import Ordinary
from support.scorecards import pair_set


def scored(world, plain, **conditions):
    parts = [each.with_columns(condition=pl.lit(name)) for name, each in conditions.items()]
    answers = Frame("", pl.concat([*plain, *parts], how="diagonal"))
    return scores.score(Frame("", world.pairs), [answers], None, Study())


def test_only_the_condition_that_matters_differs_and_no_other_table_changes():
    world = Ordinary(200, seed=0)
    seen, odds = world.attributes(sees=True), world.likeness
    plain, worse = [world.answers("m", odds, seen)], odds + 3 * world.noise()
    tables = scored(
        world,
        plain,
        idle=world.answers("m", odds + 0.1 * world.noise()),
        noisy=world.answers("m", worse, world.attributes(sees=False)),
    ).tables
    rows = tables.pop("conditions").filter(setup="Ordinary")
    assert all(
        each.equals(tables[n]) for n, each in scored(world, plain).tables.items() if n in tables
    )
    shown = rows.filter(pl.col("p_holm") < 0.05)
    assert set(shown["condition"]) == {"noisy"}
    assert {"accuracy", "auc", "d_prime", "auc_agreement", "kappa"} <= set(shown["metric"])
    assert "agreement" not in rows.filter(condition="idle")["metric"]
    before, after = (roc_auc_score(world.same, each) for each in (odds, worse))
    found = rows.filter(condition="noisy", metric="auc")["value", "difference"].row(0)
    assert found == pytest.approx((after, after - before))


def test_a_pair_that_a_condition_lacks_leaves_both_sides():
    world = Ordinary(100, seed=1)
    plain = world.answers("m", world.likeness)
    result = scored(world, [plain], easy=plain.filter((world.likeness > 0) == world.same))
    row = result.tables["conditions"].filter(setup="All", metric="accuracy").row(0, named=True)
    assert (row["value"], row["difference"], row["p_holm"]) == (1, 0, 1)
    lost = f"m under easy: of 200 pairs, {200 - row['n']} are left out of the comparison."
    assert lost in result.provenance["warnings"]


def test_a_sampled_models_trials_are_not_counted_as_pairs():
    world = Ordinary(6, seed=1)
    seeds = pl.concat(world.answers("m", world.likeness).with_columns(seed=n) for n in (1, 2))
    refused = pl.when(pl.col("item") == "p0").then(pl.lit("Hm")).otherwise("text")
    warnings = scored(world, [seeds], again=seeds.with_columns(text=refused)).provenance["warnings"]
    assert "m under again: of 12 pairs in 24 trials, 2 got an unclear answer." in warnings


def test_where_only_the_second_image_is_edited_the_first_keeps_its_own_attributes():
    world = Ordinary(2, seed=2)
    world.pairs = world.pairs.with_columns(image_a=pl.col("image_b").reverse())
    identity, yes = world.answers("m", world.likeness), np.ones((4, 12), bool)
    first = world.answers("m", world.likeness, [yes]).filter(probe="attribute")
    edited = [identity, first.with_columns(variant=pl.lit("unedited"))]
    edited.append(first.with_columns(text=pl.lit("No")))
    rows = scored(world, [identity, first], half=pl.concat(edited)).tables["conditions"]
    assert rows.filter(setup="All", metric="agreement")["value", "difference"].row(0) == (0, -1)


def test_a_condition_needs_plain_answers():
    world = Ordinary(2, seed=3)
    with pytest.raises(UserError, match="under the condition 'baseline', and no plain ones"):
        scored(world, [], baseline=world.answers("m", world.likeness))


def differences(world, first, second):
    pairs = pair_set(world.pairs)

    def measures(odds):
        right = proportion(1.0 * ((odds > 0) == pairs.same), pairs.people, "")
        auc = auc_estimate(odds, pairs.same, pairs.people, "")
        return right, auc, *sensitivity(1.0 * (odds > 0), pairs)

    both = zip(measures(first), measures(second), strict=True)
    return [paired_difference(*each, pairs.people, np.inf) for each in both]


def test_the_test_of_accuracy_is_about_mcnemars():
    world = Ordinary(200, seed=4)
    first, second = world.likeness, world.likeness + world.noise()
    a, b = ((each > 0) == world.same for each in (first, second))
    table = [[0, (a & ~b).sum()], [(~a & b).sum(), 0]]
    expected = mcnemar(table, exact=False, correction=False).pvalue
    assert np.log(differences(world, first, second)[0]["p_value"]) == pytest.approx(
        np.log(expected), rel=0.2
    )


@pytest.mark.parametrize(("people", "skill"), [(None, 1), (None, 2.5), (15, 1)])
def test_an_idle_condition_is_seldom_told_from_the_plain_one(people, skill):
    def rejected(seed):
        world = Ordinary(40, seed, people)
        odds = (skill * world.likeness + world.noise() for _ in "ab")
        return [each.get("p_value", 1) < 0.05 for each in differences(world, *odds)]

    assert np.mean([rejected(seed) for seed in range(150)], axis=0).max() <= 0.07
