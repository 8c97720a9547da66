"""What each release's demo stored still opens, with nothing asked again."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from faceprobe import load
from faceprobe.environments import workers

pytestmark = pytest.mark.samples
FIRST, SECOND = "db6f337", "e3794a9"


@pytest.fixture
def release(commit, faceprobe):
    folder = Path(os.environ["FACEPROBE_RELEASES"], commit)
    shutil.copytree(folder / "work", "work", copy_function=shutil.copyfile)
    return folder


def assert_holds(new, old):
    assert_frame_equal(new.select(old.columns), old)


@pytest.mark.parametrize(("commit", "count"), [(FIRST, "1,616"), (SECOND, "2,222")])
def test_its_answers_come_from_its_store_and_score_alike(release, faceprobe, monkeypatch, count):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    pairs, stored = release / "results/pairs.parquet", release / "results/answers"
    output = faceprobe(
        *("ask", "--model", "smolvlm-256m", "--pairs", pairs, "--image-root", release / "images"),
        *("--out", "new.parquet"),
    )
    assert f" 0 of {count} answers to ask for" in output
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(stored / "smolvlm-256m.parquet"))
    for answers in "new.parquet", stored / "smolvlm-256m.parquet":
        faceprobe("score", "--pairs", pairs, "--answers", answers, "--out", "out")
        for name, key in ("metrics.csv", "metric"), ("per_pair.csv", "model"):
            new, old = (pl.read_csv(each / name) for each in (Path("out"), release / "results"))
            assert_holds(new.join(old, key, "semi", maintain_order="left"), old)


@pytest.mark.parametrize("commit", [SECOND])
def test_its_edits_and_their_answers_come_from_its_stores(release, faceprobe, pack, monkeypatch):
    monkeypatch.setattr(workers, "run", lambda *_: pytest.fail("It set out to load a model."))
    Path("pack").symlink_to(pack)
    results = release / "results-edits"
    faceprobe(
        *("ask", "--model", "smolvlm-256m", "--pairs", results / "pairs.parquet"),
        *("--image-root", release / "images", "--out", "new.parquet"),
        *("--configfile", release / "edits.yaml"),
    )
    stored = pl.read_parquet(results / "answers/smolvlm-256m.parquet")
    assert_holds(pl.read_parquet("new.parquet"), stored)


@pytest.mark.parametrize("commit", [FIRST])
def test_its_embeddings_give_its_pairs(release, faceprobe):
    results = release / "results"
    faceprobe(
        *("pairs", "--manifest", results / "manifest.parquet", "--per-setup", 4),
        *("--strategy", "extremes"),
        *("--embeddings", results / "embeddings.npy", "--out", "new.parquet"),
    )
    chosen = "pair_id", "setup", "cosine"
    assert_holds(pl.read_parquet("new.parquet"), pl.read_parquet(results / "pairs.parquet")[chosen])


@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_its_results_load(release):
    results, folder = load(release / "results"), release / "results"
    assert_holds(results.metrics, pl.read_csv(folder / "metrics.csv"))
    assert_holds(results.pairs, pl.read_parquet(folder / "pairs.parquet"))
    assert_holds(results.answers, pl.read_parquet(folder / "answers/smolvlm-256m.parquet"))
    assert results.per_pair.height == results.pairs.height
