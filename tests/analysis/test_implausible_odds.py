"""Odds that come from a cache or from another model are noticed, and rounded ones are not."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, log_softmax, logit, logsumexp

import faceprobe as api
from faceprobe.analysis.answers.checks import repeated_odds
from support.panels import pairs_of

PAIRS = pairs_of(60)
ODDS = np.random.default_rng(0).normal(size=60)


def answers(model, odds, **more):
    said = {"model": model, "text": np.where(odds > 0, "Yes", "No"), "log_odds": odds} | more
    return PAIRS.select(item="pair_id").hstack(pl.DataFrame(said))


def codes(*tables):
    cautions = api.score(PAIRS, pl.concat(tables)).provenance["cautions"]
    return {each["code"]: each["models"] for each in cautions if "odds" in each["code"]}


def every_third(odds, cached):
    return np.where(np.arange(len(odds)) % 3 == 2, cached, odds)


CACHES = {
    "always": lambda odds: np.full(len(odds), odds[0]),
    "the first answer, for every third": lambda odds: every_third(odds, odds[0]),
    "the last answer, for every third": lambda odds: every_third(odds, np.roll(odds, 1)),
}


@pytest.mark.parametrize("cache", CACHES)
def test_a_model_behind_a_cache_that_ignores_the_images_is_doubted(faceprobe, cache):
    PAIRS.write_csv("pairs.csv")
    pl.concat([answers("cached", CACHES[cache](ODDS)), answers("sound", -ODDS)]).write_csv("a.csv")
    output = faceprobe("score", "--pairs", "pairs.csv", "--answers", "a.csv", "--out", "out")
    assert "exactly the same odds from cached, as they would" in " ".join(output.split())
    assert api.load("out").provenance["warnings_by_model"].keys() == {"cached"}


def test_two_models_with_the_same_odds_are_noticed_unless_they_have_one_checkpoint():
    def twins(*checkpoints):
        both = zip("ab", checkpoints, strict=True)
        return codes(
            *(
                answers(name, ODDS, checkpoint=each, probe="identity", question="")
                for name, each in both
            )
        )

    assert twins("base", "tuned") == {"same_odds": ["a", "b"]}
    assert twins("base", "base") == {}


def in_bfloat16(odds, random, spellings):
    """Logits of about 20 are multiples of 1/8. A rarer spelling of each word may add to it."""
    logits = np.c_[20 + odds, np.full(len(odds), 20.0)] + random.normal(0, 0.5, (len(odds), 1))
    logits = np.c_[logits, logits - 6 + random.normal(0, 0.3, logits.shape)]
    logs = log_softmax((np.round(logits * 8) / 8).astype(np.float32), 1).astype(float)
    return logsumexp(logs[:, 0 : 2 * spellings : 2], 1) - logsumexp(
        logs[:, 1 : 2 * spellings : 2], 1
    )


ROUNDINGS = {
    "none": lambda odds, random: odds,
    "bfloat16": lambda odds, random: in_bfloat16(odds, random, 1),
    "bfloat16, two spellings": lambda odds, random: in_bfloat16(odds, random, 2),
    "a probability with one decimal": lambda odds, random: logit(expit(odds).round(1)).clip(
        -750, 750
    ),
    "a probability with three": lambda odds, random: logit(expit(3 * odds).round(3)).clip(
        -750, 750
    ),
}


def rate(rounding, cache=lambda odds: odds, models=400):
    flagged = 0
    for seed in range(models):
        random = np.random.default_rng(seed)
        count, spread = random.choice([40, 200, 1200]), random.choice([0.2, 1, 4])
        setups = np.repeat(random.normal(0, spread, 4), count // 4)
        odds = random.normal(random.normal(0, 2) + setups, spread)
        flagged += repeated_odds(cache(ROUNDINGS[rounding](odds, random))) > 0
    print(f"\n{rounding}: {flagged} of {models}")
    return flagged / models


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounded_odds_are_rarely_taken_for_a_cache(rounding):
    assert rate(rounding) <= 0.01


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_is_caught_in_odds_of_full_precision(cache):
    assert rate("none", CACHES[cache]) >= 0.95
    rate("bfloat16", CACHES[cache])


@pytest.mark.samples
def test_a_real_models_odds_are_not_doubted():
    study = Path(os.environ["FACEPROBE_STUDY"])
    odds = pl.read_parquet(study / "answers.parquet").filter(
        pl.col("condition").is_null(), probe="identity"
    )
    assert odds.height > 500
    assert repeated_odds(odds["log_odds"].drop_nulls().to_numpy()) == 0
