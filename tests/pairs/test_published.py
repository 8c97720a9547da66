"""The strategy `published`, on people whose likeness is spread over the whole range of cosines."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import faceprobe as api
from faceprobe.report.text.standings import standings
from support.locations import REPOSITORY

VERDICTS = {True: "same", False: "different"}
PAPER = {"SameDiff": -0.10, "SameSim": 0.93, "DiffSim": 0.75, "DiffDiff": -0.30}


@pytest.fixture
def draw(faceprobe):
    def run(vectors, *options):
        rows = [f"{row}.png,{row // 6},{row // 6 % 2}" for row in range(len(vectors))]
        Path("m.csv").write_text("\n".join(["image,identity,male", *rows]))
        np.save("e.npy", vectors)
        files = "--manifest", "m.csv", "--embeddings", "e.npy", "--out", "p.csv"
        output = faceprobe("pairs", *files, "--strategy", "published", "--per-setup", 10, *options)
        return pl.read_csv("p.csv"), output

    return run


def spread(images=600):
    return np.random.default_rng(0).normal(size=(images, 4))


def means(pairs):
    return dict(pairs.group_by("setup").agg(pl.col("cosine").mean()).rows())


@pytest.mark.parametrize("options", [[], ["--balance", "male"], ["--max-per-identity", 1]])
def test_each_setup_has_the_papers_mean_and_no_image_is_used_twice(draw, options):
    pairs, output = draw(spread(), *options)
    assert means(pairs) == pytest.approx(PAPER, abs=0.01)
    assert pl.concat([pairs["image_a"], pairs["image_b"]]).n_unique() == 80
    assert pairs["same_identity"].equals(pairs["setup"].str.starts_with("Same"))
    assert "cannot reach" not in output


def test_the_seed_decides_the_draw(draw):
    first, again, other = (draw(spread(), "--seed", seed)[0]["pair_id"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert len(set(first) & set(other)) < 25


def test_a_copy_under_another_name_is_passed_over(draw):
    pairs, _ = draw(spread())
    a, b = pairs.filter(setup="DiffSim")["image_a", "image_b"].row(0)
    Path("faces").mkdir()
    for name in a, b:
        Image.radial_gradient("L").save(Path("faces", name))
    redrawn, _ = draw(spread(), "--image-root", "faces")
    assert (a, b) not in redrawn["image_a", "image_b"].rows()
    assert means(redrawn) == pytest.approx(PAPER, abs=0.01)


def test_without_pixels_a_likely_copy_is_passed_over_even_where_it_would_raise_the_mean(draw):
    vectors = np.random.default_rng(0).normal(size=(600, 64))
    vectors[300:] = vectors[:300]
    pairs, _ = draw(vectors)
    assert pairs.filter(setup="DiffSim")["cosine"].max() < 0.6


def test_a_dataset_that_cannot_reach_them_says_how_near_it_came(draw):
    pairs, output = draw(np.abs(spread()))
    assert f"DiffDiff has {means(pairs)['DiffDiff']:.2f} for the paper's -0.30" in output
    assert "SameSim has" not in output


def of_celeba_hq(faceprobe, config):
    folder = Path(os.environ["FACEPROBE_EMBEDDINGS"])
    faceprobe(
        *("pairs", "--manifest", folder / "manifest.csv", "--embeddings", folder / "arcface.npy"),
        *("--configfile", REPOSITORY / config, "--out", "p.csv"),
    )
    return pl.read_csv("p.csv")


@pytest.mark.samples
def test_on_all_of_celeba_hq_the_replication_has_the_papers_cosines(faceprobe):
    pairs = of_celeba_hq(faceprobe, "studies/replication.yaml")
    assert means(pairs) == pytest.approx(PAPER, abs=0.005)


@pytest.mark.samples
def test_on_all_of_celeba_hq_the_default_study_flags_no_pair_and_is_not_fooled(faceprobe):
    pairs = of_celeba_hq(faceprobe, "config.yaml")
    assert (pairs.height, pairs["checks"].count(), pairs["flags"].count()) == (1200, 1200, 0)
    said = {"right": pl.col("same_identity"), "near-copies": pl.col("cosine") > 0.8}
    answers = [
        pairs.select(model=pl.lit(name), item="pair_id", text=same.replace_strict(VERDICTS))
        for name, same in said.items()
    ]
    card = api.score(pairs, answers).scorecard
    assert [(each.model, each.rank) for each in standings(card)[:2]] == [
        ("right", "1"),
        ("near-copies", "2"),
    ]
    assert card.filter(model="right")["conclusion"][0] == "sees"
