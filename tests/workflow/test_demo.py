"""The demo's own pairs. test_wheel.py runs the command, on fewer."""

import polars as pl
import pytest

from faceprobe.commands.demo import write_demo_config
from faceprobe.workflow.studies import load_study
from support.locations import REPOSITORY


def test_its_study_holds_in_any_folder_with_no_audit_of_the_labels(faceprobe, tmp_path):
    """DINOv2, its fallback, cannot check labels."""
    study = load_study([write_demo_config(tmp_path)])
    faceprobe("pairs", "--ready-made", study.pairs.ready_made, "--out", "pairs.parquet")
    answers = pl.read_parquet("pairs.parquet").select(
        "pair_id", model=pl.lit("m"), text=pl.lit("Yes")
    )
    answers.write_csv("answers.csv")
    output = faceprobe("score", "--pairs=pairs.parquet", "--answers=answers.csv", "--out=out")
    assert "This study holds" in output


@pytest.mark.long
def test_its_pairs_are_the_first_that_faceprobe_draws(study, orl):
    study.config |= {"dataset": {"kind": "folders", "root": str(orl)}}
    study.config["pairs"] = {"per_setup": 1, "ordinary": 60}
    study.snakemake("results/small/pairs.parquet")
    drawn = pl.read_parquet(study.results / "pairs.parquet").filter(~pl.col("by_cosine"))
    listed = pl.read_csv(REPOSITORY / "studies/demo.csv")
    assert drawn.select(listed.columns).rows() == listed.rows()
    assert drawn["flags"].count() == 0
