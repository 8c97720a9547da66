"""What `score` makes of the audit and of the embedder's cosines."""

from pathlib import Path

import polars as pl

from support.answers import SCORE, write_inputs
from support.written import page_table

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
    assert not list(Path("out").rglob("*unflagged*"))


def test_the_unflagged_files_go_when_no_pair_is_flagged_any_more(faceprobe):
    scored(faceprobe, checks=["copy"] * 4, flags=["copy", None, None, None])
    assert Path("out/tables/accuracy_unflagged.tex").exists()
    scored(faceprobe, checks=["copy"] * 4)
    assert not list(Path("out").rglob("*unflagged*"))


def test_a_lost_table_is_not_taken_for_one_without_rows(faceprobe):
    scored(faceprobe)
    assert not Path("out/conditions.csv").exists()
    Path("out/readings.csv").unlink()
    assert "readings.csv" in faceprobe("report", *SCORE[1:5], "--scores", "out", fails=True)


def test_the_embedder_is_scored_at_its_threshold_with_a_caveat(faceprobe):
    scored(faceprobe, cosine=[0.3, 0.2, None, 0.1], threshold=[0.3] * 4, embedder=["E"] * 4)
    assert accuracy("baseline").select("model", "value").rows() == [
        ("E", 1 / 3),
        ("E", 1),
        ("E", 0.5),
    ]
    assert (
        "stacked against this embedder"
        in page_table("baseline", Path("out"), Path("pairs.csv")).notes[1]
    )
    assert set(accuracy("metrics")["model"]) == {"m"}


def test_each_setups_mix_is_reported(faceprobe):
    scored(faceprobe, matched_male=[1, 0, 0, 1])
    shares = pl.read_csv("out/tables/pairs.csv")["Setup", "Share male"]
    assert shares.rows() == [("Same", "33%"), ("Diff", "100%"), ("All", "50%")]
