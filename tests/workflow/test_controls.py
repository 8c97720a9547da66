"""Every control, with the real model, in the job that asks the main probes."""

import polars as pl
import pytest

from faceprobe.probes.catalogue import SWITCHES

pytestmark = pytest.mark.long
APART = "transplant", "face_only", "inside"  # These have tests of their own.


def test_the_controls_ask_only_what_is_new_and_load_the_model_once(finished, capfd):
    pairs = pl.read_parquet(finished.results / "pairs.parquet")[::3]
    pairs.write_csv(finished.path / "two.csv")
    finished.config["pairs"] = {"ready_made": "two.csv"}
    finished.config["controls"] = dict.fromkeys(SWITCHES, True) | dict.fromkeys(APART, False)
    finished.run_here(until="scores")
    output = capfd.readouterr().err
    assert output.count("quick: loading") == 1
    assert "quick: 18 of 28 answers to ask for" in output
    assert finished.answers("quick").filter(probe="intervention").height == 2 * 3 * 3
    metrics = pl.read_csv(finished.results / "metrics.csv").filter(setup="All").drop_nulls("value")
    assert set(metrics["metric"]) >= {
        "swapped_consistency",
        "yes_bias",
        "paraphrase_accuracy",
        "itself_same_rate",
        "blank_agreement",
        "own_comparison_consistency",
        "slope_beyond_irrelevant",
    }
    assert pl.read_csv(finished.results / "familiar.csv")["value"].count()
    tokens = dict(finished.answers("quick")["variant", "prompt_tokens"].rows())
    assert tokens["no_images:1"] < tokens["graded:1"]
