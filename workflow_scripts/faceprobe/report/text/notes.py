"""What a reader of the tables must know of how their pairs and answers came about."""

import polars as pl

from faceprobe.analysis.cautions import TRANSPLANTS_LEFT_OUT, Caution
from faceprobe.report.scored import Scored
from faceprobe.report.text.phrases import STRATEGIES


def shared_notes(scored: Scored, table: str | None = None) -> list[str]:
    """For a reader of any one table, or else of them all."""
    cautions = [*stitched(scored), *scored.cautions]
    if table not in (None, "transplants"):
        cautions = [each for each in cautions if each.code != TRANSPLANTS_LEFT_OUT]
    return [*pair_notes(scored.pairs), *(each.sentence(scored.conditions) for each in cautions)]


def stitched(scored: Scored) -> list[Caution]:
    models = (each["model"] for each in scored.provenance["models"] if each["layout"] == "stitched")
    return [
        Caution("stitched", f"{model} saw each pair as one image, side by side.", [model])
        for model in dict.fromkeys(models)
    ]


def pair_notes(pairs: pl.DataFrame) -> list[str]:
    notes = []
    of_labels = pl.when(pl.col("checks").str.contains("misfit").any()).then("audit_embedder")
    choices = pairs.select("strategy", "embedder", of_labels).unique(maintain_order=True)
    for strategy, embedder, auditor in choices.rows():
        if strategy == "ready-made":
            notes.append("Pairs were ready-made.")
        elif ways := list(
            filter(None, [embedder and f"with {embedder}", STRATEGIES.get(strategy)])
        ):
            notes.append(f"Pairs were chosen {', '.join(ways)}.")
        if auditor and (auditor != embedder or strategy == "ready-made"):
            notes.append(f"Their labels were audited with {auditor}.")
    return notes
