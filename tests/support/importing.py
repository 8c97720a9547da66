"""Scoring a small file of answers by its entry in a config."""

import json

import polars as pl

import faceprobe as api
from support.locations import REPOSITORY

FIELD = REPOSITORY / "tests/analysis/field"
IMAGES = {"image_a": [f"a{i}.jpg" for i in range(24)], "image_b": [f"b{i}.jpg" for i in range(24)]}
PAIRS = pl.DataFrame(IMAGES | {"same_identity": [i % 2 == 0 for i in range(24)]})


def accuracy(results, model):
    return results.metrics.filter(model=model, setup="All", metric="accuracy")["value", "n"].row(0)


def scored(tmp_path, answers, pairs=PAIRS, **entry):
    """By config alone."""
    config = tmp_path / "study.yaml"
    config.write_text(json.dumps({"models": [{"name": "x", "answers": str(answers)} | entry]}))
    return api.score(pairs, configfile=config)


def saved(tmp_path, table):
    table.write_csv(tmp_path / "answers.csv")
    return tmp_path / "answers.csv"
