"""Whole studies from the other sources of images, vectors and pairs."""

import numpy as np
import polars as pl
import pytest
import yaml

from faceprobe.core.images import load_image
from support.locations import REPOSITORY

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("workers_in_this_process")]


def test_a_study_in_lfws_format_runs_end_to_end(study, orl, server):
    for person in 1, 2:
        (folder := study.path / f"data/lfw/P_{person}").mkdir(parents=True)
        for photo in 1, 2, 3:
            load_image(orl / f"s{person}/{photo}.pgm").save(folder / f"P_{person}_{photo:04}.jpg")
    (study.path / "data/lfw-pairs.txt").write_text("1\t1\nP_1\t1\t2\nP_1\t1\tP_2\t3\n")
    lfw = yaml.safe_load((REPOSITORY / "studies/lfw.yaml").read_text())
    study.config |= lfw | {"study": "small"}
    study.config["models"] = [{"checkpoint": "eye", "server": {"url": server.url}}]
    study.run_here(until="scores")
    assert len(server.requests) == 2
    summary = (study.results / "tables/summary.txt").read_text()
    assert "Pairs were ready-made. Their labels were audited" in summary.replace("\n", " ")
    assert pl.read_csv(study.results / "per_pair.csv")["setup"].to_list() == ["Same", "Different"]
    baseline = pl.read_csv(study.results / "baseline.csv").filter(metric="accuracy")
    assert baseline["value"].to_list() == [1, 1, 1]


def test_given_vectors_rank_and_arcface_audits(study):
    images = [f"s{person}/{photo}.pgm" for person in range(1, 7) for photo in range(1, 4)]
    rows = [f"{image.replace('/', chr(92))};{image[:2]}" for image in ["s7/absent.pgm", *images]]
    (study.path / "m.csv").write_text("\n".join(["Image;Identity", *rows]))
    vectors = np.random.default_rng(0).normal(size=(19, 8))
    vectors[1] = np.nan
    np.save(study.path / "mine.npy", vectors)
    study.config["dataset"] |= {"kind": "manifest", "manifest": "m.csv"}
    study.config["audit"] = {"embedding": study.config["embedding"]}
    study.config["embedding"] = {"vectors": "mine.npy"}
    study.config["pairs"] |= {"exclude": "x.csv"}
    (study.path / "x.csv").write_text("image\n")

    target = "results/small/pairs.parquet"
    study.run_here(until="pairs")
    assert pl.read_csv(study.results / "left_out.csv").rows() == [
        ("s7/absent.pgm", "no such file"),
        ("s1/1.pgm", "its vector is zero or not finite"),
    ]
    pair = pl.read_parquet(study.path / target).row(3, named=True)
    a, b = (vectors[1 + images.index(pair[side])] for side in ("image_a", "image_b"))
    assert np.isclose(pair["cosine"], a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    assert pair["embedder"] == "the vectors of mine.npy"
    assert pair["audit_embedder"] == "ArcFace (w600k_mbf)"
    assert "split_identity" in pair["checks"]

    (study.path / "x.csv").write_text(f"image\n{pair['image_a']}\n")
    assert study.stale()[0] == "pairs"
