"""What `faceprobe` exports, against its commands."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import faceprobe as api
from support.answers import score
from support.locations import REPOSITORY

SAID = {"m": [("Same", "Yes", 45), ("Same", "No", 40), ("Diff", "No", 30)]}


def test_the_version_is_that_of_the_command_and_the_citation(faceprobe):
    assert faceprobe("--version") == f"faceprobe {api.__version__}\n"
    assert f"\nversion: {api.__version__}\n" in (REPOSITORY / "CITATION.cff").read_text()


def test_importing_it_loads_no_library():
    code = "import sys, faceprobe; print({'numpy', 'polars', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_frames_and_paths_score_as_the_command_does_and_nothing_is_written(faceprobe):
    score(faceprobe, SAID)
    files, written = set(Path().rglob("*")), api.load("out")
    pairs, answers = pl.read_csv("pairs.csv"), pl.read_csv("answers.csv")
    shouted = pairs.rename(str.upper)
    for given in (
        ("pairs.csv", "answers.csv"),
        (shouted, answers),
        (pairs, [answers[:9], answers[9:]]),
    ):
        results = api.score(*given)
        assert_frame_equal(results.metrics, written.metrics)
        assert_frame_equal(results.per_pair, written.per_pair)
        assert results.provenance == written.provenance
        assert (results.pairs.height, results.answers.height) == (3, 303)
    assert_frame_equal(results.conditions, written.conditions)
    assert_frame_equal(written.per_pair["image_a", "image_b"], pairs["image_a", "image_b"])
    assert results.metrics.filter(setup="All", metric="accuracy")["value"].item() == 2 / 3
    assert set(Path().rglob("*")) == files


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.score(pl.DataFrame({"a": [1]}), []), "frame given as `pairs` has no column"),
        (lambda: api.score({"a": [1]}, []), "`pairs` must be a path or a polars DataFrame"),
        (lambda: api.score("pairs.csv", []), "no table of answers"),
        (lambda: api.score("pairs.csv", "answers.csv", group_by="age"), "Cannot group by 'age'"),
        (lambda: api.load("nowhere"), "nowhere has no metrics.csv"),
        (lambda: api.load("out").pairs, "no out/pairs.parquet"),
        (lambda: api.load("out").manifest, "no out/manifest.parquet"),
        (lambda: api.score("pairs.csv", "answers.csv").manifest, "`score` was given none"),
        (lambda: api.select_pairs(per_setup=0), "pairs.per_setup"),
    ],
)
def test_a_mistake_raises_the_exported_error(faceprobe, call, message):
    score(faceprobe, SAID)
    with pytest.raises(api.UserError, match=message):
        call()


def test_an_array_and_a_frame_give_the_commands_pairs(faceprobe):
    manifest = pl.DataFrame(
        {"image": range(40), "identity": np.arange(40) // 4, "old": [0, 1] * 20}
    )
    vectors = np.random.default_rng(0).normal(size=(40, 8))
    manifest.write_csv("m.csv")
    np.save("e.npy", vectors)
    files = "--manifest", "m.csv", "--embeddings", "e.npy", "--out", "p.parquet"
    faceprobe("pairs", *files, "--per-setup", 2, "--match", "old")
    pairs = api.select_pairs(manifest, vectors, per_setup=2, match=["old"])
    assert_frame_equal(pairs, pl.read_parquet("p.parquet"))
    assert pairs.height == 8


@pytest.mark.long
def test_the_manuals_example_runs_and_its_process_lives_on(finished, monkeypatch):
    """With the real model, in its own environment."""
    finished.write_config()
    monkeypatch.chdir(finished.path)
    code = "".join(
        re.findall(
            r"^```python\n(.*?)^```", (REPOSITORY / "docs/python.md").read_text(), re.M | re.S
        )
    )
    for theirs, ours in {
        "results/mine": "results/small",
        "smolvlm-256m": "quick",
        "mine.yaml": "config.yaml",
    }.items():
        code = code.replace(theirs, ours)
    exec(code, made := {})
    assert made["results"].provenance["config"]["study"] == "small"
    assert_frame_equal(made["results"].answers, finished.answers("quick"))
    assert made["answers"].height == 5 * made["pairs"].height == 40
    assert made["mine"].per_pair["compared"].to_list() == [2] * 8
