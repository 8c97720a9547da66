"""The interval of a difference between studies, on observers whose true difference is known."""

import numpy as np
import pytest
from scipy.special import ndtr

from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.comparisons.studies import interval_of_a_difference
from faceprobe.analysis.scorecard.card import card
from support.observers import Ordinary
from support.scorecards import pair_set

RUNS = 50


def one_study(seed, each):
    """Its people recur, and half of an observer's noise is theirs."""
    world = Ordinary(each, seed, people=each)
    return world, pair_set(world.pairs)


def rows_of(pairs, d_prime, noise, refusing=0):
    """It refuses its most wrong verdicts if `refusing` is above 0, and else its most right."""
    sign, (n,) = np.where(pairs.same, 1, -1), noise.shape
    odds = sign * d_prime / 2 + noise
    lost = np.argsort(np.argsort(odds * sign * np.sign(refusing))) < abs(refusing) * n
    verdicts = Verdicts(np.ones(n, bool), *np.where(lost, np.nan, [odds > 0, odds]))
    rows = card(pairs, Responses(pairs, verdicts, [], *np.zeros((2, n, 0))))
    return {row["question"]: row for row in rows}


def simulate(design, d_primes, refusing=0, each=100, runs=RUNS):
    """The shares of runs in which both intervals held the truth, and `sees` was shown higher."""
    one, other = one_study(0, each), one_study(1, each)
    (world_a, a), (world_b, b) = one, other if design == "other people" else one
    aucs = ndtr(np.array(d_primes) / 2**0.5)
    truths, held, higher = {"sees": aucs[1] - aucs[0], "biased": 0}, [], []
    for _ in range(runs):
        noise = world_a.noise()
        second = -noise if design == "same pairs, opposite errors" else world_b.noise()
        if design == "same pairs, like errors":
            second = 0.8 * noise + 0.6 * second
        cards = rows_of(a, d_primes[0], noise, -refusing), rows_of(b, d_primes[1], second, refusing)
        ends = {
            name: interval_of_a_difference(*(c[name] for c in cards), a is b) for name in truths
        }
        held.append(all(low <= truths[name] <= high for name, (low, high) in ends.items()))
        higher.append(ends["sees"][0] > 0)
    return np.mean(held), np.mean(higher)


@pytest.mark.parametrize(
    ("design", "d_primes", "refusing"),
    [
        ("other people", (1, 1), 0),
        ("same pairs, like errors", (0.5, 2), 0),
        ("same pairs, opposite errors", (1, 1), 0),
        ("other people", (1, 1), 0.25),
    ],
)
def test_the_intervals_hold_the_true_differences(design, d_primes, refusing):
    assert simulate(design, d_primes, refusing)[0] >= 0.96


def test_a_real_difference_is_found():
    """The AUCs are 0.82 and 0.89."""
    assert simulate("other people", (1.3, 1.75), each=1000, runs=20)[1] >= 0.8
