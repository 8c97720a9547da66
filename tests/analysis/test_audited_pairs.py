"""What `score` makes of the audit and of the embedder's cosines."""

from pathlib import Path

import polars as pl

from support.answers import SCORE, write_inputs

SAID = [("Same", "Yes", 50), ("Same", "No", 50), ("Same", "No", 50), ("Diff", "Yes", 50)]


def scored(faceprobe, **columns):
    write_inputs({"m": SAID})
    pl.read_csv("pairs.csv").hstack(pl.DataFrame(columns)).write_csv("pairs.csv")
    return faceprobe(*SCORE)


def accuracy(file):
    return pl.read_csv(f"out/{file}.csv").filter(metric="accuracy")


def test_unflagged_metrics_leave_out_the_flagged_and_the_unchecked(faceprobe):
    output = scored(
        faceprobe, checks=["copy", "copy", None, "copy"], flags=[None, "copy", None, "copy"]
    )
    assert accuracy("metrics").select("setup", "value").rows()[-1] == ("All", 0.25)
    one_kind = "uninformative: all of these pairs are of one person"
    assert set(accuracy("metrics_unflagged").select("setup", "value", "n", "reason").rows()) == {
        ("Same", 1, 1, one_kind),
        ("Diff", None, 0, "no pair passed the audit"),
        ("All", 1, 1, one_kind),
    }
    assert "unflagged pairs only" in output
    assert "2 of 4 pairs are flagged" in Path("out/tables/accuracy.tex").read_text()


def test_pairs_with_no_audit_are_not_taken_for_clean(faceprobe):
    assert "The pairs were not audited" in scored(faceprobe)
    assert accuracy("metrics_unflagged")["value"].is_null().all()


def test_the_embedder_is_scored_at_its_threshold_with_a_caveat(faceprobe):
    output = scored(
        faceprobe, cosine=[0.3, 0.2, None, 0.1], threshold=[0.3] * 4, embedder=["E"] * 4
    )
    assert accuracy("baseline").select("model", "value").rows() == [
        ("E", 1 / 3),
        ("E", 1),
        ("E", 0.5),
    ]
    assert "stacked against this embedder" in output
    assert set(accuracy("metrics")["model"]) == {"m"}


def test_each_setups_mix_is_reported(faceprobe):
    scored(faceprobe, matched_male=[1, 0, 0, 1])
    assert "Share male,33%,100%,50%" in Path("out/tables/pairs.csv").read_text()
