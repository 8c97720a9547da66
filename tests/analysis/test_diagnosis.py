"""Each simulated responder is told for what it is, and each number equals another library's."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, linregress, permutation_test
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, roc_auc_score, roc_curve
from statsmodels.stats.contingency_tables import mcnemar

from faceprobe.cli.stages import score
from support.responders import World, responders
from support.written import as_frame, page_table


class Scored:
    def __init__(self, folder):
        self.world, self.out = World(), folder / "out"
        self.answers = responders(self.world)
        self.answers.write_parquet(folder / "a.parquet")
        self.world.pairs.write_csv(folder / "p.csv")
        images = [*self.world.pairs["image_a"], *self.world.pairs["image_b"]]
        labels = self.world.random.integers(2, size=len(images))
        age = ["old" if int(image[1:]) % 20 == 0 else "young" for image in images]
        self.manifest = pl.DataFrame({"image": images, "Big_Nose": labels, "age": age})
        self.manifest.write_csv(folder / "m.csv")
        (folder / "s.yaml").write_text("scoring: {calibration: {same: 0.1}, group_by: [age]}")
        score(
            folder / "p.csv",
            [folder / "a.parquet"],
            self.out,
            folder / "m.csv",
            configfiles=[folder / "s.yaml"],
        )

    def table(self, name, **where):
        return pl.read_csv(self.out / f"{name}.csv", infer_schema_length=None).filter(**where)

    def __call__(self, model, metric, setup="All"):
        return self.table("metrics", model=model, metric=metric, setup=setup).row(0, named=True)

    def against(self, model, metric, chance):
        """1 or -1 where the interval lies above or below chance, and 0 where it holds it."""
        row = self(model, metric)
        return (row["ci_low"] > chance) - (row["ci_high"] < chance)

    def said(self, model, question):
        rows = self.answers.filter(model=model, question=question)
        return (rows["text"] == "Yes").to_numpy().reshape(2, -1)


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return Scored(tmp_path_factory.mktemp("diagnosis"))


def test_always_no_is_marked_uninformative(scored):
    assert scored("always no", "agreement")["value"] == 1
    for metric in "agreement", "d_prime", "criterion":
        assert scored("always no", metric)["reason"].startswith("uninformative")
    for metric in "kappa", "coupling", "coherence_p_value", "accuracy_at_fitted_threshold":
        assert scored("always no", metric)["value"] is None
    assert scored.against("always no", "auc", 0.5) == 0
    assert set(scored.table("per_question", model="always no", metric="yes_rate")["reason"]) == {
        "near-constant"
    }


@pytest.mark.parametrize("model", ["coin", "blind"])
def test_a_model_that_cannot_see_is_at_chance_in_everything(scored, model):
    chance = {"d_prime": 0, "auc": 0.5, "kappa": 0, "gap": 0, "coupling": 0.5}
    for metric, value in (chance | {"auc_agreement": 0.5, "auc_weighted_attributes": 0.5}).items():
        assert scored.against(model, metric, value) == 0, metric
    assert scored(model, "coherence_p_value")["value"] > 0.05


def test_base_rates_and_compliance_do_not_pass_for_sight_or_use(scored):
    assert scored("blind", "agreement")["value"] > 0.65
    assert scored.against("blind", "slope", 0) == 1
    assert scored.against("blind", "slope_beyond_irrelevant", 0) == 0


def test_a_biased_model_that_sees_differs_from_a_blind_one(scored):
    assert scored("biased", "accuracy")["value"] == 0.5
    assert scored("biased", "auc")["ci_low"] > 0.8
    assert scored("biased", "accuracy_at_fitted_threshold")["ci_low"] > 0.7
    assert scored("biased", "auc_easy")["ci_low"] > scored("biased", "auc_hard")["ci_high"]
    assert scored.against("biased", "kappa", 0) == 1


def test_the_inverted_question_tells_a_bias_to_no_from_a_bias_to_different(scored):
    biases = {
        model: [scored(model, metric)["value"] for metric in ("yes_bias", "same_bias")]
        for model in ("always no", "biased")
    }
    assert biases == {"always no": [-1, 0], "biased": [0, -1]}
    assert scored.against("parallel", "same_bias", 0) == 0
    for metric in "inverted", "swapped":
        assert scored("parallel", f"{metric}_consistency")["value"] == 1
        assert (
            scored("parallel", f"{metric}_accuracy")["value"]
            == scored("parallel", "accuracy")["value"]
        )


def test_only_the_intervention_tells_reading_the_attributes_from_seeing_alike(scored):
    for model in "reader", "parallel":
        assert scored.against(model, "coupling", 0.5) == 1
        assert scored(model, "coherence_p_value")["value"] < 0.01
    assert scored("reader", "gap")["value"] == pytest.approx(0)
    assert scored.against("reader", "slope_beyond_irrelevant", 30) == 0
    assert scored.against("reader", "slope_beyond_irrelevant", 25) == 1
    assert scored.against("parallel", "slope_beyond_irrelevant", 0) == 0


def test_verdicts_that_know_less_than_the_attributes_have_a_gap(scored):
    assert scored.against("ignorant", "gap", 0.2) == 1
    assert scored.against("ignorant", "auc_weighted_attributes", 0.7) == 1
    assert scored("ignorant", "coupling")["value"] == pytest.approx(0.5, abs=0.1)


def test_the_roc_statistics_equal_scikit_learns(scored):
    pairs = scored.table("per_pair", model="parallel")
    truth, odds, agreement = (pairs[c] for c in ("same_identity", "log_odds", "agreement"))
    false_alarms, hits, _ = roc_curve(truth, odds)
    setups = [part for part in pairs.partition_by("setup") if part["verdict"].n_unique() == 2]
    couples = [part["verdict"].value_counts()["count"].product() for part in setups]
    within = [roc_auc_score(part["verdict"] == "same", part["agreement"]) for part in setups]
    expected = {
        "auc": roc_auc_score(truth, odds),
        "gap": roc_auc_score(truth, agreement) - roc_auc_score(truth, odds),
        "equal_error_rate": np.interp(1, false_alarms + hits, false_alarms),
        "coupling": np.average(within, weights=couples),
    }
    assert {name: scored("parallel", name)["value"] for name in expected} == pytest.approx(expected)


def test_kappa_is_cohens_for_each_question_weighted_by_its_room(scored):
    kappas, rooms = [], []
    for question in scored.answers["question"].drop_nulls().unique():
        a, b = scored.said("parallel", question)[:, :100]
        if room := a.mean() * (1 - b.mean()) + b.mean() * (1 - a.mean()):
            kappas.append(cohen_kappa_score(a, b))
            rooms.append(room)
    expected = np.average(kappas, weights=rooms)
    assert scored("parallel", "kappa", "SameDiff")["value"] == pytest.approx(expected)


def test_a_questions_numbers_equal_scikit_learns(scored):
    said = scored.said("coin", "nose_big")
    found = scored.table("per_question", model="coin", question="nose_big")
    assert dict(found["metric", "value"].rows()) == pytest.approx(
        {
            "yes_rate": said.mean(),
            "auc": roc_auc_score(scored.world.same, said[0] == said[1]),
            "balanced_accuracy": balanced_accuracy_score(scored.manifest["Big_Nose"], said.ravel()),
        }
    )
    lips = ["lips_big", "upper_lip_thin", "lower_lip_full", "cupids_bow", "mouth_wide"]
    agreed = sum(np.equal(*scored.said("reader", question)) for question in lips)
    [region] = scored.table("per_region", model="reader", region="lips")["value"]
    assert region == pytest.approx(roc_auc_score(scored.world.same, agreed))


def test_wilson_and_mcnemar_equal_scipys_and_statsmodels(scored):
    a, b = (
        scored.table("per_pair", model=model)
        .select(pl.col("verdict").eq("same") == pl.col("same_identity"))
        .to_numpy()
        .ravel()
        for model in ("reader", "parallel")
    )
    row = scored("reader", "accuracy")
    wilson = binomtest(a.sum(), len(a)).proportion_ci(method="wilson")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(wilson)
    tests = scored.table("comparisons", setup="All")
    [row] = tests.filter(model_a="reader", model_b="parallel").to_dicts()
    assert row["p_value"] == pytest.approx(mcnemar(np.bincount(2 * a + b).reshape(2, 2)).pvalue)
    assert row["difference"] == pytest.approx(a.mean() - b.mean())
    assert tests["p_holm"].min() == pytest.approx(tests["p_value"].min() * 21)


def test_the_null_of_coherence_equals_shuffling_by_scipy(scored):
    pairs = scored.table("per_pair", model="ignorant", setup="SameDiff")
    agreed = pairs["agreed"].to_numpy()
    shuffled = permutation_test(
        [(pairs["verdict"] == "same").to_numpy()],
        lambda same, axis: np.where(same, agreed >= 40, agreed <= 44).mean(axis),
        permutation_type="pairings",
        alternative="greater",
        rng=0,
    )
    expected = {
        "coherence_null": pytest.approx(shuffled.null_distribution.mean(), abs=0.002),
        "coherence_p_value": pytest.approx(shuffled.pvalue, abs=0.02),
        "coherence_always_same": pytest.approx((agreed >= 40).mean()),
        "coherence_always_different": pytest.approx((agreed <= 44).mean()),
    }
    assert {name: scored("ignorant", name, "SameDiff")["value"] for name in expected} == expected


def test_the_sweep_passes_through_the_published_thresholds(scored):
    [row] = scored.table("sweep", model="reader", tau_same=0.8, tau_different=0.88).to_dicts()
    for metric in "coherence", "coherence_null":
        assert row[metric] == pytest.approx(scored("reader", metric)["value"])


def test_calibrated_thresholds_are_the_stated_quantiles(scored):
    pairs = scored.table("per_pair", model="reader")
    for name, same, quantile in ("same", True, 0.1), ("different", False, 0.95):
        expected = pairs.filter(same_identity=same)["agreement"].quantile(quantile)
        assert scored("reader", f"tau_{name}_calibrated")["value"] == pytest.approx(
            expected, abs=0.02
        )


def test_the_slope_equals_a_regression(scored):
    rows = scored.answers.filter(pl.col("variant").str.starts_with("graded"), model="blind")
    levels = rows["variant"].str.strip_prefix("graded:").cast(float)
    expected = linregress(levels, rows["log_odds"]).slope
    assert scored("blind", "slope")["value"] == pytest.approx(expected)


def test_groups_come_from_the_manifest_and_small_ones_are_marked(scored):
    groups = scored.table("groups", model="biased", setup="All", metric="accuracy")
    assert groups["group", "n", "small"].rows() == [("old", 20, True), ("young", 380, False)]
    shown = as_frame(page_table("groups", scored.out, scored.out.parent / "p.csv"))
    assert set(shown.filter(Pairs=20).select(pl.selectors.ends_with("mark")).row(0)) - {None} == {
        "†"
    }


def test_every_value_has_an_interval_around_it_or_a_reason(scored):
    metrics = pl.read_csv(scored.out / "metrics.csv")
    bare = metrics.filter(pl.col("ci_low").is_null(), pl.col("reason").is_null())
    assert set(bare["metric"]) == {
        "coherence_p_value",
        "tau_same_calibrated",
        "tau_different_calibrated",
    }
    inside = pl.col("value").is_between(pl.col("ci_low") - 1e-9, pl.col("ci_high") + 1e-9)
    assert metrics.filter(~inside).is_empty()
