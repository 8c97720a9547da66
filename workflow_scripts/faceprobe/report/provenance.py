"""What produced a set of results."""

from importlib.metadata import version
from typing import Any

import polars as pl

from faceprobe.base.digests import digest, file_digest, visible_files
from faceprobe.base.locations import PACKAGE

SELF_TESTS = {
    "poor": "could not tell plain colours apart in its self-test, so it may not see faces either",
    "untested": "gave no odds of yes and no in its self-test, which therefore showed nothing",
}


def provenance(
    pairs: pl.DataFrame, origins: pl.DataFrame, config: dict[str, Any], warnings: list[str]
) -> dict[str, Any]:
    source = [name for name in visible_files(PACKAGE) if name.endswith(".py")]
    return {
        "format": 1,
        "faceprobe": version("faceprobe"),
        "source_digest": digest({name: file_digest(PACKAGE / name) for name in source}),
        "packages": {
            name: version(name)
            for name in ("numpy", "polars", "scikit-learn", "scipy", "snakemake")
        },
        "embedders": _embedders(pairs),
        "models": origins.to_dicts(),
        "warnings": warnings,
        "config": config,
    }


def origin_notes(pairs: pl.DataFrame, origins: pl.DataFrame) -> list[str]:
    """What a reader of any one table must know about how it came about."""
    stitched = origins.filter(layout="stitched")["model"].unique(maintain_order=True)
    return pair_notes(pairs) + [
        f"{model} saw each pair as one image, side by side." for model in stitched
    ]


def self_test_warnings(origins: pl.DataFrame) -> list[str]:
    found = origins.filter(pl.col("self_test").is_in(SELF_TESTS)).select("model", "self_test")
    return [
        f"Warning: {model} {SELF_TESTS[result]}."
        for model, result in found.unique(maintain_order=True).rows()
    ]


def pair_notes(pairs: pl.DataFrame) -> list[str]:
    notes = []
    choices = pairs.select("strategy", "embedder", "audit_embedder").unique(maintain_order=True)
    for strategy, embedder, auditor in choices.rows():
        if strategy == "ready-made":
            notes.append("Pairs were ready-made.")
        elif embedder or strategy:
            by, how = embedder and f" with {embedder}", strategy and f" by the strategy {strategy}"
            notes.append(f"Pairs were chosen{by or ''}{how or ''}.")
        if auditor and (auditor != embedder or strategy == "ready-made"):
            notes.append(f"They were audited with {auditor}.")
    return notes


def _embedders(pairs: pl.DataFrame) -> list[str]:
    names = pl.concat([pairs["embedder"], pairs["audit_embedder"]])
    return names.drop_nulls().unique(maintain_order=True).to_list()
