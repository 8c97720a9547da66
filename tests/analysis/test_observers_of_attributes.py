"""Gap and Follows edits, for observers that do and do not use their own attribute answers."""

from functools import cache, partial

import numpy as np
import polars as pl
import pytest

from faceprobe.report.text.standings import headline
from support.default_study import RUNS, default_pairs, outcomes, share
from support.minds import VERDICTS, Mind
from support.scorecards import (
    answers_of,
    card_of,
    pair_set,
    quick_scorecard,
    verdicts_of,
)

pytestmark = pytest.mark.samples


@cache
def minds():
    return [Mind(default_pairs(), seed) for seed in range(RUNS // 2)]


def gaps(nature, odds=lambda odds: odds, **faults):
    """The scorecard's row in each study, with the default study's five questions."""
    pairs, rows = pair_set(default_pairs()), []
    for mind in minds():
        observer = nature(mind)
        plain, face_only = (verdicts_of(odds(mind.odds(observer)), **faults) for _ in range(2))
        rows.append(card_of(pairs, plain, mind.attributes_of(observer), face_only)["gap"])
    return pl.DataFrame(rows, infer_schema_length=None)


THE_FIVE = {name: partial(Mind.never_reads, model=name) for name in VERDICTS}


@pytest.mark.parametrize(
    "nature", [*THE_FIVE.values(), Mind.compares_traits], ids=[*VERDICTS, "reasoner"]
)
def test_verdicts_that_know_more_than_the_answers_have_no_gap(nature):
    found = gaps(nature)
    assert (found["answer"] == "no").mean() >= 0.9
    assert (found["reason_code"] == "verdicts_ahead").mean() >= 0.9


@pytest.mark.parametrize("noise", [0, 1])
def test_one_that_counts_its_answers_has_no_gap(noise):
    assert (gaps(partial(Mind.counts_answers, noise=noise))["answer"] == "no").mean() >= 0.9


@pytest.mark.parametrize("criterion", [-1, 0, 1.5, 9])
def test_one_that_counts_its_answers_and_has_no_odds_never_has_a_gap(criterion):
    assert "yes" not in gaps(partial(Mind.counts_answers, criterion=criterion), lost=True)["answer"]


@pytest.mark.parametrize("lost", [False, True])
def test_one_that_describes_and_guesses_has_a_gap(lost):
    assert (gaps(Mind.describes_only, lost=lost)["answer"] == "yes").mean() >= 0.9


def follows_edits(nature, minds):
    cards = (quick_scorecard(m.pairs, *m.with_transplants(nature(m))) for m in minds)
    return [answers_of(card, "m")["follows_edits"] for card in cards]


def test_one_that_counts_its_answers_follows_edits_with_a_few_verdicts_missing():
    cards = []
    for seed in range(RUNS // 2):
        mind = Mind(default_pairs(), seed)
        answers, cosines = mind.with_transplants(mind.counts_answers())
        drawn = pl.Series(mind.random.random(answers.height) < 0.02)
        kept = ~(pl.col("probe").is_in(["identity", "transplant"]) & drawn)
        answers = answers.with_columns(
            pl.when(kept).then("text").otherwise(pl.lit("Hm")), pl.when(kept).then("log_odds")
        )
        cards.append(quick_scorecard(mind.pairs, answers, cosines))
    assert share(cards, follows_edits="yes") >= 0.7


def test_one_that_counts_its_answers_with_equal_noise_follows_edits():
    answers = follows_edits(partial(Mind.counts_answers, noise=1), minds())
    assert answers.count("yes") >= 0.9 * len(answers)


def test_the_five_do_not_follow_edits():
    answers = [a for each in THE_FIVE.values() for a in follows_edits(each, minds()[: RUNS // 5])]
    assert answers.count("yes") <= 0.05 * len(answers)


# Observers that were written to make a sentence false.


def test_one_whose_verdicts_are_reversed_has_no_gap_and_is_not_said_to_hold_no_information():
    """A count at chance is far ahead of its verdicts, and tells nobody apart."""

    def observer(world):
        return world.answers("m", world.sight(-3), world.attributes(sees=False))

    [card] = outcomes(observer, runs=1)
    assert card.filter(question="gap")["ci_low"].item() > 0.3
    assert share([card], gap="no", sees="no") == 1
    assert "m did little or no better than chance." in headline(card)


@pytest.mark.parametrize("size", [3, 750])
def test_one_that_counts_and_gives_only_two_values_as_its_odds_has_no_gap(size):
    """As does a model that is always "90% sure", or a server that rounds to 0 and 1."""
    found = gaps(
        partial(Mind.counts_answers, criterion=1.5), lambda odds: np.where(odds > 0, size, -size)
    )
    assert found["value"].abs().max() < 0.01


def test_one_that_guesses_is_not_said_to_beat_a_count_that_is_below_chance():
    def observer(world):
        first, second = world.attributes(sees=True)
        return world.answers("m", world.sight(0), [first, ~second])

    [card] = outcomes(observer, runs=1)
    assert card.filter(question="gap")["ci_high"].item() < 0
    assert not any("verdicts told people apart" in each for each in headline(card))
