"""What each release's demo stored still opens, with nothing asked again."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from faceprobe import load
from faceprobe.workflow import workers

pytestmark = [pytest.mark.samples, pytest.mark.parametrize("commit", ["db6f337"])]


@pytest.fixture
def release(commit, faceprobe):
    folder = Path(os.environ["FACEPROBE_RELEASES"], commit)
    shutil.copytree(folder / "work", "work", copy_function=shutil.copyfile)
    return folder


def assert_holds(new, old):
    assert_frame_equal(new.select(old.columns), old)


def test_its_answers_come_from_its_store_and_score_alike(release, faceprobe, monkeypatch):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    pairs, stored = release / "results/pairs.parquet", release / "results/answers"
    output = faceprobe(
        *("ask", "--model", "smolvlm-256m", "--pairs", pairs, "--image-root", release / "images"),
        *("--out", "new.parquet"),
    )
    assert " 0 of 1,616 answers to ask for" in output
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(stored / "smolvlm-256m.parquet"))
    for answers in "new.parquet", stored / "smolvlm-256m.parquet":
        faceprobe("score", "--pairs", pairs, "--answers", answers, "--out", "out")
        for name, key in ("metrics.csv", "metric"), ("per_pair.csv", "model"):
            new, old = (pl.read_csv(each / name) for each in (Path("out"), release / "results"))
            assert_holds(new.join(old, key, "semi", maintain_order="left"), old)


def test_its_embeddings_give_its_pairs(release, faceprobe):
    results = release / "results"
    faceprobe(
        *("pairs", "--manifest", results / "manifest.parquet", "--per-setup", 4),
        *("--strategy", "extremes"),
        *("--embeddings", results / "embeddings.npy", "--out", "new.parquet"),
    )
    chosen = "pair_id", "setup", "cosine"
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(results / "pairs.parquet")[chosen])


def test_its_results_load(release):
    results, folder = load(release / "results"), release / "results"
    assert_holds(results.metrics, pl.read_csv(folder / "metrics.csv"))
    assert_holds(results.pairs, pl.read_parquet(folder / "pairs.parquet"))
    assert_holds(results.answers, pl.read_parquet(folder / "answers/smolvlm-256m.parquet"))
    assert results.per_pair.height == 16
