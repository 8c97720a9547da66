"""The notes under a table on how its pairs and answers came about."""

from typing import Any

import polars as pl


def origin_notes(pairs: pl.DataFrame, origins: list[dict[str, Any]]) -> list[str]:
    """What a reader of any one table must know about how it came about."""
    stitched = dict.fromkeys(each["model"] for each in origins if each["layout"] == "stitched")
    return pair_notes(pairs) + [
        f"{model} saw each pair as one image, side by side." for model in stitched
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
