"""Ordinary pairs, equal groups, and bands that are spread or skip flagged pairs."""

import numpy as np
import polars as pl
import pytest
import yaml

import faceprobe


@pytest.fixture
def draw(tmp_path):
    """Of 200 people with 6 images each, a fifth of them male, and every tenth image misfiled."""
    random, person = np.random.default_rng(0), np.arange(1200) // 6
    vectors = random.normal(size=(200, 64))[person]
    vectors += random.normal(size=vectors.shape) * random.uniform(0.2, 1.1, (1200, 1))
    vectors[::10] = random.normal(size=(120, 64))
    manifest = pl.DataFrame({"image": np.arange(1200), "identity": person, "male": person < 40})

    def pairs(**settings):
        (tmp_path / "s.yaml").write_text(yaml.safe_dump({"pairs": {"match": []} | settings}))
        return faceprobe.select_pairs(manifest, vectors, configfile=tmp_path / "s.yaml")

    return pairs


def males(pairs):
    return dict(pairs.group_by("setup").agg(pl.col("matched_male").eq("1").sum()).rows())


def test_they_are_unflagged_balanced_and_apart_from_the_setups_which_stay_as_they_were(draw):
    before, pairs = (draw(per_setup=10, balance=["male"], ordinary=count) for count in (0, 50))
    assert pairs[:40].equals(before)
    assert pairs[40:]["flags"].is_null().all()
    assert pl.concat([pairs["image_a"], pairs["image_b"]]).n_unique() == 2 * 140
    assert males(pairs[30:]) == {"DiffDiff": 2, "OrdinarySame": 10, "OrdinaryDifferent": 10}
    assert pairs[40:]["same_identity"].to_list() == [True] * 50 + [False] * 50
    other = draw(per_setup=10, balance=["male"], ordinary=50, seed=1)
    assert len(set(other[40:]["pair_id"]) & set(pairs["pair_id"])) < 15


def test_as_many_are_drawn_as_there_is_room_for_and_that_is_said(draw, capsys):
    sizes = dict(draw(per_setup=10, balance=["male"], ordinary=999)["setup"].value_counts().rows())
    assert 200 < sizes["OrdinarySame"] == sizes["OrdinaryDifferent"] < 300
    assert f"only {sizes['OrdinarySame']} ordinary pairs" in capsys.readouterr().err


def test_groups_can_be_equal(draw, capsys):
    assert set(males(draw(per_setup=10, balance=["male"], equal_groups=True)).values()) == {5}
    assert "not equal" not in capsys.readouterr().err
    draw(per_setup=100, balance=["male"], equal_groups=True)
    assert "so they are not equal" in capsys.readouterr().err


def test_a_band_can_skip_flagged_pairs_and_be_spread_evenly(draw):
    band = {"strategy": "band", "per_setup": 60, "bands": {"Same": [0.45, 0.85]}}
    assert draw(strategy="band", per_setup=60)["flags"].count() > 10
    assert draw(strategy="band", per_setup=60, skip_flagged=True)["flags"].count() == 0
    counts, _ = np.histogram(draw(**band, spread=True)["cosine"], 4, (0.45, 0.85))
    assert counts.tolist() == [15] * 4
