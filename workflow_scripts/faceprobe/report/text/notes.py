"""What a reader of the tables must know of how their pairs and answers came about."""

import polars as pl

from faceprobe.analysis.cautions import Caution
from faceprobe.report.scored import Scored
from faceprobe.report.text.phrases import STRATEGIES
from faceprobe.stimuli.table import TRANSPLANT_NOTE


def shared_notes(scored: Scored, table: str | None = None) -> list[str]:
    """For a reader of any one table, or else of them all."""
    warnings = [in_words(each, scored) for each in scored.provenance["warnings"]]
    if table not in (None, "transplants"):
        warnings = [each for each in warnings if not each.startswith(TRANSPLANT_NOTE)]
    return [*pair_notes(scored.pairs), *(each.text for each in stitched(scored)), *warnings]


def in_words(warning: str, scored: Scored) -> str:
    """With what a condition did in place of its name."""
    for name, words in scored.conditions.items():
        warning = warning.replace(f" under {name}: ", f", with {words}: ")
    return warning


def stitched(scored: Scored) -> list[Caution]:
    models = (each["model"] for each in scored.provenance["models"] if each["layout"] == "stitched")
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
        elif ways := list(
            filter(None, [embedder and f"with {embedder}", STRATEGIES.get(strategy)])
        ):
            notes.append(f"Pairs were chosen {', '.join(ways)}.")
        if auditor and (auditor != embedder or strategy == "ready-made"):
            notes.append(f"They were audited with {auditor}.")
    return notes
