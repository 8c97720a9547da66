"""How often intervals hold the true value, and tests reject a true null, in seeded simulations."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from faceprobe.analysis.answers.pair_sets import PairSet
from faceprobe.analysis.answers.responses import Responses, Verdicts
from faceprobe.analysis.comparisons.models import comparisons
from faceprobe.analysis.metrics.coherence import auc_weighted_attributes, coupling, gap
from faceprobe.analysis.metrics.detection import equal_error_rate
from faceprobe.analysis.metrics.perception import kappa
from faceprobe.analysis.metrics.sensitivity import sensitivity
from faceprobe.analysis.statistics.clusters import Clusters
from faceprobe.analysis.statistics.intervals import mean, proportion
from faceprobe.analysis.statistics.roc import auc_estimate

pytestmark = pytest.mark.long

RUNS = 400
ENOUGH = 0.92

# Each pair's two people. The first half of the pairs are taken to show one person.
DESIGNS = {
    "100 strangers": (np.arange(100), np.arange(100, 200)),
    "50 strangers": (np.arange(50), np.arange(50, 100)),
    "10 people in 5 pairs each": (np.arange(50) // 5,) * 2,
    "20 people in 5 pairs each": (np.arange(100) // 5,) * 2,
    "40 people, one_cluster_dominates": tuple(np.random.default_rng(0).integers(40, size=(2, 100))),
}


@pytest.fixture(params=DESIGNS)
def pairs(request):
    first, second = (each.astype(str) for each in DESIGNS[request.param])
    table = {"identity_a": first, "identity_b": second, "image_a": first, "image_b": second}
    same = np.arange(len(first)) < len(first) / 2
    return PairSet(pl.DataFrame(table | {"same_identity": same, "setup": "one"}))


def latent(people, random):
    """Standard normal for each pair. Half of its variance belongs to its people."""
    own = random.normal(size=people.person_count)
    shared = (own[people.first] + own[people.second]) / np.where(people.has_two_people, 2**0.5, 2)
    return (shared + random.normal(size=len(shared))) / 2**0.5


def coverage(estimate, truth):
    random = np.random.default_rng(1)
    estimates = [estimate(random) for _ in range(RUNS)]
    share = np.mean([each.ci_low <= truth <= each.ci_high for each in estimates])
    print(f"coverage {share:.3f}")
    return share


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5, 0.99])
def test_a_proportion(pairs, rate):
    def estimate(random):
        return proportion(1.0 * (latent(pairs.people, random) < norm.ppf(rate)), pairs.people, "")

    assert coverage(estimate, rate) >= ENOUGH


@pytest.mark.parametrize("rates", [(0.99, 0.01), (0.01, 0.01), (0.8, 0.4)])
@pytest.mark.parametrize("which", [0, 1], ids=["d_prime", "criterion"])
def test_d_prime_and_c(pairs, rates, which):
    hit, false_alarm = norm.ppf(rates)

    def estimate(random):
        said = latent(pairs.people, random) < np.where(pairs.same, hit, false_alarm)
        return sensitivity(1.0 * said, pairs)[which]

    assert coverage(estimate, [hit - false_alarm, -(hit + false_alarm) / 2][which]) >= ENOUGH


@pytest.mark.parametrize("auc", [0.5, 0.8, 0.99])
def test_an_auc(pairs, auc):
    def estimate(random):
        scores = latent(pairs.people, random) + 2**0.5 * norm.ppf(auc) * pairs.same
        return auc_estimate(scores, pairs.same, pairs.people, None)

    assert coverage(estimate, auc) >= ENOUGH


def test_an_equal_error_rate(pairs):
    def estimate(random):
        scores = latent(pairs.people, random) + 2 * pairs.same
        verdicts = Verdicts(scores < 99, 1.0 * (scores > 0), scores)
        return equal_error_rate(Responses(pairs, verdicts, [], None, None))

    assert coverage(estimate, norm.cdf(-1)) >= ENOUGH


@pytest.mark.parametrize("rate", [0.01, 0.85, 0.99])
def test_a_mean_agreement(pairs, rate):
    def estimate(random):
        ease = 0.3 * latent(pairs.people, random) + norm.ppf(rate) * 1.09**0.5
        return mean(random.binomial(50, norm.cdf(ease)) / 50, pairs.people, "", share=True)

    assert coverage(estimate, rate) >= ENOUGH


def test_a_blind_models_kappa_gap_and_coupling(pairs):
    def responses(random):
        odds, rates = latent(pairs.people, random), np.linspace(0.05, 0.7, 10)
        first, second = 1.0 * (random.random((2, len(odds), 10)) < rates)
        return Responses(pairs, Verdicts(odds < 9, odds > 0, odds), [], first, second)

    assert coverage(lambda random: kappa(responses(random)), 0) >= ENOUGH
    assert coverage(lambda random: gap(responses(random)), 0) >= ENOUGH
    assert coverage(lambda random: coupling(responses(random)), 0.5) >= ENOUGH


@pytest.mark.parametrize("rate", [0.02, 0.97])
def test_a_blind_models_kappa_where_one_answer_is_rare(pairs, rate):
    def estimate(random):
        first, second = 1.0 * (random.random((2, len(pairs.same), 10)) < rate)
        return kappa(Responses(pairs, None, [], first, second))

    assert coverage(estimate, 0) >= ENOUGH


@pytest.mark.parametrize("pairs", ["100 strangers"], indirect=True)
def test_a_blind_models_weighted_attributes(pairs):
    def estimate(random):
        first, second = 1.0 * (random.random((2, len(pairs.same), 10)) < 0.5)
        return auc_weighted_attributes(Responses(pairs, None, [], first, second))

    assert coverage(estimate, 0.5) >= ENOUGH


def test_models_are_told_apart_rightly_where_people_link_all_pairs(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    random = np.random.default_rng(3)
    people = Clusters(*random.integers(40, size=(2, 600)))

    def p_value(rate):
        rates = {"a": 0.5, "b": rate}
        right = {m: 1.0 * (latent(people, random) < norm.ppf(each)) for m, each in rates.items()}
        return comparisons(right, SimpleNamespace(people=people))[0]["p_value"]

    assert np.mean([p_value(0.5) < 0.05 for _ in range(RUNS)]) <= 0.06
    assert np.mean([p_value(0.8) < 0.05 for _ in range(50)]) > 0.8


def test_two_equal_models_are_seldom_told_apart_when_people_recur(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # statsmodels calls it each time, at 0.2 s.
    people, random = Clusters(*DESIGNS["10 people in 5 pairs each"]), np.random.default_rng(2)

    def p_value(lead):
        right = {
            name: 1.0 * (latent(people, random) > cut) for name, cut in (("a", 0), ("b", lead))
        }
        [row] = comparisons(right, SimpleNamespace(people=people))
        assert row["test"] == "cluster permutation"
        return row["p_value"]

    assert np.mean([p_value(0) < 0.05 for _ in range(RUNS)]) <= 0.06
    assert np.mean([p_value(2) < 0.05 for _ in range(50)]) > 0.5


def test_no_person_is_on_both_sides_of_a_fold(pairs):
    tested = np.zeros(len(pairs.same))
    for fit, test in pairs.cross_validation():
        fitted, held_out = ({*pairs.people.first[m], *pairs.people.second[m]} for m in (fit, test))
        assert fitted
        assert fitted.isdisjoint(held_out)
        tested += test
    assert set(tested) == {1}
