"""The demo's own pairs. test_wheel.py runs the command, on fewer."""

import polars as pl
import pytest

from faceprobe.commands.demo import write_demo_config
from faceprobe.workflow.studies import load_study
from support.locations import REPOSITORY

DEMO_PAIRS = REPOSITORY / "studies" / "demo.csv"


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


def test_no_image_or_place_in_a_pair_gives_the_answer_away():
    pairs = pl.read_csv(DEMO_PAIRS)
    same, different = pairs.filter("same_identity"), pairs.filter(~pl.col("same_identity"))
    for place in "image_a", "image_b":
        assert sorted(same[place]) == sorted(different[place])
    assert all(
        (a.split("/")[0] == b.split("/")[0]) == is_same for a, b, is_same in pairs.iter_rows()
    )


@pytest.mark.long
def test_the_audit_flags_none_of_its_pairs(study, orl):
    study.config |= {"dataset": {"kind": "folders", "root": str(orl)}}
    study.config["pairs"] = {"ready_made": str(DEMO_PAIRS)}
    study.snakemake("results/small/pairs.parquet")
    audited = pl.read_parquet(study.results / "pairs.parquet")
    assert (audited.height, audited["flags"].count()) == (444, 0)
    assert all("copy" in checks for checks in audited["checks"])
