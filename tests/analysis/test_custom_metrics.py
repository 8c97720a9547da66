"""A metric from a user's own file."""

from pathlib import Path

import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

import faceprobe as api


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Forty pairs of one person each, of which a model calls the first half the same."""
    monkeypatch.chdir(tmp_path)

    def score(returned, people=40, name="mine"):
        Path("m.py").write_text(f"def {name}(pairs):\n    return {returned}\n")
        Path("config.yaml").write_text(f"scoring: {{metrics: 'm.py:{name}'}}")
        Path("empty.yaml").write_text("{}")
        ids = [f"p{n}" for n in range(40)]
        who = [str(n * people // 40) for n in range(40)]
        images = {f"image_{side}": [f"{each}{side}" for each in ids] for side in "ab"}
        pairs = pl.DataFrame({"pair_id": ids, **images, "identity_a": who, "identity_b": who})
        answers = pl.DataFrame({"item": ids, "text": ["Yes"] * 20 + ["No"] * 20})
        pairs = pairs.with_columns(same_identity=True)
        rows = api.score(pairs, answers, configfile="empty.yaml").metrics
        return rows.filter(setup="All", metric=name)["value", "ci_low", "ci_high", "n"].row(0)

    return score


def test_a_rate_gets_wilsons_interval_which_widens_where_people_recur(scored):
    value, low, high, n = scored("pairs['verdict'] == 'same'")
    assert (value, n) == (0.5, 40)
    assert (low, high) == pytest.approx(proportion_confint(20, 40, method="wilson"))
    clustered = scored("pairs['verdict'] == 'same'", people=4)
    assert clustered[1:3] == pytest.approx(proportion_confint(2, 4, method="wilson"), abs=0.07)


@pytest.mark.parametrize(
    "returned", ["[None, 3] * 10 + [5.0] * 20", "[float('nan'), 3, 5, 5] * 10"]
)
def test_a_number_is_averaged_over_the_pairs_that_have_one(scored, returned):
    value, low, high, n = scored(returned)
    assert (value, n) == (pytest.approx(13 / 3), 30)
    assert 3 < low < value < high < 5


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("0.5", "gave a float that is not one value for each of 40 pairs"),
        ("pairs['asked'][:3]", "not one value for each of 40 pairs"),
        ("pairs['verdict']", "gave values of the type String"),
        ("[float('inf')] * 40", "gave an infinite value"),
    ],
)
def test_what_is_not_a_number_for_each_pair_is_refused(scored, returned, message):
    with pytest.raises(api.UserError, match=message):
        scored(returned)


def test_it_cannot_take_the_name_of_a_built_in_metric(scored):
    with pytest.raises(api.UserError, match="already a metric named 'accuracy'"):
        scored("pairs['asked']", name="accuracy")
