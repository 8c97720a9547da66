"""The notes under a table on how its pairs and answers came about."""

from typing import Any

import polars as pl

from faceprobe.analysis.cautions import Caution


def shared_notes(pairs: pl.DataFrame, provenance: dict[str, Any]) -> list[str]:
    """What a reader of any one table must know."""
    return [
        *pair_notes(pairs),
        *(each.text for each in stitched(provenance)),
        *provenance["warnings"],
    ]


def stitched(provenance: dict[str, Any]) -> list[Caution]:
    models = (each["model"] for each in provenance["models"] if each["layout"] == "stitched")
    return [
        Caution(f"{model} saw each pair as one image, side by side.", [model])
        for model in dict.fromkeys(models)
    ]


def pair_notes(pairs: pl.DataFrame) -> list[str]:
    notes = []
    choices = pairs.select("strategy", "embedder", "audit_embedder").unique(maintain_order=True)
    for strategy, embedder, auditor in choices.rows():
        if strategy == "ready-made":
            notes.append("Pairs were ready-made.")
        elif embedder or strategy:
            by, how = (
                embedder and f" with {embedder}",
                strategy and f", by `pairs.strategy: {strategy}`",
            )
            notes.append(f"Pairs were chosen{by or ''}{how or ''}.")
        if auditor and (auditor != embedder or strategy == "ready-made"):
            notes.append(f"They were audited with {auditor}.")
    return notes
